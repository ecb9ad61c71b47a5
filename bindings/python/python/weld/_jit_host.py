"""What the native part of `jit` asks about functions and values."""

from __future__ import annotations

import bisect
import builtins
import collections
import dis
import functools
import heapq
import itertools
import math
import operator
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from weld import _source

_LIBRARIES = (builtins, math, heapq, bisect, collections, itertools, operator, np, np.linalg)
# Asking any other object for its name could run the user's code.
_NAMED: tuple[type, ...] = (
    type,
    types.BuiltinFunctionType,
    types.FunctionType,
    np.ufunc,
    type(np.sum),
)
_BASES = (np.ndarray, int, float, str, tuple, list, dict, set, frozenset, collections.deque)


def definition_of(
    function: types.FunctionType, code: types.CodeType
) -> tuple[str, str, int, list[str]] | str:
    """The text, the file, the first line and the global names, or else why there are none."""
    if code.co_flags & _source.SUSPENDS:
        return "is a generator or a coroutine: make it return a list"
    if _source.is_standard(function):
        return "is a function of the standard library that is not compiled: call it outside"
    try:
        text, line = _source.text_of(code, function.__globals__)
    except LookupError as error:
        return f"cannot be compiled, since {error}: define it in a file, and import that as it is"
    return text, code.co_filename, line, list(set(global_names(code)))


def global_names(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from global_names(inner)


def builtin_name(value: Any) -> str | None:
    """The one name of a library's function or type, however the user has spelled it."""
    if isinstance(value, np.dtype):
        return f"numpy.{value.name}" if value.kind in "biuf" and value.isnative else None
    if not issubclass(type(value), _NAMED):
        return None
    name: str = value.__name__
    for library in _LIBRARIES:
        # A function of the user's may have been put in the place of the library's own.
        is_foreign = isinstance(value, types.FunctionType) and (
            _source.package_of(value) != library.__name__.partition(".")[0]
        )
        if vars(library).get(name) is value and not is_foreign:
            return name if library is builtins else f"{library.__name__}.{name}"
    return None


def why_refused(value: Any) -> str:
    """What a value outside the subset is, and what to write instead. It follows a name."""
    kind = type(value)
    what = f"is of type {kind.__name__}"
    if issubclass(kind, bytes | bytearray | memoryview):
        return f"{what}: use `np.frombuffer(data, np.uint8)`"
    if kind is collections.deque:
        return "is a deque with a maxlen: use one without, and `popleft` when it is full"
    if kind is collections.defaultdict:
        return (
            "is a defaultdict whose factory is not int, float, bool, str, list, dict or set:"
            " use a dict with `get` or `setdefault`"
        )
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return "is a named tuple: use a plain one, as `tuple(value)` gives"
    if issubclass(kind, _BASES) and not issubclass(kind, np.generic):
        base = next(base for base in _BASES if issubclass(kind, base))
        convert = "np.asarray" if base is np.ndarray else base.__name__
        return f"{what}, a subclass of {base.__name__}: convert it with `{convert}(value)`"
    if issubclass(kind, np.generic):
        return f"{what}: convert it to an int, a float or a str"
    if kind is type(functools.cache(len)):
        return "is cached by functools: remove the cache, and keep its results in a dict"
    if kind.__module__.partition(".")[0] == "pandas":
        return f"{what}: use its columns as arrays, from `to_numpy()`"
    if issubclass(kind, types.ModuleType):
        return "is a module: name it as a global, or pass the attributes that are needed"
    if issubclass(kind, type):
        return "is a class: keep records in tuples, and call plain functions on them"
    if callable(value):
        return f"{what}, which is not compiled: call a plain function, or call this one outside"
    if hasattr(kind, "__iter__"):
        return f"{what}: make a list or an array of it first"
    return f"{what}: use numbers, str, tuples, lists, dicts, sets and NumPy arrays"
