"""The work of one bootstrap, apart from where its data is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weld import _native
from weld._bootstrap.data import Data
from weld._bootstrap.prepared import Summary
from weld._bootstrap.shape import Shape, numbers_of
from weld._bootstrap.statistic import Statistic


class Batch(NamedTuple):
    """What some subsamples have given."""

    shape: Shape
    # Those of the resamples, and those of the subsamples themselves.
    values: list[float]
    centres: list[float]
    # How the statistic has run.
    report: str


class Job(NamedTuple):
    """It pickles if the user's function does, and so do its batches."""

    resampling: _native.Resampling
    statistic: Statistic

    def run_all(self, data: Data) -> Batch:
        return self._run(data, None)

    def run_one(self, subsample: int, sample: Any) -> Batch:
        """The sample has the rows `resampling.rows_of(subsample)`, in that order."""
        data, wanted = Data(sample), self.resampling.subsample_rows
        if data.rows != wanted:
            raise ValueError(f"subsample {subsample} has {data.rows:,} rows, and not {wanted:,}")
        return self._run(data, subsample)

    def check(self, data: Data) -> None:
        """Raises unless weights count as repeats of these few rows."""
        try:
            misuse = self.resampling.check(self._hosted(data, numbers_of), data.rows)
        except Exception as error:
            error.add_note("weld.bootstrap has called statistic(sample, weights), to check it")
            raise
        if misuse:
            raise ValueError(f"the statistic does not treat its weights as repeat counts: {misuse}")

    def _run(self, data: Data, only: int | None) -> Batch:
        shape, statistic = Shape(), self.statistic
        hosted = self._hosted(data, shape.flatten)
        values, centres = self.resampling.run(hosted, statistic.is_parallel, only)
        return Batch(shape, values, centres, statistic.explain())

    def _hosted(self, data: Data, flatten: Callable[[Any], list[float]]) -> tuple[object, object]:
        def take(rows: NDArray[np.int64]) -> object:
            sample = self.statistic.on(data.take(rows))
            if not isinstance(sample, Summary):
                return sample
            # Its values do not pass through Python, but their shape must be known.
            flatten(np.zeros(sample.axes))
            return sample.native

        return take, lambda sample, weights: flatten(self.statistic.value(sample, weights))
