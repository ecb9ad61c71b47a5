"""Joins n sales to n / 16 prices on store and product (90% match), then groups by two keys."""

import numpy as np
import pandas as pd
from numba import prange

from harness import Inputs, hashing, peers
from harness.hashing import find
from harness.peers import THREADS, share

SIZE = 6_000_000
RESULT = "vec[{{i16, i8}, {i64, i64}}]"
KEYS = 2
STORES, CATEGORIES, MONTHS = 200, 40, 12
SALES = ("store", "product", "month", "units")
PRICES = ("list_store", "list_product", "price", "category")
ENTRY = np.dtype([("key", np.int64), ("price", np.int32), ("category", np.uint32)])


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    listed = n // 16 + 1
    stocked = listed * 10 // 9
    # Product codes are sparse, and a store stocks a tenth of them.
    codes = 1 + rng.choice(2**31 - 2, 10 * stocked // STORES + 1, replace=False).astype(np.int32)
    product, store = np.divmod(rng.choice(len(codes) * STORES, stocked, replace=False), STORES)
    store, sold = store.astype(np.int32), rng.integers(0, stocked, n)
    return {
        "store": store[sold],
        "product": codes[product[sold]],
        "month": rng.integers(0, MONTHS, n, np.int8),
        "units": rng.geometric(0.4, n).astype(np.int32),
        "list_store": store[:listed],
        "list_product": codes[product[:listed]],
        "price": rng.integers(50, 20_000, listed, np.int32),
        "category": rng.integers(0, CATEGORIES, len(codes), np.int16)[product[:listed]],
    }


def arguments(inputs: Inputs) -> tuple:
    return tuple(pd.DataFrame({c: inputs[c] for c in table}) for table in (SALES, PRICES))


def library(sales, prices):
    joined = sales.merge(prices, left_on=list(SALES[:2]), right_on=list(PRICES[:2]))
    joined = joined.assign(revenue=joined["units"].astype(np.int64) * joined["price"])
    return joined.groupby(["category", "month"])[["revenue", "units"]].sum()


@peers.kernel
def join(store, product, month, units, list_store, list_product, price, category, table, sums):
    for i in range(len(price)):
        key = np.int64(list_store[i]) << 32 | list_product[i]
        entry = find(table, key)
        entry.key, entry.price, entry.category = key, price[i], category[i] + 1
    for t in prange(THREADS):
        rows, mine = share(len(store), t), sums[t]
        for i in range(np.uint64(rows.start), np.uint64(rows.stop)):
            found = find(table, np.int64(store[i]) << 32 | product[i])
            group = mine[found.category, np.uint8(month[i])]  # Misses land in category 0.
            group[0] += np.int64(units[i]) * found.price
            group[1] += units[i]


def with_numba(**columns):
    table = np.zeros(hashing.capacity(2 * len(columns["price"])), ENTRY)
    # Padded, so that threads share no cache line.
    partial_sums = np.zeros((THREADS, CATEGORIES + 32, MONTHS, 2), np.int64)
    join(**columns, table=table, sums=partial_sums)
    sums = partial_sums.sum(axis=0)[1:]
    category, month = np.nonzero(sums[:, :, 1])
    return category, month, *sums[category, month].T


def with_polars(pl, inputs):
    sales, prices = (pl.LazyFrame({c: inputs[c] for c in table}) for table in (SALES, PRICES))
    joined = sales.join(prices, left_on=SALES[:2], right_on=PRICES[:2])
    revenue = pl.col("units").cast(pl.Int64) * pl.col("price")
    return joined.group_by("category", "month").agg(revenue=revenue.sum(), sold=pl.sum("units"))


SQL = """
SELECT category, month, sum(units::BIGINT * price)::BIGINT, sum(units)::BIGINT
FROM sales JOIN prices ON store = list_store AND product = list_product GROUP BY category, month
"""

PEERS = {
    "numba": peers.direct(with_numba),
    "polars": peers.polars(with_polars),
    "duckdb": peers.duckdb(SQL, sales=SALES, prices=PRICES),
}
