"""Statistics for `weld.bootstrap`. Each takes a sample, and how often each of its rows counts."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["mean", "quantile", "regression"]

Weights = NDArray[np.int64]
OnWeights = Callable[[Weights], Any]


class Prepared:
    """A statistic that does once for a sample what all of its resamples share."""

    def __init__(self, on: Callable[[Any], OnWeights]) -> None:
        self.on, self.__doc__ = on, on.__doc__

    def __call__(self, sample: Any, weights: ArrayLike) -> Any:
        return self.on(sample)(np.asarray(weights))


def _by_columns(sample: Any) -> NDArray[np.float64]:
    """Its rows lie along the last axis."""
    dense = sample.toarray() if hasattr(sample, "toarray") else sample
    return np.ascontiguousarray(np.moveaxis(np.asarray(dense, np.float64), 0, -1))


@Prepared
def mean(sample: Any) -> OnWeights:
    """The mean of the values, or of each column."""
    if hasattr(sample, "toarray"):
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
    parts = [_by_columns(part) for part in (sample if type(sample) is tuple else [sample])]
    columns = np.vstack(parts)
    if len(columns) < 2:
        raise ValueError("a regression needs a column of features, and one of targets")
    # With columns around 0 and of one size, the normal equations lose few digits.
    centres, sizes = columns.mean(axis=1), columns.std(axis=1)
    sizes[sizes == 0] = 1
    scaled = np.vstack([np.ones(columns.shape[1]), (columns - centres[:, None]) / sizes[:, None]])

    def on_weights(weights: Weights) -> Any:
        products = (scaled[:-1] * weights.astype(np.float64)) @ scaled.T
        if not np.isfinite(products).all():
            return np.full(len(columns), np.nan)
        solution = np.linalg.lstsq(products[:, :-1], products[:, -1])[0] * sizes[-1]
        slopes = solution[1:] / sizes[:-1]
        return np.append(centres[-1] + solution[0] - slopes @ centres[:-1], slopes)

    return on_weights
