"""Calls of annotated functions on explicitly lazy values."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from weld import _frame, _native
from weld._frame import LazyFrame, LazySeries, LazyTable
from weld._lazy import LazyArray, array, in_numpy
from weld._nests import each
from weld._owning import is_table, owned
from weld._split.annotations import Annotation
from weld._split.calls import Call
from weld._split.values import is_image, sample_in


class LazyObject:
    """A list, an image or any other value that only `weld.splittable` functions look into."""

    __slots__ = ("_native",)

    def __init__(self, native: _native.Lazy) -> None:
        self._native = native

    def __bool__(self) -> bool:
        raise TypeError("a lazy object has no truth until it is evaluated")

    def __repr__(self) -> str:
        return f"<weld.LazyObject {type(sample_in(self._native.held())).__name__}>"


def lazy(value: Any) -> Any:
    """Make any value lazy, so that calls of `weld.splittable` functions on it are put off.

    It takes a shallow copy. `weld.evaluate` gives the value of such a call.
    """
    if isinstance(value, LAZY):
        return value
    if is_table(value):
        return _frame.frame(value)
    if type(value) is np.ndarray and _native.is_compiled(value.dtype):
        return array(value)
    return LazyObject(_native.Lazy.of_host(copy.copy(value)))


LAZY = LazyArray, LazyTable, LazyObject


def result(native: _native.Lazy) -> Any:
    """What stands for an opaque result. An array or a number is computed at once."""
    sample = sample_in(native.held())
    if is_table(sample):
        kind = LazySeries if sample.ndim == 1 else LazyFrame
        return kind(_native.LazyTable.of_opaque(native, sample.ndim == 1))
    return (
        native.host()
        if isinstance(sample, np.ndarray | np.generic | int | float)
        else LazyObject(native)
    )


def deferred(
    annotation: Annotation, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any] | None:
    """What a call returns in a tuple of one, if it can be put off."""
    return _native.split(_call_of(annotation, function, args, keywords))


def call(
    annotation: Annotation, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    own = _call_of(annotation, function, args, keywords)
    if found := _native.split(own):
        return found[0]
    given = [*args, *keywords.values()]
    changed = [given[at] for at in own.changed]
    tables = {id(it): it.to_pandas() for it in changed if isinstance(it, LazyTable)}

    def plain(arg: Any) -> Any:
        if isinstance(arg, LazyTable):
            return tables[id(arg)] if id(arg) in tables else arg.to_pandas()
        if not isinstance(arg, LazyObject):
            return arg
        value = copy.copy(arg._native.host())
        if any(arg is it for it in changed):
            arg._native = _native.Lazy.of_host(value)
        return value

    arrays = [it for it in changed if isinstance(it, LazyArray)]
    returned = in_numpy(own.plain(), each(plain, tuple(args)), each(plain, dict(keywords)), arrays)
    for table in changed:
        if id(table) in tables:
            table._become(_native.LazyTable(tables[id(table)].copy(deep=False)))

    def lazy_again(value: Any) -> Any:
        is_like_input = is_image(value) or type(value) is list
        return lazy(value) if is_table(value) or (is_like_input and own.lazies) else value

    return tuple(map(lazy_again, returned)) if type(returned) is tuple else lazy_again(returned)


def _call_of(
    annotation: Annotation, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Call:
    own = Call(annotation, function, args, keywords)
    own.lazies = [at for at, it in enumerate(own.values) if isinstance(it, LazyObject)]
    # The same object twice stays one.
    operands = {id(it): it for it in own.values}
    operands = {key: _operand(it) for key, it in operands.items()}
    own.values = [operands[id(it)] for it in own.values]
    own.freeze(copies=True)
    return own


def _operand(value: Any) -> Any:
    """An argument as the native code takes it. That copies the arrays that it can read."""
    if isinstance(value, LazyObject):
        return value._native
    if isinstance(value, LazyTable):
        return value._native.opaque() or value._native.value()
    if isinstance(value, LazyArray):
        return value._plain() if value._native.is_scalar else value
    if type(value) is np.ndarray and _native.is_compiled(value.dtype):
        return value
    return each(_kept, value)


def _kept(value: Any) -> Any:
    """Later writes to the original do not reach it."""
    if isinstance(value, LazyArray):
        return value._plain().copy()
    if isinstance(value, LazyTable):
        return value.to_pandas()
    if is_table(value):
        return owned(value, None)
    return value.copy() if isinstance(value, np.ndarray | set) or is_image(value) else value
