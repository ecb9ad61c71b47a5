"""Puts frames on Spark, and has its executors fail."""

import os
import re
import signal
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

import weld


def on_spark(spark, frame):
    """NaNs become nulls. It has two files, and an empty one."""
    folder = Path(tempfile.mkdtemp(dir=spark.conf.get("spark.local.dir")))
    whole, half = pa.Table.from_pandas(frame, preserve_index=False), len(frame) // 2
    for number, part in enumerate([whole[:half], whole[half:], whole[:0]]):
        pyarrow.parquet.write_table(part, folder / f"{number}.parquet")
    return spark.read.parquet(str(folder))


def table(spark, frame):
    return weld.spark.table(on_spark(spark, frame))


def kill_an_executor(spark):
    """One of the session's own: the parent of the daemon that has started a worker."""

    def executor(_):
        status = Path(f"/proc/{os.getppid()}/status").read_text()
        return int(re.search(r"PPid:\s+(\d+)", status)[1])

    [pid] = spark.sparkContext.parallelize([0], 1).map(executor).collect()
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes()
    os.kill(pid, signal.SIGKILL)
