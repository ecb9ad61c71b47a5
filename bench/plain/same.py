"""Compares Python values: their types, the order of a dict, and floats within a tolerance."""

from __future__ import annotations

import copy
import reprlib
from typing import Any

import numpy as np
from numba import typed

from harness.measure import DEFAULT_TOLERANCE
from harness.process import Failure
from plain.program import Arguments, Function


def _builtin(value: Any) -> Any:
    """Numba gives a `float` where CPython gives NumPy's scalar, and has a dict of its own."""
    if isinstance(value, np.generic):
        return value.item()
    return dict(value.items()) if isinstance(value, typed.Dict) else value


def _require(holds: bool, place: str, got: Any, want: Any) -> None:
    if not holds:
        raise Failure(f"wrong {place}: {reprlib.repr(got)}, expected {reprlib.repr(want)}")


def _compare_arrays(got: np.ndarray, want: np.ndarray, place: str) -> None:
    _require(got.dtype == want.dtype, f"dtype of {place}", got.dtype, want.dtype)
    _require(got.shape == want.shape, f"shape of {place}", got.shape, want.shape)
    good = got == want
    if want.dtype.kind == "f" and not good.all():
        good |= np.abs(got - want) <= DEFAULT_TOLERANCE * (np.abs(want) + np.abs(want).mean())
    if not good.all():
        at = int(good.argmin())
        _require(False, f"element {at} of {place}", got.item(at), want.item(at))


def _compare_lists(got: list[Any], want: list[Any], place: str) -> None:
    _require(len(got) == len(want), f"length of {place}", len(got), len(want))
    if not want:
        return
    # The first element stands for the types of all, so that long lists compare at C's speed.
    _compare(got[0], want[0], f"{place}[0]")
    if got == want:
        return
    if isinstance(want[0], float):
        _compare_arrays(np.array(got), np.array(want), place)
    else:
        for index, (mine, theirs) in enumerate(zip(got, want, strict=True)):
            _compare(mine, theirs, f"{place}[{index}]")


def _compare(got: Any, want: Any, place: str) -> None:
    got, want = _builtin(got), _builtin(want)
    _require(type(got) is type(want), f"type of {place}", type(got), type(want))
    if isinstance(want, np.ndarray | float):
        _compare_arrays(np.asarray(got), np.asarray(want), place)
    elif isinstance(want, list):
        _compare_lists(got, want, place)
    elif isinstance(want, dict):
        _compare_lists(list(got), list(want), f"{place}.keys()")
        _compare_lists(list(got.values()), list(want.values()), f"{place}.values()")
    elif isinstance(want, tuple):
        _require(len(got) == len(want), f"length of {place}", len(got), len(want))
        for index, (mine, theirs) in enumerate(zip(got, want, strict=True)):
            _compare(mine, theirs, f"{place}[{index}]")
    else:
        _require(got == want, place, got, want)


class SameResult:
    def __init__(self, result: Any) -> None:
        self._result = _builtin(result)

    def check(self, result: Any) -> None:
        _compare(result, self._result, "result")


class SameChanges:
    """Takes a count of calls and the first argument after them, and repeats them on a copy."""

    def __init__(self, function: Function, args: Arguments) -> None:
        self._function = function
        self._args = (copy.copy(args[0]), *args[1:])
        self._calls = 0

    def check(self, result: tuple[int, Any]) -> None:
        calls, changed = result
        for _ in range(self._calls, calls):
            self._function(*self._args)
        self._calls = calls
        _compare(changed, self._args[0], "argument")
