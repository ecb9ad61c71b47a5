"""The examples, made parallel for Numba."""

from __future__ import annotations

import math

import numpy as np
from numba import int64, prange, typed
from numba.types import unicode_type

from harness.peers import THREADS, kernel, reducing_kernel, serial_kernel, share

# Spare rows after each thread's own, so that threads share no cache line.
PADDING = 16


@serial_kernel
def _count_words(lines: list[str], rows: slice, counts: dict[str, int]) -> None:
    for i in range(rows.start, rows.stop):
        for word in lines[i].split():
            counts[word] = counts.get(word, 0) + 1


@kernel
def word_count(lines: list[str]) -> dict[str, int]:
    parts = [typed.Dict.empty(unicode_type, int64) for _ in range(THREADS)]
    for t in prange(THREADS):
        _count_words(lines, share(len(lines), t), parts[t])
    counts = parts[0]
    for part in parts[1:]:
        for word, count in part.items():
            counts[word] = counts.get(word, 0) + count
    return counts


@kernel
def _count_levels(image: np.ndarray, counts: np.ndarray) -> None:
    for t in prange(THREADS):
        mine = image[share(len(image), t)]
        red, green, blue = counts[t, 0], counts[t, 1], counts[t, 2]
        for y in range(mine.shape[0]):
            for x in range(mine.shape[1]):
                red[mine[y, x, 0]] += 1
                green[mine[y, x, 1]] += 1
                blue[mine[y, x, 2]] += 1


def histogram(image: np.ndarray) -> tuple[np.ndarray, ...]:
    counts = np.zeros((THREADS, 3 + PADDING, 256), np.int64)
    _count_levels(image, counts)
    return tuple(counts.sum(axis=0)[:3])


@reducing_kernel
def linear_regression(xs: np.ndarray, ys: np.ndarray) -> tuple[float, float]:
    sum_x = sum_y = sum_xx = sum_xy = 0.0
    for i in prange(len(xs)):
        sum_x += xs[i]
        sum_y += ys[i]
        sum_xx += xs[i] * xs[i]
        sum_xy += xs[i] * ys[i]
    n = len(xs)
    slope = (n * sum_xy - sum_x * sum_y) / (n * sum_xx - sum_x * sum_x)
    return slope, (sum_y - slope * sum_x) / n


@kernel
def _count_matches(words: np.ndarray, keys: np.ndarray, matches: np.ndarray) -> None:
    for t in prange(THREADS):
        rows = share(len(words), t)
        for i in range(rows.start, rows.stop):
            word = words[i]
            for k in range(len(keys)):
                if word == keys[k]:
                    matches[t, k] += 1


def string_match(words: np.ndarray, keys: np.ndarray) -> list[int]:
    matches = np.zeros((THREADS, len(keys) + PADDING), np.int64)
    _count_matches(words, keys, matches)
    return matches.sum(axis=0)[: len(keys)].tolist()


@kernel
def matrix_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The inner loops are swapped, so that the last one vectorizes."""
    product = np.zeros((a.shape[0], b.shape[1]))
    for i in prange(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                product[i, j] += a[i, k] * b[k, j]
    return product


@kernel
def _sum_columns(data: np.ndarray, sums: np.ndarray) -> None:
    for t in prange(THREADS):
        mine, total = data[share(len(data), t)], sums[t]
        for i in range(len(mine)):
            for j in range(mine.shape[1]):
                total[j] += mine[i, j]


@kernel
def _sum_products(data: np.ndarray, means: np.ndarray, sums: np.ndarray) -> None:
    """One pass over the rows. Whole rows of the matrix vectorize better than its triangle."""
    for t in prange(THREADS):
        mine, total = data[share(len(data), t)], sums[t]
        for i in range(len(mine)):
            for a in range(len(means)):
                deviation = mine[i, a] - means[a]
                for b in range(len(means)):
                    total[a, b] += deviation * (mine[i, b] - means[b])


def pca(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = data.shape
    sums = np.zeros((THREADS, columns + PADDING))
    _sum_columns(data, sums)
    means = sums.sum(axis=0)[:columns] / rows
    products = np.zeros((THREADS, columns + PADDING, columns))
    _sum_products(data, means, products)
    return means, products.sum(axis=0)[:columns] / (rows - 1)


@reducing_kernel
def _assign(points: np.ndarray, centers: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    k, dimensions = centers.shape
    for t in prange(THREADS):
        mine = points[share(len(points), t)]
        for i in range(len(mine)):
            nearest, least = 0, math.inf
            for c in range(k):
                distance = 0.0
                for j in range(dimensions):
                    distance += (mine[i, j] - centers[c, j]) ** 2
                if distance < least:
                    nearest, least = c, distance
            counts[t, nearest] += 1
            for j in range(dimensions):
                sums[t, nearest, j] += mine[i, j]


def kmeans(points: np.ndarray, guesses: np.ndarray, rounds: int) -> np.ndarray:
    centers = guesses.copy()
    k, dimensions = centers.shape
    for _ in range(rounds):
        sums = np.zeros((THREADS, k + PADDING, dimensions))
        counts = np.zeros((THREADS, k + PADDING), np.int64)
        _assign(points, centers, sums, counts)
        members = counts.sum(axis=0)[:k, None]
        np.divide(sums.sum(axis=0)[:k], members, out=centers, where=members > 0)
    return centers
