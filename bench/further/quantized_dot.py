"""Dot products of a query with n embeddings of 128 bytes, summed in i32 and scaled in f32."""

import numpy as np
from numba import prange

from harness import Inputs, peers

SIZE = 3_000_000
RESULT = "vec[f32]"
TOLERANCE = 1e-6
DIMENSIONS = 128


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    return {
        "codes": rng.integers(-128, 128, (n, DIMENSIONS), np.int8),
        "scale": rng.uniform(0.001, 0.01, n).astype(np.float32),
        "query": rng.integers(-128, 128, DIMENSIONS, np.int8),
        "query_scale": np.float32(0.004),
    }


def library(codes, scale, query, query_scale):
    dots = np.einsum("ij,j->i", codes, query, dtype=np.int32)
    return dots.astype(np.float32) * scale * query_scale


@peers.kernel
def score(codes, scale, query, query_scale, out):
    for i in prange(len(codes)):
        row, dot = codes[i], np.int32(0)
        for j in range(DIMENSIONS):
            dot = np.int32(dot + row[j] * query[j])  # The cast lets LLVM keep 32-bit lanes.
        out[i] = np.float32(np.int32(dot)) * scale[i] * query_scale


def with_numba(codes, scale, query, query_scale):
    out = np.empty_like(scale)
    score(codes, scale, query, query_scale, out)
    return out


PEERS = {"numba": peers.direct(with_numba)}
