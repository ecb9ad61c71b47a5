"""What the native code asks of NumPy and of Python when it defers work, or has NumPy do it."""

import ast
import io
import sys
import warnings
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import numpy as np
from numpy.typing import NDArray

HAS_LATEST_RULES = np.lib.NumpyVersion(np.__version__) >= "2.4.1"


def may_defer() -> bool:
    """Whether no one has asked for floating-point errors, which compiled code does not report."""
    if not {"ignore", "warn"}.issuperset(np.geterr().values()):
        return False
    for action, message, category, module, line in warnings.filters:
        if isinstance(category, type) and issubclass(RuntimeWarning, category):
            if action in ("error", "always", "all"):
                return False
            if not (message or module or line):
                break
    return True


def has_plain_output() -> bool:
    """Whether printing runs only Python's own code, or a notebook's."""
    kind = type(sys.stdout)
    return kind is io.TextIOWrapper or kind.__module__ == "ipykernel.iostream"


def raise_at(error: BaseException, code: CodeType, line: int) -> None:
    """Raise an error whose traceback ends at a line that has long been left."""
    statement = ast.Raise(ast.Name("error", ast.Load()))
    for node in (statement, statement.exc):
        # Without columns, nothing in the line is underlined.
        vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
    raising = compile(ast.Module([statement], []), code.co_filename, "exec")
    exec(raising.replace(co_name=code.co_name), {"error": error.with_traceback(None)})


def in_order(
    result: Any, shape: Sequence[int] | None, dtype: np.dtype[Any], order: Sequence[int]
) -> NDArray[Any]:
    """A copy whose axes, from the slowest to the fastest, are `order`."""
    if type(result) in (bool, int, float):  # From a jitted function.
        result = np.asarray(result, dtype)
    if result.dtype != dtype or (shape is not None and list(result.shape) != list(shape)):
        raise SystemError(f"Weld expected {dtype} {shape}, not {result.dtype} {result.shape}")
    return np.array(np.transpose(result, order), order="C")


def quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a ufunc that is replayed on all elements, though `where` left some out."""

    def call(*args: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*args)

    return call


class Parts:
    """For a function that gives a tuple, the functions that give each part of one call's result."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.result: Any = None

    def __getitem__(self, index: int) -> Callable[..., Any]:
        def part(*args: Any, **keywords: Any) -> Any:
            self.result = self.result or self.function(*args, **keywords)
            return self.result[index]

        return part


def as_tuple(function: Callable[..., Any]) -> Callable[..., tuple[Any]]:
    return lambda *args: (function(*args),)


def must_copy(array: NDArray[Any], *shape: Any) -> bool:
    """Whether `reshape`, or without a shape `ravel`, copies an array that is not contiguous."""
    if not all(isinstance(part, int | tuple | list) for part in shape):
        return False
    try:
        return not shape or array.reshape(*shape, copy=False) is None
    except (TypeError, ValueError) as error:
        return "copy" in str(error)


def assigned(array: NDArray[Any], key: Any, value: Any) -> NDArray[Any]:
    new = array.copy("K")
    new[key] = value
    return new


def added_at(array: NDArray[Any], key: Any, value: Any) -> NDArray[Any]:
    new = array.copy("K")
    np.add.at(new, key, value)
    return new


# A call, or without arguments an attribute.
Link = tuple[str, tuple[Any, ...] | None, dict[str, Any]]


def follow(start: Any, links: Sequence[Link]) -> Any:
    for name, args, keywords in links:
        start = getattr(start, name) if args is None else getattr(start, name)(*args, **keywords)
    return start
