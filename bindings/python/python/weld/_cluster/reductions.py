"""For each kind of state that the planner names: what a block gives, and what follows from all."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from weld._cluster import groups, helpers, iterations, jobs, operations, quantiles, values
from weld._cluster.expressions import Expression
from weld._cluster.promises import Promise
from weld._cluster.tasks import Combine
from weld._errors import Error, UnsupportedError

_PRODUCTS = ("dot", "einsum", "matmul")
# What leaves any element as it is under a ufunc. The others may fold one in twice.
_NEUTRAL: dict[Any, int] = {np.add: 0, np.multiply: 1, np.bitwise_xor: 0}
_IDEMPOTENT = "minimum maximum fmin fmax logical_or logical_and bitwise_or bitwise_and".split()


def at_once(state: jobs.State) -> Any:
    """What is pending stays for a later pass, so that each iteration has the same program."""
    return jobs.compute([state], iterations.running.get())[0]


def known(value: Any) -> Promise:
    return Promise([], lambda: value)


def folded(expression: Expression, combine: Combine, like: Any = None) -> Promise:
    """Without a block, the expression on no rows tells the result."""
    empty = expression.rehearse()
    return Promise([expression.state(combine)], lambda it: empty if it is None else it, like)


def promise(kind: str, call: operations.Call) -> Promise:
    subject = call.params[0][1]
    if isinstance(subject, values.Frame) and call.name not in _PRODUCTS:
        return _by_columns(call)
    return _KINDS.get(kind, partial(_fold, kind))(call)


def refusal(call: operations.Call, what: str) -> UnsupportedError:
    return UnsupportedError(f"`{call.shown}` is not distributed {what}")


def changed(what: str) -> Error:
    """Spark computes a source anew for each job, and need not get the same rows."""
    return Error(f"the table has changed between the passes of {what}: `persist` or save it first")


def _by_columns(call: operations.Call) -> Promise:
    (_, frame), *params = call.params
    if not call.is_pandas or dict(params).get("axis") is None:
        raise refusal(call, "over a whole frame: reduce each column, or use `to_numpy()`")
    empty = call.expression.rehearse()
    labels = empty.axes[-1]
    keywords = {
        name: it for name, it in params if name not in ("axis", "numeric_only", "bool_only")
    }
    parts = [getattr(frame[label], call.name).later(**keywords) for label in labels]

    def finish(*results: Any) -> Any:
        if isinstance(empty, pd.DataFrame):
            return pd.concat(results, axis=1, keys=labels)
        return pd.Series(results, labels, name=empty.name)

    return Promise.of_all(parts, finish)


def _fold(kind: str, call: operations.Call) -> Promise:
    subject, named = call.expression.rows[0], dict(call.params)
    dtype = getattr(subject._sample, "dtype", np.dtype(float))
    if kind in ("add", "multiply", "logical_or", "logical_and"):
        if dtype.kind in "OUT" and call.name == "sum":
            raise refusal(call, "for text, which it would join in the order of the rows")
        return folded(call.expression, getattr(np, kind), call.expression.rehearse())
    if isinstance(dtype, pd.CategoricalDtype):
        raise refusal(call, "for categories")
    combine, like = getattr(np, kind), call.expression.rehearse(has_a_row=True)
    if isinstance(subject, values.Series):
        combine = partial(
            helpers.extreme, "min" if "min" in kind else "max", named.get("skipna", True)
        )
        # Of no rows it is NaN.
        like = like if dtype.kind == "f" else None
    state = Expression("({} if {}.size else None)", call.expression, subject).state(combine)
    return Promise([state], lambda it: call.expression.rehearse() if it is None else it, like)


def numbers_of(call: operations.Call) -> tuple[Any, bool]:
    """The subject as an array, and whether its NaNs are skipped."""
    subject, named = call.params[0][1], dict(call.params)
    if not isinstance(subject, values.Value) or subject.dtype.kind not in "biuf":
        raise refusal(call, "for anything but distributed real numbers")
    if isinstance(subject, values.Array):
        return subject, call.name.startswith("nan")
    is_method = call.is_pandas or call.name in ("mean", "var", "std")
    skips = named.get("skipna", is_method or call.name.startswith("nan"))
    floats = subject if subject.dtype == np.float64 else subject.astype(np.float64)
    return operations.array_of(floats), skips


def _like(call: operations.Call) -> Any:
    """The type and the shape of the result. Those of pandas' own arrays give a plain float."""
    like = call.expression.rehearse(has_a_row=True)
    return like if isinstance(like, np.ndarray | np.generic) else np.float64()


def _shaped(like: Any, value: Any) -> Any:
    return np.asarray(value, like.dtype).reshape(like.shape)[()]


def _sum(call: operations.Call, x: Any, function: Any = np.sum) -> Promise:
    axis = None if x.ndim == 1 else dict(call.params).get("axis")
    keywords = {} if x.dtype == np.float64 else {"dtype": np.float64}
    return folded(Expression.call(function, [x], {"axis": axis, **keywords}), np.add)


