"""A jitted function with distributed arguments.

Python runs it on the driver, but for its loops over those rows, which executors compile.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import types
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from weld import _native, _source
from weld._cluster import (
    groups,
    iterations,
    operations,
    ordering,
    outlining,
    row_loops,
    shipping,
    spreading,
    values,
)
from weld._cluster.containers import Container
from weld._cluster.row_loops import Iterated
from weld._jit import JitFunction
from weld._nests import leaves


def call(function: types.FunctionType, args: Any, keywords: dict[str, Any] | None) -> Any:
    with contextlib.ExitStack() as stack:
        result = _Driver(function, stack).run(*args, **keywords or {})
    for part in leaves(result):
        if isinstance(part, row_loops.Lost):
            part.refuse()
    return result


class _Driver:
    def __init__(self, function: types.FunctionType, stack: contextlib.ExitStack) -> None:
        self._function, self._stack = function, stack
        self._outline = outlining.outline(function)
        self._variables = shipping.variables_of(function)
        # The loops that have run in this iteration, if Weld has made a loop's cache for them.
        self._done: set[int] = set()
        self._own: iterations.Iterations | None = None

    def run(self, /, *args: Any, **keywords: Any) -> Any:
        function, variables = self._function, {**self._variables, outlining.DRIVER: self}
        own = shipping.define(self._outline.text, function.__code__.co_filename, variables)
        own.__defaults__, own.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        return own(*args, **keywords)

    def is_distributed(self, rows: Any) -> bool:
        return isinstance(rows, Iterated | Container | values.Series | values.Array)

    def loop(self, number: int, rows: Any, known: dict[str, Any], names: list[str]) -> list[Any]:
        """The values of some variables after it."""
        self._note(number)
        variables = self._variables | known
        loop = self._outline.loops[number]
        loop = loop._replace(shared=loop.shared | self._variables.keys())
        variables |= row_loops.run(self._function, loop, Iterated.of(rows), variables)
        return [variables.get(name, row_loops.Lost(name)) for name in names]

    def _note(self, number: int) -> None:
        """A loop that runs again has its rows cached, as in `weld.loop`."""
        if number in self._done:
            self._done.clear()
            if self._own:
                self._own.advance()
            elif not iterations.running.get():
                self._own = iterations.Iterations()
                self._stack.enter_context(self._own.run())
        self._done.add(number)

    def comprehension(
        self, number: int, rows: Any, known: dict[str, Any], empty: Any, plain: Callable[[Any], Any]
    ) -> Any:
        if not self.is_distributed(rows):
            return plain(rows)
        # Each key comes once, so that any order gives the same dict.
        loop = self._outline.loops[number]
        of_keys = isinstance(rows, Container) and isinstance(loop.target, ast.Name)
        if loop.keeps_keys and (of_keys or isinstance(rows, Iterated) and rows.is_of_items):
            return plain(rows)
        return self.loop(number, rows, {**known, outlining.RESULT: empty}, [outlining.RESULT])[0]

    def view(self, subject: Any, name: str) -> Any:
        if not isinstance(subject, Container):
            return getattr(subject, name)
        return lambda: Iterated(
            subject._items(name), lambda: getattr(subject, name)(), name == "items"
        )

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        given = leaves((args, keywords))
        if not any(isinstance(it, _native.Remote | Iterated | values.Count) for it in given):
            return function(*args, **keywords)
        plain = function.__wrapped__ if isinstance(function, JitFunction) else function
        if type(plain) is types.FunctionType and _source.is_users(plain):
            return _Driver(plain, self._stack).run(*args, **keywords)
        first = args[0] if args else None
        if function is len and isinstance(first, values.Value):
            return values.Shape(first)[0]
        if function is range and isinstance(args[-1], values.Count) and args[:-1] in [(), (0,)]:
            return Iterated(args[-1], functools.partial(range, *args))
        if function is zip and all(map(self.is_distributed, args)):
            return Iterated(tuple(Iterated.of(it).items for it in args))
        if function is enumerate and self.is_distributed(first) and len(args) + len(keywords) == 1:
            return Iterated((None, Iterated.of(first).items))
        if function in (sum, min, max, any, all) and self.is_distributed(first) and not keywords:
            if isinstance(items := Iterated.of(first).items, values.Value):
                return _folded(function, items, *args[1:])
        if function in (np.zeros, np.empty, np.ones, np.full):
            shape = tuple(first) if isinstance(first, tuple | values.Shape) else (first,)
            if isinstance(shape[0], values.Count):
                return _filled(function, shape, args[1:], keywords)
        if function in (set, Counter) and len(given) == 1 and isinstance(first, values.Value):
            return _tallied(function, first)
        if function is sorted and isinstance(first, Container):
            return sorted(first._local, **keywords)
        return function(*args, **keywords)


def _folded(function: Any, items: values.Value, *start: Any) -> Any:
    if function in (min, max) and isinstance(items, values.Series) and items.dtype.kind in "fO":
        # Python passes over a NaN too, unless that comes first.
        result = getattr(items, function.__name__)()
        if result != result and not len(items):
            raise ValueError(f"{function.__name__}() iterable argument is empty")
    else:
        result = getattr(operations.array_of(items), function.__name__)(axis=0)
    result = result.item() if isinstance(result, np.generic) else result
    return start[0] + result if start else result


def _tallied(kind: Any, items: values.Value) -> Container:
    series = ordering.series_of(items)
    keys, counts = groups.aggregated([series], [groups.Aggregate(series, "size")], dropna=False)
    frame = ordering.numbered([keys["k0"], *counts[: kind is Counter]])
    return Container(frame._same(values.Order(by=keys, ascending=(True,))), kind())


def _filled(function: Any, shape: tuple[Any, ...], args: Any, keywords: dict[str, Any]) -> Any:
    """An array with a row for each distributed one."""
    row = (np.zeros if function is np.empty else function)(shape[1:], *args, **keywords)
    return spreading.repeated(row, shape[0].rows)
