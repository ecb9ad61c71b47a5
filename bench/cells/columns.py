"""Generators of columns. Numbers and times are NumPy's arrays, and text is Arrow's."""

from __future__ import annotations

import math
import string
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from cells.case import Column

FEW_KEYS = 50
ROWS_PER_KEY = 10
VOCABULARY = 20_000
MISSING_SHARE = 0.1
# A long text counts as this many elements, so that the largest column fits in memory.
LONG_TEXT_ELEMENTS = 16


def floats(n: int, rng: Generator) -> np.ndarray:
    return rng.random(n)


def floats32(n: int, rng: Generator) -> np.ndarray:
    return rng.random(n, np.float32)


def integers(low: int, high: int, dtype: Any = np.int64) -> Column:
    return lambda n, rng: rng.integers(low, high, n, dtype)


uint8 = integers(0, 256, np.uint8)
int16 = integers(-30_000, 30_000, np.int16)
few_keys = integers(0, FEW_KEYS)


def positions(n: int, rng: Generator) -> np.ndarray:
    return rng.integers(0, n, n)


def many_keys(n: int, rng: Generator) -> np.ndarray:
    return spread(rng.integers(0, n // ROWS_PER_KEY, n))


def skewed_keys(n: int, rng: Generator) -> np.ndarray:
    return spread(_zipf(n, n // ROWS_PER_KEY, rng))


def unique_keys(n: int, rng: Generator) -> np.ndarray:
    """For `part(unique_keys, ROWS_PER_KEY)`: nine in ten of the values of `many_keys`."""
    return spread(rng.permutation(n + n // 9)[:n])


def spread(keys: np.ndarray) -> np.ndarray:
    """Keeps keys from being small enough to index an array."""
    return keys * 1_000_003 + 1


def _zipf(n: int, values: int, rng: Generator) -> np.ndarray:
    """The value k comes with a chance of about 1 / (k + 1)."""
    return np.exp(rng.random(n) * math.log(values)).astype(np.int64) - 1


def days(n: int, rng: Generator) -> np.ndarray:
    return np.datetime64("2015-01-01") + rng.integers(0, 3650, n)


def moments(n: int, rng: Generator) -> np.ndarray:
    return np.datetime64("2015-01-01", "us") + rng.integers(0, 3650 * 86_400 * 10**6, n)


def _texts(count: int, shortest: int, longest: int, letters: str, rng: Generator) -> pa.Array:
    offsets = np.append(0, rng.integers(shortest, longest + 1, count).cumsum())
    data = rng.choice(np.frombuffer(letters.encode(), np.uint8), offsets[-1])
    return pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(data))


def words(n: int, rng: Generator) -> pa.Array:
    vocabulary = _texts(VOCABULARY, 3, 12, string.ascii_lowercase, rng)
    return vocabulary.take(_zipf(n, VOCABULARY, rng))


def long_texts(n: int, rng: Generator) -> pa.Array:
    texts = _texts(VOCABULARY, 100, 300, string.ascii_lowercase + "   ", rng)
    return texts.take(rng.integers(0, VOCABULARY, n // LONG_TEXT_ELEMENTS))


def accented(n: int, rng: Generator) -> pa.Array:
    cities = pa.array(["Zürich", "São Paulo", "Oslo", "Kraków", "Москва"], pa.large_string())
    return cities.take(rng.integers(0, len(cities), n))


def then(column: Column, change: Callable[[Any], Any]) -> Column:
    return lambda n, rng: change(column(n, rng))


def part(column: Column, parts: int) -> Column:
    """A column of a table whose elements are shared among several, or of a smaller table."""
    return lambda n, rng: column(max(1, n // parts), rng)


def missing(column: Column) -> Column:
    def make(n: int, rng: Generator) -> Any:
        values = column(n, rng)
        is_missing = rng.random(len(values), np.float32) < MISSING_SHARE
        if isinstance(values, pa.Array):
            return values.take(pa.array(np.arange(len(values)), mask=is_missing))
        if values.dtype.kind == "i":
            return pa.array(values, mask=is_missing)
        values[is_missing] = "NaT" if values.dtype.kind == "M" else np.nan
        return values

    return make


def strided(column: Column) -> Column:
    return lambda n, rng: column(2 * n, rng)[::2]


def matrix(column: Column, width: int | None = None, order: Any = "C") -> Column:
    """Square, unless it has a width."""

    def make(n: int, rng: Generator) -> np.ndarray:
        across = width or math.isqrt(n)
        return column(n // across * across, rng).reshape(-1, across, order=order)

    return make


def wide(column: Column, width: int) -> dict[str, Column]:
    return {f"c{number}": part(column, width) for number in range(width)}
