"""Combines the tallies of an RDD's partitions, in a tree whose root is the driver."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from weld._cluster import tasks

# Where no costs have been measured.
USUAL_FAN_IN = 64


def _to_parents(
    fan_in: int, numbered: Iterable[tuple[int, bytes]]
) -> Iterator[tuple[int, tuple[int, bytes]]]:
    return ((number // fan_in, (number, tally)) for number, tally in numbered)


def roots_of(rdd: Any, reduction: tasks.Reduction, fan_in: int) -> list[tuple[int, bytes]]:
    """At most `fan_in` pickled tallies, each with its number."""
    # The levels need no program, and its constants may be large.
    combining = partial(
        tasks.reduce_tallies, tasks.Reduction(tasks.Program("", []), reduction.combines)
    )
    while (count := rdd.getNumPartitions()) > fan_in:
        grouped = rdd.mapPartitions(partial(_to_parents, fan_in))
        rdd = grouped.partitionBy(-(-count // fan_in), int).mapPartitions(combining)
    return [(number, tally) for number, tally in rdd.collect()]
