"""Which arguments of a call travel in pieces, and how."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from weld._errors import broken
from weld._split import samples
from weld._split.annotations import Splits
from weld._split.types import Axis, Split, SplitType, broadcast, elements, rows
from weld._split.values import Held, is_vector, sample_in, shape_of

# What a length counts as that is not known, and what an item of a list counts as.
_UNKNOWN, _ITEM_ELEMENTS = 1 << 20, 64


@dataclass(frozen=True)
class Input:
    position: int
    # The argument, or what is known of it.
    value: Any
    ty: SplitType
    is_changed: bool
    # Whether the function gets its elements in a row.
    is_flat: bool

    @classmethod
    def of(cls, position: int, value: Any, split: Split, is_changed: bool) -> Input:
        ty = split if isinstance(split, SplitType) else rows
        if isinstance(ty, Axis) and ty.axis < 0:
            ty = Axis(ty.axis % max(len(shape_of(value) or ()), 1))
        return cls(position, value, ty, is_changed, split == elements and is_vector(value))

    @property
    def axis(self) -> int | None:
        """That along which the engine splits it by itself, if it does."""
        return self.ty.axis if isinstance(self.ty, Axis) and is_vector(self.value) else None

    @property
    def is_sampled_natively(self) -> bool:
        return self.axis is not None or (type(self.value) is Held and not is_vector(self.value))

    @property
    def size(self) -> int:
        size = math.prod(_UNKNOWN if it is None else it for it in shape_of(self.value) or [None])
        return size * (_ITEM_ELEMENTS if type(sample_in(self.value)) is list else 1)


@dataclass(frozen=True)
class Matching:
    # Those that are changed come first.
    inputs: list[Input]
    # For each argument, the number of its input.
    places: list[int | None]
    rows: int | None
    halo: int

    @classmethod
    def of(cls, name: str, splits: Splits, values: list[Any], firsts: list[int]) -> Matching | None:
        """The same object twice is one input: `firsts` has where each argument first occurs."""
        takes, changed = splits.takes, sorted({firsts[at] for at in splits.changed})
        split = [firsts[at] for at, it in enumerate(takes) if it != broadcast]
        positions = list(dict.fromkeys(changed + split))
        inputs = [Input.of(at, values[at], takes[at], at in changed) for at in positions]
        is_twofold = any(takes[at] != takes[first] for at, first in enumerate(firsts))
        if not split or is_twofold or not {*changed} <= {*split}:
            return None
        counts = {_rows_of(name, it) for it in inputs}
        known = sorted(count for count in counts if count is not None)
        if len(known) > 1:
            raise broken(name, f"it splits arguments of {known[0]} and of {known[1]} rows")
        if not all(map(_can_be_split, inputs)):
            return None
        places = [positions.index(first) if first in positions else None for first in firsts]
        return cls(inputs, places, known[0] if known else None, splits.halo)

    @property
    def size(self) -> int:
        return max(it.size for it in self.inputs)

    def sample_rows(self, is_checked: bool) -> int:
        return samples.count(self.rows, self.size // (self.rows or _UNKNOWN), is_checked)


def _rows_of(name: str, argument: Input) -> int | None:
    ty, shape = argument.ty, shape_of(argument.value) or ()
    if not isinstance(ty, Axis):
        return None
    if len(shape) <= ty.axis:
        kind = "array" if is_vector(argument.value) else type(sample_in(argument.value)).__name__
        raise broken(
            name, f"it splits argument {argument.position + 1} by {ty}, which this {kind} lacks"
        )
    return shape[ty.axis]


def _can_be_split(argument: Input) -> bool:
    shape = shape_of(argument.value) or ()
    if argument.axis is None:
        return not argument.is_changed and 0 not in shape
    return 0 not in shape and None not in shape[: argument.axis]
