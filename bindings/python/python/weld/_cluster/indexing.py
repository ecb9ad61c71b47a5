"""Brackets, `loc` and `iloc`."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
import pandas as pd

from weld import _native
from weld._cluster import groups, joins, operations, ordering, retyping, spreading, values
from weld._cluster.expressions import Expression, Rows
from weld._cluster.operations import Call
from weld._errors import UnsupportedError
from weld._nests import each, leaves


def applied(table: Any, operand: Any) -> Any:
    """pandas calls a function with the whole table, and so it must not get a block."""
    is_table = isinstance(table, values.Series | values.Frame)
    return operand(table._same()) if is_table and callable(operand) else operand


def _mask_in(key: Any) -> Any:
    parts = key if type(key) is tuple else (key,)
    return next((it for it in parts if isinstance(it, values.Value) and it._form()[2]), None)


def _is_indexed(subject: Any, operands: Any) -> bool:
    """Not so a container that merely holds a distributed value."""
    is_array = isinstance(subject, np.ndarray | pd.Series | pd.DataFrame)
    has_rows = any(isinstance(it, Rows) for it in leaves(operands))
    return isinstance(subject, Rows) or (is_array and has_rows)


def _picks_in_each_row(subject: Any, key: Any) -> bool:
    """As `scores[np.arange(len(labels)), labels]` does, whatever the order of the rows."""
    if not isinstance(subject, values.Array) or subject._axis or type(key) is not tuple:
        return False
    match key:
        case (np.ndarray(ndim=1) as rows, values.Array(ndim=1) | values.Series() as columns):
            is_whole = rows.dtype.kind in "iu" and np.array_equal(rows, np.arange(len(rows)))
            return is_whole and _mask_in(columns) is None and len(rows) == len(subject)
    return False


def _in_each_row(template: str, subject: Any, columns: Any, *rest: Any) -> Any:
    columns = operations.array_of(columns)
    key = Expression("(np.arange(len({})), {})", columns, columns)
    expression = Expression(template, subject, key, *rest)
    return operations.made(Call("ufunc", "[]", expression, [("", expression.rows)]))


def item(subject: Any, key: Any) -> Any:
    if not _is_indexed(subject, key):
        return subject[key]
    key = applied(subject, key)
    if type(key) is tuple:
        subject = operations.numeric(subject)
    if _picks_in_each_row(subject, key):
        return _in_each_row("{}[{}]", subject, key[1])
    if isinstance(subject, values.Value) and subject._order.keys is not None:
        if isinstance(subject, values.Series) and pd.api.types.is_scalar(key):
            return groups.at_key(subject, key)
    mask = _mask_in(key)
    if not isinstance(subject, values.Series | values.Frame):
        key = each(lambda it: operations.array_of(it) if isinstance(it, values.Series) else it, key)
    call = Call("getitem", "[]", Expression("{}[{}]", subject, key), [("", subject), ("", key)])
    result = operations.made(call, mask)
    if isinstance(subject, values.Array) and result._family is subject._family:
        vars(result)["_cut"] = weakref.ref(subject), key
    return result


def stored(subject: Any, key: Any, value: Any) -> Any:
    """What the subject is after `subject[key] = value`."""
    if _picks_in_each_row(subject, key):
        return _in_each_row("helpers.stored({}, {}, {})", subject, key[1], value)
    mask, params = _mask_in(key), [("", subject), ("", key), ("", value)]
    if mask is not None and isinstance(value, values.Value) and isinstance(subject, values.Value):
        # The value has the rows that the mask selects.
        if value._node.rows == subject[key]._node.rows:
            params[2] = ("", 0)
            value = operations.array_of(value)._same(subject._order)
    expression = Expression("helpers.stored({}, {}, {})", subject, key, value)
    return operations.made(Call("setitem", "[] =", expression, params))


def store(subject: Any, key: Any, value: Any) -> None:
    if not _is_indexed(subject, (key, value)):
        subject[key] = value
        return
    key = applied(subject, key)
    if joins.meet_by_keys(subject, value) and isinstance(subject, values.Frame):
        both = joins.join(subject, value.rename(_NEW))
        result = both.assign(**{key: both[_NEW]}).drop(columns=_NEW)
        vars(subject)["_order"] = result._order
    elif isinstance(subject, values.Series):
        result = stored(retyping.with_room(subject, value), key, value)
    else:
        result = spreading.call(lambda _, it: stored(subject, key, it), subject, value)
    subject._become(result)


_NEW = "_weld_new"


class Locator(_native.Remote):
    """`loc`, with a mask or `:` for the rows."""

    def __init__(self, table: values.Value) -> None:
        self._table = table

    def __getitem__(self, key: Any) -> Any:
        rows, labels = key if type(key) is tuple else (key, slice(None))
        rows = applied(self._table, rows)
        if isinstance(self._table, values.Frame) and not isinstance(rows, Rows | slice):
            return groups.at_key(self._table, rows)[labels]
        return self._columns(labels)[rows]

    def __setitem__(self, key: Any, value: Any) -> None:
        rows, label = key if type(key) is tuple else (key, None)
        rows = applied(self._table, rows)
        if label is None or isinstance(rows, slice):
            self._table[rows if label is None else self._whole(rows, label)] = value
            return
        table, selected = self._table._same(), self._table[rows]._node.rows
        if not isinstance(value, values.Value) and np.ndim(value):
            raise UnsupportedError("`loc` would match distributed rows with those of a local value")
        for own in [] if isinstance(label, slice) else ordering.listed(label):
            if own not in table:
                table[own] = retyping.nulls_for(value, table)
            elif (wider := retyping.with_room(column := table[own], value)) is not column:
                table[own] = wider
        if isinstance(value, values.Value):
            value = value if value._node.rows == selected else value[rows]
            value = operations.array_of(value)._same(table._order)
        template = "helpers.located({}, ({}, {}), {})"
        self._table._become(operations.derived(Expression(template, table, rows, label, value)))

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


class Positions(_native.Remote):
    """`iloc`, for columns only."""

    def __init__(self, table: values.Value) -> None:
        self._table = table

    def __getitem__(self, key: Any) -> Any:
        return self._table[self._labels(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._table[self._labels(key)] = value

    def _labels(self, key: Any) -> Any:
        match self._table, key:
            case values.Frame(), (slice(start=None, stop=None, step=None), positions):
                labels = self._table.columns[positions]
                return list(labels) if isinstance(labels, pd.Index) else labels
        raise ordering.refusal("iloc")
