"""Scores n items and keeps the best k, which is an argument and here 100."""

import numpy as np
from numba import prange

from harness import Inputs, peers
from harness.peers import THREADS, share

SIZE = 20_000_000
RESULT = "vec[{i64, f64}]"
TOLERANCE = 1e-14
COLUMNS = ("item", "relevance", "age")
BLOCK = 256


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    return {
        "item": rng.integers(0, 2**62, n),
        "relevance": rng.exponential(1, n),
        "age": rng.uniform(0, 365, n),
        "k": min(100, n),
    }


def bytes_read(inputs: Inputs) -> int:
    """Only the winners' items are needed."""
    return inputs["relevance"].nbytes + inputs["age"].nbytes


def library(item, relevance, age, k):
    scores = relevance / (1.0 + 0.01 * age)
    best = np.argpartition(scores, -k)[-k:]
    best = best[np.argsort(-scores[best])]
    return item[best], scores[best]


@peers.serial_kernel
def replace_least(heap, rows, score, row):
    at, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= score:
            break
        heap[at], rows[at] = heap[child], rows[child]
        at, child = child, 2 * child + 1
    heap[at], rows[at] = score, row


@peers.kernel
def select(relevance, age, heaps, rows):
    """A heap for each thread. A vectorized test skips the blocks that have nothing for it."""
    for t in prange(THREADS):
        mine, heap = share(len(age), t), heaps[t]
        for start in range(mine.start, mine.stop, BLOCK):
            block = slice(start, min(start + BLOCK, mine.stop))
            r, a, least, better = relevance[block], age[block], heap[0], 0
            for i in range(len(r)):
                better += r[i] / (1.0 + 0.01 * a[i]) > least
            if better:
                for i in range(len(r)):
                    score = r[i] / (1.0 + 0.01 * a[i])
                    if score > heap[0]:
                        replace_least(heap, rows[t], score, start + i)


def with_numba(item, relevance, age, k):
    heaps, rows = np.full((THREADS, k), -np.inf), np.zeros((THREADS, k), np.int64)
    select(relevance, age, heaps, rows)
    best = np.argsort(-heaps.ravel())[:k]
    return item[rows.ravel()[best]], heaps.ravel()[best]


def with_polars(pl, inputs):
    items = pl.LazyFrame({name: inputs[name] for name in COLUMNS})
    scored = items.select("item", score=pl.col("relevance") / (1.0 + 0.01 * pl.col("age")))
    return scored.top_k(inputs["k"], by="score").sort("score", descending=True)


SQL = "SELECT item, relevance / (1 + 0.01 * age) AS score FROM t ORDER BY score DESC LIMIT $k"

PEERS = {
    "numba": peers.direct(with_numba),
    "polars": peers.polars(with_polars),
    "duckdb": peers.duckdb(SQL, t=COLUMNS),
}
