"""A local array whose rows are all alike, as from `np.ones(len(x))`, fits any order of the rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from weld._cluster import operations, values
from weld._cluster.expressions import Expression
from weld._errors import UnsupportedError
from weld._nests import each, leaves


def repeated(row: Any, rows: values.Value) -> Any:
    """An array that has this for each distributed row."""
    # As a list it does not seem to follow from the state of a loop.
    template = "np.full(({}.shape[{}], *{}), {}, {})"
    parts = rows, rows._axis, row.shape, row.tolist(), row.dtype.str
    return operations.derived(Expression(template, *parts))


def call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """If it fails as it is, it gets such arrays as distributed ones."""
    try:
        return function(*args, **keywords)
    except (ValueError, UnsupportedError) as error:
        given = leaves((args, keywords))
        rows = next((it for it in given if isinstance(it, values.Value)), None)
        arrays = [it for it in given if isinstance(it, np.ndarray) and it.ndim and len(it)]
        if rows is None or not arrays:
            raise
        count = values.Shape(rows)[rows._axis]
        if not (arrays := [it for it in arrays if len(it) == count]):
            raise
        if any(it.dtype.kind not in "biuf" or not _is_uniform(it) for it in arrays):
            raise UnsupportedError(
                f"a local array has a value for each of {count:,} distributed rows, which have no "
                "order to match it by: make it a column of the table, or merge the two by a key"
            ) from error
    spread = {id(it): repeated(it[0], rows) for it in arrays}
    args, keywords = each(lambda it: spread.get(id(it), it), (args, keywords))
    return function(*args, **keywords)


def _is_uniform(array: Any) -> bool:
    return np.array_equal(array, np.broadcast_to(array[0], array.shape), equal_nan=True)
