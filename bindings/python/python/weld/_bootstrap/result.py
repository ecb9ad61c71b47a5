"""`weld.bootstrap`, and what it gives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weld import _native
from weld._bootstrap.data import Data
from weld._bootstrap.job import Job
from weld._bootstrap.shape import Shape
from weld._bootstrap.source import source_of
from weld._bootstrap.statistic import Function, Statistic
from weld._errors import checked_count
from weld._report import Report

Reducer = Callable[[NDArray[np.float64]], Any]

# The use of the weights is checked on no more. Fewer would lack groups that a subsample has.
_CHECKED_ROWS = 20_000
_MOST_RESAMPLES = 10_000_000


class ConfidenceInterval(NamedTuple):
    low: Any
    high: Any


class BootstrapResult:
    """The error bars of a statistic. Each has the statistic's shape."""

    def __init__(
        self,
        estimate: Callable[[], Any],
        replicates: NDArray[np.float64],
        standard_error: Any,
        margins: list[Any],
        report: str,
    ) -> None:
        self._estimate, self._margins, self._report = estimate, margins, report
        self.standard_error = standard_error
        # The statistic on each resample of each subsample.
        self.replicates = replicates

    @functools.cached_property
    def estimate(self) -> Any:
        """The statistic on all of the data, which is read when this is first needed."""
        value = self._estimate()
        # This lets go of the data.
        vars(self).pop("_estimate", None)
        return value

    @functools.cached_property
    def confidence_interval(self) -> ConfidenceInterval:
        return ConfidenceInterval(*(self.estimate + margin for margin in self._margins))

    def explain(self) -> Report:
        """Tell the sizes of the samples, and how the statistic has run."""
        return Report(self._report)

    def __getstate__(self) -> dict[str, Any]:
        return {"estimate": self.estimate, **vars(self)}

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
    check: bool = True,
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
        check: Whether to raise unless the statistic gives with weights what it gives with the rows
            repeated. One that draws random numbers cannot pass.
    """
    reducers = {"reduce_resamples": reduce_resamples, "reduce_subsamples": reduce_subsamples}
    for name, function in {"statistic": statistic, **reducers}.items():
        if not (callable(function) or function is None and name in reducers):
            raise TypeError(f"{name} must be a function, not {type(function).__name__}")
    subsamples, resamples = (
        checked_count("subsamples", subsamples, 1),
        checked_count("resamples", resamples, 2),
    )
    if subsamples * resamples > _MOST_RESAMPLES:
        raise ValueError(f"there can be at most {_MOST_RESAMPLES:,} resamples in all")
    if gamma is not None and not 0 < gamma <= 1:
        raise ValueError(f"gamma must be above 0 and at most 1, not {gamma}")
    if not 0 < confidence_level < 1:
        raise ValueError(f"confidence_level must lie between 0 and 1, not {confidence_level}")

    source, bits = source_of(data), int(np.random.default_rng(seed).integers(2**64, dtype="u8"))
    if source.rows < 2:
        raise ValueError(f"the data must have at least 2 rows, not {source.rows}")
    resampling = _native.Resampling(source.rows, subsamples, resamples, gamma, bits)
    size = resampling.subsample_rows
    if size < 2:
        raise ValueError(f"gamma={gamma} leaves a subsample only 1 of the {source.rows} rows")
    few = Data(source.take(resampling.rows_of(0, _CHECKED_ROWS)))
    job = Job(resampling, Statistic(statistic, subsamples * resamples, size * few.width))
    if check:
        job.check(few)

    batches, shape = source.run(job), Shape()
    for batch in batches:
        shape.join(batch.shape)
    values = [value for batch in batches for value in batch.values]
    centres = [centre for batch in batches for centre in batch.centres]
    errors, margins, suspect = resampling.error_bars(values, centres, confidence_level)
    if check and 0.0 in errors and (suspect or size > _CHECKED_ROWS):
        job.check(Data(source.take(resampling.rows_of(suspect or 0))))

    replicates = np.reshape(values, (subsamples, resamples, *(shape.axes or ())))
    error = shape.restore(errors)
    if reduce_resamples or reduce_subsamples:
        each = map(reduce_resamples or functools.partial(np.std, axis=0, ddof=1), replicates)
        error = (reduce_subsamples or functools.partial(np.mean, axis=0))(np.array(list(each)))
    sizes = f"{subsamples} subsamples of {size:,} rows, {resamples} resamples of each"
    return BootstrapResult(
        lambda: shape.restore(shape.flatten(source.estimate(job.statistic.as_it_was()))),
        replicates,
        error,
        list(map(shape.restore, margins)),
        f"{sizes}\n{batches[0].report}",
    )
