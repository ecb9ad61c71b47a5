"""How far to trust the error rate of a classifier that files emails by their words."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

import weld

FOLDERS, VOCABULARY, WORDS_PER_EMAIL = 10, 5000, 30


def generate(emails: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Each email's counts of words, and its folder. Some of the words are that folder's own."""
    rng, shape = np.random.default_rng(0), (emails, WORDS_PER_EMAIL)
    folders = rng.integers(FOLDERS, size=emails)
    own = rng.integers(20, size=shape) * FOLDERS + folders[:, None]
    words = np.where(rng.random(shape) < 0.1, own, rng.integers(VOCABULARY, size=shape))
    places = np.repeat(np.arange(emails), WORDS_PER_EMAIL), words.ravel()
    return sparse.csr_array((np.ones(words.size), places), (emails, VOCABULARY)), folders


def train(counts: sparse.csr_array, folders: np.ndarray) -> np.ndarray:
    """Naive Bayes: a score for each word and folder."""
    seen = counts.T @ np.eye(FOLDERS)[folders] + 1
    return np.log(seen / seen.sum(axis=0))


def main(emails: int = 200_000) -> weld.BootstrapResult:
    counts, folders = generate(emails)
    known = emails // 10
    model = train(counts[:known], folders[:known])
    # A statistic that can change nothing runs on all threads.
    model.flags.writeable = False

    def error_rate(sample: tuple[Any, np.ndarray], weights: np.ndarray) -> float:
        counts, folders = sample
        is_wrong = (counts @ model).argmax(axis=1) != folders
        return weights[is_wrong].sum() / weights.sum()

    result = weld.bootstrap((counts[known:], folders[known:]), error_rate, gamma=0.7, seed=0)
    low, high = result.confidence_interval
    print(f"error rate {result.estimate:.2%}, with a standard error of {result.standard_error:.2%}")
    print(f"95% interval from {low:.2%} to {high:.2%}")
    print(result.explain())
    return result


if __name__ == "__main__":
    main()
