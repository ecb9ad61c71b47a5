"""Times one program's contenders with the harness, and formats the table."""

from __future__ import annotations

import importlib
import itertools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numba
import numpy as np

from harness import Call, figure, measure
from harness.check import Expected
from harness.measure import Outcome
from harness.process import Failure, isolated
from plain.program import Arguments, Function, Program
from plain.same import SameChanges, SameResult

JIT, IR, NUMBA, PRANGE, CPYTHON = "weld.jit", "IR", "numba", "prange", "CPython"

# A smaller container is passed several times in a row, since one call is too short to time.
LEAST_TIMED_ELEMENTS = 100_000


@dataclass(frozen=True)
class Row:
    label: str
    program: Program
    size: int
    # The first is the reference.
    peers: tuple[str, ...]

    @property
    def repeats(self) -> int:
        return max(1, LEAST_TIMED_ELEMENTS // self.size) if CPYTHON in self.peers else 1


def warm_up_numba() -> None:
    """Its first compilation loads much, which the forked processes then inherit."""
    numba.njit(lambda: np.zeros(1))()


def _call(row: Row, args: Arguments, prepare: Callable[[], Function]) -> Call:
    function, turns, repeats = prepare(), itertools.count(1), row.repeats

    def call() -> Any:
        for _ in range(repeats - 1):
            function(*args)
        result = function(*args)
        return (next(turns) * repeats, args[0]) if row.program.changes_first_argument else result

    return call


def _converting(program: Program, function: Function) -> Function:
    return lambda *args: function(*program.for_numba(*args))


def _contenders(program: Program) -> dict[str, Callable[[], Function]]:
    """What gives each one's function, in the process that will time it."""
    plain = program.plain()
    contenders: dict[str, Callable[[], Function]] = {
        JIT: lambda: importlib.import_module("weld").jit(plain),
        NUMBA: partial(_converting, program, numba.njit(plain)),
        CPYTHON: lambda: plain,
    }
    if program.prange:
        contenders[PRANGE] = partial(_converting, program, program.prange)
    if program.in_ir:
        contenders[IR] = program.in_ir
    return contenders


def _timed(row: Row) -> Outcome:
    args = row.program.make(row.size, np.random.default_rng(0))
    contenders = _contenders(row.program)
    reference = contenders[row.peers[0]]()
    expected: Expected
    if row.program.changes_first_argument:
        expected = SameChanges(reference, args)
    else:
        expected = SameResult(reference(*args))
    calls: dict[str, Callable[[], Call]] = {
        name: partial(_call, row, args, contenders[name])
        for name in (JIT, *row.peers)
        if name in contenders
    }
    timings = measure.interleave(calls, expected, lambda: None)
    if CPYTHON in row.peers and row.repeats == 1:
        # The first call after a fork copies the pages of all these objects, which hides the rest.
        timings[JIT].first_call_ms = None
    return Outcome(row.label, "", timings=timings)


def _isolated(row: Row) -> Outcome:
    try:
        return isolated(_timed, row)
    except Failure as failure:
        return Outcome(row.label, "", error=str(failure))


def _ratio(outcome: Outcome, peer: str) -> float | None:
    times = outcome.medians
    return times[peer] / times[JIT] if peer in times and JIT in times else None


def _compile_ms(outcome: Outcome) -> float | None:
    timing = outcome.timings.get(JIT)
    if timing is None or timing.first_call_ms is None:
        return None
    return max(0.0, timing.first_call_ms - timing.ms)


def _line(label: str, cells: list[str]) -> str:
    return f"{label:26}" + "".join(f"{cell:>12}" for cell in cells)


def heading(name: str, peers: tuple[str, ...]) -> str:
    return _line(name, [JIT, *peers, *(f"{peer}/jit" for peer in peers), "compile"])


def _row_text(row: Row, outcome: Outcome) -> str:
    errors = {name: timing.error for name, timing in outcome.timings.items() if timing.error}
    cells = {name: figure(ms / row.repeats) for name, ms in outcome.medians.items()}
    cells |= dict.fromkeys(errors, "FAILED")
    if outcome.error:
        errors["setup"] = outcome.error
    times = [cells.get(name, "-") for name in (JIT, *row.peers)]
    ratios = [figure(ratio) if (ratio := _ratio(outcome, peer)) else "-" for peer in row.peers]
    compile_ms = "-" if (ms := _compile_ms(outcome)) is None else f"{ms:.0f}"
    text = _line(row.label, [*times, *ratios, compile_ms]) + "  NOISY" * outcome.noisy
    for name, error in errors.items():
        text += f"\n  {name} FAILED: " + "\n    ".join(error.strip().splitlines()[:8])
    return text


def print_row(row: Row) -> Outcome:
    """Times the row. A failure is a part of its outcome."""
    outcome = measure.with_foreign_load(partial(_isolated, row))
    print(_row_text(row, outcome), flush=True)
    return outcome


def summary(name: str, outcomes: list[Outcome]) -> str:
    failed = sum(outcome.failed for outcome in outcomes)
    lines = [name + f" ({failed} FAILED)" * bool(failed)]
    for peer in (NUMBA, PRANGE, IR, CPYTHON):
        if ratios := {each.name: ratio for each in outcomes if (ratio := _ratio(each, peer))}:
            mean = statistics.geometric_mean(ratios.values())
            worst = min(ratios, key=ratios.__getitem__)
            lines.append(
                f"  {peer + '/jit':12} geometric mean {figure(mean)} over {len(ratios)},"
                f" worst {figure(ratios[worst])} ({worst})"
            )
    if compiles := {each.name: ms for each in outcomes if (ms := _compile_ms(each)) is not None}:
        median = statistics.median(compiles.values())
        worst = max(compiles, key=compiles.__getitem__)
        lines.append(
            f"  {'compile':12} median {median:.0f} ms, worst {compiles[worst]:.0f} ms ({worst})"
        )
    return "\n".join(lines)
