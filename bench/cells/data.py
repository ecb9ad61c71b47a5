"""The inputs of one case at one size, in the form that each contender takes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cells.case import Case


class Data:
    def __init__(self, case: Case, size: int) -> None:
        rng = np.random.default_rng(0)
        self._inputs = {
            name: made(size, rng) if callable(made) else {k: c(size, rng) for k, c in made.items()}
            for name, made in case.inputs.items()
        }
        self.frames = {k: v for k, v in self._inputs.items() if isinstance(case.inputs[k], dict)}
        self.groups: dict[str, dict[str, Any]] = self.frames or {"t": self._inputs}
        self.columns = {k: v for group in self.groups.values() for k, v in group.items()}

    def arguments(self) -> list[Any]:
        return [_frame(v) if k in self.frames else v for k, v in self._inputs.items()]

    def tables(self) -> dict[str, pa.Table]:
        """NaN becomes null, which is how Polars, DuckDB and the file formats say missing."""
        return {
            name: pa.table({key: _arrow(column) for key, column in group.items()})
            for name, group in self.groups.items()
        }

    def native_columns(self) -> dict[str, Any]:
        """With times as integers, since the language has no others."""
        return {
            name: column.view(np.int64) if _is_time(column) else column
            for name, column in self.columns.items()
        }

    def bytes_read(self) -> int:
        return sum(map(_span, self.columns.values()))


def _is_time(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind == "M"


def _span(column: Any) -> int:
    """Memory is read by cache lines, so the gaps of a strided array count."""
    if isinstance(column, np.ndarray):
        low, high = np.lib.array_utils.byte_bounds(column)
        return high - low
    return getattr(column, "nbytes", 0)


def _arrow(column: Any) -> pa.Array:
    if _is_time(column) and column.dtype == "M8[D]":
        column = column.astype("M8[ms]")  # pandas would read Arrow's dates as objects.
    return column if isinstance(column, pa.Array) else pa.array(column, from_pandas=True)


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    nullable = {pa.int64(): pd.Int64Dtype()}.get
    series = {
        name: column.to_pandas(types_mapper=nullable) if isinstance(column, pa.Array) else column
        for name, column in columns.items()
    }
    return pd.DataFrame(series, copy=False)
