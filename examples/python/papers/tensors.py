"""Logistic regression on JAX's CPU tensors, which go in and out by DLPack without a copy."""

from typing import Any

import jax
import numpy as np
from timing import compare

import weld


@weld.fuse
def train(features: jax.Array, labels: jax.Array, steps: int) -> tuple[jax.Array, jax.Array]:
    """The weights, and the chance that they give each row."""
    x, y = np.from_dlpack(features), np.from_dlpack(labels)
    weights = np.zeros(x.shape[1], x.dtype)
    for _ in range(steps):
        errors = 1 / (1 + np.exp(-(x @ weights))) - y
        weights = weights - errors @ x / len(y)
    chances = 1 / (1 + np.exp(-(x @ weights)))
    return jax.dlpack.from_dlpack(weights), jax.dlpack.from_dlpack(chances)


def inputs(rows: int = 2_000_000, width: int = 32, steps: int = 10) -> tuple[Any, ...]:
    rng = np.random.default_rng(0)
    features = rng.standard_normal((rows, width), np.float32)
    labels = features @ rng.standard_normal(width) + rng.logistic(size=rows) > 0
    return jax.device_put(features), jax.device_put(labels.astype(np.float32)), steps


if __name__ == "__main__":
    compare(train, *inputs())
