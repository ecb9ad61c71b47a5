"""What programs call on executors, besides NumPy and pandas. None changes its arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from weld._fuse import fuse

Array = NDArray[Any]

DIGIT_BITS = 16


def matrix(lists: pd.Series, width: int) -> Array:
    column = pa.chunked_array(pa.array(lists))
    if column.null_count:
        raise ValueError(f"column {lists.name!r} has a null for a row of a matrix: use `dropna`")
    for length in pc.min_max(pc.list_value_length(column)).as_py().values():
        if length not in (None, width):
            raise ValueError(f"column {lists.name!r} has rows of {width} and of {length} numbers")
    values: Array = pc.list_flatten(column).to_numpy()
    return values.reshape(len(lists), width)


def column(array: Array) -> pd.Series:
    """Each row of a matrix becomes a list."""
    if array.ndim == 1:
        return pd.Series(array)
    rows, width = array.shape
    offsets = np.arange(rows + 1, dtype=np.int32) * width
    return pd.Series(
        pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(offsets, array.ravel()))
    )


def floats(integers: pd.Series) -> pd.Series:
    if ((integers > 2**53) | (integers < -(2**53))).any():
        raise ValueError(f"floats would round column {integers.name!r}: give it only integers")
    return integers.astype(np.float64)


def typed(series: pd.Series, dtype: Any) -> pd.Series:
    """With a null, integers become floats, and booleans `boolean`."""
    if isinstance(dtype, np.dtype) and dtype.kind in "biu" and series.hasnans:
        dtype = "boolean" if dtype.kind == "b" else np.float64
    return series.astype(dtype)


@fuse
def stored(whole: Any, key: Any, value: Any) -> Any:
    whole = whole.copy() if whole.__class__ is np.ndarray else whole.copy(deep=False)
    whole[key] = value
    return whole


@fuse
def located(whole: Any, key: Any, value: Any) -> Any:
    whole = whole.copy(deep=False)
    whole.loc[key] = value
    return whole


@fuse
def scattered(ufunc: Any, shape: Any, start: Any, index: Any, values: Any) -> Array:
    target = np.full(shape, start)
    ufunc.at(target, index, values)
    return target


def joined(blocks: Sequence[Any], axis: int) -> Any:
    if isinstance(blocks[0], np.ndarray):
        return np.concatenate(blocks, axis)
    full = [block for block in blocks if len(block)] or blocks[:1]
    return pd.concat(full, ignore_index=True) if full[1:] else full[0].reset_index(drop=True).copy()


def looked_up(keys: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The row of the table for each row of the keys."""
    return keys.merge(table, how="left", on=list(keys.columns))


@fuse
def moments(x: Array, axis: Any, skips: bool) -> tuple[Any, Any, Any]:
    """The count, the sum, and the sum of the squared deviations."""
    x = x.astype(np.float64, copy=False)
    is_counted = x == x if skips else np.ones_like(x, bool)
    count = is_counted.sum(axis=axis, keepdims=True)
    total = np.where(is_counted, x, 0.0).sum(axis=axis, keepdims=True)
    deviations = np.where(is_counted, x - total / np.maximum(count, 1), 0.0)
    return count, total, (deviations * deviations).sum(axis=axis, keepdims=True)


def pooled_moments(a: tuple[Any, Any, Any], b: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    count = a[0] + b[0]
    gap = a[1] / np.maximum(a[0], 1) - b[1] / np.maximum(b[0], 1)
    return count, a[1] + b[1], a[2] + b[2] + gap * (a[0] / np.maximum(count, 1) * b[0]) * gap


def comoments(x: Array) -> tuple[Any, Any, Any]:
    """Of the rows of a matrix: the count, the sum, and the sum of the deviations' products."""
    deviations = x - x.sum(axis=0) / max(len(x), 1)
    return len(x), x.sum(axis=0), deviations.T @ deviations


def pooled_comoments(a: tuple[Any, Any, Any], b: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    count, gap = a[0] + b[0], a[1] / max(a[0], 1) - b[1] / max(b[0], 1)
    return count, a[1] + b[1], a[2] + b[2] + np.outer(gap, gap) * (a[0] / max(count, 1) * b[0])


def padded_sum(a: Array, b: Array) -> Array:
    total = np.zeros(max(len(a), len(b)), np.result_type(a, b))
    total[: len(a)] = a
    total[: len(b)] += b
    return total


def extreme(name: str, skips: bool, a: Any, b: Any) -> Any:
    """The `min` or the `max` of two of pandas' scalars."""
    if pd.isna(a) or pd.isna(b):
        return a if bool(pd.isna(b)) == skips else b
    return min(a, b) if name == "min" else max(a, b)


def digit_counts(x: Array, prefix: int, shift: int) -> Array:
    """Floats count as integers in the same order. Of those that have this prefix above it, how
    many have each value of a digit."""
    bits = x.view(np.int64)
    keys = (bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64) >> np.uint64(shift)
    digits = keys[keys >> np.uint64(DIGIT_BITS) == prefix].astype(np.uint16)
    return np.bincount(digits, minlength=1 << DIGIT_BITS)


def float_of(key: int) -> float:
    return float(np.uint64(key ^ (1 << 63) if key >> 63 else key ^ (2**64 - 1)).view(np.float64))


@fuse
def grouped(keys: list[str], aggregates: dict[str, Any], frame: Any) -> tuple[Any]:
    """One row for each distinct key, null or not."""
    if not aggregates:
        return (frame.drop_duplicates().reset_index(drop=True),)
    return (frame.groupby(keys, sort=False, dropna=False, as_index=False).agg(**aggregates),)


def grouped_with_options(
    keys: list[str], aggregates: dict[str, Any], frame: Any
) -> tuple[pd.DataFrame]:
    """Named aggregates take no arguments."""
    groups = frame.groupby(keys, dropna=False)
    result = groups.size().index.to_frame(index=False)
    for name, (label, how, args, keywords) in aggregates.items():
        result[name] = getattr(groups[label], how)(*args, **keywords).array
    return (result,)


def arranged(
    parts: list[Any], axis: int, ascending: Any, na_position: str, count: Any
) -> list[Any]:
    """The first rows of a value and of its keys, in the order of the last of the parts."""
    by = parts[-1].reset_index(drop=True)
    by = by.sort_values(
        list(by.columns), ascending=ascending, na_position=na_position, kind="stable"
    )
    rows = by.index.to_numpy()[:count]
    return [parts[0].take(rows, axis=axis), *(it.take(rows) for it in parts[1:])]


def distinct(
    keys: list[Any], by: list[str], ascending: Any, na_position: str, keep: str, frame: pd.DataFrame
) -> tuple[pd.DataFrame]:
    """Of the rows with the same keys, the first or the last in the order of some columns."""
    frame = frame.sort_values(by, ascending=ascending, na_position=na_position, kind="stable")
    return (frame.drop_duplicates(keys, keep=keep, ignore_index=True),)
