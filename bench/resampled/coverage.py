"""Counts how often a 95% interval has the truth in it, over simulated data sets."""

from __future__ import annotations

import numpy as np

import weld
from resampled.programs import MEAN, PROGRAMS, SLOPE

ROWS = (200, 200_000)
# That of the last component.
TRUTHS = {"mean": MEAN, "regression": SLOPE}

HEADING = f"{'':12}{'n':>12}{'data sets':>12}{'covered':>12}"


def print_row(name: str, rows: int, sets: int) -> None:
    program, covered = PROGRAMS[name], 0
    for number in range(sets):
        rng = np.random.default_rng([rows, number])
        result = weld.bootstrap(program.make(rows, rng), program.statistic, seed=rng)
        low, high = (np.ravel(it)[-1] for it in result.confidence_interval)
        covered += bool(low <= TRUTHS[name] <= high)
    print(f"{name:12}{rows:12,}{sets:12,}{covered / sets:12.1%}", flush=True)
