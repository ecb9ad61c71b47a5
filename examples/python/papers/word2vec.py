"""A training step of word2vec's skip-gram model, with negative sampling."""

from typing import Any

import numpy as np
from timing import compare

import weld


@weld.fuse
def step(
    words: np.ndarray, contexts: np.ndarray, centers: np.ndarray, samples: np.ndarray, rate: float
) -> float:
    """Updates both tables of vectors in place. A row of `samples` is a true context, then noise."""
    inner, outer = words[centers], contexts[samples]
    scores = (outer * inner[:, None, :]).sum(axis=2)
    is_true = np.arange(samples.shape[1]) == 0
    errors = 1 / (1 + np.exp(-scores)) - is_true
    np.add.at(words, centers, -rate * (errors[:, :, None] * outer).sum(axis=1))
    np.add.at(contexts, samples, -rate * errors[:, :, None] * inner[:, None, :])
    return float(np.log1p(np.exp(np.where(is_true, -scores, scores))).mean())


def inputs(pairs: int = 32_768, vocabulary: int = 50_000, width: int = 128) -> tuple[Any, ...]:
    """The words follow Zipf's law."""
    rng = np.random.default_rng(0)
    tables = rng.normal(scale=0.1, size=(2, vocabulary, width)).astype(np.float32)
    drawn = rng.zipf(1.1, size=(pairs, 7)) % vocabulary
    return tables[0].copy(), tables[1].copy(), drawn[:, 0].copy(), drawn[:, 1:].copy(), 1e-4


if __name__ == "__main__":
    compare(step, *inputs())
