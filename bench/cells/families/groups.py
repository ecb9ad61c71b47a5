"""Aggregates by key."""

from typing import Any

import numpy as np
from numba import prange

from cells.case import FLOAT32_TOLERANCE, Case
from cells.columns import (
    ROWS_PER_KEY,
    few_keys,
    floats,
    floats32,
    integers,
    long_texts,
    many_keys,
    missing,
    part,
    skewed_keys,
    wide,
    words,
)
from cells.hashed import add, empty_tables, entries
from harness.peers import THREADS, share


def dense_totals(k: Any, x: Any) -> Any:
    totals = np.zeros((THREADS, 1024))  # Padded, so that threads share no cache line.
    for thread in prange(THREADS):
        rows = share(len(k), thread)
        keys, values, mine = k[rows], x[rows], totals[thread]
        for i in range(len(keys)):
            mine[np.uint64(keys[i])] += values[i]
    merged = totals.sum(axis=0)
    present = np.flatnonzero(merged)  # The values are positive.
    return present, merged[present]


def hashed_totals(k: Any, x: Any) -> Any:
    tables = empty_tables(THREADS, len(k) // ROWS_PER_KEY)
    for thread in prange(THREADS):
        rows = share(len(k), thread)
        keys, values, mine = k[rows], x[rows], tables[thread]
        for i in range(len(keys)):
            add(mine, keys[i], values[i])
    for thread in range(1, THREADS):
        for entry in tables[thread]:
            if entry.key:
                add(tables[0], entry.key, entry.total)
    return entries(tables[0])


few = Case(
    "sum_few",
    {"t": {"k": few_keys, "x": floats}},
    lambda t: t.groupby("k", sort=False).x.sum(),
    weld="tovec(result(for(zip(k, x), dictmerger[i64, f64, +], |b, i, e| merge(b, e))))",
    rust=True,
    files=("parquet", "parquet"),
    numba=dense_totals,
    polars=lambda pl, t: t.group_by("k").agg(pl.col.x.sum()),
    sql="select k, sum(x) from t group by k",
    keys=1,
)
counts = Case(
    "count_words",
    {"t": {"s": words}},
    lambda t: t.s.value_counts(sort=False),
    weld="tovec(result(for(s, dictmerger[str, i64, +], |b, i, e| merge(b, {e, 1L}))))",
    polars=lambda pl, t: t.group_by("s").len(),
    sql="select s, count(*) from t group by s",
    keys=1,
)

CASES = [
    few,
    few.but("sum_many", {"k": many_keys}, rust=True, numba=hashed_totals),
    few.but("sum_skewed", {"k": skewed_keys}, rust=True, numba=hashed_totals),
    counts,
    counts.but("count_long_texts", {"s": long_texts}),
    Case(
        "two_small_keys_missing",
        {
            "t": {
                "a": integers(0, 9, np.int8),
                "b": integers(0, 3, np.int16),
                "x": missing(floats32),
            }
        },
        lambda t: t.groupby(["a", "b"]).x.agg(["count", "min", "mean"]),
        polars=lambda pl, t: t.group_by("a", "b").agg(
            count=pl.col.x.count(), min=pl.col.x.min(), mean=pl.col.x.mean()
        ),
        sql="select a, b, count(x), min(x), avg(x) from t group by all",
        keys=2,
        tolerance=FLOAT32_TOLERANCE,
    ),
    Case(
        "transform",
        {"t": {"k": few_keys, "x": floats}},
        lambda t: t.x - t.groupby("k").x.transform("mean"),
        polars=lambda pl, t: t.select(pl.col.x - pl.col.x.mean().over("k")),
    ),
    Case(
        "wide_table",
        {"t": {"k": part(few_keys, 100), **wide(floats, 100)}},
        lambda t: t.groupby("k").mean(),
        polars=lambda pl, t: t.group_by("k").mean(),
        sql="select k, avg(columns('c.*')) from t group by k",
        keys=1,
    ),
]
