"""pandas' objects, taken apart for the native code and put together from its results.

It is imported only once the user's code has imported pandas 3.
"""

import datetime
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import typing
from pandas.core.computation import expressions
from pandas.core.generic import NDFrame
from pandas.core.indexes import accessors
from pandas.core.internals import BlockManager
from pandas.core.internals.blocks import ensure_block_shape, new_block_2d
from pandas.core.strings.accessor import StringMethods

# A call, or without arguments an attribute.
Link = tuple[str, tuple[Any, ...] | None, dict[str, Any]]

# pandas warns when a column is added to a frame with many more blocks.
MOST_BLOCKS = 64

CLASSES = {
    "frame": pd.DataFrame,
    "series": pd.Series,
    "frame groups": typing.DataFrameGroupBy,
    "series groups": typing.SeriesGroupBy,
    "rolling": typing.Rolling,
    "text": StringMethods,
    "moments": accessors.DatetimeProperties,
    "durations": accessors.TimedeltaProperties,
    "arrow times": accessors.ArrowTemporalProperties,
    "loc": type(pd.Series().loc),
    "iloc": type(pd.Series().iloc),
}
FUNCTIONS = {"merge": pd.merge, "concat": pd.concat, "cut": pd.cut, "isna": pd.isna}
FUNCTIONS |= {"notna": pd.notna, "pivot_table": pd.pivot_table}
# These hold no frame, and run only pandas' or Python's own code.
INERT = (pd.Timestamp, pd.Timedelta, type(pd.NA), type(pd.NaT), pd.NamedAgg, pd.Index)
INERT += (datetime.date, datetime.timedelta, pd.api.extensions.ExtensionDtype, pd.DateOffset)

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_NUMPY, _NULLABLE, _ARROW = range(3)


def numexpr_rows() -> int | None:
    """Above this many rows, pandas has numexpr apply an operator, whose numbers have 64 bits."""
    return int(expressions._MIN_ELEMENTS) if expressions.USE_NUMEXPR else None


@functools.cache
def group_means_are_doubles() -> bool:
    """Of `float32`. It differs between minor versions."""
    return bool(pd.Series(np.ones(1, "f4")).groupby([0]).mean().dtype == "f8")


def parts(values: Any) -> tuple[Any, ...]:
    """The kind of an array of one axis, and what that kind is read from."""
    kind = type(values)
    if kind is np.ndarray:
        return "numpy", values
    if kind is pd.arrays.DatetimeArray or kind is pd.arrays.TimedeltaArray:
        return ("numpy", values._ndarray) if type(values.dtype) is type(values._ndarray.dtype) else ("",)
    if kind is pd.Categorical:
        return "category", values._codes, values.dtype, values.categories
    if kind is pd.arrays.ArrowStringArray:
        return "arrow", values._pa_array, _NULLABLE if values.dtype.na_value is pd.NA else _NUMPY
    if kind not in (*_MASKED, pd.arrays.ArrowExtensionArray):
        return ("",)
    if pd.get_option("future.distinguish_nan_and_na"):
        return ("",)
    return ("masked", values._data, values._mask) if kind in _MASKED else ("arrow", values._pa_array, _ARROW)


def describe(table: Any) -> str | tuple[Any, list[Any], list[Any], Any]:
    """A copy that shares its data, its labels, its arrays, and its index unless that counts from 0.
    Or else what makes it unfit."""
    if table._attrs or not table._flags.allows_duplicate_labels:
        return "a frame with `attrs` or flags"
    copy = table.copy(deep=False)
    if table.ndim == 1:
        labels, arrays = [table.name], [copy._values]
    else:
        columns = table.columns
        labels, arrays = columns.tolist(), [None] * len(columns)
        if type(columns) is not pd.Index or columns.dtype != "str" or columns.name is not None:
            return "a frame whose columns are not labelled by text"
        for block in copy._mgr.blocks:
            for row, position in enumerate(block.mgr_locs):
                arrays[position] = block.iget(row)
    index = copy.index
    is_numbered = type(index) is pd.RangeIndex and (index.start, index.step) == (0, 1)
    return copy, labels, arrays, None if is_numbered and index.name is None else index


