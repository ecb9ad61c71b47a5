"""Times one statistic's estimate, standard error and interval, in NumPy and in Weld."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import weld
from harness import figure, measure
from harness.measure import LIBRARY, WELD, Outcome
from harness.process import Failure, isolated
from resampled.programs import PROGRAMS, Program

ROWS = (2_000_000, 20_000, 200)
SUBSAMPLES, RESAMPLES = 25, 50


def _line(label: str, *cells: str) -> str:
    return f"{label:12}" + "".join(f"{cell:>12}" for cell in cells)


HEADING = "Times are in ms.\n\n" + _line("", "n", "NumPy", "Weld", "ratio", "first call")


def in_numpy(program: Program, data: Any) -> Any:
    rng, rows = np.random.default_rng(1), len(data)
    size = max(round(rows**0.7), min(rows, 20_000))
    chances, deviations = np.full(size, 1 / size), []
    for _ in range(SUBSAMPLES):
        sample = data[rng.choice(rows, size, replace=False, shuffle=False)]
        weights = rng.multinomial(rows, chances, RESAMPLES)
        deviations.append(program.on_resamples(sample, weights) - program.unweighted(sample))
    estimate, error = program.unweighted(data), np.std(deviations, axis=1, ddof=1).mean(axis=0)
    return estimate, error, estimate + np.quantile(deviations, [0.025, 0.975], axis=(0, 1))


def in_weld(program: Program, data: Any) -> Any:
    result = weld.bootstrap(data, program.statistic, seed=1)
    return result.estimate, result.standard_error, result.confidence_interval


class SameErrorBars:
    """But for the chance of the draws."""

    def __init__(self, expected: Any) -> None:
        self.expected = expected

    def check(self, result: Any) -> None:
        (estimate, error, interval), (own_estimate, own_error, own) = self.expected, result
        if not (
            np.allclose(own_estimate, estimate, rtol=1e-9)
            and np.allclose(own_error, error, rtol=0.15, atol=0)
            and (np.abs(interval - own) < 0.6 * error).all()
        ):
            raise Failure("wrong result")


def _row(name: str, rows: int) -> Outcome:
    program = PROGRAMS[name]
    data = program.make(rows, np.random.default_rng(0))
    peer, ours = partial(in_numpy, program, data), partial(in_weld, program, data)
    expected = SameErrorBars(isolated(peer))
    timings = measure.interleave(
        {LIBRARY: lambda: peer, WELD: lambda: ours}, expected, lambda: None
    )
    return Outcome(name, "", rows, timings=timings)


def print_row(name: str, rows: int) -> Outcome:
    outcome = measure.with_foreign_load(partial(isolated, _row, name, rows))
    if outcome.failed:
        print(name, "FAILED:", *(it.error for it in outcome.timings.values() if it.error))
        return outcome
    peer, ours = outcome.medians[LIBRARY], outcome.medians[WELD]
    times = [peer, ours, peer / ours, outcome.timings[WELD].first_call_ms or 0]
    print(_line(name, f"{rows:,}", *map(figure, times)) + "  NOISY" * outcome.noisy, flush=True)
    return outcome
