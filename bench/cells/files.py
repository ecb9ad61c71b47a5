"""Writes the inputs of other processes, and reads their results."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, feather, parquet

from cells.data import Data


def _write_table(table: pa.Table, path: Path) -> None:
    import polars

    if path.suffix == ".parquet":
        parquet.write_table(table, path)
    elif path.suffix == ".arrow":
        feather.write_feather(table, path, compression="uncompressed")
    elif path.suffix == ".jsonl":
        polars.from_arrow(table).write_ndjson(path)
    elif path.suffix == ".gz":
        with gzip.open(path, "wb", compresslevel=1) as file:
            file.write(polars.from_arrow(table).write_csv().encode())
    else:
        polars.from_arrow(table).write_csv(path)


def write_inputs(data: Data, folder: Path, extension: str) -> list[Path]:
    """A file for each table, or for each array. Polars starts threads, so call this in a child."""
    inputs = data.native_columns() if extension == "npy" else data.tables()
    paths = [folder / f"{name}.{extension}" for name in inputs]
    for path, value in zip(paths, inputs.values(), strict=True):
        if extension == "npy":
            np.save(path, value)
        else:
            _write_table(value, path)
    return paths


def read_result(path: Path) -> Any:
    read = {".npy": np.load, ".csv": csv.read_csv, ".parquet": parquet.read_table}[path.suffix]
    result = read(path)
    path.unlink()
    return result


def write_raw(data: Data, folder: Path) -> None:
    for name, column in data.native_columns().items():
        if isinstance(column, pa.Array):
            options = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(pa.table({name: column}), folder / f"{name}.txt", options)
        else:
            column.tofile(folder / f"{name}.{column.dtype}")


def read_raw_result(folder: Path) -> tuple[np.ndarray, ...]:
    return tuple(np.fromfile(path, path.suffix[1:]) for path in sorted(folder.glob("result*")))
