"""A row function of two doubles, summed over a cached table."""

from __future__ import annotations

import math
import statistics
import time
from typing import Any

import pyarrow as pa
from pyspark.sql import functions

import weld

_ROUNDS = 7


def score(a: float, b: float) -> float:
    distance = math.sqrt(a * a + b * b)
    return math.exp(-distance) if a > 0 else distance / (1 + abs(b))


def identity(a: pa.Array, b: pa.Array) -> pa.Array:
    return a


def compare(data: Any) -> None:
    data = data.select("a", "b").coalesce(2).cache()
    contenders = {
        "Weld": weld.spark.udf(score),
        "identity, Arrow": functions.arrow_udf(identity, "double"),
        "Python": functions.udf(score, "double"),
        "Python, pickled": functions.udf(score, "double", useArrow=False),
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    sums = {}
    for _ in range(1 + _ROUNDS):
        for name, udf in contenders.items():
            start = time.perf_counter()
            [[sums[name]]] = data.select(functions.sum(udf("a", "b"))).collect()
            times[name].append(time.perf_counter() - start)
    data.unpersist()
    assert math.isclose(sums["Weld"], sums["Python"], rel_tol=1e-9)
    medians = {name: statistics.median(own[1:]) for name, own in times.items()}
    print(f"\n{'UDF':<24}{'query, ms':>16}{'ratio':>8}")
    for name, seconds in medians.items():
        print(f"{name:<24}{seconds * 1e3:16.0f}{seconds / medians['Weld']:8.2f}", flush=True)
