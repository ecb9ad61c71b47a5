"""Frames that are split by key, for groupings and joins."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weld._owning import pandas
from weld._split import types, values

# A row's bucket is one byte of a hash.
_BUCKETS = 256
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HASHED_AT_ONCE = 1 << 15
# Each piece reads the buckets of all rows, so it takes many buckets even if it outgrows the cache.
_MOST_BUCKET_BYTES = 128 << 10


class _Dealt(NamedTuple):
    frame: Any
    buckets: NDArray[np.uint8]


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
        mixed = np.zeros(len(value), np.uint8)
        for key in self.keys:
            is_column = value.ndim == 2 and key in value.columns
            column = value[key] if is_column else value.index.get_level_values(key)
            mixed = mixed * np.uint8(31) + _buckets(column)
        return _Dealt(value, mixed)

    def length(self, value: _Dealt) -> int:
        return _BUCKETS

    def row_bytes(self, value: _Dealt) -> int:
        size = values.row_bytes(value.frame, 0) * len(value.frame)
        return min(size // _BUCKETS, _MOST_BUCKET_BYTES)

    def split(self, value: _Dealt, start: int, stop: int) -> Any:
        piece = value.frame.take(np.flatnonzero(value.buckets - np.uint8(start) < stop - start))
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


def _buckets(column: Any) -> NDArray[np.uint8]:
    """Equal keys get the same whatever their types, so that the sides of a join agree."""
    if column.dtype.kind in "biuf":
        is_plain = isinstance(column.dtype, np.dtype)
        return _of_numbers(
            column.to_numpy() if is_plain else column.to_numpy("f8", na_value=np.nan)
        )
    codes, distinct = pandas().factorize(column)
    # Such a hash is exact as a float. A missing key has the code -1.
    stand_ins = [it if isinstance(it, numbers.Real) else hash(it) % 2**32 for it in distinct]
    return _of_numbers(np.array([*stand_ins, np.nan], "f8")).take(np.asarray(codes, np.intp))


def _of_numbers(keys: NDArray[Any]) -> NDArray[np.uint8]:
    buckets = np.empty(len(keys), np.uint8)
    for start in range(0, len(keys), _HASHED_AT_ONCE):
        # The sum makes one of the two zeros.
        floats = np.add(keys[start : start + _HASHED_AT_ONCE], 0.0, dtype="f8")
        floats[np.isnan(floats)] = 0.0
        bits = floats.view(np.uint64)
        buckets[start : start + _HASHED_AT_ONCE] = (bits ^ (bits >> 32)) * _ODD >> 56
    return buckets
