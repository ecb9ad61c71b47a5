"""How one contender is warmed up, checked and timed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from harness.measure import TURN_MS, Timing

# A sample of short calls is a batch of this length, so that reading the clock does not show.
BATCH_MS = 1.0
# `weld.fuse` and `weld.jit` try both their own way and the library's before they settle.
ADAPTING_CALLS = 2
ADAPTING_MS = 400.0


class Contender(Protocol):
    adapts: bool
    """Whether later calls may take another path than the first."""

    def checked_ms(self) -> float:
        """Makes one call, and raises a `Failure` if its answer is wrong."""

    def total_ms(self, calls: int) -> float: ...

    def peak_bytes(self) -> int: ...

    def note(self) -> str:
        """What there is to say of the last checked call."""


@dataclass(frozen=True)
class Pace:
    rounds: int
    samples_per_turn: int
    is_alone: bool = False
    """Whether each contender ends before the next starts, in place of taking turns."""
    warms_up: bool = True


def _warm_up(contender: Contender) -> None:
    calls, spent_ms = ADAPTING_CALLS, 0.0
    while spent_ms < ADAPTING_MS:
        spent_ms += contender.total_ms(calls)
        calls += calls // 2


def turns(prepare: Callable[[], Contender], pace: Pace) -> Iterator[Timing]:
    """Yields after the warm-up, then after each turn."""
    contender = prepare()
    timing = Timing(contender.checked_ms())
    if contender.adapts:
        if pace.warms_up:
            _warm_up(contender)
        contender.checked_ms()
    timing.note = contender.note()
    last_ms = contender.total_ms(1)
    if last_ms > TURN_MS or not pace.rounds:
        timing.samples_ms.append(last_ms)
    elif last_ms < BATCH_MS:
        last_ms = contender.total_ms(8) / 8
    calls = math.ceil(BATCH_MS / last_ms)
    while True:
        timing.peak_bytes = contender.peak_bytes()
        yield timing
        if last_ms > TURN_MS:
            continue
        if not pace.is_alone:
            contender.total_ms(calls)  # Not counted: the others have had the caches meanwhile.
        turn: list[float] = []
        while len(turn) < pace.samples_per_turn and sum(turn) < TURN_MS:
            turn.append(contender.total_ms(calls) / calls)
        timing.samples_ms += turn
