"""Operators, NumPy's functions and indexing. The planner says where each runs.

Each gives a distributed value, or the promise of a reduction.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weld import _native
from weld._cluster import (
    collecting,
    groups,
    joins,
    reductions,
    reshaping,
    sources,
    spreading,
    statistics,
    values,
)
from weld._cluster.expressions import SYMBOLS, Expression, Rows
from weld._errors import UnsupportedError
from weld._nests import each, leaves

IN_PLACE = {
    getattr(operator, name): function
    for function in SYMBOLS
    if hasattr(operator, name := f"i{function.__name__.strip('_')}")
}
SAME, VIEW, NEW_ROWS = _native.Placement.SAME, _native.Placement.VIEW, _native.Placement.NEW_ROWS

_FOLDS: dict[Any, Any] = {
    **{np.add: np.sum, np.multiply: np.prod, np.minimum: np.min, np.maximum: np.max},
    **{np.fmin: np.nanmin, np.fmax: np.nanmax, np.logical_or: np.any, np.logical_and: np.all},
}


class Call(NamedTuple):
    # As the planner knows it, and as an error does.
    name: str
    shown: str
    expression: Expression
    params: list[tuple[str, Any]]
    is_pandas: bool = False


_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


def params_of(function: Any, args: Any, keywords: dict[str, Any]) -> list[tuple[str, Any]]:
    try:
        signature = _signature(function)
    except ValueError:
        return [*(("", arg) for arg in args), *keywords.items()]
    given, params = signature.bind(*args, **keywords).arguments, []
    for name, param in signature.parameters.items():
        if param.kind is param.VAR_POSITIONAL:
            params += [("", arg) for arg in given.get(name, ())]
        elif param.kind is param.VAR_KEYWORD:
            params += given.get(name, {}).items()
        elif name in given or name == "axis":
            params.append((name, given.get(name, param.default)))
    return params


def made(call: Call, mask: Any = None) -> Any:
    placement = _native.place(call.name, call.shown, call.params)
    if placement.state:
        return reductions.promise(placement.state, call)
    result = derived(call.expression, placement, call.shown, mask)
    if call.name in ("argmin", "argmax") and isinstance(call.params[0][1], values.Value):
        vars(result)["_bound"] = call.params[0][1]._sample.shape[dict(call.params)["axis"]]
    return result


def derived(
    expression: Expression, placement: _native.Placement = SAME, shown: str = "", mask: Any = None
) -> Any:
    """The value that each partition makes of its own rows. It may keep only those of a mask."""
    operands = expression.rows
    samples = [it._sample.copy() for it in operands]
    sample = expression.on(samples)
    if isinstance(sample, tuple):
        parts = (Expression(f"{{}}[{at}]", expression) for at in range(len(sample)))
        return tuple(derived(part, placement, shown) for part in parts)
    kinds = {np.ndarray: values.Array, pd.Series: values.Series, pd.DataFrame: values.Frame}
    kind = kinds.get(type(sample))
    is_table = kind is not values.Array
    if not kind or sample.shape.count(0) != 1 or (is_table and len(sample)):
        raise UnsupportedError(f"`{shown}` does not give one result for each distributed row")
    node, order = expression.node(placement, is_table), _order_of(operands, shown)
    if node.rows != operands[0]._node.rows:
        order = _selected(order, mask, shown)
        # So all tables with the same rows have the same index.
        if is_table:
            node = Expression("{}.reset_index(drop=True)", expression).node(placement, is_table)
    if is_table:
        return kind(node, sample.reset_index(drop=True), order)
    result = kind(node, sample, order._replace(keys=None, names=()))
    if sample is samples[0] or sample.base is samples[0]:
        operands[0]._family[:] = [it for it in operands[0]._family if it() is not None]
        operands[0]._family.extend(result._family)
        vars(result)["_family"] = operands[0]._family
    return result


def _order_of(operands: list[values.Value], shown: str) -> values.Order:
    if len({it._order.sorting() for it in operands}) > 1:
        raise UnsupportedError(f"`{shown}` has operands that are sorted differently: sort last")
    tables = [it._order for it in operands if not isinstance(it, values.Array)]
    if len({it.keys is not None and it.keys._node.id for it in tables}) > 1:
        raise UnsupportedError(f"`{shown}` has operands with different indexes: use `to_numpy()`")
    return (tables or [operands[0]._order])[0]


def _selected(order: values.Order, mask: Any, shown: str) -> values.Order:
    if order.keys is None and order.by is None:
        return order
    if mask is None or mask.ndim > 1:
        raise UnsupportedError(f"`{shown}` would lose the keys or the order of the rows: sort last")
    bare = mask._same(values.Order())
    keys, by = (None if it is None else it[bare] for it in (order.keys, order.by))
    return order._replace(keys=keys, by=by)


def array_of(value: values.Value) -> Any:
    if value._is_matrix:
        width = sources.width_of(value._sample)
        return derived(Expression("helpers.matrix({}, {})", value, width), VIEW)
    return value if isinstance(value, values.Array) else derived(Expression("{}.to_numpy()", value))


def numeric(value: Any) -> Any:
    """A column of lists becomes its matrix."""
    return array_of(value) if isinstance(value, values.Value) and value._is_matrix else value


def _numerics(args: Any) -> Any:
    return each(numeric, args) if any(isinstance(it, Rows) for it in leaves(args)) else args


def operate(function: Callable[..., Any], *args: Any) -> Any:
    if not any(isinstance(arg, Rows) for arg in args):
        return function(*args)
    if any(isinstance(arg, values.List) for arg in args):
        raise UnsupportedError("the operators of a list are not distributed: use `to_numpy()`")
    if plain := IN_PLACE.get(function):
        return _in_place(plain, *args)
    return spreading.call(_operate, function, *args)


def _operate(function: Callable[..., Any], *args: Any) -> Any:
    symbol, args = SYMBOLS[function], joins.aligned(_numerics(args))
    template = f"({{}} {symbol} {{}})" if len(args) == 2 else f"({symbol}({{}}))"
    name = "matmul" if symbol == "@" else "ufunc"
    return made(Call(name, symbol, Expression(template, *args), [("", arg) for arg in args]))


def _in_place(function: Callable[..., Any], target: Any, operand: Any) -> Any:
    result = operate(function, target, operand)
    if isinstance(target, values.Array):
        _overwrite(target, result)
    elif isinstance(target, values.Value) and type(result) is type(target):
        target._become(result)
        vars(target)["_order"] = result._order
    elif isinstance(target, np.ndarray | pd.Series | pd.DataFrame):
        raise UnsupportedError(
            f"`{SYMBOLS[function]}=` would put distributed rows in a local value"
        )
    else:
        return result
    return target


def _overwrite(target: values.Value, result: Any) -> None:
    result = array_of(result)
    if result._sample.shape != target._sample.shape:
        raise ValueError(f"{result!r} does not fit in {target!r}")
    is_cast = result.dtype != target.dtype
    target._become(result.astype(target.dtype, casting="same_kind") if is_cast else result)


def ufunc(own: np.ufunc, method: str, /, *args: Any, **keywords: Any) -> Any:
    shown = own.__name__ + f".{method}" * (method != "__call__")
    if method == "reduce" and own in _FOLDS:
        return function(_FOLDS[own], *args, **(keywords if args[1:] else {"axis": 0, **keywords}))
    if method == "__call__" and len(args) == own.nin + 1:
        args, keywords["out"] = args[:-1], args[-1]
    if isinstance(out := next(iter(leaves(keywords.get("out")))), values.Array):
        _overwrite(out, ufunc(own, method, *args, **{**keywords, "out": None}))
        return out
    if own is np.subtract and method == "at":
        # Times one of the target's type first, so that narrow and unsigned integers do not wrap.
        own, args = np.add, (*args[:2], -np.multiply(args[2], args[0].dtype.type(1)))
    if method == "at" or out is not None:
        return _ufunc(own, method, shown, *args, **keywords)
    return spreading.call(_ufunc, own, method, shown, *args, **keywords)


def _ufunc(own: np.ufunc, method: str, shown: str, /, *args: Any, **keywords: Any) -> Any:
    args = joins.aligned(_numerics(args))
    keywords = {name: it for name, it in keywords.items() if it is not None}
    callee = own if method == "__call__" else Expression(f"{{}}.{method}", own)
    plain = "ufunc" if own.signature is None else own.__name__
    params = [*(("", arg) for arg in args), *keywords.items()]
    if method == "accumulate" and "axis" not in keywords:
        params.append(("axis", args[1] if args[1:] else 0))
    elif method == "at":
        params.append(("ufunc", own))
    name = plain if method == "__call__" else method
    return made(Call(name, shown, Expression.call(callee, args, keywords), params))


def function(own: Any, /, *args: Any, **keywords: Any) -> Any:
    """One of NumPy's, of SciPy's or of pandas'."""
    if not any(isinstance(it, Rows) for it in leaves((args, keywords))):
        return own(*args, **keywords)
    if special := statistics.FUNCTIONS.get(own) or reshaping.FUNCTIONS.get(own):
        return heeding(own.__name__, special, *args, **keywords)
    if isinstance(out := keywords.get("out"), values.Array):
        _overwrite(out, function(own, *args, **{**keywords, "out": None}))
        return out
    if own is np.nan_to_num and not dict(params_of(own, args, keywords)).get("copy", True):
        _overwrite(args[0], function(own, args[0], True, *args[2:], **_without(keywords, "copy")))
        return args[0]
    if keywords.get("out") is not None:
        return _function(own, *args, **keywords)
    return spreading.call(_function, own, *args, **keywords)


