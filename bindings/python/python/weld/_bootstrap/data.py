"""The kinds of data whose rows are resampled."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weld._frame import LazyTable
from weld._graph import evaluate
from weld._lazy import LazyArray
from weld._owning import is_table
from weld._split.values import read_only


def _is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


class Data:
    """One array, sparse matrix, frame or series, or a tuple of them with the same rows."""

    def __init__(self, data: Any) -> None:
        self._is_tuple = isinstance(data, tuple) and any(np.ndim(part) for part in data[:1])
        self._parts = [_part_of(part) for part in (data if self._is_tuple else [data])]
        counts = sorted({part.shape[0] for part in self._parts})
        if len(counts) > 1:
            raise ValueError(f"the parts of the data have {counts[0]} and {counts[-1]} rows")
        self.rows: int = counts[0]
        if not self.rows:
            raise ValueError("the data has no rows")

    @property
    def width(self) -> float:
        """The mean number of values in a row."""
        sizes = (it.nnz if _is_sparse(it) else math.prod(it.shape) for it in self._parts)
        return float(sum(sizes) / self.rows)

    def whole(self) -> Any:
        return self._joined([read_only(part) for part in self._parts])

    def take(self, rows: NDArray[np.int64]) -> Any:
        return self._joined(
            [it.take(rows) if is_table(it) else read_only(it[rows]) for it in self._parts]
        )

    def _joined(self, parts: list[Any]) -> Any:
        return tuple(parts) if self._is_tuple else parts[0]


def _part_of(data: Any) -> Any:
    data = evaluate(data) if isinstance(data, LazyArray | LazyTable) else data
    if _is_sparse(data):
        return data.tocsr()
    if is_table(data):
        return data.copy(deep=False)
    array = np.asanyarray(data)
    if array.ndim == 0:
        kinds = "an array, a sparse matrix, a frame, or a tuple of them"
        raise TypeError(f"the data must be {kinds}, not {type(data).__name__}")
    return array
