"""`DataFrame.query`, as the mask that its text stands for."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any

import pandas as pd

from weld import _query
from weld._cluster import ordering, values
from weld._errors import UnsupportedError

_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "divide": operator.truediv,
    "equal": operator.eq,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "invert": operator.invert,
    "isin": lambda a, b: a.isin(b if pd.api.types.is_list_like(b) else [b]),
    "less": operator.lt,
    "less_equal": operator.le,
    "multiply": operator.mul,
    "negative": operator.neg,
    "not_equal": operator.ne,
    "subtract": operator.sub,
}


def query(frame: values.Value, expr: str, *, local_dict: Any = None) -> Any:
    def value_of(tree: _query.Tree) -> Any:
        match tree:
            case "column", label:
                return ordering.column(frame, label)
            case "constant", value:
                return value
            case "variable", name:
                return variables[name]
        first, *rest = map(value_of, tree[1:])
        if tree[0] in ("equal", "not_equal") and isinstance(rest[0], list):
            return first.isin(*rest) if tree[0] == "equal" else ~first.isin(*rest)
        return _OPERATORS[tree[0]](first, *rest)

    if not (parsed := _query.parse(expr)):
        raise UnsupportedError(f"`query` is not distributed for {expr!r}: select by a mask")
    caller = sys._getframe()
    while caller.f_back and caller.f_globals["__name__"].startswith("weld."):
        caller = caller.f_back
    variables = {**caller.f_globals, **caller.f_locals} if local_dict is None else local_dict
    if unknown := parsed[1] - variables.keys():
        raise pd.errors.UndefinedVariableError(min(unknown), is_local=True)
    return frame[value_of(parsed[0])]
