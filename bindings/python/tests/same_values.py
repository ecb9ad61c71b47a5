"""Compares plain Python values strictly: their types, their order, and what they share."""

import itertools
import math
from collections import defaultdict

import numpy as np
from same_frames import assert_equal, within

EQUIVALENT_TYPES = {np.float64: float, np.int64: int, np.bool_: bool}


def type_of(value):
    return EQUIVALENT_TYPES.get(type(value), type(value))


class Comparison:
    """Values that pass through one comparison must also share objects and memory alike."""

    def __init__(self, tolerance):
        self.tolerance = tolerance
        # For each side, the place where each mutable object was first met.
        self.places = ({}, {})
        self.arrays, self.views = [], {}

    def assert_same(self, got, want, place):
        with within(place):
            assert_equal(type_of(got), type_of(want), "type")
            if isinstance(want, list | dict | set | np.ndarray):
                self.assert_same_identity(got, want, place)
            if isinstance(want, defaultdict):
                assert_equal(got.default_factory, want.default_factory, "default")
            if isinstance(want, np.ndarray):
                return self.assert_same_array(got, want, place)
            if isinstance(want, float | np.floating):
                return self.assert_same_float(float(got), float(want))
            if not isinstance(want, list | tuple | dict | set):
                return assert_equal(got, want, "value")
            assert_equal(len(got), len(want), "length")
        if isinstance(want, dict):
            got, want, place = got.items(), want.items(), f"{place}.items()"
        elif isinstance(want, set):
            got, want = sorted(got), sorted(want)
        for position, (ours, theirs) in enumerate(zip(got, want, strict=True)):
            self.assert_same(ours, theirs, f"{place}[{position}]")

    def assert_same_identity(self, got, want, place):
        ours, theirs = self.places
        if isinstance(want, np.ndarray) and want.size and not place.startswith("result"):
            # To Weld, inputs that view exactly the same elements are one array.
            strides = tuple(
                it for it, size in zip(want.strides, want.shape, strict=True) if size > 1
            )
            place = self.views.setdefault((want.ctypes.data, want.shape, strides), place)
        assert_equal(ours.setdefault(id(got), place), theirs.setdefault(id(want), place), "is")

    def assert_same_float(self, got, want):
        if got == want == 0 or not self.tolerance or not math.isfinite(want):
            # The text tells the zeros apart, and makes NaN equal to itself.
            assert_equal(repr(got), repr(want), "value")
        elif not math.isclose(got, want, rel_tol=self.tolerance, abs_tol=self.tolerance):
            assert_equal(got, want, "value")

    def assert_same_array(self, got, want, place):
        assert_equal((got.dtype, got.shape), (want.dtype, want.shape), "dtype and shape")
        assert_equal(got.flags.writeable, want.flags.writeable, "writeable")
        self.arrays.append((got, want, place))
        if got.tobytes() == want.tobytes():
            return
        for index in np.ndindex(want.shape):
            with within(f"at {list(index)}"):
                if want.dtype.kind == "f":
                    self.assert_same_float(got[index].item(), want[index].item())
                else:
                    assert_equal(got[index].item(), want[index].item(), "value")

    def assert_same_overlaps(self):
        for first, second in itertools.combinations(self.arrays, 2):
            got, want = (np.shares_memory(first[side], second[side]) for side in (0, 1))
            assert_equal(got, want, f"{first[2]} and {second[2]} share memory:")


def assert_same_values(got, want, tolerance=0):
    """Of two dicts from names to values."""
    comparison = Comparison(tolerance)
    for name, value in want.items():
        comparison.assert_same(got[name], value, name)
    comparison.assert_same_overlaps()
