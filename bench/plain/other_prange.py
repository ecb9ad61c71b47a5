"""The loops of `other`, made parallel for Numba."""

from __future__ import annotations

import math

import numpy as np
from numba import float64, int64, prange, typed

from harness.peers import THREADS, kernel, reducing_kernel, serial_kernel, share


@kernel
def distances(lats: np.ndarray, lons: np.ndarray, lat: float, lon: float) -> np.ndarray:
    km = np.empty(len(lats))
    for i in prange(len(lats)):
        north, east = math.radians(lats[i] - lat), math.radians(lons[i] - lon)
        shrink = math.cos(math.radians(lat)) * math.cos(math.radians(lats[i]))
        h = math.sin(north / 2) ** 2 + shrink * math.sin(east / 2) ** 2
        km[i] = 2 * 6371 * math.asin(math.sqrt(h))
    return km


@kernel
def brighten(image: np.ndarray, gain: float) -> np.ndarray:
    height, width = image.shape
    brighter = np.empty_like(image)
    for y in prange(height):
        for x in range(width):
            brighter[y, x] = min(255, int(image[y, x] * gain))
    return brighter


@kernel
def _diffuse_once(old: np.ndarray, new: np.ndarray) -> None:
    for i in prange(1, old.shape[0] - 1):
        for j in range(1, old.shape[1] - 1):
            new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])


def diffuse(plate: np.ndarray, steps: int) -> np.ndarray:
    old, new = plate.copy(), plate.copy()
    for _ in range(steps):
        _diffuse_once(old, new)
        old, new = new, old
    return old


@reducing_kernel
def _averages(prices: np.ndarray, window: int) -> np.ndarray:
    averages = np.empty(max(0, len(prices) - window + 1))
    for start in prange(len(averages)):
        total = 0.0
        for price in prices[start : start + window]:
            total += price
        averages[start] = total / window
    return averages


def moving_average(prices: np.ndarray, window: int) -> list[float]:
    return _averages(prices, window).tolist()


@kernel
def _is_peak(signal: np.ndarray, least: float) -> np.ndarray:
    before, middle, after = signal[:-2], signal[1:-1], signal[2:]
    is_peak = np.empty(len(middle), np.bool_)
    for i in prange(len(middle)):
        is_peak[i] = (middle[i] > least) & (before[i] < middle[i]) & (middle[i] > after[i])
    return is_peak


def peaks(signal: np.ndarray, least: float) -> list[int]:
    return (np.flatnonzero(_is_peak(signal, least)) + 1).tolist()


@serial_kernel
def _gap_within(times: np.ndarray, longest: int, rows: slice) -> int:
    part = times[rows.start : rows.stop + 1]
    for i in range(1, len(part)):
        if part[i] - part[i - 1] > longest:
            return rows.start + i
    return len(times)


@kernel
def first_gap(times: np.ndarray, longest: int) -> int:
    first = len(times)
    for t in prange(THREADS):
        first = min(first, _gap_within(times, longest, share(len(times), t)))
    return first if first < len(times) else -1


@kernel
def spending(customers: np.ndarray, amounts: np.ndarray) -> dict[int, float]:
    parts = [typed.Dict.empty(int64, float64) for _ in range(THREADS)]
    for t in prange(THREADS):
        mine, rows = parts[t], share(len(customers), t)
        for i in range(rows.start, rows.stop):
            mine[customers[i]] = mine.get(customers[i], 0.0) + amounts[i]
    totals = parts[0]
    for part in parts[1:]:
        for customer, amount in part.items():
            totals[customer] = totals.get(customer, 0.0) + amount
    return totals


@kernel
def near_matches(genome: np.ndarray, motif: np.ndarray, allowed: int) -> int:
    count = 0
    for start in prange(len(genome) - len(motif) + 1):
        mismatches = 0
        for i in range(len(motif)):
            if genome[start + i] != motif[i]:
                mismatches += 1
                if mismatches > allowed:
                    break
        if mismatches <= allowed:
            count += 1
    return count


@kernel
def _collatz_steps(limit: int) -> np.ndarray:
    lengths = np.empty(max(1, limit - 1), np.int64)
    for i in prange(len(lengths)):
        n, steps = np.int64(i) + 1, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        lengths[i] = steps
    return lengths


def longest_collatz(limit: int) -> tuple[int, int]:
    lengths = _collatz_steps(limit)
    return lengths.argmax() + 1, lengths.max()


@kernel
def triangles(starts: np.ndarray, neighbours: np.ndarray) -> int:
    count = 0
    for t in prange(THREADS):
        # Nodes are dealt in turn, since the first have most of the edges.
        for u in range(np.int64(t), len(starts) - 1, THREADS):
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
