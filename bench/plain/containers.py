"""Loops so cheap that reading and making Python's objects is most of the work."""

from __future__ import annotations

import numpy as np

from plain.program import Program

SIZE = 1_000_000


def sum_list(values: list[float]) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


def squares(numbers: list[int]) -> list[int]:
    return [number * number for number in numbers]


def long_words(words: list[str], least: int) -> list[str]:
    return [word for word in words if len(word) >= least]


def add_in_place(numbers: list[int], amount: int) -> None:
    for i in range(len(numbers)):
        numbers[i] += amount


def order_total(orders: list[tuple[str, int, float]]) -> float:
    total = 0.0
    for _, units, price in orders:
        total += units * price
    return total


def row_sums(rows: list[list[int]]) -> list[int]:
    return [sum(row) for row in rows]


def distinct(numbers: list[int]) -> set[int]:
    seen = set()
    for number in numbers:
        seen.add(number)
    return seen


def tally(words: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def sum_values(stock: dict[str, int]) -> int:
    total = 0
    for units in stock.values():
        total += units
    return total


def invert(ids: dict[str, int]) -> dict[int, str]:
    names = {}
    for name, number in ids.items():
        names[number] = name
    return names


def _numbers(n: int, rng: np.random.Generator) -> list[int]:
    return rng.integers(0, 100_000, n).tolist()


def _words(n: int, rng: np.random.Generator) -> list[str]:
    """Each is an object of its own, as after reading a file."""
    stems = ["ox", "fern", "harbour", "lighthouse"]
    return [f"{stems[k % 4]}{k}" for k in rng.integers(0, n // 100 + 4, n).tolist()]


def _orders(n: int, rng: np.random.Generator) -> list[tuple[str, int, float]]:
    units, prices = rng.integers(1, 10, n).tolist(), rng.uniform(1, 100, n).tolist()
    return list(zip(_words(n, rng), units, prices, strict=True))


def _rows(n: int, rng: np.random.Generator) -> list[list[int]]:
    numbers = _numbers(n, rng)
    return [numbers[start : start + 10] for start in range(0, n, 10)]


def _ids(n: int, rng: np.random.Generator) -> dict[str, int]:
    return {f"item{k}": k for k in rng.permutation(n).tolist()}


PROGRAMS = [
    Program(sum_list, lambda n, rng: (rng.random(n).tolist(),), SIZE),
    Program(squares, lambda n, rng: (_numbers(n, rng),), SIZE),
    Program(long_words, lambda n, rng: (_words(n, rng), 9), SIZE),
    Program(add_in_place, lambda n, rng: (_numbers(n, rng), 3), SIZE, changes_first_argument=True),
    Program(order_total, lambda n, rng: (_orders(n, rng),), SIZE),
    Program(row_sums, lambda n, rng: (_rows(n, rng),), SIZE),
    Program(distinct, lambda n, rng: (_numbers(n, rng),), SIZE),
    Program(tally, lambda n, rng: (_words(n, rng),), SIZE),
    Program(sum_values, lambda n, rng: (_ids(n, rng),), SIZE),
    Program(invert, lambda n, rng: (_ids(n, rng),), SIZE),
]
