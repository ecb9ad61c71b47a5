"""Weld makes unchanged NumPy code faster, by compiling its operations together.

>>> import numpy as np, weld
>>> @weld.fuse
... def length(x, y):
...     return np.sqrt(x * x + y * y)
>>> length(np.array([3.0]), np.array([4.0]))
array([5.])

`weld.jit` does the same for plain loops, and runs in parallel those that can be.
`weld.splittable` pipelines functions that Weld cannot compile.
"""

import importlib
from typing import Any

from weld import split, weighted
from weld._bootstrap.result import BootstrapResult, bootstrap
from weld._compile import Program, compile
from weld._errors import (
    AnnotationError,
    CompileError,
    Error,
    NotFusedWarning,
    RunError,
    UnsupportedError,
)
from weld._frame import LazyFrame, LazySeries, concat, frame
from weld._fuse import FusedFunction, fuse
from weld._graph import LazyValue, evaluate, explain, fragment
from weld._jit import JitFunction, jit
from weld._lazy import LazyArray, array
from weld._loop import loop
from weld._settings import configure, stats
from weld._split.lazy import LazyObject, lazy
from weld._split.splittable import SplittableFunction, splittable

__all__ = [
    "AnnotationError",
    "BootstrapResult",
    "CompileError",
    "Error",
    "FusedFunction",
    "JitFunction",
    "LazyArray",
    "LazyFrame",
    "LazyObject",
    "LazySeries",
    "LazyValue",
    "NotFusedWarning",
    "Program",
    "RunError",
    "SplittableFunction",
    "UnsupportedError",
    "array",
    "bootstrap",
    "compile",
    "concat",
    "configure",
    "evaluate",
    "explain",
    "fragment",
    "frame",
    "fuse",
    "jit",
    "lazy",
    "loop",
    "split",
    "splittable",
    "stats",
    "weighted",
]


def __getattr__(name: str) -> Any:
    """`weld.spark` imports PySpark, so it waits until it is used."""
    if name != "spark":
        raise AttributeError(f"module 'weld' has no attribute {name!r}")
    return importlib.import_module("weld.spark")
