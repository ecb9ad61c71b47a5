"""How often each of a few keys occurs in a list of words."""

import weld


@weld.jit
def string_match(words: list[str], keys: list[str]) -> list[int]:
    matches = [0] * len(keys)
    for word in words:
        for k, key in enumerate(keys):
            if word == key:
                matches[k] += 1
    return matches


def main() -> None:
    words = "to be or not to be that is the question".split() * 10_000
    keys = ["be", "question", "answer"]
    print(dict(zip(keys, string_match(words, keys))))
    print(string_match.explain(words, keys))


if __name__ == "__main__":
    main()
