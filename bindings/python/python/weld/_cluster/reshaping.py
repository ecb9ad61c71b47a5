"""Results whose columns follow from the data. Those with a row for each key come to the driver."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import pandas as pd

from weld._cluster import collecting, groups, operations, ordering
from weld._cluster.expressions import Expression, Rows
from weld._errors import UnsupportedError


def _on_the_driver(name: str, table: Any, /, *args: Any, **keywords: Any) -> Any:
    ordering.keys_of(table, name)
    return getattr(collecting.bounded(table, f"`{name}`"), name)(*args, **keywords)


def _pivot_table(
    frame: Any,
    values: Any = None,
    index: Any = None,
    columns: Any = None,
    aggfunc: Any = "mean",
    fill_value: Any = None,
) -> Any:
    if not isinstance(aggfunc, str) or aggfunc == "size":
        raise UnsupportedError("`pivot_table` is distributed with the name of one aggregate")
    keys = [it for own in (index, columns) if own is not None for it in ordering.listed(own)]
    labels = [it for it in frame if it not in keys] if values is None else ordering.listed(values)
    cells = collecting.bounded(groups.Grouping(frame, keys)[labels].agg(aggfunc), "`pivot_table`")
    return cells.reset_index().pivot_table(values, index, columns, "first", fill_value)


def _crosstab(index: Any, columns: Any) -> Any:
    if not all(isinstance(it, Rows) and getattr(it, "name", None) for it in (index, columns)):
        raise UnsupportedError("`crosstab` is distributed for two series with names")
    counts = groups.Grouping(index, [index, columns]).agg("size")
    return _on_the_driver("unstack", counts, fill_value=0)


def _get_dummies(
    data: Any,
    prefix: Any = None,
    *,
    columns: Any = None,
    drop_first: bool = False,
    dtype: Any = None,
) -> Any:
    def categories(series: Any) -> Any:
        if isinstance(series.dtype, pd.CategoricalDtype):
            return series.dtype
        found = groups.unique(ordering.series_of(series).dropna(), is_sorted=True)
        return pd.CategoricalDtype(collecting.bounded(found, "`get_dummies`"))

    is_plain = False
    if isinstance(data._sample, pd.DataFrame):
        texts = data._sample.select_dtypes(["object", "string", "category"])
        columns = list(texts) if columns is None else columns
        data = data.astype({label: categories(data[label]) for label in columns})
    else:
        is_plain = not isinstance(data.dtype, pd.CategoricalDtype)
        data = ordering.series_of(data).astype(categories(data))
    keywords = {"columns": columns, "drop_first": drop_first, "dtype": dtype}
    result = operations.derived(Expression.call(pd.get_dummies, [data, prefix], keywords))
    if is_plain:
        result.columns = list(result)
    return result


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    pd.crosstab: _crosstab,
    pd.get_dummies: _get_dummies,
    pd.pivot_table: _pivot_table,
}
METHODS: dict[str, Callable[..., Any]] = {
    **{it: functools.partial(_on_the_driver, it) for it in ("reindex", "to_dict", "unstack")},
    "pivot_table": _pivot_table,
}
