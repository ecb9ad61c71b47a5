"""Running totals, differences and windows."""

from typing import Any

import numpy as np
from numba import prange

from cells.case import FLOAT32_TOLERANCE, Case
from cells.columns import few_keys, floats, floats32, int16, matrix, missing


def running_total(x: Any) -> Any:
    out, total = np.empty(len(x)), 0.0
    for i in range(len(x)):
        total += x[i]
        out[i] = total
    return out


def running_rows(x: Any) -> Any:
    out = np.empty_like(x)
    for i in prange(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total
    return out


def running_columns(x: Any) -> Any:
    out = np.empty_like(x)
    out[0] = x[0]
    for i in range(1, len(x)):
        for j in range(x.shape[1]):
            out[i, j] = out[i - 1, j] + x[i, j]
    return out


CASES = [
    Case(
        "cumsum",
        {"x": floats},
        lambda x: x.cumsum(),
        loop=running_total,
        weld="""result(iterate({appender[f64], 0L, 0.0}, |s|
            let total = s.$2 + lookup(x, s.$1);
            {{merge(s.$0, total), s.$1 + 1L, total}, s.$1 + 1L < len(x)}).$0)""",
        files=("npy", "npy"),
        polars=lambda pl, t: t.select(pl.col.x.cum_sum()),
    ),
    Case(
        "cumsum_axis0_float32",
        {"x": matrix(floats32)},
        lambda x: x.cumsum(0),
        loop=running_columns,
        jax=True,
        tolerance=FLOAT32_TOLERANCE,
    ),
    Case(
        "cumsum_axis1_narrow",
        {"x": matrix(floats, 3)},
        lambda x: x.cumsum(1),
        loop=running_rows,
        jax=True,
    ),
    Case(
        "diff_int16", {"x": int16}, lambda x: np.diff(x), numba=lambda x: x[1:] - x[:-1], jax=True
    ),
    Case(
        "rolling_mean",
        {"t": {"x": missing(floats)}},
        lambda t: t.x.rolling(20, min_periods=1).mean(),
        polars=lambda pl, t: t.select(pl.col.x.rolling_mean(20, min_samples=1)),
    ),
    Case(
        "cumsum_in_groups",
        {"t": {"k": few_keys, "x": floats}},
        lambda t: t.groupby("k").x.cumsum(),
        polars=lambda pl, t: t.select(pl.col.x.cum_sum().over("k")),
    ),
]
