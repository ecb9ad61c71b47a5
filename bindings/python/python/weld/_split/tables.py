"""Comparing frames and series: the pieces of one result, and a result with its merged pieces."""

from __future__ import annotations

from typing import Any

import numpy as np


def _dtypes(table: Any) -> list[Any]:
    return list(table.dtypes) if table.ndim == 2 else [table.dtype]


def misfit(first: Any, other: Any, axis: int) -> str | None:
    """Why joining two along an axis would not give what the whole does, if it would not."""
    if type(first) is not type(other):
        return f"a {type(first).__name__} and a {type(other).__name__}"
    if not len(first) or not len(other) or first.ndim + axis > 2:
        return None if axis == 0 or first.index.equals(other.index) else "different indexes"
    if first.ndim == 2 and not first.columns.equals(other.columns):
        return f"the columns {list(first.columns)} and {list(other.columns)}"
    for a, b in zip(_dtypes(first), _dtypes(other), strict=True):
        # A missing value makes floats of integers, and objects of booleans.
        kinds = {it.kind if isinstance(it, np.dtype) else None for it in (a, b)}
        if a != b and kinds not in ({"i", "f"}, {"b", "O"}):
            return f"the types {a!r} and {b!r}".replace("\n", " ")
    return None


def columns_of(table: Any) -> dict[str, Any]:
    """All that a table consists of, as arrays."""

    def plain(part: Any) -> Any:
        is_numpys = isinstance(part.dtype, np.dtype)
        if not is_numpys and part.dtype.kind == "f":
            return part.to_numpy(f"f{part.dtype.itemsize}", na_value=np.nan)
        return (
            part.to_numpy()
            if is_numpys
            else part.astype(object).where(part.notna(), None).to_numpy()
        )

    frame = table if table.ndim == 2 else table.to_frame()
    parts = {
        "the types": np.array(list(map(str, frame.dtypes))),
        "the columns": plain(frame.columns),
    }
    parts["the index"] = plain(frame.index.to_flat_index())
    return parts | {f"column {at}": plain(frame.iloc[:, at]) for at in range(frame.shape[1])}
