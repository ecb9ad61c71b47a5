"""What `explain` says."""

from __future__ import annotations

import itertools
import linecache
import os
from collections import Counter
from collections.abc import Sequence
from types import CodeType
from typing import Any

Place = tuple[CodeType, int] | None


class Report(str):
    """Text that a console or a notebook shows as it is."""

    # The fragments and the loops of each distinct program.
    programs: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return str(self)

    @classmethod
    def of(cls, events: Sequence[tuple[str, list[tuple[str, Place]], Any]]) -> Report:
        """The report of a fused call. What a loop repeats stands once, with its count."""
        counts = Counter(_paragraph(*event) for event in events)
        paragraphs = [
            head + (f", {count} times" if count > 1 else "") + rest
            for (head, rest), count in counts.items()
        ]
        report = cls("\n".join(paragraphs) or "nothing is fused: the call has no array operation")
        programs = (details[1] for kind, _, details in events if kind == "program")
        report.programs = tuple(dict.fromkeys(programs))
        return report


def _paragraph(kind: str, steps: list[tuple[str, Place]], details: Any) -> tuple[str, str]:
    by_place: dict[Place, dict[str, None]] = {}
    for name, place in steps:
        by_place.setdefault(place, {})[name] = None
    lines = "".join(
        f"\n  {_line(place)}  # {', '.join(names)}" for place, names in by_place.items()
    )
    if kind == "fallback":
        return f"fallback: {details}", lines
    loops, _, stages = details
    parts = [counted(loops, "loop")] * bool(loops or not stages)
    parts += [f"{counted(len(stages), 'stage')} of pieces"] * bool(stages)
    lines += "".join(_stage(*stage) for stage in stages)
    return f"fused: {counted(len(steps), 'operation')} in {' and '.join(parts)}", lines


def _stage(steps: list[str | None], serial_because: str | None, ends: list[str]) -> str:
    """A step that is compiled has no name."""
    names = [
        name or "compiled"
        for name, same in itertools.groupby(steps)
        for _ in (same if name else [0])
    ]
    threads = f" on one thread, for `{serial_because}`" if serial_because else ""
    reasons = dict.fromkeys(ends)
    return f"\n  stage{threads}: {', '.join(names)}\n    ends, since {'; '.join(reasons)}"


def _line(place: Place) -> str:
    if place is None:
        return "?"
    path, number = place[0].co_filename, place[1]
    return f"{os.path.basename(path)}:{number}  {linecache.getline(path, number).strip()}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
