"""A sparse matrix of about n entries times a vector. Row lengths follow a power law."""

import numpy as np
from numba import prange
from scipy import sparse

from harness import Inputs, peers
from harness.peers import THREADS

SIZE = 16_000_000
RESULT = "vec[f64]"


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    rows = n // 16 + 1
    lengths = np.minimum(10 * rng.pareto(1.6, rows), rows).astype(np.int64)
    starts = np.concatenate(([0], lengths.cumsum()))
    row = np.repeat(np.arange(rows), lengths)
    # As in a web graph, most entries lie near the diagonal and a few anywhere.
    distance = (500 * rng.standard_cauchy(len(row))).astype(np.int64)
    cells = np.sort(row * rows + (row + distance) % rows)
    return {
        "starts": starts,
        "column": (cells % rows).astype(np.int32),
        "value": rng.normal(size=len(row)),
        "x": rng.normal(size=rows),
    }


def arguments(inputs: Inputs) -> tuple:
    starts, column, value, x = inputs.values()
    return sparse.csr_array((value, column, starts.astype(np.int32)), (len(x), len(x))), x


def library(matrix, x):
    return matrix @ x


def multiply(starts, column, value, x, cuts, out):
    for t in prange(THREADS):
        for row in range(np.uint64(cuts[t]), np.uint64(cuts[t + 1])):
            total = 0.0
            for i in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
                total += value[i] * x[np.uint32(column[i])]
            out[row] = total


def with_numba(kernel):
    def call(starts, column, value, x):
        # Each thread gets the same number of entries, not of rows.
        cuts = np.searchsorted(starts, np.arange(THREADS + 1) * len(value) // THREADS)
        cuts[-1] = len(starts) - 1
        out = np.empty(len(starts) - 1)
        kernel(starts, column, value, x, cuts, out)
        return out

    return call


PEERS = {
    "numba": peers.direct(with_numba(peers.kernel(multiply))),
    "numba_simd": peers.direct(with_numba(peers.reducing_kernel(multiply))),
}
