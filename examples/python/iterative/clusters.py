"""The centers of clusters of points, by k-means."""

from typing import Any

import numpy as np
import pandas as pd

import weld


def centers_of(points: Any, guesses: np.ndarray, rounds: int = 30) -> np.ndarray:
    x = np.stack(points.dropna()["position"])

    def move(state: tuple[np.ndarray, float, int]) -> tuple[np.ndarray, float, int]:
        centers, _, done = state
        nearest = ((x[:, None, :] - centers) ** 2).sum(axis=2).argmin(axis=1)
        sums = np.zeros_like(centers)
        np.add.at(sums, nearest, x)
        counts = np.bincount(nearest, minlength=len(centers))[:, None]
        moved = np.where(counts > 0, sums / np.maximum(counts, 1), centers)
        return moved, np.abs(moved - centers).max(), done + 1

    start = guesses, np.inf, 0
    return weld.loop(start, lambda state: state[1] > 1e-9 and state[2] < rounds, move)[0]


def tables(rows: int = 60_000) -> list[pd.DataFrame]:
    rng = np.random.default_rng(0)
    positions = rng.choice([[0, 0], [8, 1], [3, 9]], rows) + rng.normal(size=(rows, 2))
    return [pd.DataFrame({"position": [None if it[0] > 11 else it for it in positions]})]


def main(points: Any) -> None:
    print(centers_of(points, np.array([[1.0, 1.0], [2.0, 1.0], [1.0, 2.0]])).round(1))


if __name__ == "__main__":
    main(*tables())
