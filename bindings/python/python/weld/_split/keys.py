"""Frames that are split by key, for groupings and joins."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weld._owning import pandas
from weld._split import types, values

# A prime, so that keys with a common factor still spread.
_BUCKETS = 251


class _Dealt(NamedTuple):
    frame: Any
    # The rows, bucket by bucket, and where each bucket starts among them.
    order: NDArray[np.intp]
    starts: NDArray[np.intp]


class ByKey(types.SplitType):
    """A frame, so that all rows with the same values in these columns or levels share a piece.

    A merged result is sorted by its index, or by the keys if its rows were numbered anew.
    """

    has_rows_in_pieces = False

    def __init__(self, *keys: Hashable) -> None:
        if not keys:
            raise TypeError("by_key takes the label of at least one column")
        self.keys = keys

    def prepare(self, value: Any) -> _Dealt:
        mixed = np.zeros(len(value), np.int32)
        for key in self.keys:
            is_column = value.ndim == 2 and key in value.columns
            column = value[key] if is_column else value.index.get_level_values(key)
            mixed = (mixed * 31 + _buckets(column)) % _BUCKETS
        buckets = mixed.astype(np.uint8)
        starts = np.cumulative_sum(np.bincount(buckets, minlength=_BUCKETS), include_initial=True)
        return _Dealt(value, np.argsort(buckets, kind="stable"), starts)

    def length(self, value: _Dealt) -> int:
        return _BUCKETS

    def row_bytes(self, value: _Dealt) -> int:
        return values.row_bytes(value.frame, 0) * len(value.frame) // _BUCKETS

    def split(self, value: _Dealt, start: int, stop: int) -> Any:
        piece = value.frame.take(np.sort(value.order[value.starts[start] : value.starts[stop]]))
        # So that a range in a result shows that its rows were numbered anew.
        if isinstance(piece.index, pandas().RangeIndex):
            piece.index = pandas().Index(piece.index.to_numpy(), name=piece.index.name)
        return piece

    def sample(self, value: Any, rows: int) -> Any:
        return types.rows.sample(value, rows)

    def merge(self, pieces: Sequence[Any]) -> Any:
        pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
        whole = pandas().concat(pieces)
        if not all(_is_numbered(piece.index) for piece in pieces):
            return whole.sort_index(kind="stable")
        keys = [key for key in self.keys if whole.ndim == 2 and key in whole.columns]
        return (whole.sort_values(keys, kind="stable") if keys else whole).reset_index(drop=True)

    def __repr__(self) -> str:
        return f"by_key({', '.join(map(repr, self.keys))})"


def _is_numbered(index: Any) -> bool:
    is_range = isinstance(index, pandas().RangeIndex)
    return is_range and index.name is None and (index.start, index.step) == (0, 1)


def _buckets(column: Any) -> NDArray[np.int32]:
    """Equal keys get the same whatever their types, so that the sides of a join agree."""
    if column.dtype.kind in "biuf":
        return _of_numbers(column.to_numpy(np.float64, na_value=np.nan))
    codes, distinct = pandas().factorize(column)
    # Such a hash is exact as a float. A missing key has the code -1.
    stand_ins = [it if isinstance(it, numbers.Real) else hash(it) % 2**32 for it in distinct]
    return _of_numbers(np.array([*stand_ins, np.nan], np.float64)).take(np.asarray(codes, np.intp))


def _of_numbers(floats: NDArray[np.float64]) -> NDArray[np.int32]:
    # The sum makes one of the two zeros.
    bits: NDArray[np.uint64] = np.where(np.isnan(floats), 0.0, floats + 0.0).view(np.uint64)
    return (bits % np.uint64(_BUCKETS)).astype(np.int32)
