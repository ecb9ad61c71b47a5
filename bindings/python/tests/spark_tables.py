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


def _finder():
    """It finds the executor of the task that calls it: the parent of its worker's daemon."""

    def executor(*_):
        status = Path(f"/proc/{os.getppid()}/status").read_text()
        pid = int(re.search(r"PPid:\s+(\d+)", status)[1])
        assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes()
        return pid

    return executor


def kill_an_executor(spark):
    os.kill(spark.sparkContext.parallelize([0], 1).map(_finder()).collect()[0], signal.SIGKILL)


def fatal_table(spark, frame, folder, reading):
    """The executor that reads its first row for this time dies, and leaves the file `killed`."""
    data, executor, first = on_spark(spark, frame), _finder(), frame.iloc[0, 0]

    def read(batches):
        for batch in batches:
            yield batch
            if batch.num_rows and batch[0][0].as_py() == first:
                (folder / str(count := len(list(folder.iterdir())) + 1)).touch()
                if count == reading:
                    (folder / "killed").touch()
                    os.kill(executor(), signal.SIGKILL)

    return weld.spark.table(data.mapInArrow(read, data.schema))
