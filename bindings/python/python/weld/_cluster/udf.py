"""A plain function of one row as a function of Spark SQL."""

from __future__ import annotations

import functools
import inspect
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import BooleanType, DataType, DoubleType, LongType, StringType

from weld._cluster import shipping, tasks
from weld._errors import UnsupportedError
from weld._jit import JitFunction, jit

_TYPES = {"bool": BooleanType(), "int": LongType(), "float": DoubleType(), "str": StringType()}


def udf(function: Callable[..., Any], returns: DataType | str | None = None) -> Any:
    """Compile a function of numbers and text, in the subset of `weld.jit`, for Spark SQL.

    A null argument gives null without a call, unless its parameter is annotated as `X | None`. A
    result of `None` is null.

    Args:
        returns: Spark's type of the result. By default it follows from the function's annotation,
            or else from its code on floats, or on text.
    """
    function = jit(function).__wrapped__
    rows = _Rows(function)
    kind = DataType.fromDDL(returns) if isinstance(returns, str) else returns or rows.usual_type()
    evaluate = functools.partial(_evaluate, shipping.dumps(rows), to_arrow_type(kind))

    def on_columns(*columns: pa.Array) -> pa.Array:
        return evaluate(columns)

    on_columns.__name__, on_columns.__doc__ = function.__name__, function.__doc__
    return functions.arrow_udf(on_columns, kind)


def _evaluate(pickled: bytes, kind: pa.DataType, columns: tuple[pa.Array, ...]) -> pa.Array:
    tasks.settle()
    results = tasks.load_function(pickled)(columns)
    # Arrow would write and parse text, and take any number for a truth value.
    is_cast = results.type != kind and results.null_count < len(results)
    if is_cast and (pa.string() in (results.type, kind) or kind == pa.bool_()):
        raise TypeError(f"the function gives {results.type}, and not {kind}")
    return results.cast(kind)


def _parts_of(annotation: Any) -> list[str]:
    """The names of the types of a union."""
    if isinstance(annotation, str):
        return annotation.replace("Optional[", "None|").replace(" ", "").strip("]").split("|")
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    parts = typing.get_args(annotation) if is_union else [annotation]
    return ["None" if it is type(None) else getattr(it, "__name__", "") for it in parts]


def _named_type(annotation: Any) -> str | None:
    """Of a union of numbers, the widest."""
    return next((it for it in reversed(_TYPES) if it in _parts_of(annotation)), None)


class _Rows:
    """Calls the function on each row of some columns, in a compiled loop."""

    def __init__(self, function: Callable[..., Any]) -> None:
        signature = inspect.signature(function)
        self._function, self._returns = function, _named_type(signature.return_annotation)
        params = [it for it in signature.parameters.values() if it.kind is not it.KEYWORD_ONLY]
        if not params:
            raise UnsupportedError(
                f"`{function.__name__}` is no function of a row: it takes nothing"
            )
        self._takes_null = ["None" in _parts_of(it.annotation) for it in params]
        self._annotated = [_named_type(it.annotation) for it in params if it.default is it.empty]
        self._loops: dict[Any, tuple[JitFunction[..., Any], str]] = {}

    def usual_type(self) -> DataType:
        if self._returns:
            return _TYPES[self._returns]
        errors = []
        for guess in ("float", "str", "int"):
            kinds = tuple((it or guess, False) for it in self._annotated)
            samples = [[""] if it == "str" else np.zeros(1, it) for it, _ in kinds]
            try:
                return _TYPES[self._loop(kinds, [part for it in samples for part in (it, None)])[1]]
            except UnsupportedError as error:
                errors.append(error)
        errors[0].add_note("Annotate the function, or give `returns`, if it takes other types.")
        raise errors[0]

    def __call__(self, columns: tuple[pa.Array, ...]) -> pa.Array:
        kinds = tuple((_kind_of(it.type), bool(it.null_count)) for it in columns)
        args, count = [], len(columns[0])
        for column, (kind, has_null) in zip(columns, kinds, strict=True):
            is_known, is_object = None, kind in ("str", "list")
            if has_null:
                blank = {"str": "", "list": [], "bool": False}.get(kind, 0)
                is_known, column = np.asarray(column.is_valid()), column.fill_null(blank)
            args += [column.to_pylist() if is_object else np.asarray(column), is_known]
        loop, kind = self._loop(kinds, args)
        results = [""] * count if kind == "str" else np.zeros(count, kind)
        is_null = np.zeros(count, bool)
        loop(results, is_null, *args)
        mask = is_null if is_null.any() else None
        return pa.array(results, pa.string() if kind == "str" else None, mask=mask)

    def _loop(
        self, kinds: tuple[tuple[str, bool], ...], args: list[Any]
    ) -> tuple[JitFunction[..., Any], str]:
        """For each kind of column, and whether it has a null. It also gives the kind of result."""
        if kinds not in self._loops:
            is_null = np.zeros(0, bool)
            rows = [1, *(2 + at for at, it in enumerate(args) if it is not None)]
            found = self._defined(kinds, "results.append(result)")._states(
                ([], is_null, *args), rows
            )
            fields = [] if isinstance(found, str) else [it[3] for it in found if it[1] == [0]]
            if not fields or len(fields[0]) != 1 or fields[0] == ["object"]:
                reason = found if isinstance(found, str) else "it gives no number or text"
                raise UnsupportedError(
                    f"`{self._function.__name__}` is no function of a row: {reason}"
                )
            self._loops[kinds] = (
                self._defined(kinds, "results[i] = result"),
                fields[0][0].rstrip("64"),
            )
        return self._loops[kinds]

    def _defined(self, kinds: tuple[tuple[str, bool], ...], store: str) -> JitFunction[..., Any]:
        params, needed, args = [], ["True"], []
        for at, (kind, has_null) in enumerate(kinds):
            params += [f"x{at}", f"known{at}"]
            # Python's own numbers do not wrap.
            args.append(f"x{at}[i]" if kind in ("str", "list") else f"{kind}(x{at}[i])")
            if has_null and self._takes_null[at : at + 1] == [True]:
                args[-1] += f" if known{at}[i] else None"
            elif has_null:
                needed.append(f"known{at}[i]")
        text = f"""def rows(results, is_null, {", ".join(params)}):
    for i in range(len(is_null)):
        result = function({", ".join(args)}) if {" and ".join(needed)} else None
        if result is None:
            is_null[i] = True
        else:
            {store}
    return ()
"""
        return jit(shipping.define(text, "udf.py", {"function": self._function}))


def _kind_of(kind: pa.DataType) -> str:
    tests = {"bool": pa.types.is_boolean, "int": pa.types.is_integer, "float": pa.types.is_floating}
    tests |= {"str": lambda it: it in (pa.string(), pa.large_string()), "list": pa.types.is_list}
    if name := next((name for name, test in tests.items() if test(kind)), None):
        return name
    raise UnsupportedError(f"a compiled UDF takes numbers, text and arrays, not {kind}: cast it")
