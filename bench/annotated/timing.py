"""Times one program plain and fused, and measures the memory of each."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import weld
from annotated.programs import PROGRAMS
from harness import Call, figure, measure
from harness.measure import FUSED, LIBRARY, Outcome
from harness.process import Failure, isolated


def _line(label: str, *cells: str) -> str:
    return f"{label:12}" + "".join(f"{cell:>12}" for cell in cells)


HEADING = "\n".join(
    [
        "Times are in ms. Memory is the peak of a first call beyond its inputs and result.\n",
        _line("", "n", "plain", "fused", "ratio", "first call", "plain MB", "fused MB"),
    ]
)


class SameBits:
    def __init__(self, expected: Any) -> None:
        self.expected = expected

    def check(self, result: Any) -> None:
        is_table = hasattr(result, "equals")
        if not (
            result.equals(self.expected)
            if is_table
            else result.tobytes() == self.expected.tobytes()
        ):
            raise Failure("wrong result")


def _kilobytes(name: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name))


def _megabytes_beyond(call: Call) -> float:
    """What a process grows by, less the result. Code that it maps is no part of that."""
    Path("/proc/self/clear_refs").write_text("5")
    before = _kilobytes("RssAnon")
    result = call()
    size = result.nbytes if hasattr(result, "nbytes") else len(result.tobytes())
    return (_kilobytes("VmHWM") - _kilobytes("RssFile") - before) * 1024 / 1e6 - size / 1e6


def _row(name: str, scale: float) -> tuple[Outcome, list[str]]:
    program = PROGRAMS[name]
    size = max(100, round(program.size * scale))
    args = program.make(size, np.random.default_rng(0))
    plain, fused = partial(program.function, *args), partial(weld.fuse(program.function), *args)
    memory = [f"{max(isolated(_megabytes_beyond, call), 0):.0f}" for call in (plain, fused)]
    contenders = {LIBRARY: lambda: plain, FUSED: lambda: fused}
    timings = measure.interleave(dict(contenders), SameBits(plain()), lambda: None)
    return Outcome(name, "", size, timings=timings), memory


def print_row(name: str, scale: float) -> Outcome:
    memory: list[str] = []

    def run() -> Outcome:
        outcome, memory[:] = isolated(_row, name, scale)
        return outcome

    outcome = measure.with_foreign_load(run)
    if outcome.failed:
        print(name, "FAILED:", *(it.error for it in outcome.timings.values() if it.error))
        return outcome
    plain, fused = outcome.medians[LIBRARY], outcome.medians[FUSED]
    times = [plain, fused, plain / fused, outcome.timings[FUSED].first_call_ms or 0]
    cells = [f"{outcome.size:,}", *map(figure, times), *memory]
    print(_line(name, *cells) + "  NOISY" * outcome.noisy, flush=True)
    return outcome
