"""Sobel edge detection on a grey image of n bytes, in 16-bit arithmetic."""

import math

import numpy as np
from numba import prange

from harness import Inputs, peers

SIZE = 100_000_000
RESULT = "vec[u8]"


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    height, width = math.isqrt(n * 3 // 4) + 2, math.isqrt(n * 4 // 3) + 2
    patches = rng.integers(0, 240, (height // 32 + 1, width // 32 + 1), np.uint8)
    scene = patches.repeat(32, axis=0).repeat(32, axis=1)[:height, :width]
    pixels = scene + rng.integers(0, 16, (height, width), np.uint8)
    return {"pixels": pixels, "height": height, "width": width}


def arguments(inputs: Inputs) -> tuple:
    return (inputs["pixels"],)


def library(pixels):
    wide = pixels.astype(np.int16)
    down = wide[:-2] + 2 * wide[1:-1] + wide[2:]
    across = wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]
    strength = abs(down[:, 2:] - down[:, :-2]) + abs(across[2:] - across[:-2])
    return strength.clip(max=255).astype(np.uint8)


@peers.kernel
def edges(pixels, out):
    """Numba's operators widen integers to 64 bits. Its ufuncs keep 16, and so do the lanes."""
    short, add, subtract = np.int16, np.add, np.subtract
    for y in prange(len(out)):
        a, b, c, row = pixels[y], pixels[y + 1], pixels[y + 2], out[y]
        for x in range(len(row)):
            falling = subtract(short(c[x + 2]), short(a[x]))
            rising = subtract(short(a[x + 2]), short(c[x]))
            across = subtract(short(b[x + 2]), short(b[x]))
            down = subtract(short(c[x + 1]), short(a[x + 1]))
            gx = add(add(falling, rising), add(across, across))
            gy = add(subtract(falling, rising), add(down, down))
            row[x] = min(add(abs(gx), abs(gy)), short(255))


def with_numba(pixels, height, width):
    out = np.empty((height - 2, width - 2), np.uint8)
    edges(pixels, out)
    return out


PEERS = {
    "numba": peers.direct(with_numba),
    "jax": peers.jax(lambda jnp, pixels, height, width: library(pixels)),
}