def levels(index: Any) -> list[tuple[Any, Any]]:
    return [(name, index.get_level_values(at)._values) for at, name in enumerate(index.names)]


def empty_array(dtype: Any) -> Any:
    dtype = pd.api.types.pandas_dtype("str" if dtype is str else dtype)
    return np.empty(0, dtype) if isinstance(dtype, np.dtype) else pd.array([], dtype)


def has_arrow_text() -> bool:
    return getattr(pd.Index([""]).dtype, "storage", None) == "pyarrow"


def as_time(value: Any) -> Any:
    """NumPy's scalar for a moment without a zone, or for a duration."""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value).to_numpy()
    if type(value) is datetime.date:
        return np.datetime64(value)
    if isinstance(value, str | datetime.datetime | np.datetime64):
        moment = pd.Timestamp(value)
        return None if moment.tz else moment.to_numpy()
    return None


def each_category(dtype: Any) -> Any:
    """A row for each category, and then a missing one."""
    return pd.Series(pd.Categorical.from_codes([*range(len(dtype.categories)), -1], dtype=dtype))


def array_of(kind: str, *parts: Any) -> Any:
    """The reverse of `parts`, with what else a result can be."""
    match kind, parts:
        case "numpy", [values]:
            return pd.array(values, values.dtype, copy=False) if values.dtype.kind in "mM" else values
        case "category", [codes, dtype]:
            return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
        case "masked", [values, mask]:
            return _MASKED["fb".find(values.dtype.kind) + 1](values, mask)
        case "objects", [values, mask]:
            return np.where(mask, np.nan, values.astype(object))
        case "arrow", [values, backing]:
            return _arrow_array(values, backing)
        case "unchanged", [table, position]:
            return table._values.copy() if table.ndim == 1 else table._ixs(position, 1)._values.copy()
    positions, values = parts
    return pd.api.extensions.take(values, positions, allow_fill=True)


def _arrow_array(values: Any, backing: int) -> Any:
    import pyarrow  # noqa: PLC0415

    chunks = pyarrow.chunked_array([pyarrow.array(values)])
    if backing == _ARROW:
        return pd.arrays.ArrowExtensionArray(chunks)
    dtype = pd.StringDtype("pyarrow", np.nan if backing == _NUMPY else pd.NA)
    return pd.arrays.ArrowStringArray(chunks, dtype=dtype)


def _index(kind: str, length: int, names: list[Any], levels: list[tuple[Any, ...]]) -> Any:
    match kind, levels:
        case _, []:
            return pd.RangeIndex(length)
        case "foreign", [("unchanged", index, _)]:
            return index.view()
        case "foreign", [(_, positions, index)]:
            return index.take(positions)
        case "numbers", [(_, numbers)]:
            return pd.RangeIndex(0)._shallow_copy(numbers)
    arrays = [array_of(*level) for level in levels]
    indexes = [pd.Index(array, dtype=array.dtype, name=name, copy=False) for array, name in zip(arrays, names, strict=True)]
    if len(indexes) == 1:
        return indexes[0]
    codes, values = zip(*(index.factorize(sort=kind == "sorted") for index in indexes), strict=True)
    return pd.MultiIndex(values, codes, names=names, verify_integrity=False)


def _blocks(columns: list[tuple[Any, ...]]) -> list[Any]:
    """An unchanged column shares its block, so that pandas copies it before either is written to."""
    blocks, shared = [], {}
    for at, (kind, *parts) in enumerate(columns):
        if kind != "unchanged":
            values = ensure_block_shape(array_of(kind, *parts), 2)
            blocks.append(new_block_2d(values, pd._libs.internals.BlockPlacement(at)))
            continue
        table, position = parts
        manager = (table if table.ndim == 2 else table.to_frame())._mgr
        block, row = manager.blocks[manager.blknos[position]], manager.blklocs[position]
        runs = shared.setdefault(id(block), (block, []))[1]
        if not runs or runs[-1][0] + len(runs[-1][1]) != row:
            runs.append((row, []))
        runs[-1][1].append(at)
    for block, runs in shared.values():
        for row, places in runs:
            placement = pd._libs.internals.BlockPlacement(np.array(places))
            values = block.values if block.values.ndim == 1 else block.values[row : row + len(places)]
            blocks.append(type(block)(values, placement, ndim=2, refs=block.refs))
    return blocks


