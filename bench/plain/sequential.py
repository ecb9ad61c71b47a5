"""Loops in which each round needs the one before."""

from __future__ import annotations

import heapq
import math

import numpy as np

from plain.program import Arguments, Program, code_points


def smooth(values: np.ndarray, weight: float) -> np.ndarray:
    smoothed = np.empty(len(values))
    smoothed[0] = values[0]
    for i in range(1, len(values)):
        smoothed[i] = weight * values[i] + (1 - weight) * smoothed[i - 1]
    return smoothed


def sieve(limit: int) -> int:
    is_prime = np.ones(limit + 1, dtype=np.bool_)
    count = 0
    for number in range(2, limit + 1):
        if is_prime[number]:
            count += 1
            for multiple in range(number * number, limit + 1, number):
                is_prime[multiple] = False
    return count


def edit_distance(a: str, b: str) -> int:
    previous = list(range(len(b) + 1))
    for i in range(1, len(a) + 1):
        current = [i] * (len(b) + 1)
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            current[j] = min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + cost)
        previous = current
    return previous[-1]


def components(nodes: int, edges: np.ndarray) -> int:
    """Union-find, with path halving."""
    parent = np.arange(nodes)
    count = nodes
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        if a != b:
            parent[max(a, b)] = min(a, b)
            count -= 1
    return count


def mean_wait(arrivals: np.ndarray, durations: np.ndarray, servers: int) -> float:
    """Each job goes to the server that is free first."""
    free_at = [0.0] * servers
    waited = 0.0
    for i in range(len(arrivals)):
        start = max(arrivals[i], heapq.heappop(free_at))
        waited += start - arrivals[i]
        heapq.heappush(free_at, start + durations[i])
    return waited / len(arrivals)


def _two_texts(cells: int, rng: np.random.Generator) -> Arguments:
    return tuple("".join(rng.choice(list("ACGT"), math.isqrt(cells))) for _ in range(2))


def _jobs(n: int, rng: np.random.Generator) -> Arguments:
    return rng.exponential(1, n).cumsum(), rng.exponential(30, n), 32


PROGRAMS = [
    Program(smooth, lambda n, rng: (rng.random(n), 0.1), 4_000_000),
    Program(sieve, lambda n, rng: (n,), 5_000_000),
    Program(edit_distance, _two_texts, 12_000_000, lambda *texts: tuple(map(code_points, texts))),
    Program(components, lambda n, rng: (n, rng.integers(0, n, (n, 2))), 1_000_000),
    Program(mean_wait, _jobs, 500_000),
]
