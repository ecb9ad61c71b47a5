"""Statistics for `weld.bootstrap`. Each takes a sample, and how often each of its rows counts."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weld._bootstrap.data import is_pandas, is_sparse

__all__ = ["mean", "quantile", "regression"]

Weights = NDArray[np.int64]
OnWeights = Callable[[Weights], Any]

# A variance below this part of what it was computed from is only rounding.
_ROUNDING = 1e-13


class Prepared:
    """A statistic that does once for a sample what all of its resamples share."""

    def __init__(self, on: Callable[[Any], OnWeights]) -> None:
        self.on, self.__doc__ = on, on.__doc__

    def __call__(self, sample: Any, weights: ArrayLike) -> Any:
        return self.on(sample)(np.asarray(weights))

    def __reduce__(self) -> str | tuple[Any, ...]:
        name: str = getattr(self.on, "__name__", "")
        return name if globals().get(name) is self else (Prepared, (self.on,))


def _by_columns(sample: Any) -> NDArray[np.float64]:
    """Its rows lie along the last axis. What is missing is NaN."""
    if type(sample) is tuple and any(np.ndim(part) for part in sample[:1]):
        return np.vstack(list(map(_by_columns, sample)))
    if is_pandas(sample):
        kinds = {it.kind for it in (sample.dtypes if sample.ndim > 1 else [sample.dtype])}
        sample = sample.to_numpy(np.float64, na_value=np.nan) if kinds <= set("biuf") else sample
    array = np.asanyarray(sample.toarray() if is_sparse(sample) else sample)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"this statistic takes real numbers, not values of type {array.dtype}")
    filled = np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    return np.ascontiguousarray(np.moveaxis(np.asarray(filled), 0, -1))


@Prepared
def mean(sample: Any) -> OnWeights:
    """The mean of the values, or of each column."""
    if is_sparse(sample):
        return lambda weights: weights @ sample / weights.sum()
    columns = _by_columns(sample)

    def on_weights(weights: Weights) -> Any:
        counts = weights.astype(np.float64)
        return np.einsum("...i,i", columns, counts) / counts.sum()

    return on_weights


def quantile(fraction: ArrayLike) -> Prepared:
    """The statistic that is `numpy.quantile` at one or more fractions, of each column."""
    fractions = np.array(fraction, np.float64)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError(f"a quantile lies between 0 and 1, not at {fractions}")
    return Prepared(functools.partial(_quantiles, fractions))


def _quantiles(fractions: NDArray[np.float64], sample: Any) -> OnWeights:
    columns = _by_columns(sample)
    lines = columns.reshape(-1, columns.shape[-1])
    orders = np.argsort(lines)
    ordered = np.take_along_axis(lines, orders, -1)

    def of_line(values: NDArray[np.float64], ends: Weights) -> Any:
        places = fractions * (ends[-1] - 1)
        below, above, last = (
            values[np.searchsorted(ends, at, "right")]
            for at in (places.astype(np.int64), np.ceil(places).astype(np.int64), ends[-1] - 1)
        )
        with np.errstate(invalid="ignore"):
            between = np.where(below == above, below, below + (above - below) * (places % 1))
        return np.where(np.isnan(last), np.nan, between)

    def on_weights(weights: Weights) -> Any:
        found = np.stack(list(map(of_line, ordered, np.cumsum(weights[orders], axis=1))), -1)
        return found.reshape(fractions.shape + columns.shape[:-1])[()]

    return on_weights


@Prepared
def regression(sample: Any) -> OnWeights:
    """The intercept and then the slopes, by least squares.

    The sample is a pair of features and targets, or one table with the targets last.
    """
    columns = np.atleast_2d(_by_columns(sample))
    if len(columns) < 2 or columns.ndim > 2:
        raise ValueError("a regression needs a column of features, and one of targets")
    if not np.isfinite(columns).all():
        return lambda _: np.full(len(columns), np.nan)
    # With columns around 0, their products lose few digits.
    centres = columns.mean(axis=1)
    shifted = columns - centres[:, None]

    def on_weights(weights: Weights) -> Any:
        counts = weights.astype(np.float64)
        total = counts.sum()
        means, moments = shifted @ counts / total, (shifted[:-1] * counts) @ shifted.T / total
        slopes = _slopes(moments - means[:-1, None] * means, moments.diagonal())
        means += centres
        return np.append(means[-1] - slopes @ means[:-1], slopes)

    return on_weights


def _slopes(covariances: NDArray[np.float64], squares: NDArray[np.float64]) -> Any:
    """The last column is the target's. A constant feature gets 0, and equal ones share a slope."""
    variances = covariances.diagonal()
    scales = np.where(variances > _ROUNDING * squares, variances, np.inf) ** -0.5
    correlations = covariances[:, :-1] * scales * scales[:, None]
    return np.linalg.lstsq(correlations, covariances[:, -1] * scales, _ROUNDING)[0] * scales
