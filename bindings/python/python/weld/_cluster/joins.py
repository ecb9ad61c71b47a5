"""Merges and concatenations. A local side is broadcast, and Spark joins two distributed ones."""

from __future__ import annotations

from typing import Any

import pandas as pd

from weld._cluster import operations, ordering, sources, values
from weld._cluster.expressions import Expression
from weld._errors import UnsupportedError


def _frame(table: Any) -> Any:
    is_series = isinstance(table, values.Series | pd.Series)
    return table.to_frame() if is_series else table


def merge(
    left: Any,
    right: Any,
    how: str = "inner",
    on: Any = None,
    left_on: Any = None,
    right_on: Any = None,
    *,
    suffixes: Any = ("_x", "_y"),
    **others: Any,
) -> Any:
    left, right = _frame(left), _frame(right)
    if others.get("right_index") and left_on is not None and how in ("inner", "left"):
        del others["right_index"]
        if not any(others.values()):
            return join(left, right, left_on, how, *(it or "" for it in suffixes))
    if how not in ("inner", "left", "right", "outer") or any(others.values()):
        option = next((name for name, it in others.items() if it), f"how={how!r}")
        raise UnsupportedError(f"`merge` is not distributed with `{option}`")
    # As in pandas, the rows of one side keep their order.
    lead = right if how == "right" else left
    if how != "outer" and isinstance(lead, values.Frame) and lead._order.by is not None:
        order = lead._order._replace(keys=None, names=())
        labels = [it for own in (on, left_on, right_on) for it in ordering.listed(own)]
        packed = ordering.packed(_with_keys(lead, labels), order)
        sides = (left, packed) if how == "right" else (packed, right)
        return ordering.unpacked(
            merge(*sides, how, on, left_on, right_on, suffixes=suffixes), order
        )
    if on is None and left_on is None:
        on = [label for label in left if label in right] or None
    labels = [ordering.listed(it if on is None else on) for it in (left_on, right_on)]
    left, right = (_with_keys(*pair) for pair in zip((left, right), labels, strict=True))
    keywords = {
        "how": how,
        "on": on,
        "left_on": left_on,
        "right_on": right_on,
        "suffixes": suffixes,
    }
    keywords = {name: it for name, it in keywords.items() if it is not None}
    expression = Expression.call(Expression("{}.merge", left), [right], keywords)
    # Each block must find the rows of the local side that it needs, and add none that it lacks.
    local = "left" if isinstance(left, pd.DataFrame) else "right"
    if len(expression.rows) == 1 and how not in (local, "outer"):
        return operations.derived(expression, operations.NEW_ROWS, "merge")
    left, right = _distributed(left), _distributed(right)
    sample = left._sample.merge(right._sample, **keywords)
    keys = [
        (left.columns.get_loc(a), right.columns.get_loc(b)) for a, b in zip(*labels, strict=True)
    ]
    source = sources.Join([sources.Input(left), sources.Input(right)], keys, how, sample)
    return values.Frame(source.node((keys, list(sample))), sample)


def join(
    left: Any, other: Any, on: Any = None, how: str = "left", lsuffix: str = "", rsuffix: str = ""
) -> Any:
    if how not in ("inner", "left") or not isinstance(left, values.Frame):
        raise UnsupportedError("`join` is distributed as an inner or a left one: use `merge`")
    other, order = _frame(other), left._order
    own = [left[it] for it in ordering.listed(on)] if on is not None else None
    own = own or ordering.columns_of(ordering.keys_of(left, "join"))
    labels = [f"_weld_on{at}" for at in range(len(own))]
    packed = ordering.packed(left, order)
    for label, key in zip(labels, own, strict=True):
        packed[label] = key._same(values.Order())
    other = other.rename_axis(labels).reset_index()
    both = merge(packed, other, how, labels, suffixes=(lsuffix, rsuffix))
    return ordering.unpacked(both[[it for it in both if it not in labels]], order)


