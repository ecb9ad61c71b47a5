"""A stable sort of n sales by store, of which there are 1,000, then by the second of the year."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from numba import prange

from harness import Call, Inputs, peers
from harness.peers import THREADS

SIZE = 4_000_000
RESULT = "{vec[i32], vec[i32], vec[f64]}"
TOLERANCE = 0.0
STORES, SECONDS = 1000, 365 * 86_400
TIME_BITS, ROW_BITS = 25, 28


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    return {
        "store": (STORES * rng.random(n) ** 2).astype(np.int32),
        "time": rng.integers(0, SECONDS, n, np.int32),
        "amount": rng.gamma(2, 20, n),
    }


def arguments(inputs: Inputs) -> tuple:
    return (pd.DataFrame(inputs, copy=False),)


def library(sales):
    return sales.sort_values(["store", "time"], kind="stable", ignore_index=True)


@peers.kernel
def pack(store, time, packed):
    for i in prange(len(store)):
        packed[i] = (np.int64(store[i]) << TIME_BITS | time[i]) << ROW_BITS | np.int64(i)


@peers.kernel
def unpack(packed, amount, stores, times, amounts):
    for i in prange(len(packed)):
        stores[i] = packed[i] >> (TIME_BITS + ROW_BITS)
        times[i] = packed[i] >> ROW_BITS & (1 << TIME_BITS) - 1
        amounts[i] = amount[np.uint64(packed[i] & (1 << ROW_BITS) - 1)]


def with_numba(inputs: Inputs) -> Call:
    """Both keys and the row fit in one integer, which NumPy splits and sorts with SIMD."""
    store, time, amount = inputs.values()
    pool = ThreadPoolExecutor(THREADS)

    def sort(keys, threads):
        if threads == 1 or len(keys) < 20_000:
            return keys.sort()
        cut = len(keys) * (threads // 2) // threads
        keys.partition(cut)
        lower = pool.submit(sort, keys[:cut], threads // 2)
        sort(keys[cut:], threads - threads // 2)
        return lower.result()

    def call():
        packed = np.empty(len(store), np.int64)
        pack(store, time, packed)
        sort(packed, THREADS)
        columns = np.empty_like(store), np.empty_like(time), np.empty_like(amount)
        unpack(packed, amount, *columns)
        return columns

    return call


def with_polars(pl, inputs):
    return pl.LazyFrame(inputs).sort("store", "time", maintain_order=True)


SQL = "SELECT * FROM sales ORDER BY store, time, rowid"

PEERS = {
    "numba": with_numba,
    "polars": peers.polars(with_polars),
    "duckdb": peers.duckdb(SQL, sales=("store", "time", "amount")),
}
