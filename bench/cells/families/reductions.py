"""Each reduction: of a vector, and along both axes of a matrix."""

from typing import Any

import numpy as np
from numba import prange

from cells.case import FLOAT32_TOLERANCE, Case
from cells.columns import floats, floats32, int16, matrix, missing, strided, then, uint8, wide
from harness.peers import THREADS, share


def sum_loop(x: Any) -> Any:
    total = 0.0
    for i in prange(len(x)):
        total += x[i]
    return total


def row_sums(x: Any) -> Any:
    sums = np.empty(len(x))
    for i in prange(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j]
        sums[i] = total
    return sums


def column_sums(x: Any) -> Any:
    sums = np.zeros((THREADS, x.shape[1]))
    for thread in prange(THREADS):
        rows, mine = x[share(len(x), thread)], np.zeros(x.shape[1])
        for i in range(len(rows)):
            for j in range(len(mine)):
                mine[j] += rows[i, j]
        sums[thread] = mine
    return sums.sum(axis=0)


def column_argmins(x: Any) -> Any:
    least, where = x[0].copy(), np.zeros(x.shape[1], np.int64)
    for thread in prange(THREADS):
        part = share(x.shape[1], thread)
        values, rows = least[part], where[part]
        for i in range(1, len(x)):
            row = x[i][part]
            for j in range(len(row)):
                if row[j] < values[j]:
                    values[j], rows[j] = row[j], i
    return where


def row_argmins(x: Any) -> Any:
    where = np.empty(len(x), np.int64)
    for i in prange(len(x)):
        least, at = x[i, 0], 0
        for j in range(1, x.shape[1]):
            least, at = (x[i, j], j) if x[i, j] < least else (least, at)
        where[i] = at
    return where


def column_variances(x: Any) -> Any:
    out = np.empty(x.shape[1])
    for thread in prange(THREADS):
        part = share(x.shape[1], thread)
        sums, squares = np.zeros((2, len(out[part])))
        for i in range(len(x)):
            row = x[i][part]
            for j in range(len(row)):
                sums[j] += row[j]
        means = sums / len(x)
        for i in range(len(x)):
            row = x[i][part]
            for j in range(len(row)):
                squares[j] += (row[j] - means[j]) ** 2
        out[part] = squares / len(x)
    return out


def row_norms(x: Any) -> Any:
    norms = np.empty(len(x))
    for i in prange(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j] * x[i, j]
        norms[i] = np.sqrt(total)
    return norms


def mean_of_known(x: Any) -> Any:
    total, count = 0.0, 0
    for i in prange(len(x)):
        is_known = x[i] == x[i]
        total += x[i] if is_known else 0.0
        count += 1 if is_known else 0
    return total / count


total = Case(
    "sum",
    {"x": floats},
    lambda x: x.sum(),
    loop=sum_loop,
    weld="sum(x)",
    rust=True,
    files=("npy", "npy"),
    jax=True,
)
down = Case("sum_axis0", {"x": matrix(floats)}, lambda x: x.sum(0), numba=column_sums, jax=True)
across = Case(
    "sum_axis1",
    {"x": matrix(floats)},
    lambda x: x.sum(1),
    loop=row_sums,
    weld="map(x, |row| sum(row))",
    jax=True,
)
near_one = then(floats, lambda x: 1 + (x - 0.5) / 1000)
square = {"x": matrix(floats)}

CASES = [
    total,
    total.but("sum_strided", {"x": strided(floats)}, weld=None),
    down,
    down.but("sum_axis0_narrow", {"x": matrix(floats, 3)}),
    across,
    across.but("sum_axis1_narrow", {"x": matrix(floats, 3)}),
    across.but("sum_axis1_fortran", {"x": matrix(floats, order="F")}, weld=None),
    Case("sum_uint8", {"x": uint8}, lambda x: x.sum(), numba=True, jax=True),
    Case(
        "max_int16",
        {"x": int16},
        lambda x: x.max(),
        weld="result(for(x, merger[i16, max], |b, i, e| merge(b, e)))",
        rust=True,
        numba=True,
        jax=True,
    ),
    Case("min_axis0", square, lambda x: x.min(0), jax=True),
    Case("max_axis1", square, lambda x: x.max(1), jax=True),
    Case("prod", {"x": near_one}, lambda x: x.prod(), numba=True, jax=True, tolerance=1e-7),
    Case(
        "mean_axis0_float32",
        {"x": matrix(floats32)},
        lambda x: x.mean(0),
        jax=True,
        tolerance=FLOAT32_TOLERANCE,
    ),
    Case("std", {"x": floats}, lambda x: x.std(), numba=True, jax=True),
    Case("var_axis0", square, lambda x: x.var(0), numba=column_variances, jax=True),
    Case("norm_axis1", square, lambda x: np.linalg.norm(x, axis=1), loop=row_norms, jax=True),
    Case(
        "argmax_float32",
        {"x": floats32},
        lambda x: x.argmax(),
        numba=True,
        polars=lambda pl, t: t.select(pl.col.x.arg_max()),
    ),
    Case("argmin_axis0", square, lambda x: x.argmin(0), numba=column_argmins, jax=True),
    Case(
        "argmin_axis1_narrow",
        {"x": matrix(floats, 3)},
        lambda x: x.argmin(1),
        loop=row_argmins,
        jax=True,
    ),
    Case("any_axis1", square, lambda x: (x > 0.9999).any(1), jax=True, reads_all=False),
    Case("all", {"x": floats}, lambda x: (x >= 0).all(), jax=True),
    Case(
        "nanmean",
        {"x": missing(floats)},
        lambda x: np.nanmean(x),
        loop=mean_of_known,
        jax=True,
        polars=lambda pl, t: t.select(pl.col.x.mean()),
    ),
    Case(
        "median",
        {"x": floats},
        lambda x: np.median(x),
        polars=lambda pl, t: t.select(pl.col.x.median()),
    ),
    Case(
        "wide_table_axis0",
        {"t": wide(missing(floats), 100)},
        lambda t: t.mean(),
        polars=lambda pl, t: t.mean().unpivot().select("value"),
    ),
    Case(
        "wide_table_axis1",
        {"t": wide(missing(floats), 100)},
        lambda t: t.sum(axis=1),
        polars=lambda pl, t: t.select(pl.sum_horizontal(pl.all())),
    ),
]
