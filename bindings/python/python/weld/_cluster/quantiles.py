"""Exact quantiles in four passes, each of which finds 16 more bits of the wanted elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from weld._cluster import helpers, operations, reductions
from weld._cluster.expressions import Expression
from weld._cluster.promises import Promise

_METHODS = ("linear", "lower", "higher", "midpoint")


def of(call: operations.Call) -> Any:
    named, (x, skips) = dict(call.params), reductions.numbers_of(call)
    method = named.get("method", named.get("interpolation", "linear"))
    if method not in _METHODS or named.get("weights") is not None or named.get("keepdims"):
        raise reductions.refusal(call, f"with weights, `keepdims`, or methods but {_METHODS}")
    if x.ndim > 1 and named.get("axis") is not None:
        raise reductions.refusal(call, "along an axis of a matrix: take one column at a time")
    like = call.expression.rehearse(has_a_row=True)
    fractions = np.divide(named.get("q", 0.5), 100 if "percentile" in call.name else 1)
    x = x.astype(np.float64).ravel()
    has_nan = operations.function(np.any, x != x)
    has_nan.wait()
    x = x[x == x]
    counts = _counts(x, [0], 64 - helpers.DIGIT_BITS)
    last = int(counts[0].sum()) - 1
    results = np.full(np.shape(fractions), np.nan)
    if last >= 0 and (skips or not has_nan()):
        places = np.ravel(fractions * last)
        found = _select(x, {end(it) for it in places for end in (math.floor, math.ceil)}, counts)
        for at, place in enumerate(places):
            below, above = found[math.floor(place)], found[math.ceil(place)]
            between = np.quantile([below, above], place % 1, method=method)
            results.flat[at] = below if below == above else between
    if isinstance(like, pd.Series):
        return pd.Series(results, like.index, name=call.params[0][1].name)
    return results.astype(getattr(like, "dtype", np.float64))[()]


def _counts(x: Any, prefixes: list[int], shift: int) -> dict[int, Any]:
    expressions = (Expression("helpers.digit_counts({}, {}, {})", x, it, shift) for it in prefixes)
    parts = [reductions.folded(expression, np.add) for expression in expressions]
    return dict(zip(prefixes, Promise.of_all(parts, lambda *each: each)(), strict=True))


def _select(x: Any, ranks: set[int], counts: dict[int, Any]) -> dict[int, float]:
    """The elements that would be at these places if they were sorted."""
    # The bits that are known, the place among the elements that have them, and their number.
    known = {rank: (0, rank, counts[0].sum()) for rank in ranks}
    for shift in range(64 - helpers.DIGIT_BITS, -1, -helpers.DIGIT_BITS):
        counts = counts or _counts(x, list({it[0] for it in known.values()}), shift)
        for rank, (prefix, place, count) in known.items():
            if counts[prefix].sum() != count:
                raise reductions.changed("a quantile")
            digit = int(np.searchsorted(counts[prefix].cumsum(), place, side="right"))
            before = int(counts[prefix][:digit].sum())
            known[rank] = (
                prefix << helpers.DIGIT_BITS | digit,
                place - before,
                counts[prefix][digit],
            )
        counts = {}
    return {rank: helpers.float_of(key) for rank, (key, _, _) in known.items()}
