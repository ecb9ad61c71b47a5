"""Times a pandas function on given tables: as it is, fused, and in its peers' terms."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from harness import Call, measure
from harness.check import Expected
from harness.measure import FUSED, LIBRARY, Outcome


@dataclass(frozen=True)
class Analysis:
    function: Callable[..., Any]
    tables: list[Any]
    expected: Expected
    peers: dict[str, Callable[[], Call]] = field(default_factory=dict)

    def call(self, function: Callable[..., Any]) -> Call:
        return partial(function, *self.tables)

    def fused(self) -> Any:
        return importlib.import_module("weld").fuse(self.function)

    def contenders(self) -> dict[str, Callable[[], Call]]:
        plain = partial(self.call, self.function)
        return {LIBRARY: plain, **self.peers, FUSED: lambda: self.call(self.fused())}


def parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def timed(name: str, folder: str, analysis: Analysis, only: list[str] | None) -> Outcome:
    contenders = {k: v for k, v in analysis.contenders().items() if not only or k in only}

    def run() -> Outcome:
        timings = measure.interleave(contenders, analysis.expected, lambda: None)
        return Outcome(name, folder, max(map(len, analysis.tables)), timings=timings)

    return measure.with_foreign_load(run)


def fallbacks(analysis: Analysis, in_full: bool) -> str:
    """Their count in a call, which leaves out small tables, and what `explain` says of them all."""
    stats, fused = importlib.import_module("weld").stats, analysis.fused()
    before = stats()["fallbacks"]
    fused(*analysis.tables)
    lines = [f"fallbacks on large tables: {stats()['fallbacks'] - before}"]
    is_shown = True
    for line in fused.explain(*analysis.tables).splitlines():
        if not line.startswith(" "):
            is_shown = in_full or line.startswith("fallback")
        if is_shown:
            lines.append(line)
    return "".join(f"  {line}\n" for line in lines)
