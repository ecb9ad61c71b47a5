"""The attributes and the methods of distributed values."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from weld import _native
from weld._cluster import (
    collecting,
    groups,
    indexing,
    joins,
    operations,
    ordering,
    querying,
    reshaping,
    retyping,
    statistics,
    values,
)
from weld._cluster.expressions import Expression
from weld._cluster.operations import Call
from weld._cluster.promises import Promise
from weld._errors import UnsupportedError
from weld._nests import each, leaves

# A sample has them as they are.
_DESCRIPTIONS = {"columns", "dtype", "dtypes", "itemsize", "name", "ndim"}
_TEXT = (str, "str", "string")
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
            return subject if name == "values" else values.Method(_OF_TABLES[name], subject)
    sample = subject._sample
    if (member := inspect.getattr_static(type(sample), name, None)) is None:
        if isinstance(subject, values.Frame) and name in sample.columns:
            return subject[name]
        return getattr(sample, name)
    if name in _DESCRIPTIONS or name in ("str", "dt", "cat"):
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
    special = (_OF_TABLES if is_pandas else _OF_ARRAYS).get(name)
    if special and not (name.startswith("idx") and keywords.get("axis") in (1, "columns")):
        return operations.heeding(name, special, subject, *args, **keywords)
    if is_pandas and name in ("mask", "where"):
        args, keywords = each(functools.partial(indexing.applied, subject), (args, keywords))
    if is_pandas and name in retyping.PUTTING:
        params = operations.params_of(
            getattr(type(subject._sample), name), (subject, *args), keywords
        )
        subject = retyping.before_putting(subject, name, dict(params))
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
    """`str`, `dt` or `cat`."""

    def __init__(self, series: values.Value, kind: str) -> None:
        self._series, self._kind, self._sample = series, kind, getattr(series._sample, kind)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("categories", "ordered", "tz", "unit"):
            return getattr(self._sample, name)
        if callable(getattr(self._sample, name)):
            return values.Method(self._call, name)
        member = self._member(name)
        if name == "date":
            member = Expression("{}.astype('date32[pyarrow]')", member)
        return self._made(name, member, [("", self._series)])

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


def _to_numpy(subject: values.Value, *args: Any, **keywords: Any) -> Any:
    if isinstance(subject, values.Array):
        dtype = args[0] if args else keywords.get("dtype")
        return subject if dtype is None else subject.astype(dtype)
    return operations.derived(Expression.call(Expression("{}.to_numpy", subject), args, keywords))


def _tolist(subject: values.Value) -> Any:
    array = operations.array_of(subject)
    return values.List(array._node, array._sample, array._order)


def _in_place(function: Any, array: values.Value, /, *args: Any, **keywords: Any) -> None:
    array._become(operations.function(function, array, *args, **keywords))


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
    # Or else only the blocks with a null would write decimals.
    if isinstance(table, values.Frame):
        kinds = dtype if isinstance(dtype, dict) else dict.fromkeys(table, dtype)
        integers = table._sample.select_dtypes("integer")
        if written := {it: "Int64" for it in integers if kinds.get(it) in _TEXT}:
            table = plain(table, "astype", written)
    elif table.dtype.kind in "iu" and dtype in _TEXT:
        table = plain(table, "astype", "Int64")
    return plain(table, "astype", dtype, **keywords)


def _assign(frame: values.Value, /, **named: Any) -> Any:
    frame = frame._same()
    for label, value in named.items():
        frame[label] = indexing.applied(frame, value)
    return frame


def _dropna(table: values.Value, **keywords: Any) -> Any:
    if keywords.pop("ignore_index", False):
        table = ordering.reset_index(table, drop=True)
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
    if isinstance(other, np.ufunc) and name == "map":
        return operations.ufunc(other, "__call__", series)
    result = plain(series, name, other, **keywords)
    return retyping.after_mapping(result, other) if name == "map" else result


def _aggregate(series: values.Value, names: Any) -> Any:
    if isinstance(names, str):
        return call(series, names)
    hows = list(names.values()) if isinstance(names, dict) else ordering.listed(names)
    if not all(isinstance(it, str) for it in leaves(hows)):
        raise UnsupportedError("`agg` is distributed only with the names of aggregates")
    is_nested = any(isinstance(it, list) for it in hows)
    if isinstance(names, dict):
        hows = list(map(ordering.listed, hows)) if is_nested else hows
        parts = [_aggregate(series[label], it) for label, it in zip(names, hows, strict=True)]
    else:
        parts = [call(series, name) for name in names]

    def finish(*results: Any) -> Any:
        if is_nested:
            return pd.concat(results, axis=1, keys=list(names))
        if isinstance(results[0], pd.Series):
            return pd.DataFrame(list(results), list(names))
        return pd.Series(results, list(names), name=getattr(series._sample, "name", None))

    return Promise.of_all(parts, finish)


def _insert(frame: values.Value, loc: int, column: Any, value: Any) -> None:
    empty, wider = frame._sample.copy(), frame._same()
    empty.insert(loc, column, 0)
    wider[column] = value
    frame._become(wider[list(empty)])


def _pop(frame: values.Value, item: Any) -> Any:
    column = frame[item]
    frame._become(frame.drop(columns=[item]))
    return column


def _pipe(table: values.Value, function: Any, /, *args: Any, **keywords: Any) -> Any:
    return function(table._same(), *args, **keywords)


_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "empty": lambda table: not len(table),
    "index": ordering.index,
    "iloc": indexing.Positions,
    "loc": indexing.Locator,
    "is_unique": lambda series: series.nunique(dropna=False) == len(series),
    "values": _to_numpy,
}
_OF_ARRAYS: dict[str, Callable[..., Any]] = {
    "copy": lambda array, order="C": array._same(),
    "fill": functools.partial(_in_place, np.full_like),
    "reshape": _reshape,
    "sort": functools.partial(_in_place, np.sort),
    "tolist": _tolist,
}
_OF_TABLES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["agg", "aggregate"], _aggregate),
    **dict.fromkeys(["to_list", "tolist"], _tolist),
    **reshaping.METHODS,
    **statistics.METHODS,
    "assign": _assign,
    "astype": _astype,
    "copy": lambda table, deep=True: table._same(),
    "drop_duplicates": groups.drop_duplicates,
    "dropna": _dropna,
    "filter": lambda frame, items=None, like=None, regex=None: frame[
        list(frame._sample.filter(items, like, regex))
    ],
    "groupby": groups.Grouping,
    "head": collecting.head,
    "idxmax": functools.partial(ordering.key_of_best, False),
    "idxmin": functools.partial(ordering.key_of_best, True),
    "insert": _insert,
    "isin": functools.partial(_consulting, "isin"),
    "join": joins.join,
    "map": functools.partial(_consulting, "map"),
    "merge": joins.merge,
    "nlargest": functools.partial(ordering.best, False),
    "nsmallest": functools.partial(ordering.best, True),
    "pipe": _pipe,
    "pop": _pop,
    "query": querying.query,
    "rename_axis": ordering.rename_axis,
    "reset_index": ordering.reset_index,
    "set_index": ordering.set_index,
    "sort_index": ordering.sort_index,
    "sort_values": ordering.sort_values,
    "tail": collecting.tail,
    "to_numpy": _to_numpy,
    "unique": groups.unique_in_order,
    "value_counts": groups.value_counts,
}
