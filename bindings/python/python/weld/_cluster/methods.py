"""The attributes and the methods of distributed values."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from weld import _native
from weld._cluster import collecting, groups, joins, operations, ordering, values
from weld._cluster.expressions import Expression, Rows
from weld._cluster.operations import Call
from weld._cluster.promises import Promise
from weld._errors import UnsupportedError

# A sample has them as they are.
_DESCRIPTIONS = {"columns", "dtype", "dtypes", "itemsize", "name", "ndim"}
# A column of lists has these of a series, and all others of a matrix.
_OF_LISTS = {
    "dropna",
    "explode",
    "isna",
    "isnull",
    "name",
    "notna",
    "notnull",
    "rename",
    "to_frame",
}


def attribute(subject: values.Value, name: str) -> Any:
    if subject._is_matrix and name not in _OF_LISTS:
        subject = operations.array_of(subject)
        if name in ("to_numpy", "to_list", "values"):
            return subject if name == "values" else values.Method(_to_numpy, subject)
    sample = subject._sample
    if (member := inspect.getattr_static(type(sample), name, None)) is None:
        if isinstance(subject, values.Frame) and name in sample.columns:
            return subject[name]
        return getattr(sample, name)
    if name in _DESCRIPTIONS or name in ("str", "dt"):
        return getattr(sample, name) if name in _DESCRIPTIONS else Accessor(subject._same(), name)
    if name in _ATTRIBUTES:
        return _ATTRIBUTES[name](subject)
    if callable(member):
        return values.Method(call, subject, name)
    return operations.made(Call(name, name, Expression(f"{{}}.{name}", subject), [("", subject)]))


def set_attribute(subject: values.Value, name: str, value: Any) -> None:
    if isinstance(subject, values.Frame) and name == "columns":
        subject._become(operations.derived(Expression("{}.set_axis({}, axis=1)", subject, value)))
    elif isinstance(subject, values.Frame) and name in subject:
        subject[name] = value
    elif isinstance(subject, values.Series) and name == "name":
        subject._become(subject.rename(value))
    else:
        raise UnsupportedError(f"`.{name} =` is not distributed")


def call(subject: values.Value, name: str, /, *args: Any, **keywords: Any) -> Any:
    is_pandas = not isinstance(subject, values.Array)
    if is_pandas and keywords.pop("inplace", False):
        result = call(subject, name, *args, **keywords)
        subject._become(result)
        vars(subject)["_order"] = result._order
        return None
    if special := (_OF_TABLES if is_pandas else _OF_ARRAYS).get(name):
        return special(subject, *args, **keywords)
    return plain(subject, name, *args, **keywords)


def plain(subject: values.Value, name: str, /, *args: Any, **keywords: Any) -> Any:
    """A call as the planner places it."""
    is_pandas = not isinstance(subject, values.Array)
    own = getattr(type(subject._sample), name)
    args = args if is_pandas else tuple(map(operations.numeric, args))
    if len(args) == 1:
        subject, other = joins.aligned((subject, *args))
        args = (other,)
    expression = Expression.call(Expression(f"{{}}.{name}", subject), args, keywords)
    params = operations.params_of(own, (subject, *args), keywords)
    return operations.made(Call(name, name, expression, params, is_pandas))


class Accessor(_native.Remote):
    """`str` or `dt`."""

    def __init__(self, series: values.Value, kind: str) -> None:
        self._series, self._kind, self._sample = series, kind, getattr(series._sample, kind)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if callable(getattr(self._sample, name)):
            return values.Method(self._call, name)
        return self._made(name, self._member(name), [("", self._series)])

    def __getitem__(self, key: Any) -> Any:
        whole = Expression(f"{{}}.{self._kind}[{{}}]", self._series, key)
        return self._made("get", whole, [("", self._series), ("", key)])

    def _member(self, name: str) -> Expression:
        return Expression(f"{{}}.{self._kind}.{name}", self._series)

    def _call(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        params = operations.params_of(
            getattr(type(self._sample), name), (self._series, *args), keywords
        )
        return self._made(name, Expression.call(self._member(name), args, keywords), params)

    def _made(self, name: str, expression: Expression, params: list[tuple[str, Any]]) -> Any:
        name = f"{self._kind}.{name}"
        return operations.made(Call(name, name, expression, params))


class Locator(_native.Remote):
    """`loc`, with a mask or `:` for the rows."""

    def __init__(self, table: values.Value) -> None:
        self._table = table

    def __getitem__(self, key: Any) -> Any:
        rows, labels = key if type(key) is tuple else (key, slice(None))
        if isinstance(self._table, values.Frame) and not isinstance(rows, Rows | slice):
            return groups.at_key(self._table, rows)[labels]
        return self._columns(labels)[rows]

    def __setitem__(self, key: Any, value: Any) -> None:
        rows, label = key if type(key) is tuple else (key, None)
        if label is None or isinstance(rows, slice):
            self._table[rows if label is None else self._whole(rows, label)] = value
            return
        selected = self._table[rows]._node.rows
        if isinstance(value, values.Value) and value._node.rows != selected:
            value = value[rows]
        elif not isinstance(value, values.Value) and np.ndim(value):
            raise UnsupportedError("`loc` would match distributed rows with those of a local value")
        if isinstance(value, values.Value):
            value = operations.array_of(value)._same(self._table._order)
        template = "helpers.located({}, ({}, {}), {})"
        self._table._become(
            operations.derived(Expression(template, self._table, rows, label, value))
        )

    def _whole(self, rows: slice, label: Any) -> Any:
        self._table[rows]
        return label

    def _columns(self, labels: Any) -> Any:
        if isinstance(labels, slice):
            is_whole = labels == slice(None)
            return (
                self._table if is_whole else self._table[list(self._table._sample.loc[:, labels])]
            )
        return self._table[labels]


def _to_numpy(subject: values.Value, *args: Any, **keywords: Any) -> Any:
    if isinstance(subject, values.Array):
        dtype = args[0] if args else keywords.get("dtype")
        return subject if dtype is None else subject.astype(dtype)
    return operations.derived(Expression.call(Expression("{}.to_numpy", subject), args, keywords))


def _reshape(array: values.Value, *shape: Any, **keywords: Any) -> Any:
    lengths = tuple(np.atleast_1d(shape[0]).tolist()) if len(shape) == 1 else shape
    is_count = isinstance(
        first := shape[0][0] if type(shape[0]) is tuple else shape[0], values.Count
    )
    if is_count and first.rows._node.rows == array._node.rows and -1 not in lengths:
        lengths = (-1, *lengths[1:])
    return operations.function(np.reshape, array, lengths, **keywords)


def _astype(table: values.Value, dtype: Any, **keywords: Any) -> Any:
    for kind in dtype.values() if isinstance(dtype, dict) else [dtype]:
        if isinstance(kind := pd.api.types.pandas_dtype(kind), pd.CategoricalDtype):
            if kind.categories is None:
                raise UnsupportedError("`astype` needs the categories: give a `CategoricalDtype`")
    if isinstance(table, values.Series) and table.dtype.kind in "iu" and dtype in (str, "str"):
        # Or else only the blocks with a null would write decimals.
        table = plain(table, "astype", "Int64")
    return plain(table, "astype", dtype, **keywords)


def _assign(frame: values.Value, /, **named: Any) -> Any:
    frame = frame._same()
    for label, value in named.items():
        frame[label] = value(frame) if callable(value) else value
    return frame


def _dropna(table: values.Value, **keywords: Any) -> Any:
    keywords.pop("ignore_index", None)
    if keywords.get("axis", 0) not in (0, "index"):
        raise UnsupportedError("`dropna` of columns gives a shape that only the data can tell")
    if isinstance(table, values.Series):
        return table[table.notna()]
    if table._order.keys is None and table._order.by is None:
        return plain(table, "dropna", **keywords)
    subset = keywords.get("subset", list(table.columns))
    known = table[subset if isinstance(subset, list) else [subset]].notna()
    least = keywords.get("thresh", 1 if keywords.get("how") == "all" else len(known.columns))
    return table[known.sum(axis=1) >= least]


def _consulting(name: str, series: values.Value, other: Any, /, **keywords: Any) -> Any:
    """Each row consults all of another value, which therefore goes to every executor."""
    if isinstance(other, values.Value):
        other = collecting.bounded(groups.unique(other) if name == "isin" else other, f"`{name}`")
    return plain(series, name, other, **keywords)


def _aggregate(series: values.Value, names: Any) -> Any:
    if isinstance(names, str):
        return call(series, names)
    if isinstance(names, dict):
        parts = [call(series[label], name) for label, name in names.items()]
    else:
        parts = [call(series, name) for name in names]

    def finish(*results: Any) -> Any:
        if isinstance(results[0], pd.Series):
            return pd.DataFrame(list(results), list(names))
        return pd.Series(results, list(names), name=getattr(series._sample, "name", None))

    return Promise.of_all(parts, finish)


def _pipe(table: values.Value, function: Any, /, *args: Any, **keywords: Any) -> Any:
    return function(table._same(), *args, **keywords)


_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "empty": lambda table: not len(table),
    "index": ordering.index,
    "loc": Locator,
    "values": _to_numpy,
}
_OF_ARRAYS: dict[str, Callable[..., Any]] = {
    "copy": lambda array, order="C": array._same(),
    "reshape": _reshape,
    "tolist": _to_numpy,
}
_OF_TABLES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["agg", "aggregate"], _aggregate),
    **dict.fromkeys(["to_list", "to_numpy", "tolist"], _to_numpy),
    "assign": _assign,
    "astype": _astype,
    "copy": lambda table, deep=True: table._same(),
    "drop_duplicates": groups.drop_duplicates,
    "dropna": _dropna,
    "groupby": groups.Grouping,
    "head": collecting.head,
    "idxmax": functools.partial(ordering.key_of_best, False),
    "idxmin": functools.partial(ordering.key_of_best, True),
    "isin": functools.partial(_consulting, "isin"),
    "map": functools.partial(_consulting, "map"),
    "merge": joins.merge,
    "nlargest": functools.partial(ordering.best, False),
    "nsmallest": functools.partial(ordering.best, True),
    "pipe": _pipe,
    "reset_index": ordering.reset_index,
    "set_index": ordering.set_index,
    "sort_index": ordering.sort_index,
    "sort_values": ordering.sort_values,
    "unique": groups.unique,
    "value_counts": groups.value_counts,
}
