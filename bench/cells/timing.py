"""Times the cells of one case at one size."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cells import inside, memory, outside
from cells.answers import Answer
from cells.case import Case
from cells.cell import COMMAND, INTERFACES, LARGE, Cell
from cells.data import Data
from cells.tools import Tools
from cells.turns import Contender, Pace, turns
from harness import measure
from harness.bandwidth import Bandwidth
from harness.measure import LIBRARY, TURN_MS, Outcome, Timing
from harness.process import Failure, Worker, isolated

SHORT_CALLS = Pace(rounds=4, samples_per_turn=4)
# The copies and results of all contenders would not fit in memory together.
LONG_CALLS = Pace(rounds=1, samples_per_turn=5, is_alone=True)
CHECK_ONLY = Pace(rounds=0, samples_per_turn=0, is_alone=True, warms_up=False)
# For all contenders of a case, in units of the limit for one step of one.
CASE_TIMEOUTS = 10


def interfaces(case: Case) -> list[str]:
    offers = {
        "jit": case.loop,
        "c": case.python and case.weld,
        "rust": case.rust,
        COMMAND: case.files,
    }
    return [name for name in INTERFACES if name == case.python or offers.get(name)]


@dataclass(frozen=True)
class Job:
    case: Case
    size: int
    interfaces: list[str]
    tools: Tools
    only_checks: bool

    def take_turns(self, made: dict[str, Callable[[], Contender]], pace: Pace) -> dict[str, Timing]:
        pace = CHECK_ONLY if self.only_checks else pace
        unwanted = set(INTERFACES) - set(self.interfaces)
        steps = {name: turns(make, pace) for name, make in made.items() if name not in unwanted}
        memory.release_unused()
        timings: dict[str, Timing] = {}
        for group in [{name: steps[name]} for name in steps] if pace.is_alone else [steps]:
            timings |= measure.take_turns(group, pace.rounds, self.tools.timeout_s)
        return timings

    def cells(self, timings: dict[str, Timing], floor_ms: float | None) -> list[Cell]:
        others = {name: timing for name, timing in timings.items() if name not in INTERFACES}
        return [
            Cell(self.case.label, self.size, name, timings[name], others, floor_ms)
            for name in self.interfaces
            if name in timings
        ]


class _Recorder:
    """Takes the place of the answer in the plain call that gives it."""

    def __init__(self, case: Case) -> None:
        self._case = case

    def check(self, result: Any) -> None:
        self.answer = Answer(result, self._case)


def _cells(job: Job, folder: Path, rates: Bandwidth | None) -> list[Cell]:
    case, tools, data = job.case, job.tools, Data(job.case, job.size)
    arguments, recorder = data.arguments(), _Recorder(case)
    memory.release_unused()
    first = inside.Direct(partial(inside.plain(case.plain), *arguments), recorder)
    plain_ms, answer, cells = first.checked_ms(), recorder.answer, []

    if set(job.interfaces) - {COMMAND}:
        made = inside.contenders(case, job.size, data, arguments, answer, tools)
        if case.rust:
            made["rust"] = partial(outside.Rust, case, data, answer, folder, tools)
        timings = {}
        if job.size >= LARGE and plain_ms > TURN_MS and (ms := first.total_ms(1)) > TURN_MS:
            del made[LIBRARY]  # Slow plain calls are most of a run, so the first is not repeated.
            timings[LIBRARY] = Timing(plain_ms, None, [ms], peak_bytes=first.peak_bytes())
        timings |= job.take_turns(made, LONG_CALLS if job.size >= LARGE else SHORT_CALLS)
        floor_ms = rates.floor_ms(data.bytes_read(), answer.nbytes) if rates else None
        cells += job.cells(timings, floor_ms)
    if COMMAND in job.interfaces:
        made = outside.commands(case, data, answer, folder, tools)
        cells += job.cells(job.take_turns(made, LONG_CALLS), None)
    return cells


def cells(job: Job, probe: Worker[Bandwidth]) -> list[Cell]:
    """A failure is a part of the cells that it touches."""
    found: list[Cell] = []
    has_floor = job.size >= LARGE and job.case.reads_all and job.interfaces != [COMMAND]

    def run() -> Outcome:
        with tempfile.TemporaryDirectory(dir=job.tools.scratch) as folder:
            try:
                rates = probe.step(job.tools.timeout_s) if has_floor else None
                timeout_s = CASE_TIMEOUTS * job.tools.timeout_s
                found.extend(isolated(_cells, job, Path(folder), rates, timeout_s=timeout_s))
            except Failure as failure:
                failed = Timing(error=f"in the setup: {failure}")
                found.extend(job.cells(dict.fromkeys(job.interfaces, failed), None))
        return Outcome(job.case.name, job.case.family)

    is_noisy = measure.with_foreign_load(run, probe).noisy
    for cell in found:
        # The time of a Rust program or a command is not counted as this run's own.
        cell.noisy = is_noisy and not {"rust", COMMAND} & set(job.interfaces)
    return found
