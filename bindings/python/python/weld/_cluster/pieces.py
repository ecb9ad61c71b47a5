"""A loop over distributed rows as an executor runs it, and how its states combine."""

from __future__ import annotations

import copy
import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weld._errors import UnsupportedError

FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    **{"add": operator.add, "mul": operator.mul, "xor": operator.xor},
    **{"and": operator.and_, "or": operator.or_},
}
# The other combinations may start from the same value in every block.
NEUTRAL = {"add": 0, "mul": 1, "xor": 0}


class State(NamedTuple):
    """As `weld_loops::State`."""

    holder: str
    positions: list[int]
    combination: str
    fields: list[str]


def elements(rows: Any) -> Any:
    """As a loop takes them: numbers in an array, and all else in a list with `None` for null."""
    if isinstance(rows.dtype, np.dtype) and rows.dtype.kind in "biuf":
        return np.asarray(rows)
    return pa.array(rows, from_pandas=True).to_pylist()


def emptied(container: Any) -> Any:
    empty = copy.copy(container)
    empty.clear()
    return empty


@dataclasses.dataclass
class Piece:
    """A jitted function that is one loop, and returns the variables that it assigns."""

    function: Callable[..., tuple[Any, ...]]
    # The positions of the arguments that have a value for each row.
    rows: list[int]
    states: list[State]
    # Those of the arguments that the returned variables start from.
    returned: list[int]

    def __call__(self, *given: Any) -> list[Any]:
        """A value for each state."""
        args = [elements(it) if at in self.rows else it for at, it in enumerate(given)]
        for holder, [at, *_], combination, _ in self.states:
            at = self.returned[at] if holder == "results" else at
            if holder != "results" or combination in NEUTRAL:
                args[at] = self._start(args[at], at, holder, combination)
        results = self.function(*args)
        return [self._outcome(state, args, results) for state in self.states]

    def _start(self, value: Any, at: int, holder: str, combination: str) -> Any:
        if holder == "results":
            return type(value)(NEUTRAL[combination])
        if holder == "keys" or (holder == "rows" and at not in self.rows):
            return emptied(value)
        if combination not in NEUTRAL:
            return copy.deepcopy(value)
        start = np.full_like(value, NEUTRAL[combination])
        return start if isinstance(value, np.ndarray) else start.tolist()

    def _outcome(self, state: State, args: list[Any], results: tuple[Any, ...]) -> Any:
        if state.holder == "results":
            return [results[at] for at in state.positions]
        value = args[state.positions[0]]
        if state.holder == "elements" or state.positions[0] in self.rows:
            return np.asarray(value)
        if isinstance(value, dict):
            return frame_of([*_parts(value, len(state.fields) - 1), value.values()], state.fields)
        return frame_of(_parts(value, len(state.fields)), state.fields)


def _parts(items: Any, width: int) -> list[Any]:
    first = next(iter(items), None)
    if isinstance(first, tuple) and (len(first) != width or width == 1):
        raise UnsupportedError(f"a distributed item is a flat tuple of two or more, not {first!r}")
    return [items] if width == 1 else list(zip(*items, strict=True)) or [()] * width


def frame_of(parts: list[Any], fields: list[str]) -> pd.DataFrame:
    def column(items: Any, field: str) -> Any:
        array = pa.array(list(items), pa.large_string() if field == "str" else None)
        return array.to_pandas() if len(array) else pd.Series(dtype=field)

    pairs = enumerate(zip(parts, fields, strict=True))
    return pd.DataFrame({f"k{at}": column(*pair) for at, pair in pairs})


def combine_results(combination: str, start: list[Any], a: list[Any], b: list[Any]) -> list[Any]:
    """The key of a best value is first. Of equal ones the first stays."""
    if combination in FOLDS:
        return [FOLDS[combination](a[0], b[0])]
    if combination == "flag" or a[0] is None or b[0] is None:
        return b if a == start else a
    return b if (b[0] < a[0] if combination == "min" else b[0] > a[0]) else a


def combine_elements(combination: str, start: Any, a: Any, b: Any) -> Any:
    if combination in FOLDS:
        return FOLDS[combination](a, b)
    if combination == "flag":
        return np.where((b != start) & (b == b), b, a)
    return np.where(b < a if combination == "min" else b > a, b, a)
