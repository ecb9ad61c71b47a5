"""Reading and adding at computed positions."""

from typing import Any

import numpy as np
from numba import prange

from cells.case import Case
from cells.columns import FEW_KEYS, few_keys, floats, floats32, matrix, part, positions, then, uint8
from harness.peers import THREADS, share


def gather(x: Any, at: Any) -> Any:
    out = np.empty(len(at), x.dtype)
    for i in prange(len(at)):
        out[i] = x[at[i]]
    return out


def gather_rows(x: Any, at: Any) -> Any:
    out = np.empty((len(at), x.shape[1]), x.dtype)
    for i in prange(len(at)):
        for j in range(x.shape[1]):
            out[i, j] = x[at[i], j]
    return out


def add_at(at: Any, x: Any) -> Any:
    bins = np.zeros(FEW_KEYS)
    for i in range(len(at)):
        bins[at[i]] += x[i]
    return bins


def add_at_by_threads(at: Any, x: Any) -> Any:
    bins = np.zeros((THREADS, FEW_KEYS))
    for thread in prange(THREADS):
        rows, mine = share(len(at), thread), np.zeros(FEW_KEYS)
        keys, values = at[rows], x[rows]
        for i in range(len(keys)):
            mine[keys[i]] += values[i]
        bins[thread] = mine
    return bins.sum(axis=0)


def search(edges: Any, x: Any) -> Any:
    out = np.empty(len(x), np.int64)
    for thread in prange(THREADS):
        rows = share(len(x), thread)
        out[rows] = np.searchsorted(edges, x[rows])
    return out


random = Case(
    "random",
    {"x": floats, "at": positions},
    lambda x, at: x[at],
    loop=gather,
    weld="map(at, |i| lookup(x, i))",
    rust=True,
    files=("npy", "npy"),
    jax=True,
)

CASES = [
    random,
    random.but("table_uint8", {"x": lambda n, rng: floats32(256, rng), "at": uint8}, weld=None),
    Case(
        "rows",
        {"x": matrix(floats32, 10), "at": part(positions, 10)},
        lambda x, at: x[at],
        loop=gather_rows,
        jax=True,
    ),
    Case(
        "bincount",
        {"at": few_keys, "x": floats},
        lambda at, x: np.bincount(at, x, FEW_KEYS),
        loop=add_at,
        weld=f"""let bins = map(rangeiter(0L, {FEW_KEYS}L, 1L), |i| 0.0);
            result(for(zip(at, x), vecmerger[f64, +](bins), |b, i, e| merge(b, e)))""",
        rust=True,
        numba=add_at_by_threads,
    ),
    Case(
        "searchsorted",
        {"edges": then(lambda n, rng: floats(1000, rng), np.sort), "x": floats},
        lambda edges, x: np.searchsorted(edges, x),
        numba=search,
        jax=True,
    ),
]