def _without(keywords: dict[str, Any], name: str) -> dict[str, Any]:
    return {own: it for own, it in keywords.items() if own != name}


def heeding(shown: str, special: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Calls what stands in for a function of a library, and may lack some of its options."""
    try:
        _signature(special).bind(*args, **keywords)
    except TypeError as error:
        raise UnsupportedError(
            f"`{shown}` is not distributed with these arguments: {error}"
        ) from None
    return special(*args, **keywords)


def _function(own: Any, /, *args: Any, **keywords: Any) -> Any:
    name, first = own.__name__, args[0] if args else None
    if (
        name in ("array", "asarray")
        and type(first) in (list, tuple)
        and not args[1:]
        and not keywords
    ):
        return function(np.stack, first)
    if isinstance(first, values.Value):
        if name in ("shape", "ndim", "size") and len(args) == 1:
            return getattr(numeric(first), name)
        if name in ("stack", "vstack") and len(args) + len(keywords) == 1:
            if (rows := array_of(first)).ndim > 1 and rows._axis == 0:
                return values.Array(rows._node, rows._sample, rows._order)
        if name in ("array", "asarray", "asanyarray", "ascontiguousarray"):
            args, name = (array_of(first), *args[1:]), "copy" if name == "array" else name
    if not own.__module__.startswith("pandas"):
        args = _numerics(args)
    if name == "isin" and args[1:] and isinstance(args[1], Rows):
        args = (args[0], collecting.bounded(groups.unique(args[1]), "`isin`"), *args[2:])
    if name == "to_datetime" and not pd.api.types.is_numeric_dtype(args[0]._sample):
        # pandas would take the format from the first row of each block.
        keywords = {"format": "ISO8601", **keywords}
    expression = Expression.call(own, args, keywords)
    if name == "to_numeric":
        expression = Expression("{}.astype('float64')", expression)
    return made(Call(name, own.__name__, expression, params_of(own, args, keywords)))
