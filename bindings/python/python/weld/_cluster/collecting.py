"""The ways out of a distributed value: to the driver, and back to Spark."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import pandas as pd

from weld._cluster import helpers, jobs, operations, ordering, reductions, sources, values
from weld._cluster.columns import name_at
from weld._cluster.expressions import Expression
from weld._errors import UnsupportedError

# No more come to the driver unless the user collects them.
MOST_ROWS = 1_000_000


def collect(value: values.Value, count: int | None = None) -> Any:
    """All rows, or the first."""
    order, axis = value._order, value._axis
    parts = [it for it in (value, order.keys, order.by) if it is not None]
    how = axis, list(order.ascending), order.na_position, count
    own = Expression("helpers.arranged({}, {}, {}, {}, {})", parts, *how) if count else parts
    whole = _together(own, axis)
    result, *rest = whole if order.by is None else helpers.arranged(whole, *how)
    if isinstance(result, np.ndarray):
        return result
    if order.keys is None:
        return result.reset_index(drop=True)
    index = pd.MultiIndex.from_frame(rest[0]) if order.names[1:] else pd.Index(rest[0]["k0"])
    return result.set_axis(index.set_names(list(order.names)))


def _together(parts: Any, axis: int) -> list[Any]:
    """In one pass, since the next may have the rows in another order."""
    blocks = reductions.folded(Expression("[{}]", parts), operator.add)()
    return [helpers.joined(each, axis) for each in zip(*blocks, strict=True)]


def head(table: values.Value, n: int = 5) -> Any:
    if table._order.by is None or n < 0:
        raise ordering.refusal("head")
    return collect(table, max(n, 1))[:n]


def tail(table: values.Value, n: int = 5) -> Any:
    order = table._order
    if order.by is None or n < 0:
        raise ordering.refusal("tail")
    nulls = "first" if order.na_position == "last" else "last"
    backwards = order._replace(ascending=tuple(not it for it in order.ascending), na_position=nulls)
    rows = head(table._same(backwards), n).iloc[::-1]
    return rows if order.keys is not None else rows.reset_index(drop=True)


def bounded(value: Any, purpose: str, parts: list[Any] | None = None) -> Any:
    """It is collected if it is small, or else these parts with its rows are."""
    if (count := len(value)) > MOST_ROWS:
        raise UnsupportedError(
            f"{purpose} needs {count:,} distributed rows in one place, and at most {MOST_ROWS:,} "
            "are collected without being asked: merge by a key, or `collect()` them first"
        )
    return _together(parts, 0) if parts else value.collect()


def explain(shown: list[Any]) -> str:
    return "\n".join(jobs.explain([value._node for value in shown]))


def to_spark(value: Any) -> Any:
    order = value._order
    if isinstance(value, values.Frame):
        named = [(label, value[label]) for label in value]
    else:
        named = [(getattr(value._sample, "name", None), operations.numeric(value))]
        named = [("value" if label is None else label, it) for label, it in named]
    keys = zip(order.names, ordering.columns_of(order.keys), strict=True)
    named = [("key" if label is None else label, it) for label, it in keys] + named
    parts = [_plain(it) for _, it in named] + ordering.columns_of(order.by)
    is_as_it_is = isinstance(value, values.Frame) and len(parts) == len(value.columns)
    if not is_as_it_is or any(
        isinstance(it, pd.CategoricalDtype | pd.PeriodDtype) for it in value.dtypes
    ):
        value = ordering.numbered(parts)
    frame = sources.Input(value).read(range(len(parts)), None)
    if order.by is not None:
        ways = (f"{'asc' if it else 'desc'}_nulls_{order.na_position}" for it in order.ascending)
        frame = frame.orderBy(*(getattr(frame[at], it)() for at, it in enumerate(ways, len(named))))
    return frame.select(*map(name_at, range(len(named)))).toDF(*(str(it) for it, _ in named))


def _plain(column: Any) -> Any:
    """Spark has no categories and no periods."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.astype("str")
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    kind = column.dtype.categories.dtype
    return column.astype({"i": "Int64", "f": kind, "M": kind}.get(kind.kind, "str"))
