"""Between pandas' columns and Arrow's. A *sample* is a frame without rows, for its types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from weld._errors import UnsupportedError

# A block is what a program gets at once. Larger ones leave the cache between its loops.
BLOCK_BYTES = 32 << 20
# Spark lacks these types.
_WIDER = {"uint8": "int16", "uint16": "int32", "uint32": "int64", "uint64": "int64"}
_WIDER["float16"] = "float32"


def dtype_of(kind: pa.DataType) -> Any:
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return pd.api.types.pandas_dtype("str")
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    if is_number or pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return pa.array([], kind).to_numpy(zero_copy_only=False).dtype
    return pd.ArrowDtype(kind)


def is_matrix(dtype: Any) -> bool:
    """Whether each element is a list of numbers."""
    if not isinstance(dtype, pd.ArrowDtype) or not pa.types.is_list(dtype.pyarrow_dtype):
        return False
    return isinstance(dtype_of(dtype.pyarrow_dtype.value_type), np.dtype)


def _kind_of(dtype: Any) -> pa.DataType:
    if isinstance(dtype, pd.CategoricalDtype):
        return pa.int32()
    if isinstance(dtype, pd.PeriodDtype):
        return pa.int64()
    if isinstance(dtype, pd.ArrowDtype):
        return dtype.pyarrow_dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pa.timestamp("us", "UTC")
    # The methods of text give objects.
    if isinstance(dtype, pd.StringDtype) or dtype == np.dtype(object):
        return pa.string()
    if dtype.kind not in "biufMm":
        raise UnsupportedError(f"Spark has no type for a column of {dtype}")
    plain = getattr(dtype, "numpy_dtype", dtype)
    return pa.from_numpy_dtype(
        np.dtype(f"{dtype.kind}8[us]" if dtype.kind in "Mm" else _WIDER.get(plain.name, plain))
    )


def name_at(position: int) -> str:
    """Between Weld and Spark, columns go by position, since pandas allows any label."""
    return f"c{position}"


def schema_of(sample: pd.DataFrame) -> pa.Schema:
    return pa.schema([(name_at(at), _kind_of(dtype)) for at, dtype in enumerate(sample.dtypes)])


def to_table(frame: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    def converted(label: Any, series: pd.Series, kind: pa.DataType) -> Any:
        if isinstance(series.dtype, pd.CategoricalDtype):
            return pa.array(series.array.codes, mask=series.isna().to_numpy()).cast(kind)
        if isinstance(series.dtype, pd.PeriodDtype):
            return pa.array(series.array.asi8, mask=series.isna().to_numpy())
        if series.dtype.kind in "biuf" and kind == pa.string() and series.count():
            raise UnsupportedError(f"column {label!r} has no type but {series.dtype}: use `astype`")
        # Numbers are cast afterwards, which checks that they fit.
        given = None if series.dtype.kind in "biuf" else kind
        try:
            return pa.array(series, given, from_pandas=True).cast(kind)
        except pa.ArrowException as error:
            raise UnsupportedError(f"column {label!r} does not fit {kind}: {error}") from None

    pairs = zip(frame.items(), schema.types, strict=True)
    return pa.table([converted(label, it, kind) for (label, it), kind in pairs], schema=schema)


def _values(column: pa.ChunkedArray, dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(column.fill_null(-1).to_numpy(), dtype=dtype)
    if isinstance(dtype, pd.PeriodDtype):
        return pd.arrays.PeriodArray(column.fill_null(pd.NaT.value).to_numpy(), dtype=dtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return column.to_pandas().astype(dtype).array
    if not isinstance(dtype, np.dtype):
        return dtype.__from_arrow__(column)
    if column.null_count and dtype.kind == "b":
        return pd.BooleanDtype().__from_arrow__(column)
    if column.null_count and dtype.kind in "iu":
        # As in pandas a null makes floats of them, unless that would round one.
        if max(abs(end or 0) for end in pc.min_max(column).as_py().values()) > 2**53:
            return pd.Int64Dtype().__from_arrow__(column)
        return column.to_numpy()
    return column.to_numpy().astype(dtype, copy=False)


def to_frame(table: pa.Table, sample: pd.DataFrame) -> pd.DataFrame:
    """The table has at least the sample's columns, in their order."""
    values = {at: _values(table.column(at), dtype) for at, dtype in enumerate(sample.dtypes)}
    frame = pd.DataFrame(values, pd.RangeIndex(table.num_rows), copy=False)
    return frame.set_axis(sample.columns, axis=1)


def blocks_of(
    batches: Iterable[pa.RecordBatch], sample: pd.DataFrame, most_bytes: float = BLOCK_BYTES
) -> Iterator[pd.DataFrame]:
    """None of them is empty."""
    pending, size = [], 0
    for batch in batches:
        if batch.num_rows:
            pending.append(batch)
            size += batch.nbytes
        if size >= most_bytes:
            yield to_frame(pa.Table.from_batches(pending), sample)
            pending, size = [], 0
    if pending:
        yield to_frame(pa.Table.from_batches(pending), sample)
