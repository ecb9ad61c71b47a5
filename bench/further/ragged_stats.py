"""Three statistics of each of n / 12 lists, whose lengths are log-normal around 12."""

import math

import numpy as np
import pyarrow as pa
from numba import prange

from harness import Inputs, peers

SIZE = 16_000_000
RESULT = "{vec[f64], vec[f64], vec[f64]}"


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    lengths = 1 + rng.lognormal(1.95, 1, n // 12 + 1).astype(np.int64)
    offsets = np.concatenate(([0], lengths.cumsum()))
    return {"offsets": offsets, "values": rng.gamma(2, 20, offsets[-1])}


def library(offsets, values):
    starts, lengths = offsets[:-1], np.diff(offsets)
    means = np.add.reduceat(values, starts) / lengths
    deviations = values - np.repeat(means, lengths)
    spreads = np.sqrt(np.add.reduceat(deviations * deviations, starts) / lengths)
    return means, spreads, np.maximum.reduceat(values, starts)


@peers.kernel
def describe(offsets, values, out):
    """One pass over each list, shifted by its first value so that the squares do not cancel."""
    for row in prange(len(offsets) - 1):
        start, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        first = peak = values[start]
        total = squares = 0.0
        for i in range(start + np.uint64(1), end):
            shifted = values[i] - first
            total += shifted
            squares += shifted * shifted
            peak = values[i] if values[i] > peak else peak
        weight = 1 / (end - start)
        mean = total * weight
        out[0, row] = first + mean
        out[1, row] = math.sqrt(squares * weight - mean * mean)
        out[2, row] = peak


def with_numba(offsets, values):
    out = np.empty((3, len(offsets) - 1))
    describe(offsets, values, out)
    return out[0], out[1], out[2]


def with_polars(pl, inputs):
    lists = pl.col("lists").list
    frame = pl.LazyFrame({"lists": pa.LargeListArray.from_arrays(*inputs.values())})
    return frame.select(mean=lists.mean(), spread=lists.std(ddof=0), peak=lists.max())


PEERS = {"numba": peers.direct(with_numba), "polars": peers.polars(with_polars)}
