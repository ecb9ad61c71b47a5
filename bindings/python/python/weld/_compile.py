"""Programs of Weld's language as callables."""

from __future__ import annotations

from typing import Any

from weld import _native
from weld._report import Report


class Program(_native.Program):
    """What `compile` gives. It takes its arguments by position, or by their parameters' names."""

    __slots__ = ()

    @property
    def parameters(self) -> dict[str, str]:
        """The type of each parameter, in order."""
        return dict(self._params())

    def explain(self) -> Report:
        """Show which loops are fused, vectorized and made parallel."""
        return Report(self._explain())

    def __reduce__(self) -> tuple[Any, ...]:
        return compile, (self.text,)

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}: {type}" for name, type in self._params())
        return f"<weld.Program |{parameters}| -> {self.result_type}>"


def compile(text: str) -> Program:
    """Make a callable of a program, over NumPy arrays, Arrow arrays and Python values.

    A mistake in the text is raised now. The first call generates the machine code.
    """
    return Program(text)
