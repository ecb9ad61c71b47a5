"""Tables from an integer key to a total, for the Numba peers of groups and joins."""

from typing import Any

import numpy as np
from numba import njit

from harness.hashing import find

_ENTRY = np.dtype([("key", np.int64), ("total", np.float64)])


@njit
def empty_tables(count: int, keys: int) -> Any:
    """Each is at most half full with that many keys."""
    return np.zeros((count, 2 << int(np.log2(2 * keys))), _ENTRY)


@njit
def add(table: Any, key: int, value: float) -> None:
    entry = find(table, key)
    entry.key = key
    entry.total += value


@njit
def entries(table: Any) -> Any:
    keys, totals, count = np.empty(len(table), np.int64), np.empty(len(table)), 0
    for entry in table:
        keys[count], totals[count] = entry.key, entry.total
        count += entry.key != 0
    return keys[:count], totals[:count]


@njit
def total_of(table: Any, key: int) -> Any:
    """0 for a key that is not there."""
    return find(table, key).total
