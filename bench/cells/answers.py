"""Makes any contender's result a list of numeric columns, for the harness to compare."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
import pandas as pd
import pyarrow as pa

from cells.case import Case
from harness import abi
from harness.check import Reference
from harness.process import Failure

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


@numba.njit
def _fnv(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for byte in data[offsets[row] : offsets[row + 1]]:
            value = (value ^ byte) * np.uint64(0x100000001B3)
        hashes[row] = value
    return hashes


def hashes(texts: pa.Array) -> np.ndarray:
    """Millions of texts would not fit in one of NumPy's arrays of text."""
    texts = texts.cast(pa.large_string()).fill_null("\0")
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return _fnv(ends, np.frombuffer(data or b"", np.uint8))


def _from_arrow(column: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(column.type):
        return _from_arrow(column.dictionary_decode())
    if column.type in _TEXT_TYPES:
        return hashes(column)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    return _from_numpy(column.to_numpy(zero_copy_only=False))


def _from_numpy(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "OU":
        return _from_arrow(pa.array(array, from_pandas=True))
    if array.dtype.kind in "Mm":
        return array.astype(f"{array.dtype.kind}8[us]", copy=False).view(np.int64)
    return array.ravel()


def _columns(result: Any) -> list[np.ndarray]:
    if isinstance(result, abi.Result):
        return _columns(tuple(result.columns()))
    if isinstance(result, tuple):
        return [column for part in result for column in _columns(part)]
    if isinstance(result, dict):
        return _columns((list(result), list(result.values())))
    if isinstance(result, pd.Series | pd.DataFrame):
        index = result.index
        keys = [index.get_level_values(name) for name in index.names if name is not None]
        values = [result] if isinstance(result, pd.Series) else [result[c] for c in result]
        return _columns(tuple(pa.array(part, from_pandas=True) for part in keys + values))
    if hasattr(result, "get_columns"):  # A Polars DataFrame.
        return _columns(result.to_arrow())
    if isinstance(result, pa.Table):
        return _columns(tuple(result.columns))
    if isinstance(result, pa.ChunkedArray):
        return [np.concatenate([_from_arrow(chunk) for chunk in result.chunks] or [np.empty(0)])]
    if isinstance(result, list):
        result = pa.array(result)
    return [
        _from_arrow(result)
        if isinstance(result, pa.Array)
        else _from_numpy(np.array(result, copy=None))
    ]


def _form(result: Any) -> str:
    if isinstance(result, tuple):
        return f"({', '.join(map(_form, result))})"
    if isinstance(result, pd.DataFrame):
        return f"a frame of {result.dtypes.to_dict()}"
    if isinstance(result, np.ndarray | pd.Series):
        return f"{type(result).__name__} of {result.dtype}, {result.shape}"
    # `weld.jit` gives Python's numbers for NumPy's.
    return type(result.item() if isinstance(result, np.generic) else result).__name__


class Answer:
    """The plain result. Texts are compared by their hashes, and times as microseconds."""

    def __init__(self, result: Any, case: Case) -> None:
        self._reference = Reference(_columns(result), case.keys, case.tolerance)
        self._form = _form(result)
        self.nbytes = self._reference.nbytes

    def check(self, result: Any) -> None:
        self._reference.check(_columns(result))

    def check_form(self, result: Any) -> None:
        """An interface that takes the plain code must also give its types and shapes."""
        if (form := _form(result)) != self._form:
            raise Failure(f"wrong result: {form}, expected {self._form}")
