"""Seven TPC-H queries at scale 1, with the specification's validation parameters.

Each is written in pandas, Polars and SQL. Every contender holds whole tables in memory, with
doubles for decimals and its own types for dates and text. `answers` has TPC-H's answers: those of
queries 3, 5, 12, 14 and 19 are from `extension/tpch/dbgen/answers/sf1` in DuckDB's repository.
"""

from __future__ import annotations

from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness import peers
from harness.analysis import Analysis, parameters
from harness.check import Published
from tpch import in_pandas, in_polars, in_sql

NAMES = ("q1", "q3", "q5", "q6", "q12", "q14", "q19")
DATA = Path(__file__).parents[2] / "target/tpch"


def _file(table: str) -> Path:
    path = DATA / f"{table}.parquet"
    if not path.is_file():
        raise SystemExit(f"{path} is missing; `make bench-tpch` generates it")
    return path


def _schema(table: str, date: pa.DataType) -> pa.Schema:
    def converted(stored: pa.DataType) -> pa.DataType:
        if pa.types.is_decimal(stored):
            return pa.float64()
        return date if pa.types.is_date(stored) else stored

    return pa.schema(
        [each.with_type(converted(each.type)) for each in pq.read_schema(_file(table))]
    )


@cache
def _frame(table: str) -> pd.DataFrame:
    return pd.read_parquet(_file(table), schema=_schema(table, pa.timestamp("us")))


def _arrow(tables: list[str]) -> dict[str, pa.Table]:
    return {name: pq.read_table(_file(name), schema=_schema(name, pa.date32())) for name in tables}


def _lazy_query(name: str, polars: Any, tables: dict[str, pa.Table]) -> Any:
    frames = {table: polars.from_arrow(rows, rechunk=True).lazy() for table, rows in tables.items()}
    return getattr(in_polars, name)(polars, **frames)


def analysis(name: str) -> Analysis:
    query = getattr(in_pandas, name)
    tables = parameters(query)
    return Analysis(
        query,
        [_frame(table) for table in tables],
        Published(Path(__file__).parent / f"answers/{name}.csv"),
        {
            "polars": lambda: peers.polars(partial(_lazy_query, name))(_arrow(tables)),
            "duckdb": lambda: peers.duckdb_call(getattr(in_sql, name.upper()), _arrow(tables)),
        },
    )
