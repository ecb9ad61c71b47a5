"""The ways to split."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from weld._split import values


class Split:
    """How an argument comes to a function, or how a result leaves it."""


class SplitType(Split):
    """A way to split some kind of value into pieces of whole *rows*, and to merge such pieces.

    A subclass defines `length`, `split` and `merge`, which are called on any thread. A result
    passes to the next call in pieces if their split types have one class and equal attributes.
    """

    # Whether `length` and `split` take a piece too.
    has_rows_in_pieces = True

    def length(self, value: Any) -> int:
        """The number of its rows."""
        raise NotImplementedError

    def split(self, value: Any, start: int, stop: int) -> Any:
        """The piece that has these rows."""
        raise NotImplementedError

    def merge(self, pieces: Sequence[Any]) -> Any:
        """The value that consists of these pieces, in this order. There is at least one."""
        raise NotImplementedError

    def row_bytes(self, value: Any) -> int:
        """About the size of a row, from which that of a piece follows."""
        return 256

    def prepare(self, value: Any) -> Any:
        """Does once what splitting a whole value needs, and gives what is split in its place."""
        return value

    def sample(self, value: Any, rows: int) -> Any:
        """A value of the same kind with about this many rows, on which a function is tried."""
        value = self.prepare(value)
        return self.split(value, 0, min(rows, self.length(value)))

    def difference(self, whole: Any, merged: Any) -> str | None:
        """For the checker: how two results differ, if they do."""
        return values.difference(whole, merged)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return type(self).__name__


class Axis(SplitType):
    """Along one axis of an array, a frame, a series, a list or an image."""

    def __init__(self, axis: int) -> None:
        self.axis = operator.index(axis)

    def length(self, value: Any) -> int:
        shape = values.shape_of(value)
        if shape is None or len(shape) <= self.axis:
            raise TypeError(f"a {type(value).__name__} cannot be split by {self}")
        return shape[self.axis] or 0

    def split(self, value: Any, start: int, stop: int) -> Any:
        return values.part(value, self.axis, slice(start, stop))

    def merge(self, pieces: Sequence[Any]) -> Any:
        return values.joined(pieces, self.axis)

    def row_bytes(self, value: Any) -> int:
        return values.row_bytes(value, self.axis)

    def sample(self, value: Any, rows: int) -> Any:
        step = 1 if values.is_image(value) else stride(self.length(value), rows)
        return values.part(value, self.axis, slice(0, min(rows * step, self.length(value)), step))

    def __repr__(self) -> str:
        return {0: "rows", 1: "columns"}.get(self.axis, f"axis({self.axis})")


def stride(length: int, count: int) -> int:
    """One that spreads `count` rows over all, and has no factor of the usual periods of data."""
    step = max(length // count, 1)
    while any(step % prime == 0 for prime in (2, 3, 5, 7)):
        step -= 1
    return step


class Reduction(SplitType):
    """A result that `combine` makes of those of the pieces, two at a time and in their order."""

    has_rows_in_pieces = False

    def __init__(self, combine: Callable[[Any, Any], Any] = operator.add) -> None:
        self.combine = combine

    def merge(self, pieces: Sequence[Any]) -> Any:
        return functools.reduce(self.combine, pieces)

    def __repr__(self) -> str:
        return "reduction"


@dataclass(frozen=True)
class UnknownLength(Split):
    of: SplitType


@dataclass(frozen=True, repr=False)
class _Named(Split):
    name: str

    def __repr__(self) -> str:
        return self.name


rows, columns = Axis(0), Axis(1)
# The items of a list.
documents = rows
# Every piece gets the argument as it is.
broadcast: Split = _Named("broadcast")
# Arrays of one shape, as flat pieces that are cut wherever the calls before have cut them.
elements: Split = _Named("elements")


def unknown_length(of: SplitType = rows) -> Split:
    """A result whose pieces may have any number of rows, as a filter's do."""
    return UnknownLength(of)
