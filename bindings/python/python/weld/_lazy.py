"""Explicitly lazy arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from weld import _native
from weld._errors import UnsupportedError
from weld._report import Report

# These change their first argument.
_MUTATORS = {"copyto", "fill", "fill_diagonal", "partition", "place", "put", "putmask", "sort"}


class LazyArray(NDArrayOperatorsMixin):
    """An array whose operations are computed when a value is read. `weld.array` makes one."""

    __slots__ = ("_native",)

    def __init__(self, native: _native.Lazy) -> None:
        self._native = native

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._native.dtype

    @property
    def ndim(self) -> int:
        return self._native.ndim

    @property
    def shape(self) -> tuple[int, ...]:
        """A selection by a mask is computed for this."""
        return self._native.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        return self.transpose()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a lazy array keeps its memory to itself")
        return np.asarray(_native.evaluate([self._native])[0], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return _call(function, function, args, keywords, changes_first=method == "at")

    def __array_function__(self, function: Any, _: Any, args: Any, keywords: Any) -> Any:
        changes_first = function.__name__ in _MUTATORS - {"partition", "sort"}
        return _call(function, function, args, keywords, changes_first)

    def __getattr__(self, name: str) -> Any:
        member = None if name.startswith("_") else getattr(np.ndarray, name, None)
        if member is None or name in ("resize", "setflags"):
            raise AttributeError(f"a lazy array has no attribute {name!r}")
        if not callable(member):
            return _in_numpy(operator.attrgetter(name), (self,), {})
        return lambda *args, **named: _call(name, member, (self, *args), named, name in _MUTATORS)

    def __getitem__(self, key: Any) -> Any:
        parts = key if type(key) is tuple else (key,)
        if any(isinstance(part, LazyArray | np.ndarray | list) for part in parts):
            native = _native.Lazy.index(self, key)
        else:
            native = self._native.view(operator.itemgetter(key))
        return LazyArray(native) if native else _in_numpy(operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        is_whole = key is ... or (isinstance(key, slice) and key == slice(None))
        is_mask = isinstance(key, LazyArray | np.ndarray)
        if not ((is_whole or is_mask) and _native.Lazy.assign(self, key, value)):
            _in_numpy(operator.setitem, (self, key, value), {}, changed=self)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._read())

    def __int__(self) -> int:
        return int(self._read())

    def __float__(self) -> float:
        return float(self._read())

    def __index__(self) -> int:
        return operator.index(self._read())

    def __format__(self, form: str) -> str:
        return format(self._read(), form)

    def __str__(self) -> str:
        return str(self._read())

    def __repr__(self) -> str:
        return "weld." + repr(self._native.peek()).replace("\n ", "\n      ")

    def __reduce__(self) -> tuple[Any, ...]:
        return array, (self._native.peek(),)

    def _read(self) -> Any:
        """Its elements, which must be neither changed nor kept."""
        elements = self._native.peek()
        elements.flags.writeable = False
        return elements if elements.ndim else elements[()]


def _call(known_as: Any, function: Any, args: Any, keywords: Any, changes_first: bool) -> Any:
    out = keywords.get("out")
    out = out[0] if type(out) is tuple and len(out) == 1 else out
    match _native.defer(known_as, args, keywords):
        case _native.Lazy() as native:
            return LazyArray(native)
        case True:
            return out
        case "view" if args and isinstance(args[0], LazyArray):
            if view := args[0]._native.view(lambda like: function(like, *args[1:], **keywords)):
                return LazyArray(view)
    changed = args[0] if changes_first else out
    return _in_numpy(function, args, keywords, changed if isinstance(changed, LazyArray) else None)


def _in_numpy(function: Any, args: Any, keywords: Any, changed: LazyArray | None = None) -> Any:
    """Has NumPy make a call on the values of its lazy arguments. Arrays that it gives are lazy."""
    plain: list[Any] = []

    def call(writable: NDArray[Any] | None) -> Any:
        def value(arg: Any) -> Any:
            if isinstance(arg, LazyArray):
                return writable if arg is changed else arg._read()
            plain.append(arg)
            return arg

        def lazy(result: Any) -> Any:
            if writable is not None and result is writable:
                return changed
            if type(result) is not np.ndarray or any(result is arg for arg in plain):
                return result
            try:
                return array(result)
            except UnsupportedError:
                return result.copy()

        return _each(lazy, function(*_each(value, args), **_each(value, keywords)))

    return call(None) if changed is None else changed._native.modify(call)


def _each(convert: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_each(convert, item) for item in value)
    if type(value) is dict:
        return {key: _each(convert, item) for key, item in value.items()}
    return convert(value)


def array(a: ArrayLike, *, copy: bool = True) -> LazyArray:
    """Make a lazy array, whose operations fuse until a value is read.

    With `copy=False` it reads an array in place, which must then stay as it is.
    """
    if isinstance(a, LazyArray):
        return np.copy(a) if copy else a  # type: ignore[return-value]
    if isinstance(a, np.ma.MaskedArray):
        raise UnsupportedError("a masked array would lose its mask")
    try:
        return LazyArray(_native.Lazy(np.array(a, copy=copy or None)))
    except TypeError as error:
        raise UnsupportedError(str(error)) from None


def fragment(code: str, *args: Any) -> Any:
    """Apply a lambda of Weld's language to lazy values, with which it fuses."""
    lazy = [arg if isinstance(arg, LazyArray) else array(arg) for arg in args]
    return LazyArray(_native.fragment(code, [arg._native for arg in lazy]))


def evaluate(*values: Any) -> Any:
    """Compute lazy values as one program. Gives the result, or a tuple of several.

    Arrays are new and the caller's own. What is not lazy is given back as it is.
    """
    arrays = iter(_native.evaluate([v._native for v in values if isinstance(v, LazyArray)]))

    def result(value: Any) -> Any:
        if not isinstance(value, LazyArray):
            return value
        return next(arrays) if value.ndim else next(arrays)[()]

    results = tuple(map(result, values))
    return results[0] if len(results) == 1 else results


def explain(*values: Any) -> Report:
    """Show the program that `evaluate` would run: its fragments, and the loops that they become."""
    return Report(_native.explain([v._native for v in values if isinstance(v, LazyArray)]))
