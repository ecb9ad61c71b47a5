"""Formats cells: worst first, with the totals, or beside those of an earlier run."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence

from cells.cell import COMMAND, INTERFACES, LARGE, Cell
from harness import figure
from harness.measure import Timing

FIRST_CALLS_SHOWN = 10
LEGEND = """Times are in ms. A ratio is the other's time over Weld's, so below 1 Weld is slower.
MB is the peak beyond the inputs, and for weld-run and its peers that of the whole process.
SLOW: over the plain time plus 10% plus 2 µs. FLOOR: within 20% of the memory-bandwidth floor."""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first and the last column are text."""
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def padded(line: Sequence[str]) -> str:
        middle = map(str.rjust, line[1:-1], widths[1:-1])
        return "  ".join([line[0].ljust(widths[0]), *middle, line[-1]]).rstrip()

    return "\n".join(map(padded, lines))


def _number(value: float | None) -> str:
    return figure(value) if value else "-"


def _ms(timing: Timing | None) -> str:
    return "-" if timing is None else "FAILED" if timing.error else figure(timing.ms)


def _megabytes(timing: Timing | None) -> str:
    return "-" if timing is None or timing.peak_bytes is None else f"{timing.peak_bytes / 1e6:,.0f}"


def _name(cell: Cell) -> list[str]:
    return [cell.case, f"{cell.size:,}", cell.interface]


def _marks(cell: Cell) -> str:
    marks = ["SLOW" * cell.is_slow, "FLOOR" * cell.is_at_floor, "NOISY" * cell.noisy]
    return " ".join(filter(None, [*marks, cell.ours.note]))


def _worst_first(cells: list[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: cell.ratio or 0)


def _row(cell: Cell) -> list[str]:
    ours, plain, best = cell.ours, cell.plain, cell.others.get(cell.best_peer or "")
    to_plain = plain.ms / ours.ms if plain and not ours.error else None
    return [
        *_name(cell),
        *map(_ms, (ours, plain, best)),
        cell.best_peer or "-",
        *map(_number, (cell.ratio, to_plain, cell.floor_ms, ours.first_call_ms)),
        *map(_megabytes, (ours, plain, best)),
        _marks(cell),
    ]


def table(cells: list[Cell], top: int | None) -> str:
    """Slow cells are shown even beyond the `top` worst."""
    headings = "case|size|through|Weld|plain|best|which|to best|to plain|floor|first call"
    shown = [c for i, c in enumerate(_worst_first(cells)) if top is None or i < top or c.is_slow]
    return _table(f"{headings}|Weld MB|plain MB|best MB|".split("|"), map(_row, shown))


def first_calls(cells: list[Cell]) -> str:
    """Those that lose the most time to the plain library's first call."""
    pairs = [
        (cell, cell.ours.first_call_ms, cell.plain.first_call_ms)
        for cell in cells
        if cell.plain and cell.plain.first_call_ms and cell.ours.first_call_ms
    ]
    pairs.sort(key=lambda pair: pair[2] - pair[1])
    rows = [[*_name(cell), *map(figure, times), ""] for cell, *times in pairs[:FIRST_CALLS_SHOWN]]
    return _table(["worst first calls", "size", "through", "Weld", "plain", ""], rows)


def failures(cells: list[Cell]) -> list[str]:
    """Of peers too, since a peer that fails leaves Weld a weaker one to beat."""
    lines = (
        f"FAILED {cell.case}, {cell.size:,}, {name}: {' '.join(timing.error.split())[:300]}"
        for cell in cells
        for name, timing in {cell.interface: cell.ours, **cell.others}.items()
        if timing.error
    )
    return list(dict.fromkeys(lines))


def _mean(cells: Iterable[Cell]) -> str:
    ratios = [cell.ratio for cell in cells if cell.ratio and not cell.is_at_floor]
    return f"{figure(statistics.geometric_mean(ratios))} ({len(ratios)})" if ratios else "-"


def summary(cells: list[Cell]) -> str:
    sizes = sorted({cell.size for cell in cells})
    groups = {name: [c for c in cells if c.interface == name] for name in INTERFACES}
    for cell in cells:
        groups.setdefault(cell.case.partition("/")[0], []).append(cell)
    rows = [
        [name, *(_mean(c for c in group if c.size == size) for size in sizes), ""]
        for name, group in groups.items()
        if group
    ]
    headings = ["to the best peer (cells)", *(f"{size:,}" for size in sizes), ""]
    return f"{_table(headings, rows)}\n\n{totals(cells)}"


def totals(cells: list[Cell]) -> str:
    large = [cell for cell in cells if cell.size >= LARGE]
    inside = sum(cell.interface != COMMAND for cell in cells)
    return (
        f"{len(cells)} cells, {sum(bool(cell.ours.error) for cell in cells)} failed."
        f" Slow: {sum(cell.is_slow for cell in cells)} of {inside} in-process."
        f" At the floor: {sum(cell.is_at_floor for cell in large)} of {len(large)} large."
        f" Geometric mean of the other large ones to the best peer: {_mean(large)}."
    )


def comparison(before: list[Cell], after: list[Cell], top: int | None) -> str:
    """The cells of both runs, worst first as they were before."""
    now = {cell.key: cell for cell in after}
    pairs = [(cell, now[cell.key]) for cell in _worst_first(before) if cell.key in now]
    rows = [
        [*_name(old), _ms(old.ours), _ms(new.ours), _number(old.ratio), _number(new.ratio)]
        + [_megabytes(old.ours), _megabytes(new.ours), _marks(new)]
        for old, new in pairs[:top]
    ]
    headings = "case|size|through|ms before|after|to best before|after|MB before|after|"
    lines = [_table(headings.split("|"), rows), ""]
    lines.append(f"Before: {totals([old for old, _ in pairs])}")
    lines.append(f"After:  {totals([new for _, new in pairs])}")
    return "\n".join(lines)
