"""Measures what a job costs on a cluster, whatever its work."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from pyspark import SparkContext
from pyspark.sql import SparkSession

from weld._cluster import tasks

_PAYLOAD = 4 << 20
_ROUNDS = 3
_WAVES = 8


class Overheads(NamedTuple):
    """The times are those of `weld_cluster::Costs`."""

    job: float
    launch: float
    level: float
    # For a byte of a task's result.
    transfer: float
    # Of one core, in bytes.
    memory: float


def cores_of(context: SparkContext) -> int:
    """The tasks that run at once."""
    cpus = Fraction(context.getConf().get("spark.task.cpus", "1"))
    return max(1, int(context.defaultParallelism) // cpus)


def _answer(size: int, _: object) -> list[tuple[int, bytes]]:
    tasks.settle()
    pages = os.sysconf("SC_PHYS_PAGES") // (os.cpu_count() or 1)
    # The other half is left to Spark.
    return [(pages * os.sysconf("SC_PAGE_SIZE") // 2, bytes(size))]


def _least_time(job: Callable[[], Any]) -> float:
    def timed() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(timed() for _ in range(_ROUNDS))


@functools.lru_cache(maxsize=1)
def overheads_of(spark: SparkSession) -> Overheads:
    context = spark.sparkContext
    cores = cores_of(context)
    one, each = (context.parallelize(range(count), count) for count in (1, cores))
    small, large = (functools.partial(_answer, size) for size in (0, _PAYLOAD))
    memory = min(each.mapPartitions(small).collect())[0]
    job = _least_time(lambda: one.mapPartitions(small).collect())
    level = _least_time(lambda: one.mapPartitions(small).partitionBy(1).map(len).collect())
    transfer = _least_time(lambda: one.mapPartitions(large).collect())
    level, transfer = (max(it - job, 0.0) for it in (level, transfer))
    # Tasks without Python, since the start of a worker varies by more than this.
    few, many = (
        _least_time(spark.range(0, count, 1, count).write.format("noop").mode("overwrite").save)
        for count in (cores, cores * (1 + _WAVES))
    )
    launch = max(many - few, 0.0) / (cores * _WAVES)
    return Overheads(job, launch, level, transfer / _PAYLOAD, memory)
