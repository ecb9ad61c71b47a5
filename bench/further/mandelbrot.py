"""Escape times of n points on a grid over the Mandelbrot set: from 1 to 256 steps each."""

import math

import numpy as np
from numba import prange

from harness import Inputs, peers
from harness.peers import THREADS

SIZE = 2_000_000
RESULT = "vec[i32]"
BLOCK, STRIDE = 64, 4


def make(n: int, seed: int) -> Inputs:
    side, shift = math.isqrt(n), np.random.default_rng(seed).uniform(0, 0.01)
    re, im = np.meshgrid(np.linspace(-2, 0.6, side) + shift, np.linspace(-1, 1.4, side))
    return {"re": re.ravel(), "im": im.ravel(), "limit": 256}


def library(re, im, limit):
    steps, points = np.full(len(re), limit, np.int32), np.arange(len(re))
    x, y = re, im
    for step in range(1, limit):
        xx, yy = x * x, y * y
        inside = xx + yy <= 4.0
        steps[points[~inside]] = step
        x, y = (xx - yy + re)[inside], (2.0 * x * y + im)[inside]
        points, re, im = points[inside], re[inside], im[inside]
    return steps


@peers.kernel
def escape(re, im, limit, out):
    """Steps a block of points together, so that the loop vectorizes. Threads take turns."""
    for t in prange(THREADS):
        xs, ys, counts = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK, np.int64)
        for start in range(np.int64(t) * BLOCK, len(re), THREADS * BLOCK):
            cx, cy, steps = re[start : start + BLOCK], im[start:], out[start:]
            for i in range(len(cx)):
                xs[i], ys[i], counts[i] = cx[i], cy[i], 1
            for _ in range(1, limit, STRIDE):
                remaining = 0
                for i in range(len(cx)):
                    x, y, count, inside = xs[i], ys[i], counts[i], False
                    for _ in range(STRIDE):  # An orbit that has left never returns.
                        inside = x * x + y * y <= 4.0
                        count += inside
                        x, y = x * x - y * y + cx[i], 2.0 * x * y + cy[i]
                    xs[i], ys[i], counts[i] = x, y, count
                    remaining += inside
                if not remaining:
                    break
            for i in range(len(cx)):
                steps[i] = min(counts[i], limit)


def with_numba(re, im, limit):
    out = np.empty(len(re), np.int32)
    escape(re, im, limit, out)
    return out


PEERS = {"numba": peers.direct(with_numba)}
