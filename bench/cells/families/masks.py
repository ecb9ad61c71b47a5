"""Selecting, counting and replacing by a condition."""

from typing import Any

import numpy as np
from numba import prange

from cells.case import Case
from cells.columns import floats, floats32, matrix, missing, then, uint8, wide, words


def masked_sum(x: Any, y: Any) -> Any:
    total = 0.0
    for i in prange(len(x)):
        value = y[i]
        if x[i] < 0.5:
            total += value
    return total


half = Case(
    "select_half",
    {"x": floats},
    lambda x: x[x < 0.5],
    weld="filter(x, |e| e < 0.5)",
    rust=True,
    files=("npy", "npy"),
    polars=lambda pl, t: t.filter(pl.col.x < 0.5),
)

CASES = [
    half,
    half.but("select_rare", {"x": then(floats, lambda x: x * 500)}),
    Case(
        "select_uint8",
        {"x": uint8},
        lambda x: x[x < 128],
        weld="filter(x, |e| e < u8(128))",
        polars=lambda pl, t: t.filter(pl.col.x < 128),
    ),
    Case(
        "sum_where",
        {"x": floats, "y": floats},
        lambda x, y: y[x < 0.5].sum(),
        loop=masked_sum,
        weld="sum(map(filter(zip(x, y), |e| e.$0 < 0.5), |e| e.$1))",
        polars=lambda pl, t: t.filter(pl.col.x < 0.5).select(pl.col.y.sum()),
    ),
    Case(
        "where_float32",
        {"x": floats32, "y": floats32},
        lambda x, y: np.where(x < y, x, -y),
        numba=True,
        jax=True,
    ),
    Case("rows_fortran", {"x": matrix(floats, 8, "F")}, lambda x: x[x[:, 0] < 0.5], numba=True),
    Case(
        "dropna",
        {"t": {"x": missing(floats), "s": missing(words)}},
        lambda t: t.dropna(),
        polars=lambda pl, t: t.drop_nulls(),
        sql="select * from t where x is not null and s is not null",
    ),
    Case(
        "wide_table",
        {"t": wide(floats, 100)},
        lambda t: t[t.c0 < 0.7],
        polars=lambda pl, t: t.filter(pl.col.c0 < 0.7),
    ),
]
