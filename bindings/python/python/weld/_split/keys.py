"""Frames that are split by key, for groupings and joins."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weld._errors import AnnotationError
from weld._owning import is_table, pandas
from weld._split import types, values

# A row's bucket is one byte of a hash.
_BUCKETS = 256
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HASHED_AT_ONCE = 1 << 15
# Each piece reads the buckets of all rows, so it takes many buckets even if it outgrows the cache.
_MOST_BUCKET_BYTES = 128 << 10
ADVICE = "sort them by the keys, as `merge(sort=True)` does, or use by_key(..., any_order=True)"


class _Dealt(NamedTuple):
    frame: Any
    buckets: NDArray[np.uint8]


class Part(NamedTuple):
    """A piece, or a result for one."""

    table: Any
    # Where its rows are in the whole, if that is known.
    positions: NDArray[np.intp] | None

    def with_result(self, result: Any) -> Part:
        """A row of the result is a row of this if it has its label."""
        index = self.table.index
        if self.positions is None or not is_table(result) or result.index.names != index.names:
            return Part(result, None)
        if result.index.equals(index):
            return Part(result, self.positions)
        is_known = index.is_unique and not _is_numbered(result.index)
        found = index.get_indexer(result.index) if is_known else np.array([-1])
        return Part(result, None if (found < 0).any() else self.positions[found])


class ByKey(types.SplitType):
    """A frame, so that all rows with the same values in these columns or levels share a piece.

    The rows of a result must keep their order or be sorted by the keys, unless `any_order` will do.
    """

    has_rows_in_pieces = False

    def __init__(self, *keys: Hashable, any_order: bool = False) -> None:
        if not keys:
            raise TypeError("by_key takes the label of at least one column")
        self.keys, self.any_order = keys, any_order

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

    def split(self, value: _Dealt, start: int, stop: int) -> Part:
        positions = np.flatnonzero(value.buckets - np.uint8(start) < stop - start)
        piece = value.frame.take(positions)
        # So that a range in a result shows that its rows were numbered anew.
        if isinstance(piece.index, pandas().RangeIndex):
            piece.index = pandas().Index(piece.index.to_numpy(), name=piece.index.name)
        return Part(piece, positions)

    def sample(self, value: Any, rows: int) -> Any:
        return types.rows.sample(value, rows)

    def merge(self, pieces: Sequence[Part]) -> Any:
        """The whole has an order only if each piece has it."""
        pieces = [piece for piece in pieces if len(piece.table)] or pieces[:1]
        whole = values.joined([piece.table for piece in pieces], 0)
        positions = [it.positions for it in pieces if it.positions is not None]
        has_labels = len(positions) == len(pieces)
        is_numbered = not has_labels and all(_is_numbered(it.table.index) for it in pieces)
        if has_labels and all((np.diff(it) >= 0).all() for it in positions):
            return whole.take(np.argsort(np.concatenate(positions), kind="stable"))
        is_keyed = has_labels or is_numbered or any(key in whole.index.names for key in self.keys)
        orders = (self._order_of(it.table) for it in pieces)
        if is_keyed and all(it is not None and (np.diff(it) > 0).all() for it in orders):
            whole = whole.take(self._order_of(whole))
        elif len(pieces) > 1 and not self.any_order:
            raise AnnotationError(f"{self} cannot tell the order of a result's rows: {ADVICE}")
        return whole.reset_index(drop=True) if is_numbered else whole

    def _order_of(self, table: Any) -> NDArray[np.intp] | None:
        """The stable one that sorts it by the keys, or by its index if that has a key."""
        if any(key in table.index.names for key in self.keys):
            keys = table.index.to_frame(index=False)
        elif table.ndim == 2 and all(key in table.columns for key in self.keys):
            keys = table[[*self.keys]].reset_index(drop=True)
        else:
            return None
        return np.asarray(keys.sort_values([*keys], kind="stable").index, np.intp)

    def difference(self, whole: Any, merged: Any) -> str | None:
        if self.any_order:
            whole, merged = map(_in_any_order, (whole, merged))
        return values.difference(whole, merged)

    def __repr__(self) -> str:
        return f"by_key({', '.join(map(repr, self.keys))})"


def _in_any_order(table: Any) -> Any:
    """Its values, in an order that follows from those alone."""
    frame = table if table.ndim == 2 else table.to_frame()
    exact = frame.select_dtypes(exclude="floating").reset_index(drop=True)
    hashes = (
        pandas().util.hash_pandas_object(exact, index=False) if exact.shape[1] else [0] * len(frame)
    )
    floats = frame.select_dtypes("floating").astype("f4").to_numpy().T
    return frame.take(np.lexsort([*floats, hashes])).reset_index(drop=True)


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
