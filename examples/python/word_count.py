"""How often each word occurs in some lines of text."""

import weld


@weld.jit
def word_count(lines: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for line in lines:
        for word in line.split():
            if word in counts:
                counts[word] += 1
            else:
                counts[word] = 1
    return counts


def main() -> None:
    lines = ["to be or not to be", "that is the question"] * 10_000
    print(word_count(lines))
    print(word_count.explain(lines))


if __name__ == "__main__":
    main()
