"""Seeded random NumPy programs give what NumPy gives. `WELD_SEEDS=0..5000` runs more of them."""

import linecache
import os
import warnings

import numpy as np
import random_programs

import weld

SEEDS = range(*map(int, os.environ.get("WELD_SEEDS", "0..200").split("..")))
LEAST_SHARE_WITHOUT_FALLBACK = 0.8


def outcome(function, seed):
    arguments = random_programs.arguments(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return arguments, function(*arguments), None
        except Exception as error:
            return arguments, [], type(error)


def assert_same(got, want, scale=None):
    assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape)
    if scale is None or want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
    else:
        # Down a column, NumPy adds single floats one by one.
        tolerance = 1e-11 if want.dtype == "f8" else 3e-6 if scale == 1e-3 else 1e-3
        np.testing.assert_allclose(got, want, tolerance, tolerance * scale)


def sharing(arguments, results):
    arrays = [value for value in (*arguments, *results) if isinstance(value, np.ndarray)]
    return [(a.flags.writeable, [np.may_share_memory(a, b) for b in arrays]) for a in arrays]


def check(seed):
    """Tells whether the program ran without a fallback."""
    program, path = random_programs.program(seed), f"<program {seed}>"
    linecache.cache[path] = (0, None, program.source.splitlines(keepends=True), path)
    names = {"np": np}
    exec(compile(program.source, path, "exec"), names)
    want = outcome(names["program"], seed)
    fallbacks = weld.stats()["fallbacks"]
    got = outcome(weld.fuse(names["program"]), seed)
    try:
        assert got[2] is want[2]
        for ours, theirs in zip(got[0], want[0], strict=True):
            assert_same(ours.base, theirs.base)
        for ours, theirs, scale in zip(got[1], want[1], program.scales, strict=False):
            assert_same(ours, theirs, scale)
        assert sharing(*got[:2]) == sharing(*want[:2])
    except AssertionError as error:
        kinds = ", ".join(f"{a.dtype}{a.shape}{a.strides}" for a in want[0])
        raise AssertionError(f"seed {seed}: {kinds}\n{program.source}{error}") from None
    return weld.stats()["fallbacks"] == fallbacks


def test_random_programs_agree_with_numpy():
    weld.configure(min_elements=0)
    compiled = sum(map(check, SEEDS))
    print(f"{compiled} of {len(SEEDS)} programs have no fallback")
    assert compiled >= LEAST_SHARE_WITHOUT_FALLBACK * len(SEEDS)


def test_random_programs_agree_when_numpy_does_the_deferred_work():
    """Each batch is new and brief, so that compiling it seldom pays."""
    weld.configure(min_elements=1)
    for seed in SEEDS:
        check(seed + 1_000_000)
