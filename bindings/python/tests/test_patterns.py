"""Seeded random regular expressions give what pandas gives, compiled or not."""

import random
import warnings

import pandas as pd
import pytest
from same_frames import assert_same

import weld

ATOMS = [
    *"abAB1 .é-",
    *r"\d \w \s \W \S \D \. \- \n [ab] [^a] [a-c1] [\d_] [-a] [a-] [^\w]".split(),
]
ODDITIES = (
    r"^ $ \b \B \Z \< \1 ( ) [ ] { } {,2} {2 ** ++ [[a]] [a&&b] [\w-a] [b-a] (?i) (?=a)".split()
)
REPEATS = ["*", "+", "?", "*?", "{2}", "{1,}", "{0,2}", "{1,2}?", "{600}"]
ALPHABETS = ["abAB1 _-.", "ab \n", "aB\x0b\x1c ", "abéÉ٣\u212a "]


def pattern(rng, depth=2):
    def part():
        roll = rng.random()
        if roll < 0.08:
            return rng.choice(ODDITIES)
        atom = rng.choice(ATOMS)
        if roll < 0.25 and depth:
            atom = rng.choice(["(", "(?:", "(?:"]) + pattern(rng, depth - 1) + ")"
        return atom + (rng.choice(REPEATS) if rng.random() < 0.3 else "")

    branches = rng.choice([1, 1, 2])
    return "|".join("".join(part() for _ in range(rng.randint(1, 3))) for _ in range(branches))


CALLS = [
    lambda s, pattern, case: s.str.contains(pattern, case=case),
    lambda s, pattern, case: s.str.match(pattern, case=case, na=True),
    lambda s, pattern, case: s.str.fullmatch(pattern, case=case),
    lambda s, pattern, case: s.str.count(pattern),
]


def outcome(call, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(*args)
        except Exception as error:
            result = type(error).__name__
    return result, any(it.category is UserWarning for it in caught)


def test_pandas_decides_what_an_anchor_before_alternatives_means(compile_everything):
    texts = pd.Series(["a", "b", "xb"])
    assert "stage: str.match" in weld.fuse(CALLS[1]).explain(texts, "^a|b", True)


@pytest.mark.filterwarnings("ignore:Possible")
@pytest.mark.parametrize("dtype", ["str", "string", "large_string[pyarrow]"])
def test_random_patterns(dtype, compile_everything):
    compiled, count = 0, 250
    for seed in range(count):
        rng = random.Random(f"{dtype} {seed}")
        alphabet, call = rng.choice(ALPHABETS), rng.choice(CALLS)
        texts = ["".join(rng.choices(alphabet, k=rng.randrange(7))) for _ in range(80)]
        args = pd.Series([None, *texts], dtype=dtype), pattern(rng), rng.random() < 0.8
        (got, warned), (want, warns) = outcome(weld.fuse(call), *args), outcome(call, *args)
        try:
            assert_same(got, want)
            assert warned == warns
        except AssertionError as error:
            pytest.fail(f"{args[1:]} with {CALLS.index(call)} on {alphabet!r}: {error}")
        if not isinstance(want, str) and not warns:
            compiled += "of pieces" not in weld.fuse(call).explain(*args)
    assert compiled > count / 4
