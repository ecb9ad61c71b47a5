"""Compares a fused call with a plain one."""

import copy
import warnings

import numpy as np

import weld


def floats(shape=1000, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def assert_alike(got, want):
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert_alike(list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        for ours, theirs in zip(got, want, strict=True):
            assert_alike(ours, theirs)
    elif isinstance(want, np.ndarray | np.generic):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind == "f":
            tolerance = 1e-12 if want.dtype == "f8" else 1e-5
            np.testing.assert_allclose(got, want, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(got, want)
    elif isinstance(want, float):
        assert_alike(np.float64(got), np.float64(want))
    else:
        assert got == want


def outcome(function, args):
    args = copy.deepcopy(args)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=RuntimeWarning)
        warnings.filterwarnings("error", category=weld.NotFusedWarning)
        try:
            return function(*args), args
        except weld.NotFusedWarning:
            raise
        except Exception as error:
            return (type(error), str(error)), args


def check(function, *args, **counts):
    """Compiled, and with NumPy doing the deferred work. `counts` are those of the compiled call."""
    want = outcome(function, args)
    for min_elements in (1, 0):
        weld.configure(min_elements=min_elements)
        before = weld.stats()
        assert_alike(outcome(weld.fuse(function), args), want)
    after = weld.stats()
    assert {name: after[name] - before[name] for name in counts} == counts
    return want[0]
