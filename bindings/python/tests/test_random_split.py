"""Seeded random chains of annotated calls and compiled operations, against the plain calls."""

import linecache
import os
import random
import re

import numpy as np
import pytest
from fusing import assert_alike
from test_split import on_lazy

import weld
from weld import split

FIRST, END = map(int, os.environ.get("WELD_SEEDS", "0..120").split(".."))


@weld.splittable(changes=0)
def shift(x, by):
    x += by
    x %= 101


@weld.splittable(changes="m", takes={"m": split.columns})
def sum_down(m):
    np.remainder(np.cumsum(m, axis=0), 101, out=m)


@weld.splittable(halo=lambda x, reach: reach)
def smooth(x, reach):
    padded = np.pad(x, [(reach, reach)] + [(0, 0)] * (x.ndim - 1))
    return (padded[: len(x)] + x + padded[2 * reach :]) % 101


CALLS = {
    "np": np,
    "shift": shift,
    "sum_down": sum_down,
    "smooth": smooth,
    "mix": weld.splittable(lambda a, b: (a * 3 + b) % 101),
    "add": weld.splittable(np.add),
    "both": weld.splittable(lambda x: (x // 2, x % 7)),
    "sort_rows": weld.splittable(lambda m: np.sort(m, axis=1)),
    "keep": weld.splittable(lambda m, of: m[m[:, 0] % of == 0], gives=split.unknown_length()),
    "twice": weld.splittable(lambda m: m.repeat(2, axis=0), gives=split.unknown_length()),
    "total": weld.splittable(lambda m: m.sum(), gives=split.reduction()),
}
# `a` and `b` are earlier matrices of one shape, `c` is any, and `n` is the new one.
SAME_ROWS = [
    "n = mix(a, b)",
    "n = add(a, b) % 101",
    "n = sort_rows(a)",
    "n = smooth(a, {small})",
    "n = both(a)[{small} % 2]",
    "n = (a * 2 + b) % 101",
    "n = a[::-1]",
    "n = a[:, ::-1]",
    "n = (a + total(c)) % 101",
    "n = (a + c.sum()) % 101",
    "n = a; shift(a, {small})",
    "n = a; shift(a, total(c))",
    "n = a; sum_down(a)",
    "n = add(a, b, out=a); a %= 101",
    "n = a; a[...] = mix(b, a)",
    "n = a; shift(a[::2], {small})",
]
OTHER_ROWS = ["n = keep(a, {of})", "n = twice(a)", "n = a[a[:, 0] % {of} == 0]"]


def source_of(rng):
    # Each name with the one from which it has its rows.
    names, lines = {"m0": "m0", "m1": "m0"}, []
    for _ in range(rng.randint(1, 10)):
        a = rng.choice([*names][-2:] if rng.random() < 0.7 else [*names])
        b = rng.choice([name for name in names if names[name] == names[a]])
        new, is_even = f"m{len(names)}", rng.random() < 0.8
        form = rng.choice(SAME_ROWS if is_even else OTHER_ROWS)
        line = form.format(small=rng.randint(1, 4), of=rng.choice([1, 2, 3, 40, 500]))
        known = {"a": a, "b": b, "c": rng.choice([*names]), "n": new}
        lines.append(re.sub(r"\b[abcn]\b", lambda it, known=known: known[it[0]], line))
        names[new] = names[a] if is_even else new
    results = [name for name in names if rng.random() < 0.2] + [new]
    return "\n    ".join(["def chain(m0, m1):", *lines, f"return [{', '.join(results)}]\n"])


@pytest.mark.usefixtures("compile_everything")
@pytest.mark.parametrize("seed", range(FIRST, END))
def test_a_chain_agrees_with_the_plain_calls(seed):
    rng = random.Random(seed)
    source, path, names = source_of(rng), f"<chain {seed}>", dict(CALLS)
    print(source)
    linecache.cache[path] = (0, None, source.splitlines(keepends=True), path)
    exec(compile(source, path, "exec"), names)
    shape = (2, rng.choice([0, 1, 5, 37, 400, 1501]), rng.choice([1, 3, 8]))

    def outcome(function):
        args = [it.copy() for it in np.random.default_rng(seed).integers(101, size=shape)]
        return function(*args), args

    want = outcome(names["chain"])
    for deferring in (weld.fuse, on_lazy):
        assert_alike(outcome(deferring(names["chain"])), want)
