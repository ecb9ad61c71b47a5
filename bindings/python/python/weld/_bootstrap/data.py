"""The kinds of data whose rows are resampled."""

from __future__ import annotations

import copy
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weld._frame import LazyTable
from weld._graph import evaluate
from weld._lazy import LazyArray


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def has_parts(data: Any) -> bool:
    """A tuple of numbers is one array."""
    return isinstance(data, tuple) and any(np.ndim(part) for part in data[:1])


def tuple_like(model: tuple[Any, ...]) -> Callable[[Iterable[Any]], Any]:
    """What makes one with the same names, if it has any."""
    return getattr(type(model), "_make", tuple)


class Data:
    """One array, sparse matrix, frame or series, or a tuple of them with the same rows."""

    def __init__(self, data: Any) -> None:
        self._tuple = tuple_like(data) if has_parts(data) else None
        self._parts = [_part_of(part) for part in (data if self._tuple else [data])]
        counts = sorted({part.shape[0] for part in self._parts})
        if len(counts) > 1:
            raise ValueError(f"the parts of the data have {counts[0]} and {counts[-1]} rows")
        self.rows: int = counts[0]

    @property
    def width(self) -> float:
        """The mean number of values in a row."""
        sizes = (it.nnz if is_sparse(it) else math.prod(it.shape) for it in self._parts)
        return float(sum(sizes) / self.rows)

    def whole(self) -> Any:
        return self._joined(self._parts)

    def take(self, rows: NDArray[np.int64]) -> Any:
        return self._joined([_rows_of(part, rows) for part in self._parts])

    def _joined(self, parts: list[Any]) -> Any:
        return self._tuple(map(_read_only, parts)) if self._tuple else _read_only(parts[0])


def lent(sample: Any) -> Any:
    """What a statistic does to this does not reach its next call."""
    if isinstance(sample, tuple):
        return tuple_like(sample)(map(lent, sample))
    if isinstance(sample, np.ndarray):
        return sample
    return copy.copy(sample) if is_sparse(sample) else sample.copy(deep=False)


def _rows_of(part: Any, rows: NDArray[np.int64]) -> Any:
    # NumPy's `take` is quicker than an index, unless it must first copy the whole array.
    is_plain = type(part) is np.ndarray and part.flags.c_contiguous and part.flags.aligned
    return part.take(rows, axis=0) if is_plain or is_pandas(part) else part[rows]


def _read_only(part: Any) -> Any:
    if isinstance(part, np.ndarray):
        part = part.view()
        part.flags.writeable = False
    elif is_sparse(part):
        part = copy.copy(part)
        part.data = _read_only(part.data)
    return part


def _part_of(data: Any) -> Any:
    data = evaluate(data) if isinstance(data, LazyArray | LazyTable) else data
    if is_sparse(data):
        matrix = data.tocsr()
        # Many operations of SciPy's would otherwise do this in place.
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    if is_pandas(data):
        return data.copy(deep=False)
    array = np.asanyarray(data)
    if array.ndim == 0:
        kinds = "an array, a sparse matrix, a frame, or a tuple of them"
        raise TypeError(f"the data must be {kinds}, not {type(data).__name__}")
    return array
