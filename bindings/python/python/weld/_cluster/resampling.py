"""The data of a bootstrap on Spark. A shuffle brings each subsample's rows to one task."""

from __future__ import annotations

import functools
import itertools
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weld._bootstrap.data import Data, tuple_like
from weld._bootstrap.job import Batch, Job
from weld._bootstrap.prepared import Prepared
from weld._bootstrap.statistic import Statistic
from weld._cluster import collecting, jobs, operations, ordering, shipping, subsamples, values
from weld._cluster.expressions import Expression
from weld._errors import UnsupportedError
from weld._fuse import fuse
from weld._jit import jit
from weld._split.freezing import Freezer

# All subsamples of so few rows fit in one task. Larger ones get a task each.
_SMALL = 10_000_000


class Distributed:
    def __init__(self, data: Any) -> None:
        is_tuple = isinstance(data, tuple)
        parts = list(data) if is_tuple else [data]
        if not all(isinstance(it, values.Value) for it in parts):
            raise TypeError("the parts of the data must all be on Spark, or all be local")
        self._parts = [operations.numeric(it)._same(values.Order()) for it in parts]
        if any(it._axis or it._node.rows != self._parts[0]._node.rows for it in self._parts):
            raise ValueError("the parts of the data must have the same rows, on their first axis")
        self._joined = tuple_like(data) if is_tuple else subsamples.only
        self._blocks = jobs.blocks_of([it._node for it in self._parts])
        counts = self._blocks.mapPartitions(subsamples.count).collect()
        # The number of each partition's first row.
        self._starts = [0, *itertools.accumulate(counts)]
        self.rows: int = self._starts[-1]

    def take(self, rows: NDArray[np.int64]) -> Any:
        picking = functools.partial(subsamples.pick, self._starts, 1, lambda _: rows)
        shares = self._blocks.mapPartitionsWithIndex(picking).collect()
        return self._joined(subsamples.assembled(share for _, share in shares))

    def run(self, job: Job) -> Sequence[Batch]:
        count = job.resampling.subsamples
        picking = functools.partial(subsamples.pick, self._starts, count, job.resampling.rows_of)
        shares = self._blocks.mapPartitionsWithIndex(picking)
        running = functools.partial(subsamples.run, shipping.dumps((job, self._joined)))
        tasks = min(count, shares.context.defaultParallelism) if self.rows < _SMALL else count
        outcomes = dict(shares.partitionBy(tasks, int).mapPartitions(running).collect())
        batches = [pickle.loads(outcomes[number]) for number in range(count)]
        if error := next((it for it in batches if isinstance(it, Exception)), None):
            raise error
        return batches

    def estimate(self, statistic: Statistic) -> Any:
        try:
            return self._in_place(statistic.function)
        except UnsupportedError as error:
            purpose = f"the statistic is not distributed, since {error}. So its estimate"
        whole = collecting.bounded(self._parts[0], purpose, self._parts)
        return statistic.of_all(Data(self._joined(whole)))

    def _in_place(self, function: Any) -> Any:
        if isinstance(function, Prepared):
            return function.distributed(self._columns())
        first = self._parts[0]
        ones = operations.derived(Expression("np.ones(len({}), 'int64')", first))
        args = self._joined([it._same() for it in self._parts]), ones
        try:
            return fuse(function)(*args)
        except UnsupportedError:
            survey = Freezer()
            survey.freeze(function)
            if not survey.has_loops:
                raise
        return jit(function)(*args)

    def _columns(self) -> Any:
        frames = (
            ordering.columns_of(it) if isinstance(it, values.Frame) else [it] for it in self._parts
        )
        floats = [operations.array_of(it.astype(np.float64)) for own in frames for it in own]
        is_alone = self._joined is subsamples.only and not isinstance(self._parts[0], values.Frame)
        return floats[0] if is_alone else np.column_stack(floats)
