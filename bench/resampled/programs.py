"""Each statistic as `weld.bootstrap` takes it, and as NumPy computes it best."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from weld import weighted

FRACTION = 0.9
MEAN, SLOPE = 1.0, 2.0


def values(rows: int, rng: np.random.Generator) -> Any:
    """They are skewed."""
    return rng.exponential(MEAN, rows)


def points(rows: int, rng: np.random.Generator) -> Any:
    """Their noise grows with x, so the usual formula for the error would be wrong."""
    x = rng.uniform(0, 2, rows)
    return np.column_stack([x, 1 + SLOPE * x + rng.normal(0, 0.5 + x)])


def deviation(sample: Any, weights: Any) -> Any:
    centre = np.average(sample, weights=weights)
    return np.sqrt(np.average((sample - centre) ** 2, weights=weights))


def tail_loop(sample: Any, weights: Any) -> Any:
    """The mean of the values above 1."""
    total, count = 0.0, 0
    for value, weight in zip(sample, weights, strict=True):
        if value > 1:
            total += value * weight
            count += weight
    return total / count


# These take a subsample, and a matrix with a line of weights for each of its resamples.


def _means(sample: Any, weights: Any) -> Any:
    return weights @ sample / weights.sum(axis=1)


def _quantiles(sample: Any, weights: Any) -> Any:
    # Weights are exchangeable, so they need not be put in the order of the values.
    ordered, ends = np.sort(sample), weights.cumsum(axis=1)
    place = FRACTION * (ends[0, -1] - 1)
    at = [np.floor(place), np.ceil(place)]
    below, above = ordered[[np.searchsorted(it, at, "right") for it in ends]].T
    return below + (above - below) * (place % 1)


def _regressions(sample: Any, weights: Any) -> Any:
    x, y = sample.T
    count, sx, sy, sxx, sxy = np.stack([np.ones(len(x)), x, y, x * x, x * y]) @ weights.T
    slope = (count * sxy - sx * sy) / (count * sxx - sx * sx)
    return np.column_stack([(sy - slope * sx) / count, slope])


def _regression(data: Any) -> Any:
    x, y = data.T
    centred = x - x.mean()
    slope = centred @ y / (centred @ centred)
    return np.array([y.mean() - slope * x.mean(), slope])


def _deviations(sample: Any, weights: Any) -> Any:
    return np.array([deviation(sample, it) for it in weights])


def _tails(sample: Any, weights: Any) -> Any:
    total, count = np.stack([sample * (sample > 1), sample > 1]) @ weights.T
    return total / count


@dataclass(frozen=True)
class Program:
    make: Callable[[int, np.random.Generator], Any]
    statistic: Callable[[Any, Any], Any]
    # NumPy's: on the resamples of a subsample, and on rows without weights.
    on_resamples: Callable[[Any, Any], Any]
    unweighted: Callable[[Any], Any]


PROGRAMS = {
    "mean": Program(values, weighted.mean, _means, np.mean),
    "quantile": Program(
        values, weighted.quantile(FRACTION), _quantiles, lambda it: np.quantile(it, FRACTION)
    ),
    "regression": Program(points, weighted.regression, _regressions, _regression),
    "own_numpy": Program(values, deviation, _deviations, np.std),
    "own_loop": Program(values, tail_loop, _tails, lambda it: it[it > 1].mean()),
}
