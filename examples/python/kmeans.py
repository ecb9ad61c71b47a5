"""The centers of clusters of points, by Lloyd's algorithm."""

import math

import numpy as np

import weld


@weld.jit
def kmeans(points: np.ndarray, guesses: np.ndarray, rounds: int) -> np.ndarray:
    centers = guesses.copy()
    k, dimensions = centers.shape
    for _ in range(rounds):
        sums = np.zeros((k, dimensions))
        counts = np.zeros(k, dtype=np.int64)
        for i in range(len(points)):
            nearest, least = 0, math.inf
            for c in range(k):
                distance = 0.0
                for j in range(dimensions):
                    distance += (points[i, j] - centers[c, j]) ** 2
                if distance < least:
                    nearest, least = c, distance
            counts[nearest] += 1
            for j in range(dimensions):
                sums[nearest, j] += points[i, j]
        for c in range(k):
            if counts[c] > 0:
                for j in range(dimensions):
                    centers[c, j] = sums[c, j] / counts[c]
    return centers


def main() -> None:
    rng = np.random.default_rng(0)
    points = np.tile([[0, 0], [8, 1], [3, 9]], (30_000, 1)) + rng.normal(size=(90_000, 2))
    print(kmeans(points, points[:3], 10).round(1))
    print(kmeans.explain(points, points[:3], 10))


if __name__ == "__main__":
    main()
