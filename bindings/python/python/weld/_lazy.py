"""Explicitly lazy arrays."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from weld import _native
from weld._errors import UnsupportedError
from weld._nests import each, leaves

# These change their first argument.
_CHANGING_FUNCTIONS = {"copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
_CHANGING_METHODS = {"fill", "partition", "put", "setfield", "sort"}
# These would show or change the array's own memory.
_HIDDEN = {"base", "byteswap", "ctypes", "data", "flags", "flat", "resize", "setflags"}
_VIEW_ATTRIBUTES = {"T", "mT", "real"}
# How NumPy refuses to write to an array.
_READ_ONLY = re.compile("read-only|not writ|output array is not acceptable")


def without_float_errors() -> np.errstate:
    return np.errstate(all="ignore")


def _in_place(name: str) -> Callable[[LazyArray, Any], Any]:
    """Of a scalar, `+=` makes a new one."""
    change = getattr(NDArrayOperatorsMixin, f"__i{name}__")
    return lambda self, other: NotImplemented if self._native.is_scalar else change(self, other)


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

    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, ["add", "sub", "mul", "truediv"])
    __ifloordiv__, __imod__, __ipow__ = map(_in_place, ["floordiv", "mod", "pow"])
    __iand__, __ior__, __ixor__ = map(_in_place, ["and", "or", "xor"])
    __ilshift__, __irshift__ = map(_in_place, ["lshift", "rshift"])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a lazy array keeps its memory to itself")
        return np.asarray(_native.evaluate([self._native], [])[0][0], dtype)

    def __dlpack__(self, *, copy: bool | None = None, **settings: Any) -> Any:
        return self.__array__(copy=copy).__dlpack__(**settings)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        if any(map(_is_lazy_table, args)):
            return NotImplemented
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return _call(function, function, args, keywords, changes_first=method == "at")

    def __array_function__(self, function: Any, _: Any, args: Any, keywords: Any) -> Any:
        if any(map(_is_lazy_table, leaves((args, keywords)))):
            return NotImplemented
        return _call(function, function, args, keywords, function.__name__ in _CHANGING_FUNCTIONS)

    def __getattr__(self, name: str) -> Any:
        is_hidden = name.startswith("_") or name in _HIDDEN
        kind = self.dtype.type if not is_hidden and self._native.is_scalar else np.ndarray
        member = None if is_hidden else getattr(np.ndarray, name, getattr(kind, name, None))
        if member is None:
            raise AttributeError(f"a lazy array has no attribute {name!r}")
        if name in _VIEW_ATTRIBUTES:
            return self._view(operator.attrgetter(name))
        if not callable(member):
            return in_numpy(operator.attrgetter(name), (self,), {})

        def method(receiver: Any, /, *args: Any, **keywords: Any) -> Any:
            return getattr(receiver, name)(*args, **keywords)

        changes = name in _CHANGING_METHODS
        return lambda *args, **keywords: _call(name, method, (self, *args), keywords, changes)

    def __getitem__(self, key: Any) -> Any:
        parts = key if type(key) is tuple else (key,)
        if len(parts) < self.ndim or any(map(_keeps_an_axis, parts)):
            # With a scalar, as with any integer, the result is a view.
            key = parts = tuple(int(part) if _is_lazy_integer(part) else part for part in parts)
        if not any(isinstance(part, LazyArray | np.ndarray | list) for part in parts):
            return self._view(operator.getitem, key)
        result = _native.index(self, key)
        return in_numpy(operator.getitem, (self, key), {}) if result is None else result

    def __setitem__(self, key: Any, value: Any) -> None:
        is_whole = key is ... or (isinstance(key, slice) and key == slice(None) and self.ndim)
        is_array = isinstance(key, LazyArray | np.ndarray)
        if not ((is_whole or is_array) and _native.assign(self, key, value)):
            in_numpy(operator.setitem, (self, key, value), {}, changed=[self])

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._read()[()])

    def __int__(self) -> int:
        return int(self._read()[()])

    def __float__(self) -> float:
        return float(self._read()[()])

    def __index__(self) -> int:
        return operator.index(self._read()[()])

    def __trunc__(self) -> int:
        return int(math.trunc(self._read()[()]))

    def __hash__(self) -> int:
        return hash(self._plain())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._read()[()], digits)

    def __format__(self, form: str) -> str:
        return format(self._read()[()], form)

    def __str__(self) -> str:
        return str(self._read())

    def __repr__(self) -> str:
        return "weld." + repr(self._native.peek()).replace("\n ", "\n      ")

    def __reduce__(self) -> tuple[Any, ...]:
        return array, (self._native.peek(),)

    def _read(self) -> Any:
        """Its elements, which must not be kept."""
        elements = self._native.peek()
        elements.flags.writeable = False
        return elements

    def _plain(self) -> Any:
        """The same, but NumPy's scalar if it stands for one."""
        return self._read()[()] if self._native.is_scalar else self._read()

    def _view(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        """A call on the array, which needs no elements if it gives a view."""
        whole = self._native.stand_in()
        view = self._native.view(whole, function(whole, *args, **keywords))
        return LazyArray(view) if view else in_numpy(function, (self, *args), keywords)


def _is_lazy_table(value: Any) -> bool:
    """It goes first among the operands, as pandas' objects do."""
    return getattr(type(value), "_is_lazy_table", False)


def _is_lazy_integer(value: Any) -> bool:
    return isinstance(value, LazyArray) and value._native.is_scalar and value.dtype.kind in "iu"


def _keeps_an_axis(part: Any) -> bool:
    return part is None or part is ... or isinstance(part, slice)


def _call(known_as: Any, function: Any, args: Any, keywords: Any, changes_first: bool) -> Any:
    is_on_lazy = bool(args) and isinstance(args[0], LazyArray)
    match _native.defer(known_as, args, keywords):
        case LazyArray() | tuple() as result:
            return result
        case "view" if is_on_lazy and not _lazies_in((args[1:], keywords)):
            return args[0]._view(function, *args[1:], **keywords)
        case "measure" if is_on_lazy:
            return function(args[0]._native.stand_in(), *args[1:], **keywords)
        case "split" if found := _in_pieces(function, args, keywords):
            return found[0]
    changed = _lazies_in(args[:1] if changes_first else keywords.get("out"))
    try:
        return in_numpy(function, args, keywords, changed)
    except ValueError as error:
        if not _READ_ONLY.search(str(error)):
            raise
    # Any argument may ask for a write, such as an `out` by position or `overwrite_input`.
    return in_numpy(function, args, keywords, _lazies_in((args, keywords)))


def _in_pieces(ufunc: Any, args: Any, keywords: dict[str, Any]) -> tuple[Any] | None:
    from weld._split import ready  # noqa: PLC0415

    # NumPy has put them in a tuple.
    outputs, keywords = keywords.get("out", ()), {**keywords}
    keywords.pop("out", None)
    return ready.deferred(ready.ready_made(ufunc), (*args, *outputs), keywords)


def in_numpy(function: Any, args: Any, keywords: Any, changed: Sequence[LazyArray] = ()) -> Any:
    """Has NumPy make a call on the values of its lazy arguments. Arrays that it gives are lazy."""
    _native.compute_all([lazy._native for lazy in _lazies_in((args, keywords))])
    # Each argument by its identity, with what NumPy gets for it.
    given: dict[int, tuple[Any, Any]] = {}

    def plain(arg: Any) -> Any:
        if id(arg) not in given:
            own = _proper(arg) if changed else arg
            given[id(arg)] = arg, arg._plain() if isinstance(arg, LazyArray) else own
        return given[id(arg)][1]

    def lazy(result: Any) -> Any:
        if type(result) is not np.ndarray:
            return result.copy() if isinstance(result, np.ndarray) and is_view(result) else result
        for arg, value in given.values():
            if result is value:
                return arg
            if isinstance(arg, LazyArray) and (view := arg._native.view(value, result)):
                return LazyArray(view)
        try:
            return array(result)
        except UnsupportedError:
            return result.copy() if is_view(result) else result

    def is_view(result: NDArray[Any]) -> bool:
        lent = (value for arg, value in given.values() if isinstance(arg, LazyArray))
        return any(np.may_share_memory(result, value) for value in lent)

    for target in changed:
        if not target._native.is_scalar:
            given[id(target)] = target, target._native.writable()
    return each(lazy, function(*each(plain, args), **each(plain, keywords)))


def _proper(value: Any) -> Any:
    """NumPy copies any byte as a boolean, and Weld's are 0 or 1."""
    if type(value) is np.ndarray and value.dtype == bool and value.view("u1").max(initial=0) > 1:
        return value.view("u1").astype(bool)
    return value


def _lazies_in(value: Any) -> list[LazyArray]:
    return [item for item in leaves(value) if isinstance(item, LazyArray)]


def array(a: ArrayLike, dtype: DTypeLike | None = None, *, copy: bool = True) -> LazyArray:
    """Make a lazy array, whose operations fuse until a value is read.

    With `copy=False` it reads an array in place, which must then stay as it is.
    """
    if isinstance(a, LazyArray):
        if dtype is not None and a.dtype != dtype:
            return array(a.astype(dtype), copy=False)
        return cast(LazyArray, np.copy(a)) if copy else a
    if isinstance(a, np.ma.MaskedArray):
        raise UnsupportedError("a masked array would lose its mask")
    elements = np.array(a, dtype, copy=copy or None)
    elements = elements if elements.flags.aligned else elements.copy("K")
    return LazyArray(_native.Lazy(elements, is_lent=not copy))
