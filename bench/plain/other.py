"""Ten everyday loops, chosen for variety. Their forms with `prange` are in `other_prange`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plain import other_prange as parallel
from plain.program import Arguments, Program, code_points


def distances(lats: np.ndarray, lons: np.ndarray, lat: float, lon: float) -> np.ndarray:
    km = np.empty(len(lats))
    for i in range(len(lats)):
        north, east = math.radians(lats[i] - lat), math.radians(lons[i] - lon)
        shrink = math.cos(math.radians(lat)) * math.cos(math.radians(lats[i]))
        h = math.sin(north / 2) ** 2 + shrink * math.sin(east / 2) ** 2
        km[i] = 2 * 6371 * math.asin(math.sqrt(h))
    return km


def brighten(image: np.ndarray, gain: float) -> np.ndarray:
    height, width = image.shape
    brighter = np.empty_like(image)
    for y in range(height):
        for x in range(width):
            brighter[y, x] = min(255, int(image[y, x] * gain))
    return brighter


def diffuse(plate: np.ndarray, steps: int) -> np.ndarray:
    old, new = plate.copy(), plate.copy()
    for _ in range(steps):
        for i in range(1, old.shape[0] - 1):
            for j in range(1, old.shape[1] - 1):
                new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])
        old, new = new, old
    return old


def moving_average(prices: list[float], window: int) -> list[float]:
    averages = []
    for start in range(len(prices) - window + 1):
        total = 0.0
        for i in range(start, start + window):
            total += prices[i]
        averages.append(total / window)
    return averages


def peaks(signal: np.ndarray, least: float) -> list[int]:
    found = []
    for i in range(1, len(signal) - 1):
        if signal[i] > least and signal[i - 1] < signal[i] and signal[i] > signal[i + 1]:
            found.append(i)
    return found


def first_gap(times: np.ndarray, longest: int) -> int:
    for i in range(1, len(times)):
        if times[i] - times[i - 1] > longest:
            return i
    return -1


def spending(customers: list[int], amounts: list[float]) -> dict[int, float]:
    totals: dict[int, float] = {}
    for customer, amount in zip(customers, amounts):  # noqa: B905 (Numba's zip has no `strict`)
        if customer not in totals:
            totals[customer] = 0.0
        totals[customer] += amount
    return totals


def near_matches(genome: str, motif: str, allowed: int) -> int:
    count = 0
    for start in range(len(genome) - len(motif) + 1):
        mismatches = 0
        for i in range(len(motif)):
            if genome[start + i] != motif[i]:
                mismatches += 1
                if mismatches > allowed:
                    break
        if mismatches <= allowed:
            count += 1
    return count


def longest_collatz(limit: int) -> tuple[int, int]:
    best, most = 1, 0
    for start in range(1, limit):
        n, steps = start, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        if steps > most:
            best, most = start, steps
    return best, most


def triangles(starts: np.ndarray, neighbours: np.ndarray) -> int:
    """The graph is in compressed rows. A row holds a node's greater neighbours, in order."""
    count = 0
    for u in range(len(starts) - 1):
        for edge in range(starts[u], starts[u + 1]):
            v = neighbours[edge]
            i, j = edge + 1, starts[v]
            while i < starts[u + 1] and j < starts[v + 1]:
                if neighbours[i] < neighbours[j]:
                    i += 1
                elif neighbours[i] > neighbours[j]:
                    j += 1
                else:
                    count += 1
                    i += 1
                    j += 1
    return count


def _places(n: int, rng: np.random.Generator) -> Arguments:
    return rng.uniform(-60, 70, n), rng.uniform(-180, 180, n), 59.9, 10.7


def _image(pixels: int, rng: np.random.Generator) -> Arguments:
    return rng.integers(0, 256, (math.isqrt(pixels),) * 2, np.uint8), 1.3


def _plate(cells: int, rng: np.random.Generator) -> Arguments:
    return rng.random((math.isqrt(cells),) * 2), 100


def _prices(n: int, rng: np.random.Generator) -> Arguments:
    return rng.uniform(90, 110, n).tolist(), 20


def _times(n: int, rng: np.random.Generator) -> Arguments:
    gaps = rng.integers(1, 50, n)
    gaps[n * 3 // 4] = 1000
    return gaps.cumsum(), 100


def _purchases(n: int, rng: np.random.Generator) -> Arguments:
    customers = rng.choice(rng.integers(0, 10**9, 10_000), n)
    return customers.tolist(), rng.uniform(1, 100, n).tolist()


def _genome(n: int, rng: np.random.Generator) -> Arguments:
    return rng.choice(np.frombuffer(b"ACGT", np.uint8), n).tobytes().decode(), "TATAAAAGGC", 2


def _graph(edges: int, rng: np.random.Generator) -> Arguments:
    nodes = edges // 16 + 2
    # Squaring gives a few nodes many edges.
    ends = np.sort((rng.random((edges, 2)) ** 2 * nodes).astype(np.int64))
    ends = ends[ends[:, 0] != ends[:, 1]]
    sources, targets = np.divmod(np.unique(ends[:, 0] * nodes + ends[:, 1]), nodes)
    return np.searchsorted(sources, np.arange(nodes + 1)), targets


def _arrays(*args: Any) -> Arguments:
    """Numba takes a list itself about ten times as slowly."""
    return tuple(np.fromiter(a, type(a[0]), len(a)) if isinstance(a, list) else a for a in args)


PROGRAMS = [
    Program(distances, _places, 800_000, prange=parallel.distances),
    Program(brighten, _image, 32_000_000, prange=parallel.brighten),
    Program(diffuse, _plate, 640_000, prange=parallel.diffuse),
    Program(moving_average, _prices, 500_000, _arrays, parallel.moving_average),
    Program(peaks, lambda n, rng: (rng.normal(size=n), 2.0), 16_000_000, prange=parallel.peaks),
    Program(first_gap, _times, 30_000_000, prange=parallel.first_gap),
    Program(spending, _purchases, 400_000, _arrays, parallel.spending),
    Program(
        near_matches,
        _genome,
        3_000_000,
        lambda genome, motif, allowed: (code_points(genome), code_points(motif), allowed),
        parallel.near_matches,
    ),
    Program(longest_collatz, lambda n, rng: (n,), 200_000, prange=parallel.longest_collatz),
    Program(triangles, _graph, 150_000, prange=parallel.triangles),
]
