"""The cluster, its data, and the time of an iteration on it."""

from __future__ import annotations

import itertools
import os
import statistics
import sys
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import SparkSession

import weld

FEATURES = 32
CLUSTERS = 16
_FILES = 16
# The iterations at the end that count.
TIMED = 9


def start(folder: Path) -> Any:
    """Two executors of one core, with the memory for MLlib to cache all of the data."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    warnings.filterwarnings("ignore", "PySpark does not yet fully support|Cannot infer the eval")
    packages = [str(Path(module).parents[1]) for module in (weld.__file__, __file__)]
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.executor.memory": "5g",
        "spark.executorEnv.PYTHONPATH": os.pathsep.join(packages),
        "spark.local.dir": str(folder),
        "spark.log.level": "ERROR",
        "spark.master": "local-cluster[2,1,5120]",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def generate(spark: Any, folder: Path, rows: int) -> Any:
    """Points in overlapping clusters, with a label that a logistic model explains."""
    rng, size = np.random.default_rng(0), rows // _FILES
    centers, weights = rng.normal(size=(CLUSTERS, FEATURES)) / 3, rng.normal(size=FEATURES) / 4
    (folder / "data").mkdir()
    for number in range(_FILES):
        x = rng.choice(centers, size) + rng.normal(size=(size, FEATURES))
        columns = {
            "features": pa.ListArray.from_arrays(np.arange(size + 1) * FEATURES, x.ravel()),
            "label": (rng.random(size) < 1 / (1 + np.exp(-x @ weights))) * 1.0,
            "a": x[:, 0].copy(),
            "b": x[:, 1].copy(),
        }
        path = folder / "data" / f"{number}.parquet"
        pyarrow.parquet.write_table(pa.table(columns), path, 100_000, use_dictionary=False)
    return spark.read.parquet(str(folder / "data"))


class Timing(NamedTuple):
    result: Any
    # In seconds.
    iteration: float
    whole: float


def timed(spark: Any, train: Callable[[], Any]) -> Timing:
    """Each contender's iteration is a job, so this is the median time between two starts."""
    context, group = spark.sparkContext, uuid.uuid4().hex
    context.setJobGroup(group, "timed")
    result = train()
    context.setJobGroup("", "")
    store = context._jsc.sc().statusStore()
    jobs = [store.job(it) for it in sorted(context.statusTracker().getJobIdsForGroup(group))]
    starts = [job.submissionTime().get().getTime() / 1000 for job in jobs]
    gaps = [b - a for a, b in itertools.pairwise(starts)]
    return Timing(result, statistics.median(gaps[-TIMED:]), starts[-1] - starts[0])
