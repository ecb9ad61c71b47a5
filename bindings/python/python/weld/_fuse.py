"""The decorator."""

from __future__ import annotations

import copy
import functools
import inspect
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import numpy as np

from weld import _native, _source
from weld._report import Report

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
S = TypeVar("S")


class FusedFunction(_native.Fused, Generic[P, R]):
    """What `fuse` gives. It is called as the function is, which stays in `__wrapped__`."""

    __wrapped__: Callable[P, R]

    def __init__(self, function: Callable[P, R]) -> None:
        # A callable object's own attributes are its state, and not to be copied.
        is_plain = isinstance(function, types.FunctionType)
        functools.update_wrapper(self, function, updated=("__dict__",) if is_plain else ())
        # A library's decorator, such as `errstate`, does not make that library the user's.
        _source.fusing_packages.add(_source.package_of(inspect.unwrap(function)))

    # With these, `inspect` tells a coroutine or a generator as it did before.
    __code__ = property(lambda self: self.__wrapped__.__code__)
    __defaults__ = property(lambda self: self.__wrapped__.__defaults__)
    __kwdefaults__ = property(lambda self: self.__wrapped__.__kwdefaults__)

    def __set_name__(self, owner: type, name: str) -> None:
        # Python does this itself only for plain functions.
        if name in ("__init_subclass__", "__class_getitem__"):
            setattr(owner, name, classmethod(self))  # type: ignore[arg-type]

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **keywords: P.kwargs) -> R: ...

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...

    @overload
    def __get__(
        self: FusedFunction[Concatenate[S, Q], R], instance: S, owner: type | None = None
    ) -> FusedFunction[Q, R]: ...

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        kind = type(self.__wrapped__)
        binds = hasattr(kind, "__get__") and kind not in (types.MethodType, _Method)
        return _Method(self, instance) if binds and instance is not None else self

    def explain(self, /, *args: P.args, **keywords: P.kwargs) -> Report:
        """Show what fuses in a call, and each fallback with its line and reason.

        The function runs, on copies of the arrays and frames among the arguments, and as if
        `min_elements` were 0. So a small sample shows what large data would get.
        """
        copies: dict[int, Any] = {}

        def spare(value: Any) -> Any:
            is_data = isinstance(value, np.ndarray) or type(value).__module__ == "pandas"
            return copy.deepcopy(value, copies) if is_data else value

        named = {name: spare(value) for name, value in keywords.items()}
        return Report.of(self._events(tuple(map(spare, args)), named))

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if the name leads to this, and else by the function."""
        return _source.name_leading_to(self) or (fuse, (self.__wrapped__,))

    def __repr__(self) -> str:
        return f"weld.fuse({self.__wrapped__!r})"


class _Method(FusedFunction[..., Any]):
    """A fused function that is bound to an object, so that its `explain` is too."""

    def __new__(cls, function: FusedFunction[..., Any], instance: Any) -> Self:
        return super().__new__(cls, types.MethodType(function.__wrapped__, instance), function)

    def __init__(self, function: FusedFunction[..., Any], instance: Any) -> None:
        self.__func__, self.__self__ = function, instance
        self.__doc__, self.__module__ = function.__doc__, function.__module__

    @property
    def __wrapped__(self) -> Any:  # type: ignore[override]
        return types.MethodType(self.__func__.__wrapped__, self.__self__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Method) and self.__wrapped__ == other.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self.__name__)


def fuse(function: Callable[P, R]) -> FusedFunction[P, R]:
    """Make a function that uses NumPy faster. It returns and changes what it did before.

    Its operations on large arrays are put off, and compiled together. Whatever Weld cannot compile,
    NumPy runs. The functions of your own that it calls take part too.
    """
    if isinstance(function, staticmethod | classmethod):
        return type(function)(fuse(function.__func__))  # type: ignore[return-value]
    if not callable(function):
        raise TypeError(f"weld.fuse takes a function, not {type(function).__name__}")
    return FusedFunction(function)
