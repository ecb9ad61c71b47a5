"""The layout that the cost model chooses, beside the others."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import weld
from distributed.cluster import TIMED, timed
from distributed.learning import descend

_LAYOUTS = [(1, 2), (2, 2), (4, 2), (4, 4), (8, 3), (8, 8)]
_ROUNDS = TIMED + 4


def _scatter(table: Any, **layout: Any) -> None:
    """Its state has 16 MB."""
    slots = (table.a.abs() * 1e9).astype("int64").to_numpy() % 2_000_000

    def step(state: Any) -> Any:
        return np.bincount(slots, np.tanh(state[0][slots]) + 1, 2_000_000), state[1] + 1

    weld.loop((np.zeros(2_000_000), 0), lambda state: state[1] < _ROUNDS, step, **layout)


def _logistic(table: Any, **layout: Any) -> None:
    descend(np.stack(table.features), table.label.to_numpy(), _ROUNDS, **layout)


def compare(data: Any) -> None:
    cases = {
        "logistic, a quarter": (_logistic, data.sample(0.25, 0)),
        "logistic, a thousandth": (_logistic, data.sample(0.001, 0)),
        "large state": (_scatter, data),
    }
    layouts = "".join(f"{f'{partitions}, {fan_in}':>8}" for partitions, fan_in in _LAYOUTS)
    print(f"\n{'partitions, fan-in; ms':<24}{layouts}{'chosen':>8}{'to best':>9}")
    for name, (train, rows) in cases.items():
        run = functools.partial(train, weld.spark.table(rows))
        runs = [functools.partial(run, partitions=n, fan_in=f) for n, f in _LAYOUTS]
        *swept, chosen = (timed(data.sparkSession, it).iteration for it in [*runs, run])
        cells = "".join(f"{it * 1e3:8.0f}" for it in [*swept, chosen])
        choice = weld.loop.explain().splitlines()[4].partition(", for")[0]
        print(f"{name:<24}{cells}{chosen / min(swept):9.2f}{choice}", flush=True)
