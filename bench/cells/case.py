"""What a case says: its inputs, and the same job in the terms of each contender."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.measure import DEFAULT_TOLERANCE

Function = Callable[..., Any]
Column = Callable[[int, np.random.Generator], Any]
"""Makes a column for a case of that many elements."""

# NumPy sums `float32` in `float32`, one row after another along the first axis.
FLOAT32_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Mapping[str, Column | Mapping[str, Column]]
    """The arguments of `plain` in order: an array, or the columns of a frame."""
    plain: Function
    """Ordinary NumPy, pandas or CPython. Its result is the reference."""

    python: str | None = "fuse"
    """The interface that takes `plain` unchanged: `fuse`, `splittable` or `jit`."""
    loop: Function | None = None
    """Loops over the columns, for `weld.jit`, and for Numba unless it has a version of its own."""
    weld: str | None = None
    """The body of a program over the columns, for C and for `weld-run`."""
    rust: bool = False
    """Whether `bench/micro/src/bin/bench-wide` has this case."""
    files: tuple[str, str] | None = None
    """The formats of the input and of the output, if whole processes are timed."""

    numba: Function | bool = False
    """A kernel over the columns, or True for `plain` itself."""
    jax: Function | bool = False
    """A function in which `np` stands for `jax.numpy`, or True for `plain` itself."""
    polars: Function | None = None
    """Takes the module and a lazy frame for each table. Arrays make up one table, `t`."""
    sql: str | None = None

    keys: int = 0
    """The rows of the result are unordered, and this many leading columns are their key."""
    tolerance: float = DEFAULT_TOLERANCE
    reads_all: bool = True
    """False if much of the input can be skipped, so that its size gives no floor."""
    family: str = field(default="", compare=False)

    @property
    def label(self) -> str:
        return f"{self.family}/{self.name}"

    def but(self, name: str, columns: Mapping[str, Column], **changes: Any) -> Case:
        """The same job on other columns. It keeps `rust` and `files` only if they are given."""
        inputs = {
            argument: columns.get(argument, value)
            if callable(value)
            else {key: columns.get(key, column) for key, column in value.items()}
            for argument, value in self.inputs.items()
        }
        return replace(replace(self, name=name, inputs=inputs, rust=False, files=None), **changes)
