"""Arithmetic, math functions, casts and broadcasting."""

from typing import Any

import numpy as np
from numba import prange

from cells.case import Case
from cells.columns import floats, floats32, int16, integers, matrix, missing, strided, uint8


def axpy_loop(x: Any, y: Any) -> Any:
    out = np.empty(len(x))
    for i in prange(len(x)):
        out[i] = 2.5 * x[i] + y[i]
    return out


axpy = Case(
    "axpy",
    {"x": floats, "y": floats},
    lambda x, y: 2.5 * x + y,
    loop=axpy_loop,
    weld="map(zip(x, y), |e| 2.5 * e.$0 + e.$1)",
    rust=True,
    files=("npy", "npy"),
    jax=True,
)

CASES = [
    axpy,
    axpy.but("axpy_strided", {"x": strided(floats), "y": strided(floats)}, weld=None),
    Case(
        "math_float32",
        {"x": floats32, "y": floats32},
        lambda x, y: np.exp(x) * np.sin(y),
        weld="map(zip(x, y), |e| exp(e.$0) * sin(e.$1))",
        rust=True,
        numba=True,
        jax=True,
        tolerance=1e-5,
    ),
    Case(
        "bits_uint8",
        {"x": uint8, "y": uint8},
        lambda x, y: (x & y) + (x ^ y),
        weld="map(zip(x, y), |e| (e.$0 & e.$1) + (e.$0 ^ e.$1))",
        rust=True,
        numba=True,
        jax=True,
    ),
    Case(
        "divide_int16",
        {"x": int16, "y": integers(1, 100, np.int16)},
        lambda x, y: x // y,
        numba=True,
        jax=True,
    ),
    Case(
        "mixed_orders",
        {"x": matrix(floats), "y": matrix(floats, order="F")},
        lambda x, y: x * y + 1.0,
        numba=True,
        jax=True,
    ),
    Case(
        "broadcast_narrow",
        {"x": matrix(floats32, 3)},
        lambda x: (x - x[0]) * x[:, :1],
        jax=True,
        tolerance=1e-5,
    ),
    Case(
        "nullable",
        {"t": {"k": missing(integers(0, 1000)), "x": missing(floats)}},
        lambda t: (t.k * t.x + 1).fillna(0),
        polars=lambda pl, t: t.select((pl.col.k * pl.col.x + 1).fill_null(0)),
        sql="select coalesce(k * x + 1, 0) from t",
    ),
]
