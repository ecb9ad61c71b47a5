"""Statistics for `weld.bootstrap`. Each takes a sample, and how often each of its rows counts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weld import _native
from weld._bootstrap.data import has_parts, is_pandas, is_sparse
from weld._bootstrap.prepared import OnWeights, Prepared, Summary

__all__ = ["mean", "quantile", "regression"]


def _by_columns(sample: Any) -> NDArray[np.float64]:
    """Its rows lie along the last axis. What is missing is NaN."""
    if has_parts(sample):
        return np.vstack(list(map(_by_columns, sample)))
    if is_pandas(sample):
        kinds = {it.kind for it in (sample.dtypes if sample.ndim > 1 else [sample.dtype])}
        sample = sample.to_numpy(np.float64, na_value=np.nan) if kinds <= set("biuf") else sample
    array = np.asanyarray(sample.toarray() if is_sparse(sample) else sample)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"this statistic takes real numbers, not values of type {array.dtype}")
    filled = np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    return np.require(np.moveaxis(np.asarray(filled), 0, -1), requirements=["C", "A"])


def _lines(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    return columns.reshape(math.prod(columns.shape[:-1]), columns.shape[-1])


class _Mean(Prepared):
    """The mean of the values, or of each column."""

    def on(self, sample: Any) -> OnWeights:
        if is_sparse(sample):
            return lambda weights: weights.astype(np.float64) @ sample / weights.sum()
        columns = _by_columns(sample)
        return Summary(_native.Summary.means(_lines(columns)), columns.shape[:-1])

    def unweighted(self, sample: Any) -> Any:
        return None if is_sparse(sample) else _by_columns(sample).mean(axis=-1)

    def distributed(self, table: Any) -> Any:
        return table.mean(axis=0)


class _Quantile(Prepared):
    def __init__(self, fractions: NDArray[np.float64]) -> None:
        self._fractions = fractions

    def on(self, sample: Any) -> OnWeights:
        columns = _by_columns(sample)
        native = _native.Summary.quantiles(_lines(columns), self._fractions.ravel().tolist())
        return Summary(native, self._fractions.shape + columns.shape[:-1])

    def unweighted(self, sample: Any) -> Any:
        # This needs no full sort, but gives NaN between two infinities.
        with np.errstate(invalid="ignore"):
            found = np.quantile(_by_columns(sample), self._fractions, axis=-1)
        return None if np.isnan(found).any() else found

    def distributed(self, table: Any) -> Any:
        if table.ndim == 1:
            return np.quantile(table, self._fractions)
        return np.stack([self.distributed(table[:, at]) for at in range(table.shape[1])], axis=-1)


class _Regression(Prepared):
    """The intercept and then the slopes, by least squares.

    The sample is a pair of features and targets, or one table with the targets last. A feature
    that is constant, or that follows from the earlier ones, gets 0.
    """

    def on(self, sample: Any) -> OnWeights:
        columns = np.atleast_2d(_by_columns(sample))
        if len(columns) < 2 or columns.ndim > 2:
            raise ValueError("a regression needs a column of features, and one of targets")
        return Summary(_native.Summary.regression(columns), (len(columns),))

    def distributed(self, table: Any) -> Any:
        """It depends only on the means and the covariances, so a few rows with those will do."""
        means = table.mean(axis=0)
        centred = table - means
        products = centred.T @ centred
        if not np.isfinite(products).all():
            return np.full(len(means), np.nan)
        # The rounding of a constant column's mean leaves it a little spread.
        scales = np.sqrt(np.diag(products)) * (table.min(axis=0) < table.max(axis=0))
        divisors = np.where(scales > 0, scales, np.inf)
        spreads, directions = np.linalg.eigh(products / divisors / divisors[:, None])
        rows = (directions * np.sqrt(np.maximum(spreads, 0))).T * scales
        return self(means + np.vstack([rows, -rows]), np.ones(2 * len(rows), np.int64))


mean: Prepared = _Mean()
regression: Prepared = _Regression()


def quantile(fraction: ArrayLike) -> Prepared:
    """The statistic that is `numpy.quantile` at one or more fractions, of each column."""
    fractions = np.array(fraction, np.float64)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError(f"a quantile lies between 0 and 1, not at {fractions}")
    return _Quantile(fractions)
