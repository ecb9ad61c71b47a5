"""pandas' objects, taken apart for the native code."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
NUMPY, NULLABLE, ARROW = range(3)


def parts(values: Any) -> tuple[Any, ...]:
    """The kind of an array of one axis, and what that kind is read from."""
    kind = type(values)
    if kind is np.ndarray:
        return "numpy", values
    if kind is pd.arrays.DatetimeArray or kind is pd.arrays.TimedeltaArray:
        return (
            ("numpy", values._ndarray)
            if type(values.dtype) is type(values._ndarray.dtype)
            else ("",)
        )
    if kind is pd.Categorical:
        return "category", values._codes, values.dtype, values.categories
    if kind is pd.arrays.ArrowStringArray:
        return "arrow", values._pa_array, NULLABLE if values.dtype.na_value is pd.NA else NUMPY
    if kind not in (*MASKED, pd.arrays.ArrowExtensionArray):
        return ("",)
    if pd.get_option("future.distinguish_nan_and_na"):
        return ("",)
    return (
        ("masked", values._data, values._mask)
        if kind in MASKED
        else ("arrow", values._pa_array, ARROW)
    )


def describe(table: Any) -> str | tuple[Any, list[Any], list[Any], Any]:
    """A copy that shares its data, its labels, its arrays, and its index unless that counts from 0.

    Or else what makes it unfit.
    """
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


def named_aggregation(how: Any) -> tuple[Any, Any]:
    if type(how) is pd.NamedAgg and not (getattr(how, "args", ()) or getattr(how, "kwargs", ())):
        return how.column, how.aggfunc
    return how if type(how) is tuple and len(how) == 2 else (None, None)
