"""Sorting and indexes. No row moves: each only gets the columns that will arrange it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from weld._cluster import collecting, operations, values
from weld._cluster.expressions import Expression
from weld._errors import UnsupportedError

_KEY, BY = "_weld_key", "_weld_by"


def side_by_side(parts: Sequence[Any], labels: Sequence[str]) -> Any:
    """A frame of some series or arrays, without their order."""
    first, *rest = (series_of(it._same(values.Order())) for it in parts)
    frame = first.to_frame(labels[0])
    for label, series in zip(labels[1:], rest, strict=True):
        frame[label] = series
    return frame


def series_of(value: Any) -> Any:
    if not isinstance(value, values.Array):
        return value
    if value.ndim > 2 or value._axis:
        raise UnsupportedError(f"only a vector, or a matrix by its rows, is a column: {value!r}")
    return operations.derived(Expression("helpers.column({})", value))


def numbered(parts: Sequence[Any], prefix: str = "k") -> Any:
    return side_by_side(parts, [f"{prefix}{at}" for at in range(len(parts))])


def columns_of(frame: Any) -> list[Any]:
    return [] if frame is None else [frame[label] for label in frame]


def listed(labels: Any) -> list[Any]:
    return labels if isinstance(labels, list) else [labels]


def refusal(shown: str) -> UnsupportedError:
    return UnsupportedError(
        f"`{shown}` depends on the order of the rows, and a distributed table has none"
    )


def keys_of(table: values.Value, shown: str) -> Any:
    if table._order.keys is None:
        raise refusal(shown)
    return table._order.keys


def packed(frame: Any, order: values.Order) -> Any:
    """With further columns that carry an order through a shuffle."""
    frame = frame._same(values.Order())
    for prefix, own in [(_KEY, order.keys), (BY, order.by)]:
        for at, series in enumerate(columns_of(own)):
            frame[f"{prefix}{at}"] = series
    return frame


def unpacked(frame: Any, order: values.Order) -> Any:
    keys, by = ([it for it in frame if str(it).startswith(own)] for own in (_KEY, BY))
    if not keys + by:
        return frame
    rest = frame[[label for label in frame if label not in keys + by]]
    index, sorting = (numbered([frame[it] for it in own]) if own else None for own in (keys, by))
    return rest._same(order._replace(keys=index, by=sorting))


def column(table: Any, label: Any) -> Any:
    """That or a level of the index."""
    names = table._order.names
    if label in names and not (isinstance(table, values.Frame) and label in table):
        return table._order.keys[f"k{names.index(label)}"].rename(label)._same(table._order)
    return table[label]


def sorted_by(table: values.Value, parts: list[Any], ascending: Any, na_position: str) -> Any:
    order, ways = table._order, np.broadcast_to(ascending, len(parts)).tolist()
    # Ties stay as they were.
    by, ways = numbered(parts + columns_of(order.by)), (*ways, *order.ascending)
    return table._same(order._replace(by=by, ascending=ways, na_position=na_position))


def sort_values(
    table: Any,
    by: Any = None,
    *,
    ascending: Any = True,
    na_position: str = "last",
    kind: str = "stable",
    ignore_index: bool = False,
) -> Any:
    parts = (
        [table] if isinstance(table, values.Series) else [column(table, it) for it in listed(by)]
    )
    table = sorted_by(table, parts, ascending, na_position)
    return reset_index(table, drop=True) if ignore_index else table


def sort_index(table: values.Value, *, ascending: Any = True, na_position: str = "last") -> Any:
    return sorted_by(table, columns_of(keys_of(table, "sort_index")), ascending, na_position)


def best(is_least: bool, table: Any, n: int = 5, columns: Any = None) -> Any:
    return collecting.head(sort_values(table, columns, ascending=is_least), n)


def key_of_best(is_least: bool, series: values.Value) -> Any:
    keys_of(series, "idxmin" if is_least else "idxmax")
    if isinstance(series, values.Frame):
        return pd.Series({label: key_of_best(is_least, series[label]) for label in series})
    first = best(is_least, series, 1)
    return first.idxmin() if is_least else first.idxmax()


def index(table: values.Value) -> Any:
    keys = keys_of(table, "index")
    if len(keys.columns) > 1:
        raise UnsupportedError("`index` of several levels is not distributed: use `reset_index`")
    return keys["k0"].rename(table._order.names[0])._same(table._order)


def set_index(frame: Any, keys: Any, *, drop: bool = True) -> Any:
    labels = listed(keys)
    order = frame._order._replace(keys=numbered([frame[it] for it in labels]), names=tuple(labels))
    return (frame.drop(columns=labels) if drop else frame)._same(order)


def reset_index(table: Any, *, drop: bool = False, name: Any = None) -> Any:
    order = table._order._replace(keys=None, names=())
    if drop:
        return table._same(order)
    keys, names = keys_of(table, "reset_index"), table._order.names
    if isinstance(table, values.Series):
        table = table.to_frame(*[name] * (name is not None))
    unnamed = ["index"] if len(names) == 1 else [f"level_{at}" for at in range(len(names))]
    labels = [own if it is None else it for it, own in zip(names, unnamed, strict=True)]
    if twice := set(labels) & set(table):
        raise ValueError(f"cannot insert {twice.pop()}, already exists")
    if (levels := table.columns.nlevels) > 1:
        labels = pd.MultiIndex.from_tuples([(it, *[""] * (levels - 1)) for it in labels])
    template = "pd.concat([{}.set_axis({}, axis=1), {}], axis=1)"
    both = Expression(template, keys, labels, table._same(values.Order()))
    return operations.derived(both)._same(order)


def rename_axis(table: Any, mapper: Any) -> Any:
    names = tuple(listed(mapper))
    if len(names) != len(keys_of(table, "rename_axis").columns):
        raise ValueError(f"{list(names)} are not the names of {list(table._order.names)}")
    return table._same(table._order._replace(names=names))
