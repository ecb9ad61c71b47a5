"""The objects that stand for distributed arrays, series and frames."""

from __future__ import annotations

import functools
import math
import operator
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from weld import _native
from weld._cluster import collecting, columns, indexing, methods, operations, promises, reductions
from weld._cluster.expressions import SYMBOLS, Expression, Rows
from weld._errors import UnsupportedError


class Order(NamedTuple):
    """What pandas keeps in the index and in the places of the rows. Here it is in further columns,
    which count when the rows are collected."""

    # The levels of the index, and their names.
    keys: Frame | None = None
    names: tuple[Any, ...] = ()
    by: Frame | None = None
    ascending: tuple[bool, ...] = ()
    na_position: str = "last"

    def sorting(self) -> Any:
        return (self.by._node.id, self.ascending, self.na_position) if self.by is not None else None


def _operator(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(*args: Any) -> Any:
        return promises.now(operations.operate(function, *args[:: -1 if is_reflected else 1]))

    return method


def _is_stacking() -> bool:
    """`np.stack` makes a tuple of its argument, only to find who will make the call."""
    return sys._getframe(2).f_code.co_name == "_arrays_for_stack_dispatcher"


class Value(Rows):
    """Rows on Spark. Each operation gives a new value, and only a reduction runs anything."""

    _kind = "array"
    __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, node: _native.Node, sample: Any, order: Order | None = None) -> None:
        # Its `_family` would share its memory, and each of its elements is below its `_bound`.
        family, order = [weakref.ref(self)], order or Order()
        vars(self).update(_node=node, _sample=sample, _order=order, _family=family, _bound=None)

    _order: Order
    _family: list[weakref.ref[Value]]
    _bound: int | None
    # The array of which it is a slice, and the key.
    _cut: tuple[weakref.ref[Value], Any] | None = None

    def collect(self) -> Any:
        """Bring all of its rows to the driver, as NumPy's or pandas' object."""
        return collecting.collect(self)

    def to_spark(self) -> Any:
        """Its rows as a Spark DataFrame, with any keys as the first columns."""
        return collecting.to_spark(self)

    def _form(self) -> tuple[str, tuple[int, ...], bool, _native.Node]:
        is_mask = self._kind != "frame" and self._sample.dtype.kind == "b"
        return self._kind, self._sample.shape, is_mask, self._node

    @property
    def _axis(self) -> int:
        return int(self._sample.shape.index(0))

    @property
    def _is_matrix(self) -> bool:
        return self._kind == "series" and columns.is_matrix(self._sample.dtype)

    def _same(self, order: Order | None = None) -> Self:
        """Another object for its present rows."""
        return type(self)(self._node, self._sample, order or self._order)

    def _become(self, other: Value) -> None:
        """A write shows in an array and in its slices, but could not in any other view."""
        whole = self._cut[0]() if self._cut else None
        whole = self if whole is None else whole
        views = [own for it in self._family if (own := it()) is not None and own is not whole]
        cuts = [(it, it._cut[1]) for it in views if it._cut and it._cut[0]() is whole]
        if len(cuts) < len(views):
            raise UnsupportedError(
                "a write to a distributed array would not show in its views: write to a copy"
            )
        if self._cut and whole is not self:
            other = indexing.stored(whole, self._cut[1], other)
        for it, new in [(whole, other), *((it, other._same()[key]) for it, key in cuts)]:
            vars(it).update(_node=new._node, _sample=new._sample, _bound=None)

    @property
    def shape(self) -> Shape:
        """Only its length along the rows takes a pass."""
        return Shape(operations.numeric(self))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return 1 if _is_stacking() else int(Shape(self)[0])

    def __iter__(self) -> Iterator[Any]:
        return iter([self]) if _is_stacking() else self._needs_rows()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return methods.attribute(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        methods.set_attribute(self, name, value)

    def __dir__(self) -> list[str]:
        return [*{*dir(type(self)), *dir(self._sample)}]

    def __getitem__(self, key: Any) -> Any:
        return indexing.item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.store(self, key, value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        return promises.now(operations.ufunc(ufunc, method, *args, **keywords))

    def __array_function__(self, function: Any, _: Any, args: Any, keywords: Any) -> Any:
        return promises.now(operations.function(function, *args, **keywords))

    def _needs_rows(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedError(
            f"this would read each row of a distributed {self._kind} on the driver: do it in "
            "`weld.fuse` or `weld.jit`, or `collect()` the rows first if they are few"
        )

    __array__ = __contains__ = __reduce__ = _needs_rows

    def __bool__(self) -> bool:
        raise ValueError(
            f"the truth of a distributed {self._kind} is ambiguous: use any() or all()"
        )

    def __copy__(self, _: Any = None) -> Self:
        return self._same()

    __deepcopy__ = __copy__

    def __round__(self, digits: int = 0) -> Any:
        return self.round(digits)

    def __repr__(self) -> str:
        sample = self._sample
        if self._kind == "frame":
            what = ", ".join(f"{label}: {dtype}" for label, dtype in sample.dtypes.items())
        else:
            what = f"{sample.dtype}[{', '.join(str(it or 'rows') for it in sample.shape)}]"
        return f"<distributed {self._kind} {what}>"


def _add_operators() -> None:
    for function in SYMBOLS:
        name = function.__name__.strip("_")
        setattr(Value, f"__{name}__", _operator(function))
        if in_place := getattr(operator, f"i{name}", None):
            setattr(Value, f"__r{name}__", _operator(function, is_reflected=True))
            setattr(Value, f"__i{name}__", _operator(in_place))


class Array(Value):
    """A distributed `ndarray`."""


class List(Array):
    """What `tolist` gives: NumPy and loops take it as they do an array, but operators do not."""


class Series(Value):
    """A distributed `Series`. One of lists of numbers also serves as a matrix."""

    _kind = "series"


class Frame(Value):
    """A distributed `DataFrame`."""

    _kind = "frame"

    def __iter__(self) -> Iterator[Any]:
        yield from self._sample.columns

    def __contains__(self, label: Any) -> bool:  # type: ignore[override]
        return label in self._sample.columns

    def __delitem__(self, label: Any) -> None:
        self._become(self.drop(columns=[label]))


class Count(int):
    """The number of some rows. In a jitted function, a range up to it is a loop over them."""

    rows: Value

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class Shape(_native.Remote):
    def __init__(self, value: Value) -> None:
        self._value = value._same()

    @functools.cached_property
    def _rows(self) -> Count:
        state = Expression("{}.shape[{}]", self._value, self._value._axis).state(operator.add)
        count = Count(reductions.at_once(state._replace(key=self._value._node.rows)) or 0)
        count.rows = self._value
        return count

    def __getitem__(self, key: Any) -> Any:
        lengths = self._value._sample.shape[key]
        if isinstance(lengths, tuple):
            return tuple(it or self._rows for it in lengths)
        return lengths or self._rows

    def __len__(self) -> int:
        return len(self._value._sample.shape)

    def __iter__(self) -> Iterator[int]:
        yield from self[:]

    def __eq__(self, other: object) -> bool:
        return bool(self[:] == (other[:] if isinstance(other, Shape) else other))

    def __repr__(self) -> str:
        return repr(self[:])


class Method(_native.Remote):
    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        # It may give a promise.
        self.later = functools.partial(function, *args)

    def is_named(self, name: str) -> bool:
        return any(type(it) is str and it == name for it in self.later.args)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return promises.now(self.later(*args, **keywords))


_add_operators()
