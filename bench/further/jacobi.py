"""50 sweeps of a five-point stencil over a square grid of n cells."""

import math

import numpy as np
from numba import prange

from harness import Inputs, peers

SIZE = 1_000_000
RESULT = "vec[f64]"
TOLERANCE = 1e-12


def make(n: int, seed: int) -> Inputs:
    side = math.isqrt(n) + 2
    grid = np.random.default_rng(seed).uniform(0, 100, (side, side))
    return {"grid": grid, "side": side, "sweeps": 50}


def arguments(inputs: Inputs) -> tuple:
    return inputs["grid"], inputs["sweeps"]


def averages(u):
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def library(grid, sweeps):
    u = grid.copy()
    for _ in range(sweeps):
        u[1:-1, 1:-1] = averages(u)
    return u


@peers.kernel
def sweep(u, out):
    for y in prange(len(u) - 2):
        above, here, below, row = u[y], u[y + 1], u[y + 2], out[y + 1]
        for x in range(len(row) - 2):
            row[x + 1] = 0.25 * (above[x + 1] + below[x + 1] + here[x] + here[x + 2])


def with_numba(grid, side, sweeps):
    buffers = np.empty((2, side, side))
    buffers[:, :: side - 1], buffers[:, :, :: side - 1] = grid[:: side - 1], grid[:, :: side - 1]
    for done in range(sweeps):
        sweep(grid, buffers[done % 2])
        grid = buffers[done % 2]
    return grid


def with_jax(jnp, grid, side, sweeps):
    from jax import lax

    inner = jnp.pad(jnp.ones((side - 2, side - 2), bool), 1)
    return lax.fori_loop(
        0, sweeps, lambda _, u: jnp.where(inner, jnp.pad(averages(u), 1), u), grid, unroll=2
    )


PEERS = {"numba": peers.direct(with_numba), "jax": peers.jax(with_jax)}
