"""pandas' objects, taken apart for the native code."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
NUMPY, NULLABLE, ARROW = range(3)
LABEL_TYPES = ("str", "int64", "object")


def parts(values: Any) -> tuple[Any, ...]:
    """The kind of an array of one axis, and what that kind is read from."""
    kind = type(values)
    if kind is np.ndarray:
        return "numpy", values
    if kind is pd.arrays.DatetimeArray and values.tz is not None:
        return "zoned", values._ndarray, values.tz, repr(values.tz)
    if kind is pd.arrays.DatetimeArray or kind is pd.arrays.TimedeltaArray:
        return "numpy", values._ndarray
    if kind is pd.Categorical:
        return "category", values._codes, values.dtype, values.categories
    if kind is pd.arrays.ArrowStringArray:
        return "arrow", values._pa_array, NULLABLE if values.dtype.na_value is pd.NA else NUMPY
    if kind not in (*MASKED, pd.arrays.ArrowExtensionArray):
        return ("",)
    # An extension type would pass for the type that stores it.
    if kind not in MASKED and hasattr(values._pa_array.type, "extension_name"):
        return ("",)
    if pd.get_option("future.distinguish_nan_and_na"):
        return ("",)
    return (
        ("masked", values._data, values._mask)
        if kind in MASKED
        else ("arrow", values._pa_array, ARROW)
    )


def describe(table: Any) -> str | tuple[Any, list[Any], int, list[Any], Any]:
    """A copy that shares its data, its labels and their type, its arrays, and its index unless that
    counts from 0.

    Or else what makes it unfit.
    """
    if table._attrs or not table._flags.allows_duplicate_labels:
        return "a frame with `attrs` or flags"
    copy = table.copy(deep=False)
    if table.ndim == 1:
        labels, arrays = [table.name], [copy._values]
        label_type = int(type(table.name) is int)
    else:
        columns = table.columns
        labels, arrays = columns.tolist(), [None] * len(columns)
        is_flat = type(columns) in (pd.Index, pd.RangeIndex) and columns.name is None
        if not is_flat or str(columns.dtype) not in LABEL_TYPES:
            return "a frame with such labels"
        label_type = LABEL_TYPES.index(str(columns.dtype))
        for block in copy._mgr.blocks:
            for row, position in enumerate(block.mgr_locs):
                arrays[position] = block.iget(row)
    index = copy.index
    is_numbered = type(index) is pd.RangeIndex and (index.start, index.step) == (0, 1)
    return copy, labels, label_type, arrays, None if is_numbered and index.name is None else index


def levels(index: Any) -> list[tuple[Any, Any]]:
    return [(name, index.get_level_values(at)._values) for at, name in enumerate(index.names)]


def is_made_of_its_levels(index: Any) -> bool:
    """Not so if pandas would infer a type for its objects, or if it has tuples of one."""
    return bool(index.nlevels > 1 if isinstance(index, pd.MultiIndex) else index.dtype != object)


def empty_array(dtype: Any) -> Any:
    dtype = pd.api.types.pandas_dtype("str" if dtype is str else dtype)
    return np.empty(0, dtype) if isinstance(dtype, np.dtype) else pd.array([], dtype)


def code_points(array: Any) -> tuple[Any, int] | None:
    """Of NumPy's text with one axis, a view of all characters, and their number in a row."""
    is_fit = array.dtype.kind == "U" and array.dtype.isnative and array.ndim == 1
    if not is_fit or not array.flags.c_contiguous:
        return None
    points = array.view("u4")
    # UTF-8 has no surrogates, so pandas raises.
    has_surrogate = points.max(initial=0) >= 0xD800 and (points >> 11 == 0xD800 >> 11).any()
    return None if has_surrogate else (points, array.itemsize // 4)


def as_time(value: Any, zone: Any) -> Any:
    """NumPy's scalar for a duration or a moment. Beside a column with a zone, that is in UTC."""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value).to_numpy()
    if type(value) is datetime.date:
        return np.datetime64(value)
    if isinstance(value, str | datetime.datetime | np.datetime64):
        moment = pd.Timestamp(value)
        if zone is not None and isinstance(value, str) and moment.tz is None:
            moment = moment.tz_localize(zone)
        return moment.to_numpy() if (moment.tz is None) == (zone is None) else None
    return None


def each_category(dtype: Any) -> Any:
    """A row for each category, and then a missing one."""
    return pd.Series(pd.Categorical.from_codes([*range(len(dtype.categories)), -1], dtype=dtype))


def named_aggregation(how: Any) -> tuple[Any, Any]:
    if type(how) is pd.NamedAgg and not (getattr(how, "args", ()) or getattr(how, "kwargs", ())):
        return how.column, how.aggfunc
    return how if type(how) is tuple and len(how) == 2 else (None, None)
