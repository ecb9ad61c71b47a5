"""`weld.bootstrap`, and what it gives."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weld import _native
from weld._bootstrap.data import Data
from weld._bootstrap.statistic import Function, Statistic

Reducer = Callable[[NDArray[np.float64]], Any]

# The rows on which the use of the weights is checked.
_CHECKED_ROWS = 1000
_MOST_RESAMPLES = 100_000_000


class ConfidenceInterval(NamedTuple):
    low: Any
    high: Any


class BootstrapResult:
    """The error bars of a statistic. Each has the statistic's shape."""

    def __init__(
        self,
        statistic: Statistic,
        replicates: NDArray[np.float64],
        standard_error: Any,
        margins: list[Any],
    ) -> None:
        self._statistic, self._margins = statistic, margins
        self.standard_error = standard_error
        # The statistic on each resample of each subsample.
        self.replicates = replicates

    @functools.cached_property
    def estimate(self) -> Any:
        """The statistic on all of the data, which is read when this is first needed."""
        value = self._statistic.estimate()
        return np.array(value) if isinstance(value, tuple | list) else value

    @functools.cached_property
    def confidence_interval(self) -> ConfidenceInterval:
        estimate = np.asarray(self.estimate, float)
        return ConfidenceInterval(*(estimate + margin for margin in self._margins))

    def __repr__(self) -> str:
        names = "estimate", "standard_error", "confidence_interval"
        return f"BootstrapResult({', '.join(f'{it}={getattr(self, it)!r}' for it in names)})"


def bootstrap(
    data: Any,
    statistic: Function,
    *,
    subsamples: int = 25,
    resamples: int = 50,
    gamma: float | None = None,
    confidence_level: float = 0.95,
    seed: Any = None,
    reduce_resamples: Reducer | None = None,
    reduce_subsamples: Reducer | None = None,
) -> BootstrapResult:
    """Find the error bars of a statistic, by the bag of little bootstraps.

    Args:
        data: An array, a sparse matrix, a frame or a series, or a tuple of them with the same rows.
        statistic: Takes some rows of the data, and for each an integer: how often it counts.
        subsamples: How many subsets of the rows are drawn.
        resamples: How many resamples of the full size are drawn from each of those.
        gamma: A subsample has `n ** gamma` rows. By default that is 0.7, with at least 20,000.
        confidence_level: That of the interval.
        seed: What `numpy.random.default_rng` takes.
        reduce_resamples: Makes one subsample's error of its values, which lie along axis 0. By
            default it is their standard deviation.
        reduce_subsamples: Makes the standard error of those. By default it is their mean.
    """
    if not callable(statistic):
        raise TypeError(f"the statistic must be a function, not {type(statistic).__name__}")
    for name, count, least in [("subsamples", subsamples, 1), ("resamples", resamples, 2)]:
        if operator.index(count) < least:
            raise ValueError(f"{name} must be at least {least}, not {count}")
    if subsamples * resamples > _MOST_RESAMPLES:
        raise ValueError(f"there can be at most {_MOST_RESAMPLES:,} resamples in all")
    if gamma is not None and not 0 < gamma <= 1:
        raise ValueError(f"gamma must be above 0 and at most 1, not {gamma}")
    if not 0 < confidence_level < 1:
        raise ValueError(f"confidence_level must lie between 0 and 1, not {confidence_level}")

    rows, bits = Data(data), int(np.random.default_rng(seed).integers(2**64, dtype=np.uint64))
    resampling = _native.Resampling(rows.rows, subsamples, resamples, gamma, bits)
    own = Statistic(
        rows, statistic, subsamples * resamples * resampling.subsample_rows * rows.width
    )
    _check(resampling, own, _CHECKED_ROWS)
    values, errors, margins = resampling.run(own, own.is_thread_safe, confidence_level)
    # The few rows may have lacked a rare event, and so shown no difference.
    if 0.0 in errors and resampling.subsample_rows > _CHECKED_ROWS:
        _check(resampling, own, resampling.subsample_rows)

    shape = own.shape or ()
    replicates = np.reshape(values, (subsamples, resamples, *shape))
    error: Any = np.reshape(errors, shape)[()]
    if reduce_resamples or reduce_subsamples:
        each = map(reduce_resamples or functools.partial(np.std, axis=0, ddof=1), replicates)
        error = (reduce_subsamples or functools.partial(np.mean, axis=0))(np.array(list(each)))
    return BootstrapResult(own, replicates, error, [np.reshape(it, shape) for it in margins])


def _check(resampling: _native.Resampling, statistic: Statistic, rows: int) -> None:
    if misuse := resampling.check(statistic, rows):
        raise ValueError(f"the statistic does not treat its weights as repeat counts: {misuse}")
