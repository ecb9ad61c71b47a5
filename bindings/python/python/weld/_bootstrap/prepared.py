"""Statistics that do once for a sample what all of its resamples share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weld import _native

Weights = NDArray[np.int64]
OnWeights = Callable[[Weights], Any]


class Prepared:
    def on(self, sample: Any) -> OnWeights:
        raise NotImplementedError

    def unweighted(self, sample: Any) -> Any:
        """Its value with weights of 1, or `None` if there is no quicker way to that."""
        return None

    def distributed(self, table: Any) -> Any:
        """The same for a vector or a matrix of floats on Spark."""
        raise NotImplementedError

    def __call__(self, sample: Any, weights: ArrayLike) -> Any:
        return self.on(sample)(np.asarray(weights))


@dataclass(frozen=True)
class Summary:
    """A statistic on one sample, which a run computes without Python."""

    native: _native.Summary
    # Those of its value.
    axes: tuple[int, ...]

    def __call__(self, weights: Weights) -> Any:
        counts = np.require(weights, np.float64, ["C", "A"])
        if counts.ndim != 1:
            raise ValueError(f"each row has one weight, but their shape is {counts.shape}")
        return np.array(self.native.value(counts)).reshape(self.axes)[()]
