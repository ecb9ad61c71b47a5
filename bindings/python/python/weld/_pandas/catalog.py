"""pandas' classes and functions, and the settings that its results depend on."""

import datetime
import functools

import numpy as np
import pandas as pd
from pandas.api import typing
from pandas.core.computation import expressions
from pandas.core.indexes import accessors
from pandas.core.strings.accessor import StringMethods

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
INERT = (
    *(pd.Timestamp, pd.Timedelta, pd.DateOffset, datetime.date, datetime.timedelta),
    *(type(pd.NA), type(pd.NaT), pd.NamedAgg, pd.Index, pd.api.extensions.ExtensionDtype),
)


def numexpr_rows() -> int | None:
    """Above this many rows, pandas has numexpr apply an operator, whose numbers have 64 bits."""
    return int(expressions._MIN_ELEMENTS) if expressions.USE_NUMEXPR else None


@functools.cache
def group_means_are_doubles() -> bool:
    """Of `float32`. It differs between minor versions."""
    return bool(pd.Series(np.ones(1, "f4")).groupby([0]).mean().dtype == "f8")


def has_arrow_text() -> bool:
    return getattr(pd.Index([""]).dtype, "storage", None) == "pyarrow"
