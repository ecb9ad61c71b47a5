"""Contenders that are called in the process that times them."""

from __future__ import annotations

import ctypes
import time
import types
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numba

import weld
from cells import program
from cells.answers import Answer
from cells.case import Case, Function
from cells.data import Data
from cells.memory import Meter, release_unused
from cells.tools import Tools
from cells.turns import Contender
from harness import Call, abi, peers
from harness.check import Expected
from harness.measure import LIBRARY, time_call
from harness.process import Failure

# Threads cannot repay waking them below the first, and cannot lose above the second.
THREADED_FROM, UNTHREADED_TO = 10_000, 1_000_000


class Direct:
    adapts = False

    def __init__(self, call: Call, answer: Expected) -> None:
        self._call, self._answer = call, answer
        self._meter = Meter()

    def checked_ms(self) -> float:
        self._meter.start()
        return time_call(self._call, self)

    def check(self, result: Any) -> None:
        self._meter.stop()  # Before checking takes memory of its own.
        self._answer.check(result)
        release_unused()

    def total_ms(self, calls: int) -> float:
        call = self._call
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return 1e3 * (time.perf_counter() - start)

    def peak_bytes(self) -> int:
        return self._meter.peak_bytes

    def note(self) -> str:
        return ""


class FromPython(Direct):
    adapts = True
    _answer: Answer

    def checked_ms(self) -> float:
        before = weld.stats()
        ms = super().checked_ms()
        self._counts = {name: count - before[name] for name, count in weld.stats().items()}
        return ms

    def check(self, result: Any) -> None:
        super().check(result)
        self._answer.check_form(result)

    def note(self) -> str:
        if self._counts["fallbacks"]:
            return "fallback"
        return "" if self._counts["runs"] else "not compiled"


class FromC(Direct):
    def __init__(self, body: str, data: Data, answer: Answer, tools: Tools) -> None:
        columns = data.native_columns()
        source = program.source(body, columns, "vec[i8]")
        compiled = abi.Program(tools.lib, source, tools.result_type(source), columns, peers.THREADS)
        repeat = ctypes.CDLL(str(tools.repeater)).repeat
        repeat.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int64]
        self._repeat = partial(repeat, *compiled.handles)
        self._compile_ms = compiled.compile_ms
        super().__init__(compiled, answer)

    def checked_ms(self) -> float:
        return self._compile_ms + super().checked_ms()

    def total_ms(self, calls: int) -> float:
        start = time.perf_counter()
        if code := self._repeat(calls):
            raise Failure(f"run error {code}")
        return 1e3 * (time.perf_counter() - start)


def _rebound(function: Function, **names: Any) -> Function:
    """A copy that sees other values for some of its globals."""
    scope = function.__globals__ | names
    return types.FunctionType(function.__code__, scope, closure=function.__closure__)


def plain(function: Function) -> Function:
    """With `range` for `prange`, and without the annotations of the functions that it calls."""
    scope = function.__globals__
    used = {name: scope[name] for name in function.__code__.co_names if name in scope}
    bare = {k: v.__wrapped__ for k, v in used.items() if isinstance(v, weld.SplittableFunction)}
    return _rebound(function, prange=range, **bare)


def _numba(case: Case, kernel: Function, data: Data, is_threaded: bool) -> Call:
    function = _rebound(plain(kernel), prange=numba.prange)
    # The cache saves compiling again at each size. It tells functions apart by name alone.
    function.__qualname__ = f"{case.name}_{is_threaded}"
    # It warns of a kernel with no parallel loop, which is then just the serial peer.
    warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)
    options = {"error_model": "numpy", "fastmath": {"reassoc"}, "cache": True}
    return partial(numba.njit(function, parallel=is_threaded, **options), *data.columns.values())


def _jax(function: Function, data: Data) -> Call:
    def traced(numpy: Any, **arrays: Any) -> Any:
        return _rebound(plain(function), np=numpy)(**arrays)

    return peers.jax(traced)(data.columns)


def _polars(query: Function, data: Data, engine: str) -> Call:
    import polars

    frames = [polars.from_arrow(table).lazy() for table in data.tables().values()]
    return partial(query(polars, *frames).collect, engine=engine)


def _peers(case: Case, data: Data, size: int) -> dict[str, Callable[[], Call]]:
    calls: dict[str, Callable[[], Call]] = {}
    if kernel := case.plain if case.numba is True else case.numba or case.loop:
        if size <= UNTHREADED_TO:
            calls["numba"] = partial(_numba, case, kernel, data, False)
        if size >= THREADED_FROM:
            calls["numba threads"] = partial(_numba, case, kernel, data, True)
    if function := case.plain if case.jax is True else case.jax:
        calls["jax"] = partial(_jax, function, data)
    # Polars' engines stand apart, since trying both in one process would blur its peak memory.
    if case.polars:
        calls["polars"] = partial(_polars, case.polars, data, "in-memory")
    if case.polars and size >= THREADED_FROM:
        calls["polars streaming"] = partial(_polars, case.polars, data, "streaming")
    if sql := case.sql:
        calls["duckdb"] = lambda: peers.duckdb_call(sql, data.tables())
    return calls


def contenders(
    case: Case, size: int, data: Data, arguments: list[Any], answer: Answer, tools: Tools
) -> dict[str, Callable[[], Contender]]:
    """What makes each one, in the process that will time it."""

    def direct(prepare: Callable[[], Call]) -> Contender:
        return Direct(prepare(), answer)

    def from_python(decorator: Function, function: Function, values: list[Any]) -> Contender:
        return FromPython(partial(decorator(function), *values), answer)

    def library() -> Call:
        return partial(plain(case.plain), *arguments)

    calls = {LIBRARY: library, **_peers(case, data, size)}
    made: dict[str, Callable[[], Contender]] = {k: partial(direct, v) for k, v in calls.items()}
    if case.python == "jit":
        made["jit"] = partial(from_python, weld.jit, plain(case.plain), arguments)
    elif case.python:
        made[case.python] = partial(from_python, weld.fuse, case.plain, arguments)
    if case.loop:
        made["jit"] = partial(from_python, weld.jit, plain(case.loop), [*data.columns.values()])
    if case.weld:
        made["c"] = partial(FromC, case.weld, data, answer, tools)
    return made
