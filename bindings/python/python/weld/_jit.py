"""The decorator for plain loops."""

from __future__ import annotations

import functools
import os
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, Self, TypeVar

from weld import _native, _source
from weld._errors import UnsupportedError
from weld._report import Report

P = ParamSpec("P")
R = TypeVar("R")


class Loop(NamedTuple):
    """What has become of one loop. Its `depth` counts the loops around it."""

    file: str
    line: int
    text: str
    depth: int
    is_parallel: bool
    reason: str

    def __str__(self) -> str:
        indent, verdict = "  " * self.depth, "parallel" if self.is_parallel else "sequential"
        place = f"{os.path.basename(self.file)}:{self.line}"
        return f"{indent}{place}  {self.text}\n{indent}  {verdict}: {self.reason}"


class LoopReport(Report):
    """It has the same facts in `loops`."""

    loops: tuple[Loop, ...] = ()

    @classmethod
    def of_loops(cls, loops: Sequence[Loop]) -> LoopReport:
        report = cls("\n".join(map(str, loops)) or "the call has no loop")
        report.loops = tuple(loops)
        return report


class JitFunction(_native.Jit, Generic[P, R]):
    """What `jit` gives. It is called as the function is, which stays in `__wrapped__`."""

    __wrapped__: Callable[P, R]

    def __init__(self, function: Callable[P, R]) -> None:
        if type(function) is not types.FunctionType:
            raise UnsupportedError(
                f"weld.jit takes a function made by def or lambda, not {type(function).__name__}:"
                " put it below any other decorator"
            )
        functools.update_wrapper(self, function)

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **keywords: P.kwargs) -> R: ...

    def __get__(self, instance: object, owner: type | None = None) -> Self | types.MethodType:
        return self if instance is None else types.MethodType(self, instance)

    def explain(self, /, *args: P.args, **keywords: P.kwargs) -> LoopReport:
        """Say whether each loop of a call is parallel, and if not, what prevents it.

        The function is compiled for these arguments, and does not run.
        """
        return LoopReport.of_loops([Loop(*loop) for loop in self._loops(args, keywords)])

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if the name leads to this, and else by the function."""
        return _source.name_leading_to(self) or (jit, (self.__wrapped__,))

    def __repr__(self) -> str:
        return f"weld.jit({self.__wrapped__!r})"


def jit(function: Callable[P, R]) -> JitFunction[P, R]:
    """Compile a function of plain loops, and run in parallel those loops that can be.

    It returns, changes and raises what it did before, except that an int which passes 64 bits
    raises `OverflowError`, and a sum of floats may be taken in another order. It is compiled at the
    first call with each kind of arguments. Code that Weld cannot compile raises `UnsupportedError`
    before anything runs.
    """
    return function if isinstance(function, JitFunction) else JitFunction(function)
