"""Where the data of a bootstrap is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from weld import _native
from weld._bootstrap.data import Data, is_pandas, is_sparse
from weld._bootstrap.job import Batch, Job
from weld._bootstrap.statistic import Statistic

_PROBED_ROWS = 64


class Source(Protocol):
    """A sample is what a statistic takes: an array, a sparse matrix, a frame, or a tuple."""

    @property
    def rows(self) -> int: ...

    def take(self, rows: NDArray[np.int64]) -> Any:
        """A sample in this process. The rows ascend, and are no more than a subsample has."""

    def run(self, job: Job) -> Sequence[Batch]:
        """All subsamples, in order."""

    def estimate(self, statistic: Statistic) -> Any:
        """Its value on all rows, each with a weight of 1."""


class Local(Data):
    """Data in this process."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._probed = self._probe()

    def run(self, job: Job) -> Sequence[Batch]:
        return [job.run_all(self)]

    def estimate(self, statistic: Statistic) -> Any:
        if self._probe() != self._probed:
            raise ValueError("the data has changed since the bootstrap: read its estimate first")
        return statistic.of_all(self)

    def _probe(self) -> list[bytes]:
        """Enough to tell that a buffer was filled anew. A frame is copied when it is changed."""
        arrays = (it.data if is_sparse(it) else it for it in self._parts if not is_pandas(it))
        return [it[:: len(it) // _PROBED_ROWS + 1].tobytes() for it in arrays]


def source_of(data: Any) -> Source:
    parts = data if isinstance(data, tuple) else [data]
    if any(isinstance(part, _native.Remote) for part in parts):
        from weld._cluster.resampling import Distributed  # noqa: PLC0415

        return Distributed(data)
    return Local(data)
