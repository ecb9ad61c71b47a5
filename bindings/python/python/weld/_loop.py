"""`weld.loop`."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from weld import _native
from weld._cluster.iterations import Iterations
from weld._errors import UnsupportedError, checked_count
from weld._fuse import FusedFunction, fuse
from weld._graph import compute
from weld._jit import JitFunction
from weld._nests import leaves
from weld._report import Report, counted
from weld._split.freezing import Freezer

S = TypeVar("S")

_SECONDS_BETWEEN_DISPLAYS = 0.2


class Loop:
    """Iterate `state = body(state)` while `condition(state)` holds, and give the last state.

    The state is any nest of arrays and numbers. The body is fused, and may read local data or
    tables on Spark. There, its aggregates share one pass, and what does not depend on the state is
    prepared once and cached until the loop ends.

    Args:
        objective: Whether the partitions and the fan-in are chosen for least `"time"`, or for least
            `"cost"`, which is the time times the cores that it takes.
        partitions: How many the cache has, in place of that choice.
        fan_in: How many states each task of the aggregation tree combines.
        progress: Whether to show the iterations on standard error. By default on a terminal.
    """

    def __init__(self) -> None:
        self._last: tuple[Iterations, float] | None = None

    def __call__(
        self,
        initial: S,
        condition: Callable[[S], Any],
        body: Callable[[S], S],
        *,
        objective: Literal["time", "cost"] = "time",
        partitions: int | None = None,
        fan_in: int | None = None,
        progress: bool | None = None,
    ) -> S:
        if objective not in ("time", "cost"):
            raise ValueError(f"the objective is 'time' or 'cost', not {objective!r}")
        for name, count, least in [("partitions", partitions, 1), ("fan_in", fan_in, 2)]:
            if count is not None:
                checked_count(name, count, least)
        for name, function in [("condition", condition), ("body", body)]:
            if not callable(function):
                raise TypeError(f"the {name} must be a function, not {type(function).__name__}")
        own, step, state = Iterations(objective == "cost", partitions, fan_in), _step(body), initial
        own.settings = _reached(condition, body)
        compute(own.settings)
        display = _Display(sys.stderr.isatty() if progress is None else progress)
        try:
            with own.run():
                for done in itertools.count(1):
                    own.state = _local(state)
                    compute(own.state)
                    if not condition(state):
                        return state
                    state = step(state)
                    own.advance()
                    display.update(done)
        finally:
            self._last = own, display.end()
        raise AssertionError

    def explain(self) -> Report:
        """Show what the last loop did: its passes, its caches, and the layout that it chose."""
        if not self._last:
            return Report("no loop has run")
        own, seconds = self._last
        iterations = len(own.passes) - 1
        lines = [f"{counted(iterations, 'iteration')} in {seconds:.2f} s"]
        if not any(own.passes):
            return Report(f"{lines[0]}, on this machine")
        for noun, counts in [("passes over the data", own.passes), ("compilations", own.compiles)]:
            lines.append(f"{noun}: {counts[0]} in the first, {sum(counts[1:])} after it")
        return Report("\n".join(lines + [cache.explain() for cache in own.ended]))


def _step(body: Callable[[Any], Any]) -> Callable[[Any], Any]:
    if isinstance(body, JitFunction):
        return body
    return (body if isinstance(body, FusedFunction) else fuse(body))._repeated


def _reached(*functions: Any) -> list[Any]:
    """The values that they read, also through Weld's decorators."""
    survey = Freezer()
    survey.freeze(functions)
    for value in survey.reached:
        if isinstance(value, FusedFunction | JitFunction):
            survey.freeze(value.__wrapped__)
    return survey.reached


def _local(state: Any) -> list[Any]:
    parts = leaves(state)
    if any(isinstance(part, _native.Remote) for part in parts):
        raise UnsupportedError("the state of a loop lies on the driver: reduce or `collect()` it")
    return parts


class _Display:
    def __init__(self, is_on: bool) -> None:
        self._is_on, self._done = is_on, 0
        self._start = self._shown = time.perf_counter()

    def update(self, done: int) -> None:
        self._done = done
        if self._is_on and time.perf_counter() - self._shown > _SECONDS_BETWEEN_DISPLAYS:
            self._show("")

    def end(self) -> float:
        """The seconds in all."""
        if self._is_on and self._done:
            self._show("\n")
        return time.perf_counter() - self._start

    def _show(self, end: str) -> None:
        self._shown = time.perf_counter()
        seconds = self._shown - self._start
        text = f"iteration {self._done:,}: {seconds:.1f} s, {seconds / self._done:.3g} s each"
        print(f"\r{text:<50}", end=end, file=sys.stderr, flush=True)


loop = Loop()
