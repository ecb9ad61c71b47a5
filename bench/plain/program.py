"""A plain function, with its inputs and its peers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness import measure

Function = Callable[..., Any]
Arguments = tuple[Any, ...]


def as_they_are(*args: Any) -> Arguments:
    return args


def code_points(text: str) -> np.ndarray:
    """Numba makes a new string of each character that it reads from a `str`."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


@dataclass(frozen=True)
class Program:
    # Or the stem of an example's file, which is loaded late since its decorator may refuse it.
    source: Function | Path
    make: Callable[[int, np.random.Generator], Arguments]
    # The work grows in proportion to this.
    size: int
    # Gives the arguments the types on which Numba is fastest, conversion included. It is timed.
    for_numba: Callable[..., Arguments] = as_they_are
    # Takes what `for_numba` gives.
    prange: Function | None = None
    in_ir: Callable[[], Function] | None = None
    changes_first_argument: bool = False

    @property
    def name(self) -> str:
        return self.source.name if isinstance(self.source, Path) else self.source.__name__

    def plain(self) -> Function:
        if isinstance(self.source, Path):
            return getattr(measure.load(self.source), self.name).__wrapped__
        return self.source
