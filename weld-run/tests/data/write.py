"""Writes the files of this folder, each with its library's defaults."""

import datetime
import decimal
import os
import shutil
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import SparkSession

os.chdir(Path(__file__).parent)
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
table = pa.table(
    {
        "id": [1, 2, 3],
        "price": [decimal.Decimal(it) for it in ("0.07", "12.50", "-3.00")],
        "day": [datetime.date(1970, 1, day) for day in (1, 2, 3)],
        "score": [0.5, None, 2.0],
        "tags": [[1, 2], [], [3]],
        "time": [datetime.datetime(2024, 1, 1)] * 3,
        "name": ["a/b", "a/b", "żo"],
    }
)
pyarrow.parquet.write_table(table, "pyarrow.parquet")
pl.from_arrow(table).write_parquet("polars.parquet")
duckdb.from_arrow(table).write_parquet("duckdb.parquet")
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
for folder in ("spark", "spark-json"):
    shutil.rmtree(folder, ignore_errors=True)
spark.createDataFrame(table).write.partitionBy("name").parquet("spark")
spark.createDataFrame(table).coalesce(1).write.json("spark-json")

matrix = np.arange(6).reshape(2, 3)
np.save("x.npy", matrix.astype("f4"))
np.savez_compressed(
    "arrays.npz",
    columns=np.asfortranarray(matrix.astype(">i2")),
    cube=np.asfortranarray(np.arange(8).reshape(2, 2, 2)),
    flags=[True, False],
    words=["a", "żo"],
    days=np.array(["1970-01-03", "NaT"], "M8[D]"),
    rate=0.5,
    none=np.zeros((2, 0)),
    objects=np.array([{}]),
    waves=[1j],
)


def keys(prefix):
    return pa.DictionaryArray.from_arrays(
        pa.array(range(100), pa.int8()), [f"{prefix}{it}" for it in range(100)]
    )


encoded = {
    "keys": pa.chunked_array([keys("a"), keys("b")]),
    "flags": pa.array([False, True] * 100).dictionary_encode(),
    "maps": pa.array([[("a", 1)]] * 200, pa.map_(pa.string(), pa.int32())),
}
pyarrow.parquet.write_table(pa.table(encoded), "keys.parquet")
pl.DataFrame({"x": [1], "wide": pl.Series([1], dtype=pl.Int128)}).write_parquet("int128.parquet")
summary = pyarrow.parquet.read_metadata("keys.parquet")
summary.set_file_path("keys.parquet")
summary.write_metadata_file("summary.parquet")
