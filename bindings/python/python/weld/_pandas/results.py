"""How pandas replays a chain of calls, and what is made of a result that is no frame or series."""

from collections.abc import Callable, Sequence
from typing import Any

# A call, or without arguments an attribute.
Link = tuple[str, tuple[Any, ...] | None, dict[str, Any]]


def follow(start: Any, links: Sequence[Link]) -> Any:
    for name, args, keywords in links:
        start = getattr(start, name) if args is None else getattr(start, name)(*args, **keywords)
    return start


def written(start: Any, links: Sequence[Link]) -> Any:
    """What it becomes by calls that change it."""
    copy = start.copy(deep=False)
    follow(copy, links)
    return copy


def augmented(operator: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """What the left operand becomes by an assignment such as `+=`, which keeps its name."""
    return lambda left, right: left.copy(deep=False)._inplace_method(right, operator)


def scalar(name: str) -> Callable[[Any], Any]:
    """From the one row of a reduction. Of no values, pandas gives its own kind of NaN."""

    def finish(row: Any) -> Any:
        value, count, size = (row._ixs(at, 1) for at in range(3))
        if count.iloc[0] > 0:
            return value.iloc[0]
        return getattr(value.iloc[:0].reindex(range(min(size.iloc[0], 1))), name)()

    return finish


def count(row: Any) -> int:
    return int(row.iat[0, 0])


def row_of(name: Any) -> Callable[[Any], Any]:
    """From the one row of the reductions of a frame, which ends in its size."""
    return lambda row: row.iloc[:, :-1].iloc[0].rename(name) if row.iat[0, -1] else NotImplemented


def values_of(series: Any) -> Any:
    return series._values


def pivoted(keywords: dict[str, Any]) -> Callable[[Any], Any]:
    """From one row for each cell."""
    return lambda cells: cells.pivot_table(**{**keywords, "aggfunc": "first"})
