"""What code under `weld.fuse` calls for an operation on a distributed value.

So it also reaches what no method of the value could: `local[distributed]`, or `pd.merge`.
"""

from __future__ import annotations

import builtins
import operator
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from weld import _native
from weld._cluster import indexing, joins, operations, promises, values
from weld._cluster.expressions import SYMBOLS
from weld._jit import JitFunction

getitem, setitem, setattr = indexing.item, indexing.store, builtins.setattr

_KNOWN: dict[Any, Callable[..., Any]] = {
    **{it: it for it in (getitem, setitem, setattr, len, isinstance)},
    **{it: partial(operations.operate, it) for it in (*SYMBOLS, *operations.IN_PLACE)},
    abs: partial(operations.operate, operator.abs),
    pd.DataFrame: partial(operations.heeding, "DataFrame", joins.frame),
    pd.Series: partial(operations.heeding, "Series", joins.series),
    pd.concat: partial(operations.heeding, "concat", joins.concat),
    pd.merge: joins.merge,
}


def resolve(function: Any) -> Callable[..., Any] | None:
    """What to call in its place. Without that, it runs as any other function does."""
    if isinstance(function, values.Method):
        # A query reads its caller's variables, which must then hold their values.
        return None if function.is_named("query") else function.later
    if isinstance(function, JitFunction):
        return function
    if isinstance(function, np.ufunc):
        return partial(operations.ufunc, function, "__call__")
    if not isinstance(function, _FUNCTIONS):
        return None
    owner, name = getattr(function, "__self__", None), function.__name__
    if isinstance(owner, _native.Remote):
        return function
    if isinstance(owner, np.ufunc):
        return partial(operations.ufunc, owner, name)
    if isinstance(owner, np.ndarray) and name in ("dot", "searchsorted", "take"):
        return partial(operations.function, getattr(np, name), owner)
    if isinstance(owner, pd.DataFrame) and name == "merge":
        return partial(joins.merge, owner)
    if owner is not None and not isinstance(owner, types.ModuleType):
        return None
    is_librarys = f"{function.__module__}.".startswith(("numpy.", "pandas.", "scipy.special."))
    return _KNOWN.get(function, partial(operations.function, function) if is_librarys else None)


_FUNCTIONS = (type, types.BuiltinFunctionType, types.FunctionType, types.MethodType, type(np.sum))


def call(
    resolved: Callable[..., Any], args: Any, keywords: dict[str, Any] | None, may_defer: bool
) -> tuple[Any, bool]:
    """The result, and whether that is a promise."""
    result = resolved(*args, **keywords or {})
    if not isinstance(result, promises.Promise):
        return result, False
    if may_defer and result.may_wait:
        result.wait()
    elif not result.target:
        return result(), False
    elif not result.may_wait:
        return promises.now(result), False
    else:
        result()
    return result, True
