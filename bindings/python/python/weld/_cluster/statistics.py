"""Statistics that are put together from other reductions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from weld._cluster import collecting, groups, helpers, operations, ordering, reductions, values
from weld._cluster.expressions import Expression
from weld._cluster.promises import Promise
from weld._errors import UnsupportedError


def _scatter(x: Any, is_scaled: bool, ddof: int = 1) -> Promise:
    """The covariances of a matrix's columns, or their correlations."""

    def finish(moments: tuple[Any, Any, Any]) -> Any:
        count, _, products = moments
        if not is_scaled:
            return products / np.float64(max(count - ddof, 0))
        roots = np.sqrt(np.diag(products))
        return np.clip(products / roots / roots[:, None], -1, 1)

    expression = Expression("helpers.comoments({})", x.astype(np.float64))
    return Promise.of_all([reductions.folded(expression, helpers.pooled_comoments)], finish)


def _of_arrays(
    is_scaled: bool, m: Any, y: Any = None, rowvar: bool = True, *, ddof: int = 1
) -> Promise:
    parts = [operations.array_of(it) for it in (m, y) if it is not None]
    if any(it.ndim > 1 and it._axis != bool(rowvar) for it in parts):
        raise UnsupportedError("`cov` and `corrcoef` need the distributed rows as observations")
    x = np.column_stack([it.T if it._axis else it for it in parts])
    return Promise.of_all([_scatter(x, is_scaled, ddof)], lambda it: it.squeeze()[()])


def _of_pair(is_scaled: bool, a: Any, b: Any) -> Promise:
    """Over the rows in which neither is null."""
    pair = ordering.numbered([it.astype(np.float64) for it in (a, b)]).dropna()
    return Promise.of_all([_scatter(pair.to_numpy(), is_scaled)], lambda it: it[0, 1], np.float64())


def _of_table(is_scaled: bool, table: Any, other: Any = None, *, numeric_only: bool = False) -> Any:
    if isinstance(table, values.Series) and isinstance(other, values.Series):
        return _of_pair(is_scaled, *operations.derived(Expression("({}, {})", table, other)))
    if isinstance(table, values.Series) or other not in (None, "pearson"):
        raise UnsupportedError("`cov` and `corr` are distributed as Pearson's, of distributed rows")
    labels = table._sample.sum(numeric_only=numeric_only).index
    pairs = list(itertools.combinations_with_replacement(range(len(labels)), 2))

    def finish(*results: Any) -> pd.DataFrame:
        matrix = np.zeros((len(labels), len(labels)))
        for (i, j), result in zip(pairs, results, strict=True):
            matrix[i, j] = matrix[j, i] = result
        return pd.DataFrame(matrix, labels, labels)

    parts = [_of_pair(is_scaled, table[labels[i]], table[labels[j]]) for i, j in pairs]
    return Promise.of_all(parts, finish)


def _describe(table: Any, percentiles: Any = None) -> Any:
    empty = table._sample.describe(percentiles)
    if "std" not in empty.index or any(it.kind != "f" for it in pd.DataFrame(empty).dtypes):
        raise UnsupportedError("`describe` is distributed only for columns of numbers")
    if isinstance(table, values.Frame):
        return pd.DataFrame({label: _describe(table[label], percentiles) for label in empty})
    fractions = sorted([0.25, 0.5, 0.75] if percentiles is None else percentiles)
    moments = table.agg(["count", "mean", "std"])
    return pd.Series([*moments, *table.quantile([0, *fractions, 1])], empty.index, name=table.name)


def _mode(series: Any, dropna: bool = True) -> Any:
    if not isinstance(series, values.Series):
        raise UnsupportedError("`mode` is distributed only for a series")
    counts = groups.value_counts(series, sort=False, dropna=dropna)
    most = collecting.bounded(counts[counts == counts.max()], "`mode`")
    return pd.Series(most.index, name=series.name)


def _unique(x: Any, *, return_counts: bool = False) -> Any:
    if not return_counts:
        return groups.unique(x, is_sorted=True)
    series = ordering.series_of(operations.array_of(x).ravel())
    counts = groups.value_counts(series, sort=False, dropna=False)
    return counts.index.to_numpy(), counts.to_numpy()


def _allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    return operations.function(np.all, np.isclose(a, b, rtol, atol, equal_nan))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.allclose: _allclose,
    np.corrcoef: functools.partial(_of_arrays, True),
    np.cov: functools.partial(_of_arrays, False),
    np.unique: _unique,
    pd.unique: lambda series: groups.unique_in_order(series),  # noqa: PLW0108
}
METHODS: dict[str, Callable[..., Any]] = {
    "corr": functools.partial(_of_table, True),
    "cov": functools.partial(_of_table, False),
    "describe": _describe,
    "mode": _mode,
}