def columns_index(labels: list[Any]) -> Any:
    if not any(type(label) is tuple for label in labels):
        return pd.Index(labels, dtype="str")
    return pd.MultiIndex.from_tuples([it if type(it) is tuple else (it, "") for it in labels])


def build(is_series: bool, index: tuple[Any, ...], labels: list[Any], columns: list[tuple[Any, ...]]) -> Any:
    """A frame or a series of the native code's results."""
    rows = _index(*index)
    if is_series and columns[0][0] != "unchanged":
        values = array_of(*columns[0])
        return pd.Series(values, rows, values.dtype, labels[0], copy=False)
    axes = [columns_index([""] if is_series else labels), rows]
    manager = BlockManager(tuple(_blocks(columns)), axes, verify_integrity=False)
    if len(manager.blocks) > MOST_BLOCKS:
        manager._consolidate_inplace()
    frame = pd.DataFrame._from_mgr(manager, axes)
    return frame._ixs(0, 1).rename(labels[0]) if is_series else frame


def fill(target: Any, result: Any, columns: Any) -> None:
    """Gives a placeholder, or a frame that was written to, its contents. `columns` is the index of
    its labels, if that has been seen."""
    manager = result._mgr.copy(deep=False)
    if columns is not None:
        manager.axes[0] = columns
    if "_mgr" not in vars(target):
        NDFrame.__init__(target, manager)
    elif target.index.is_(result.index):
        manager.axes[-1] = target.index
    object.__setattr__(target, "_mgr", manager)
    if result.ndim == 1:
        object.__setattr__(target, "_name", result.name)


def abandon(target: Any) -> None:
    if "_mgr" not in vars(target):
        fill(target, type(target)(), None)


def follow(start: Any, links: Sequence[Link]) -> Any:
    for name, args, keywords in links:
        start = getattr(start, name) if args is None else getattr(start, name)(*args, **keywords)
    return start


def written(start: Any, links: Sequence[Link]) -> Any:
    """What it becomes by calls that change it."""
    copy = start.copy(deep=False)
    follow(copy, links)
    return copy


def named_aggregation(how: Any) -> tuple[Any, Any]:
    if type(how) is pd.NamedAgg and not (getattr(how, "args", ()) or getattr(how, "kwargs", ())):
        return how.column, how.aggfunc
    return how if type(how) is tuple and len(how) == 2 else (None, None)


def scalar(name: str, keywords: dict[str, Any]) -> Callable[[Any], Any]:
    """From the one row of a reduction. With no values to reduce, pandas gives its own kind of NaN."""

    def finish(row: Any) -> Any:
        value, count, size = (row._ixs(at, 1) for at in range(3))
        if count.iloc[0] > 0:
            return value.iloc[0]
        return getattr(value.iloc[:0].reindex(range(min(size.iloc[0], 1))), name)(**keywords)

    return finish


def count(row: Any) -> int:
    return int(row.iat[0, 0])


def row_of(name: Any) -> Callable[[Any], Any]:
    """From the one row of the reductions of a frame, which ends in its size."""
    return lambda row: row.iloc[:, :-1].iloc[0].rename(name) if row.iat[0, -1] else NotImplemented


def values_of(series: Any) -> Any:
    return series._values


def pivoted(keywords: dict[str, Any]) -> Callable[[Any], Any]:
    """From one row for each cell."""
    return lambda cells: cells.pivot_table(**{**keywords, "aggfunc": "first"})
