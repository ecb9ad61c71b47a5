"""What executors do for a bootstrap. A row's number is its place among all partitions' blocks."""

from __future__ import annotations

import collections
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weld._cluster import helpers, tasks
from weld._errors import Error

# The number of a block's first row, and some rows of each of its parts.
Share = tuple[int, list[Any]]


def only(parts: Iterable[Any]) -> Any:
    [part] = parts
    return part


def count(blocks: Iterable[tuple[int, bytes]]) -> list[int]:
    return [sum(rows for rows, _ in blocks)]


def pick(
    starts: Sequence[int],
    subsamples: int,
    rows_of: Callable[[int], NDArray[np.int64]],
    partition: int,
    blocks: Iterable[tuple[int, bytes]],
) -> Iterator[tuple[int, Share]]:
    start, end = starts[partition : partition + 2]
    wanted = [_between(rows_of(number), start, end).copy() for number in range(subsamples)]
    for size, pickled in blocks:
        parts = pickle.loads(pickled)
        for number, rows in enumerate(wanted):
            own = _between(rows, start, start + size) - start
            yield number, (start, [part.take(own, axis=0) for part in parts])
        start += size
    if start != end:
        raise Error("the table has changed during the bootstrap: `persist` or save it first")


def _between(rows: NDArray[np.int64], start: int, end: int) -> NDArray[np.int64]:
    return rows[slice(*rows.searchsorted([start, end]))]


def assembled(shares: Iterable[Share]) -> list[Any]:
    blocks = (parts for _, parts in sorted(shares, key=lambda share: share[0]))
    return [helpers.joined(each, 0) for each in zip(*blocks, strict=True)]


def run(pickled: bytes, shares: Iterable[tuple[int, Share]]) -> Iterator[tuple[int, bytes]]:
    """Each subsample's batch of values, or its error."""
    tasks.settle()
    (job, joined), groups = tasks.load_function(pickled), collections.defaultdict(list)
    for number, share in shares:
        groups[number].append(share)
    for number, own in groups.items():
        try:
            outcome = job.run_one(number, joined(assembled(own)))
        except Exception as error:
            outcome = tasks.portable(error)
        yield number, pickle.dumps(outcome)
