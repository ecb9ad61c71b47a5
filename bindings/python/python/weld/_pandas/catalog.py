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
FUNCTIONS |= {"notna": pd.notna, "pivot_table": pd.pivot_table, "select": np.select}
# These hold no frame, and run only pandas' or Python's own code.
INERT = (
    *(pd.Timestamp, pd.Timedelta, pd.DateOffset, datetime.date, datetime.timedelta),
    *(type(pd.NA), type(pd.NaT), pd.NamedAgg, pd.Index, pd.api.extensions.ExtensionDtype),
)
SURROGATES = range(0xD800, 0xE000)
# Only Unicode's first two planes have letters with case.
END_OF_LETTERS = 0x20000


def numexpr_rows() -> int | None:
    """Above this many rows, pandas has numexpr apply an operator, whose numbers have 64 bits."""
    return int(expressions._MIN_ELEMENTS) if expressions.USE_NUMEXPR else None


@functools.cache
def ordered_means_are_doubles() -> bool:
    """Of `float32` in rows that come group by group. It differs between minor versions."""
    return bool(pd.Series(np.ones(1, "f4")).groupby([0]).mean().dtype == "f8")


@functools.cache
def group_quantiles_stay_arrow() -> bool:
    """It differs between minor versions."""
    return bool(pd.Series([0], dtype="int64[pyarrow]").groupby([0]).quantile().dtype != "f8")


@functools.cache
def maps_stay_nullable() -> bool:
    """Whether `map` gives a nullable column for one. It differs between minor versions."""
    return bool(pd.Series([0], dtype="Int64").map({0: 1}).dtype == "Int64")


@functools.cache
def changed_letters(method: str) -> tuple[str, str]:
    """The characters that `lower` or `upper` changes, and what each becomes."""
    points = [*range(1, SURROGATES.start), *range(SURROGATES.stop, END_OF_LETTERS)]
    old = "".join(map(chr, points))
    new = getattr(pd.Series([old], dtype="string[pyarrow]").str, method)()[0]
    pairs = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    return "".join(pair[0] for pair in pairs), "".join(pair[1] for pair in pairs)


def has_arrow_text() -> bool:
    return getattr(pd.Index([""]).dtype, "storage", None) == "pyarrow"
