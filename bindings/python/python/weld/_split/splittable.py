"""The decorator."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, final, overload

from weld import _native, _source
from weld._split import lazy
from weld._split.annotations import Annotation, Parameter
from weld._split.calls import Call
from weld._split.types import Split

P = ParamSpec("P")
R = TypeVar("R")


@final
class SplittableFunction(_native.Splittable, Generic[P, R]):
    """What `splittable` gives. It is called as the function is, which stays in `__wrapped__`."""

    __wrapped__: Callable[P, R]

    def __init__(self, function: Callable[P, R], annotation: Annotation) -> None:
        is_plain = isinstance(function, types.FunctionType)
        functools.update_wrapper(self, function, updated=("__dict__",) if is_plain else ())
        self._annotation = annotation

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **keywords: P.kwargs) -> Any: ...

    def _put_off(self, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        return lazy.call(self._annotation, self.__wrapped__, args, keywords or {})

    def check(self, /, *args: P.args, **keywords: P.kwargs) -> None:
        """Raise `AnnotationError` unless it gives the same whole and in random pieces.

        The arguments are plain values, and stay as they are.
        """
        self._call(args, keywords).check()

    def _call(self, args: Sequence[Any], keywords: Mapping[str, Any] | None) -> Call:
        return Call(self._annotation, self.__wrapped__, args, keywords or {})

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        binds = instance is not None and inspect.isfunction(self.__wrapped__)
        return types.MethodType(self, instance) if binds else self

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if the name leads to this, and else by the function."""
        return _source.name_leading_to(self) or (type(self), (self.__wrapped__, self._annotation))

    def __repr__(self) -> str:
        return f"weld.splittable({self.__wrapped__!r})"


@overload
def splittable(function: Callable[P, R], /, **annotation: Any) -> SplittableFunction[P, R]: ...


@overload
def splittable(**annotation: Any) -> Callable[[Callable[P, R]], SplittableFunction[P, R]]: ...


def splittable(  # type: ignore[misc]
    function: Any = None,
    /,
    *,
    takes: Split | Sequence[Split] | Mapping[Parameter, Split] | None = None,
    gives: Split | Sequence[Split] | None = None,
    changes: Parameter | Collection[Parameter] = (),
    halo: int | Callable[..., int] = 0,
    thread_safe: bool = True,
) -> Any:
    """Let a function run on pieces of its arguments, in a pipeline with the work around it.

    On lazy values, and inside `weld.fuse`, its call is put off. Otherwise it is just the function.

    Args:
        takes: How the arguments are split: in order, or by name or position. By default the
            longest arrays, frames and images are split by rows, and all else is broadcast.
        gives: How the result is merged, or each of a tuple of them. By default as the first
            argument that is split.
        changes: The arrays that it writes to, by name or position.
        halo: How many rows on either side it reads, or a function of its arguments for that.
        thread_safe: If false, its stage runs on the thread that evaluates.
    """
    from weld._split import ready  # noqa: PLC0415

    def annotate(function: Any) -> SplittableFunction[..., Any]:
        if not callable(function):
            raise TypeError(f"weld.splittable takes a function, not {type(function).__name__}")
        is_default = takes is None and gives is None and changes == () and halo == 0
        rule = ready.rule_for(function) if is_default else None
        annotation = Annotation(
            function,
            takes=takes,
            gives=gives,
            changes=changes,
            halo=halo,
            is_thread_safe=thread_safe,
            rule=rule,
        )
        return SplittableFunction(function, annotation)

    return annotate if function is None else annotate(function)