def _mean(call: operations.Call) -> Promise:
    named, (x, skips) = dict(call.params), numbers_of(call)
    if named.get("returned"):
        raise refusal(call, "with `returned`")
    like, weights = _like(call), named.get("weights")
    if weights is not None:
        weights = operations.array_of(weights)
        if weights.ndim < x.ndim:
            weights = np.expand_dims(weights, [at for at in range(x.ndim) if at != x._axis])
        parts = [_sum(call, x * weights), _sum(call, weights)]
    elif skips:
        parts = [_sum(call, x, np.nansum), _sum(call, x == x)]
    else:
        parts = [_sum(call, x), folded(Expression("({}.size // {})", x, like.size), operator.add)]

    def finish(total: Any, count: Any) -> Any:
        if weights is not None and not np.all(count):
            raise ZeroDivisionError("the weights add up to zero")
        return _shaped(like, np.divide(total, count))

    return Promise.of_all(parts, finish, like)


def _variance(call: operations.Call) -> Promise:
    named, (x, skips), like = dict(call.params), numbers_of(call), _like(call)
    if "mean" in named:
        raise refusal(call, "with `mean`")
    axis = None if x.ndim == 1 else named.get("axis")
    ddof = named.get("ddof", named.get("correction", int(call.is_pandas)))

    def finish(moments: tuple[Any, Any, Any]) -> Any:
        variance = moments[2] / np.maximum(moments[0] - ddof, 0)
        variance = variance / moments[0] if call.name == "sem" else variance
        return _shaped(like, variance if "var" in call.name else np.sqrt(variance))

    expression = Expression("helpers.moments({}, {}, {})", x, axis, bool(skips))
    return Promise.of_all([folded(expression, helpers.pooled_moments)], finish, like)


def _norm(call: operations.Call) -> Promise:
    named, x, like = dict(call.params), numbers_of(call)[0], _like(call)
    x, order, axis = x.astype(like.dtype, copy=False), named.get("ord"), named.get("axis")
    is_of_vectors = x.ndim == 1 or isinstance(axis, int)
    if order in (None, "fro") or (is_of_vectors and order == 2):
        return Promise.of_all([_sum(call, x * x)], lambda it: _shaped(like, np.sqrt(it)), like)
    if not is_of_vectors or order not in (1, math.inf):
        raise refusal(call, f"with `ord={order!r}`")
    part = _sum(call, abs(x)) if order == 1 else operations.function(np.max, abs(x), axis=axis)
    return Promise.of_all([part], partial(_shaped, like), like)


def _range(call: operations.Call) -> Promise:
    named = dict(call.params)
    x = operations.array_of(named.pop("a"))
    ends = [operations.function(end, x, **named) for end in (np.max, np.min)]
    return Promise.of_all(ends, operator.sub, _like(call))


def _distinct(call: operations.Call) -> Promise:
    subject = call.params[0][1]._same(values.Order())
    subject = subject.dropna() if dict(call.params).get("dropna", True) else subject
    return folded(Expression("len({})", groups.unique(subject)), operator.add)


def _scatter(call: operations.Call) -> Promise:
    (_, target), (_, index), *operands, (_, ufunc) = call.params
    if len(operands) != 1 or not (ufunc in _NEUTRAL or ufunc.__name__ in _IDEMPOTENT):
        raise refusal(call, "since its result depends on the order of the rows")
    index, operand = (
        operations.array_of(it) if isinstance(it, values.Value) else it
        for it in (index, operands[0][1])
    )
    start = target.dtype.type(_NEUTRAL[ufunc]) if ufunc in _NEUTRAL else target
    template = "helpers.scattered({}, {}, {}, {}, {})"
    result = folded(Expression(template, ufunc, target.shape, start, index, operand), ufunc, target)
    result.target = [ufunc, target]
    return result


def _bincount(call: operations.Call) -> Promise:
    index, empty = call.params[0][1], call.expression.rehearse()
    is_bounded = isinstance(index, values.Value) and (index._bound or math.inf) <= len(empty)
    has_weights = len(call.expression.rows) > 1
    like = empty.astype(np.float64) if has_weights else empty
    return folded(call.expression, helpers.padded_sum, like if is_bounded else None)


def _histogram(call: operations.Call) -> Promise:
    named, x = dict(call.params), numbers_of(call)[0]
    if isinstance(named.get("bins"), str):
        raise refusal(call, "with a rule for its bins: give their number or their edges")
    del named["a"]
    has_strays = known(False)
    if np.ndim(named.get("bins", 10)) == 0 and named.get("range") is None:
        ends = [operations.function(function, x) for function in (np.min, np.max)]
        named["range"] = low, high = Promise.of_all(ends, lambda *both: both)()
        strays = Expression("(({} < {}) | ({} > {})).any()", x, low, x, high)
        has_strays = folded(strays, np.logical_or)
    both = Expression.call(np.histogram, [x], named)
    counts, edges = folded(Expression("{}[0]", both), np.add), both.rehearse()[1]

    def finish(counts: Any, has_strays: Any) -> tuple[Any, Any]:
        if has_strays:
            raise changed("a histogram")
        return counts, edges

    return Promise.of_all([counts, has_strays], finish)


_KINDS: dict[str, Callable[[operations.Call], Promise]] = {
    "bincount": _bincount,
    "distinct": _distinct,
    "histogram": _histogram,
    "mean": _mean,
    "norm": _norm,
    "quantile": lambda call: known(quantiles.of(call)),
    "range": _range,
    "scatter": _scatter,
    "variance": _variance,
}