def meet_by_keys(a: Any, b: Any) -> bool:
    """Whether both have keys, but not the same rows."""
    if not isinstance(a, values.Series | values.Frame) or not isinstance(b, values.Series):
        return False
    has_keys = a._order.keys is not None and b._order.keys is not None
    return has_keys and a._node.rows != b._node.rows


def _with_keys(frame: Any, labels: list[Any]) -> Any:
    """A merge may find a key in the index, and forgets the order."""
    is_local = isinstance(frame, pd.DataFrame)
    names = frame.index.names if is_local else frame._order.names
    if any(label in names and label not in frame for label in labels if label is not None):
        frame = frame.reset_index()
    return frame if is_local else frame._same(values.Order())


def _distributed(frame: Any) -> Any:
    if not isinstance(frame, pd.DataFrame):
        return frame
    sample = frame.iloc[:0].reset_index(drop=True)
    source = sources.Local(frame.copy(deep=False), sample)
    return values.Frame(source.node(frame), sample)


def aligned(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """Two series with keys, but other rows, meet by their keys."""
    if len(operands) != 2 or isinstance(operands[0], values.Frame) or not meet_by_keys(*operands):
        return operands
    a, b = operands
    if a._order.names != b._order.names:
        raise UnsupportedError(f"series by {a._order.names} and by {b._order.names} do not align")
    labels = [f"k{at}" for at in range(len(a._order.names))]
    left, right = (
        ordering.side_by_side([*ordering.columns_of(it._order.keys), it], [*labels, own])
        for it, own in zip(operands, "ab", strict=True)
    )
    both = merge(left, right, "outer", labels)
    keys = both[labels]
    order = values.Order(keys, a._order.names, keys, (True,) * len(labels))
    return both["a"].rename(a.name)._same(order), both["b"].rename(b.name)._same(order)


def concat(tables: Any, *, axis: Any = 0, ignore_index: bool = False) -> Any:
    tables = list(tables)
    if not all(isinstance(it, values.Series | values.Frame) for it in tables):
        raise UnsupportedError("`concat` is distributed only if all of its tables are")
    if axis in (1, "columns"):
        tables = list(aligned(tuple(tables)))
        expression = Expression("pd.concat({}, axis=1)", tables)
        return operations.made(operations.Call("stack", "concat", expression, [("", tables)]))
    if not ignore_index and any(it._order.keys is not None for it in tables):
        raise UnsupportedError("`concat` would lose the keys of the rows: use `reset_index`")
    if all(isinstance(it, values.Series) for it in tables):
        name = pd.concat([it._sample for it in tables]).name
        return concat([it.to_frame("v") for it in tables], ignore_index=True)["v"].rename(name)
    sample = pd.concat([it._sample for it in tables])
    if any(set(it) != set(sample) for it in tables):
        raise UnsupportedError("`concat` is distributed only for tables with the same columns")
    parts = [it[list(sample)] if list(it.columns) != list(sample) else it for it in tables]
    parts = [
        it if it.dtypes.equals(sample.dtypes) else it.astype(dict(sample.dtypes)) for it in parts
    ]
    union = sources.Union([sources.Input(it) for it in parts])
    return values.Frame(union.node(None), sample)


def series(data: Any, *, name: Any = None) -> Any:
    """`pd.Series`."""
    result = ordering.series_of(data)
    return result._same() if name is None else result.rename(name)


def frame(data: Any, *, columns: Any = None) -> Any:
    """`pd.DataFrame`."""
    if isinstance(data, dict):
        if columns is not None:
            return frame({label: data[label] for label in columns})
        if any(meet_by_keys(a, b) for a in data.values() for b in data.values()):
            return concat([it.rename(label) for label, it in data.items()], axis=1)
        first = next(it for it in data.values() if isinstance(it, values.Value))
        result = ordering.series_of(first).to_frame(next(iter(data)))
        for label, value in data.items():
            result[label] = value
        return result
    return operations.derived(Expression("pd.DataFrame({}, columns={})", data, columns))
