"""Explicitly lazy frames and series."""

from __future__ import annotations

import operator
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from weld import _native
from weld._errors import UnsupportedError
from weld._lazy import LazyArray, array
from weld._nests import each, leaves
from weld._owning import is_table, owned, pandas
from weld._printing import printed
from weld._replay import Link, follow

Contents = _native.LazyTable
Operator = Callable[[Any, Any], Any]

# pandas' classes that only lead to more methods, by the ends of their names.
_INDEXERS = ("Indexer",)
_ACCESSORS = (
    *(*_INDEXERS, "GroupBy", "Groupby", "Resampler", "Rolling", "Expanding", "Window"),
    *("StringMethods", "Properties", "CategoricalAccessor"),
)
# The attributes that code changes in place, with what it can change of each.
_CHANGEABLE: dict[str, Callable[[Any], Any]] = {
    "index": operator.attrgetter("names"),
    "columns": operator.attrgetter("names"),
    "attrs": deepcopy,
}


class _Subject:
    """A frame or a series, or what some links lead to from one."""

    __slots__ = ()
    _kind: type

    def _link(self, name: str, args: tuple[Any, ...] | None, keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _column(self, name: str) -> Any:
        """An attribute that pandas' class does not have."""
        raise NotImplementedError

    def _attribute(self, name: str) -> Any:
        return self._link(name, None, {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        member = getattr(self._kind, name, None)
        if not isinstance(member, types.FunctionType):
            return self._column(name) if member is None else self._attribute(name)

        def method(*args: Any, **keywords: Any) -> Any:
            return self._link(name, args, keywords)

        method.__name__, method.__doc__ = name, member.__doc__
        return method

    def __dir__(self) -> list[str]:
        return [*{*dir(type(self)), *dir(self._kind)}]

    def __getitem__(self, key: Any) -> Any:
        return self._link("__getitem__", (key,), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        self._link("__setitem__", (key, value), {})


def _operators(name: str) -> tuple[Operator, Operator, Operator]:
    """The plain, the reflected and the augmented one."""
    return (
        lambda self, other: _operate(name, self, other),
        lambda self, other: _operate(name, other, self),
        lambda self, other: _operate(name, self, other, is_in_place=True),
    )


class LazyTable(_Subject):
    """What lazy frames and series have in common."""

    __slots__ = ("_accessors", "_contents", "_seen")
    _accessors: weakref.WeakSet[LazyAccessor]
    _contents: Contents
    # The changeable attributes that have been read, each with its state at that time.
    _seen: dict[str, tuple[Any, Any]]

    _is_lazy_table = True
    # pandas' operators give way to a greater number.
    __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, native: Contents) -> None:
        self._contents, self._accessors, self._seen = native, weakref.WeakSet(), {}

    def to_pandas(self) -> Any:
        """Compute it for good. pandas copies what the result shares with it before a write."""
        return self._native.value().copy(deep=False)

    def pipe(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Call a function on it. One of pandas' own is compiled, or else gets its value."""
        if isinstance(function, tuple):
            function, keywords = function[0], {function[1]: self.copy(deep=False), **keywords}
        else:
            args = (self.copy(deep=False), *args)
        return (
            _apply(function, args, keywords)
            if _is_pandas(function)
            else function(*args, **keywords)
        )

    def copy(self, deep: bool = True) -> Self:
        """No write to a lazy frame shows in another, so no data is copied."""
        return type(self)(self._native)

    @property
    def dtypes(self) -> Any:
        return (self.head(0) if self._native.is_pending else self)._native.value().dtypes

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floordiv")
    __mod__, __rmod__, __imod__ = _operators("mod")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("and")
    __or__, __ror__, __ior__ = _operators("or")
    __xor__, __rxor__, __ixor__ = _operators("xor")
    __matmul__, __rmatmul__ = _operators("matmul")[:2]
    __eq__, __ne__ = _operators("eq")[0], _operators("ne")[0]
    __lt__, __le__ = _operators("lt")[0], _operators("le")[0]
    __gt__, __ge__ = _operators("gt")[0], _operators("ge")[0]

    def __neg__(self) -> Any:
        return _operate("neg", self)

    def __pos__(self) -> Any:
        return _operate("pos", self)

    def __abs__(self) -> Any:
        return _operate("abs", self)

    def __invert__(self) -> Any:
        return _operate("invert", self)

    def __round__(self, digits: int = 0) -> Any:
        return self.round(digits)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a lazy frame keeps its memory to itself")
        return np.array(self._native.value(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return _apply(function, args, keywords, args[:1] if method == "at" else ())

    def __array_function__(self, function: Any, _: Any, args: Any, keywords: Any) -> Any:
        return _apply(function, args, keywords)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._native.value().__arrow_c_stream__(requested_schema)

    # To pandas it is its value, or that would take it for a sequence and silently drop its labels.
    __class__ = property(lambda self: self._kind if _is_asked_by_pandas() else type(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not name.startswith("__") and _is_asked_by_pandas():
            return getattr(self.to_pandas(), name)
        return super().__getattr__(name)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(_called(key, self))

    def __delitem__(self, key: Any) -> None:
        self._link("__delitem__", (key,), {})

    def __setattr__(self, name: str, value: Any) -> None:
        if name in LazyTable.__slots__:
            object.__setattr__(self, name, value)
        elif hasattr(self._kind, name):
            self._link("__setattr__", (name, value), {})
        else:
            self._column(name)
            self[name] = value

    def __len__(self) -> int:
        native = self._native
        known = native.known_len() if native.is_pending else len(native.value())
        return int(self._link("__len__", (), {})) if known is None else known

    def __bool__(self) -> NoReturn:
        raise ValueError(f"The truth value of a {self._kind.__name__} is ambiguous")

    def __repr__(self) -> str:
        return str(printed(self, repr))

    def __copy__(self) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return frame, (self.to_pandas(),)

    @property
    def _native(self) -> Contents:
        """What it holds, with changes such as `index.name = ...`."""
        for name, (part, state) in list(self._seen.items()):
            if not _is_same(_CHANGEABLE[name](part), state):
                table = self._contents.value().copy(deep=False)
                setattr(table, name, deepcopy(part) if name == "attrs" else part.view())
                self._contents = Contents(table)
                self._seen[name] = part, _CHANGEABLE[name](part)
        return self._contents

    def _attribute(self, name: str) -> Any:
        if name in self._seen:
            return self._seen[name][0]
        if known := self._native.description(name, self.__len__):
            value = known[0]
        elif name in (*_CHANGEABLE, "name", "ndim", "shape", "size", "empty"):
            value = getattr(self.to_pandas(), name)
        else:
            value = self._link(name, None, {})
        if name in _CHANGEABLE:
            self._seen[name] = value, _CHANGEABLE[name](value)
        return value

    def _link(self, name: str, args: tuple[Any, ...] | None, keywords: dict[str, Any]) -> Any:
        return _follow(self, [(name, args, keywords)])

    def _become(self, native: Contents, label: Any = None) -> None:
        """By a write, which may be to just the column with this label."""
        for accessor in list(self._accessors):
            if not isinstance(label, str) or accessor._mentions(label):
                accessor._start = self.copy()
                self._accessors.discard(accessor)
        self._contents, self._seen = native, {}


class LazyFrame(LazyTable):
    """A DataFrame whose operations are computed when a value is read. `weld.frame` makes one."""

    __slots__ = ()
    _kind = property(lambda _: pandas().DataFrame)

    def assign(self, /, **columns: Any) -> LazyFrame:
        """Add or replace columns. A function among them gets a lazy frame."""
        result = self.copy()
        for label, value in columns.items():
            if callable(value) and _is_pandas(value):
                result = result._link("assign", (), {label: value})
            else:
                result[label] = _called(value, result)
        return result

    def query(self, expr: str, **keywords: Any) -> Any:
        """The rows for which an expression holds, in which `@name` is the caller's variable."""
        return self._link("query", (expr,), _with_variables(expr, keywords))

    def eval(self, expr: str, **keywords: Any) -> Any:
        """The value of an expression, in which `@name` is the caller's variable."""
        return self._link("eval", (expr,), _with_variables(expr, keywords))

    def __iter__(self) -> Iterator[Any]:
        yield from self.columns

    def __contains__(self, label: Any) -> bool:
        return label in self.columns

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(it for it in self if isinstance(it, str))]

    def _repr_html_(self) -> str | None:
        return printed(self, lambda table: table._repr_html_())

    def _column(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"a lazy frame has no attribute or column {name!r}")
        return self[name]


class LazySeries(LazyTable):
    """A Series whose operations are computed when a value is read. `weld.frame` makes one."""

    __slots__ = ()
    _kind = property(lambda _: pandas().Series)

    @property
    def dtype(self) -> Any:
        return self.dtypes

    def __iter__(self) -> Iterator[Any]:
        yield from self.to_pandas()

    def __contains__(self, label: Any) -> bool:
        return label in self.index

    def _column(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"a lazy series has no attribute or label {name!r}")
        return self[name]


class LazyAccessor(_Subject):
    """A grouping, a window, or an accessor such as `.str` or `.loc`."""

    def __init__(self, start: LazyTable, links: list[Link], kind: type, made: Any = None) -> None:
        self._start, self._kind, self._is_compiled = start, kind, made is None
        self._links = each(lambda it: it.copy() if _is_changeable(it) else it, links)
        # pandas' object, with the contents of the frame that it was made from.
        self._made = None if made is None else (start._native, made)
        if not kind.__name__.endswith(_INDEXERS):
            start._accessors.add(self)

    def __getitem__(self, key: Any) -> Any:
        is_indexer = self._kind.__name__.endswith(_INDEXERS)
        return super().__getitem__(
            each(lambda it: _called(it, self._start), key) if is_indexer else key
        )

    def __iter__(self) -> Iterator[Any]:
        return (each(_lazy, item) for item in self._in_pandas())

    def __len__(self) -> int:
        return len(self._in_pandas())

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._link("__call__", args, keywords)

    def __repr__(self) -> str:
        return f"<lazy {self._kind.__name__}>"

    def _link(self, name: str, args: tuple[Any, ...] | None, keywords: dict[str, Any]) -> Any:
        return _follow(self._start, [*self._links, (name, args, keywords)], self)

    def _column(self, name: str) -> Any:
        is_column = self._kind.__name__ == "DataFrameGroupBy" and name in self._start.columns
        return self[name] if is_column else self._attribute(name)

    def _mentions(self, label: str) -> bool:
        """pandas takes the columns that a link names at once, and the others when it is used."""
        arguments = [link[1:] for link in self._links]
        return any(isinstance(it, str) and it == label for it in leaves(arguments))

    def _in_pandas(self) -> Any:
        if self._made is None or self._made[0] is not self._start._native:
            made = follow(self._start.to_pandas(), each(_plain, self._links))
            self._made = self._start._native, made
        return self._made[1]


def _is_pandas(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "pandas"


def _is_asked_by_pandas() -> bool:
    """Whether pandas' code has called the caller."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("pandas.")


def _is_same(state: Any, earlier: Any) -> bool:
    try:
        return bool(state == earlier)
    except ValueError:  # There is an array in it.
        return False


def _is_changeable(value: Any) -> bool:
    return isinstance(value, LazyTable | LazyArray | np.ndarray | set) or is_table(value)


def _called(value: Any, table: LazyTable) -> Any:
    """pandas calls a function that stands for a key or a column."""
    return value(table) if callable(value) and not _is_pandas(value) else value


def _with_variables(expr: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    caller = sys._getframe(2 + keywords.pop("level", 0))
    scope = keywords.pop("global_dict", None) or caller.f_globals
    scope = scope | dict(keywords.get("local_dict") or caller.f_locals)
    names = re.findall(r"@\s*(\w+)", str(expr))
    return keywords | {"local_dict": {name: scope[name] for name in names if name in scope}}


def _native_of(arg: Any) -> Any:
    """An argument as the native code takes it."""
    if is_table(arg):
        arg = frame(arg)
    if isinstance(arg, LazyTable | LazyArray):
        return arg._native
    return arg.copy() if isinstance(arg, set) else arg


def _plain(arg: Any) -> Any:
    """An argument as pandas takes it, for a result that may share its memory."""
    if is_table(arg):
        return owned(arg, None)
    if isinstance(arg, LazyArray):
        return arg._plain().copy()
    if isinstance(arg, LazyAccessor):
        return arg._in_pandas()
    return arg.to_pandas() if isinstance(arg, LazyTable) else arg


def _lazy(result: Any) -> Any:
    """A result of pandas' or of the native code."""
    if is_table(result):
        result = Contents(result.copy(deep=False))
    if isinstance(result, Contents):
        return LazySeries(result) if result.is_series else LazyFrame(result)
    if isinstance(result, _native.Lazy):
        return LazyArray(result)
    if type(result) is np.ndarray:
        try:
            # A read-only one is a view of a frozen column.
            return array(result, copy=result.flags.writeable)
        except UnsupportedError:
            return result.copy()
    return result.copy() if isinstance(result, pandas().api.extensions.ExtensionArray) else result


def _compute(nest: Any) -> None:
    values = leaves(nest)
    _native.compute_all(
        [value._native for value in values if isinstance(value, LazyArray)],
        [value._native for value in values if isinstance(value, LazyTable)],
    )


def _follow(start: LazyTable, links: list[Link], accessor: LazyAccessor | None = None) -> Any:
    """The result of some links, of which all but the last lead to `accessor`."""
    name, args, keywords = links[-1]
    label = args[0] if args and name == "__setitem__" else None
    label = label[-1] if accessor is not None and type(label) is tuple and label else label
    is_compiled = accessor is None or accessor._is_compiled
    if start._native.opaque() and (found := _in_pieces(start, links)):
        return found[0]
    match _native.follow(start._native, each(_native_of, links)) if is_compiled else None:
        case "unfinished", kind:
            return LazyAccessor(start, links, kind)
        case "written", native:
            start._become(native, label)
            return None
        case "result", result:
            return _lazy(result)
    if found := _in_pieces(start, links):
        return found[0]
    _compute((start, links))
    table, is_pure = start.to_pandas(), _native.is_pure(name, keywords)
    if is_pure and accessor is not None:
        result = follow(accessor._in_pandas(), each(_plain, links[-1:]))
    else:
        result = follow(table, each(_plain, links))
    if _is_pandas(type(result)) and type(result).__name__.endswith(_ACCESSORS):
        return LazyAccessor(start, links, type(result), result)
    if not is_pure:
        start._become(Contents(table), label)
        if result is table:
            return start
    return each(_lazy, result) if type(result) is tuple else _lazy(result)


def _in_pieces(start: LazyTable, links: list[Link]) -> tuple[Any] | None:
    """In a tuple of one, the result of links that go through text row by row."""
    from weld._split import ready  # noqa: PLC0415

    match links, start._native.opaque():
        case [("str", None, _)], opaque if opaque and ready.is_text(opaque.held()):
            return (LazyAccessor(start, links, pandas().Series.str),)
        case [("str", None, _), (name, tuple(args), keywords)], _:
            return ready.deferred(ready.text_method(name), (start, *args), keywords)
    return None


def _operate(name: str, *args: Any, is_in_place: bool = False) -> Any:
    match _native.operate(name, each(_native_of, args), is_in_place):
        case "result" | "written", result:
            pass
        case _:
            _compute(args)
            result = getattr(operator, f"__{'i' * is_in_place}{name}__")(*each(_plain, args))
    if not is_in_place:
        return _lazy(result)
    args[0]._become(_lazy(result)._native)
    return args[0]


def _apply(function: Any, args: Any, keywords: dict[str, Any], changed: Any = ()) -> Any:
    """A call of one of NumPy's or pandas' functions, which writes to `changed` and to `out`."""

    def as_array(arg: Any) -> Any:
        return arg.to_numpy() if isinstance(arg, LazyTable) else arg

    if (
        type(function) is np.ufunc
        and "out" not in keywords
        and not _native.is_compiled_ufunc(function)
    ):
        from weld._split import ready  # noqa: PLC0415

        if found := ready.deferred(ready.ready_made(function), args, keywords):
            return found[0]
    match _native.apply(function, each(_native_of, args), each(_native_of, keywords)):
        case "result", result:
            return _lazy(result)
        case "on arrays", _ if "out" not in keywords:
            return function(*each(as_array, args), **each(as_array, keywords))
    _compute((args, keywords))
    targets = [it for it in leaves((changed, keywords.get("out"))) if isinstance(it, LazyTable)]
    copies = {id(target): target.to_pandas().copy() for target in targets}

    def plain(arg: Any) -> Any:
        # NumPy hands a call on to a lazy array, which knows of writes to it.
        if isinstance(arg, LazyArray) and not _is_pandas(function):
            return arg
        return copies[id(arg)] if id(arg) in copies else _plain(arg)

    result = function(*each(plain, args), **each(plain, keywords))
    for target in targets:
        target._become(Contents(copies[id(target)]))
    return each(_lazy, result)


def frame(data: Any, *, copy: bool | None = None) -> Any:
    """Make a lazy frame or series, whose operations fuse until a value is read.

    It takes a DataFrame, a Series, or Arrow data. That is read in place, but for columns whose
    memory an array outside pandas can reach. `copy=True` copies all of pandas' columns, and
    `copy=False` none, so that such arrays must stay as they are.
    """
    if isinstance(data, LazyTable):
        return data.copy()
    return _lazy(Contents(owned(data, copy)))


def concat(objs: Iterable[Any], **keywords: Any) -> Any:
    """`pandas.concat`, for lazy frames and series."""
    parts = objs if isinstance(objs, dict) else list(objs)
    return _apply(pandas().concat, (parts,), keywords)
