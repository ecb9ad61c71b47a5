"""Runs the same functions on tables of Apache Spark's. It needs the extra `spark`."""

from __future__ import annotations

from typing import Any

try:
    from pyspark.sql.classic.dataframe import DataFrame
except ImportError as error:
    raise ImportError("weld.spark needs PySpark 4: install weld-compiler[spark]") from error

# The modules behind these refer to each other, and load in the right order only from here.
from weld._cluster.values import Array, Frame, Series

# isort: split
from weld._cluster import iterations, sources
from weld._cluster.udf import udf

__all__ = ["Array", "Frame", "Series", "table", "udf"]


def table(frame: Any) -> Frame:
    """Make a lazy frame of a Spark DataFrame, for code that is written for pandas and NumPy.

    Reductions come back as ordinary values. A result for each row or for each key stays on the
    cluster until its `collect()` or `to_spark()`.
    """
    if not isinstance(frame, DataFrame):
        kind = f"{type(frame).__module__}.{type(frame).__name__}"
        raise TypeError(
            f"weld.spark.table takes a DataFrame of a classic Spark session, not {kind}"
        )
    loop = iterations.running.get()
    # Each iteration may make the same table anew.
    known = loop.tables if loop else []
    alike = (it for it in known if it.original.columns == frame.columns)
    source = next((it for it in alike if it.original.sameSemantics(frame)), None)
    if not source:
        known.append(source := sources.Table(frame))
    return Frame(source.node(source.key), source.sample)
