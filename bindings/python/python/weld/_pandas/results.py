"""How pandas replays a chain of calls, and what is made of a result that is no frame or series."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from weld._replay import Link, follow


def written(start: Any, links: Sequence[Link]) -> Any:
    """What it becomes by calls that change it."""
    copy = start.copy(deep=False)
    follow(copy, links)
    return copy


def augmented(operator: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """What the left operand becomes by an assignment such as `+=`, which keeps its name."""
    return lambda left, right: left.copy(deep=False)._inplace_method(right, operator)


def _may_be_nan(results: Any) -> bool:
    """A reduction of Arrow's floats tells a NaN from a missing result, which a column does not."""
    return isinstance(results.dtype, pd.ArrowDtype) and bool(results.hasnans)


def scalar(name: str, skips: bool, least: int) -> Callable[[Any], Any]:
    """From the one row of a reduction. A missing result is pandas' own, for a few stand-in rows."""

    def finish(row: Any) -> Any:
        value, count, size = row._ixs(0, 1), row.iat[0, 1], row.iat[0, 2]
        if count >= max(least, 1) and (skips or count == size):
            return NotImplemented if _may_be_nan(value) else value.iloc[0]
        stand_in = value.reindex([0] * int(count > 0) + [1] * int(size > count))
        settings: dict[str, Any] = {"min_count": least} if least else {}
        return getattr(stand_in, name)(skipna=skips, **settings)

    return finish


def quantiles(fractions: list[float], is_list: bool, labels: Any) -> Callable[[Any], Any]:
    """From one row, which has for each column its quantiles, one of its values and their count, and
    ends in the size. `labels` are those of a frame, or the name of a series."""

    def of_column(row: Any, first: int) -> Any:
        last = first + len(fractions)
        sample, count, size = row._ixs(last, 1), row.iat[0, last + 1], row.iat[0, -1]
        if count == 0:
            return sample.reindex([1] * int(size > 0)).quantile(fractions)
        found = pd.concat([row._ixs(at, 1) for at in range(first, last)])
        found.index = pd.Index(fractions, dtype="f8")
        # Beside missing values, pandas goes back to the column's type where it can.
        if count < size and not isinstance(sample.dtype, pd.ArrowDtype):
            if sample.dtype.kind == "f" or (found % 1 == 0).all():
                return found.astype(sample.dtype)
        return found

    def finish(row: Any) -> Any:
        columns = [of_column(row, at) for at in range(0, row.shape[1] - 1, len(fractions) + 2)]
        if any(map(_may_be_nan, columns)):
            return NotImplemented
        if isinstance(labels, pd.Index):
            result = pd.concat(columns, axis=1).set_axis(labels, axis=1)
        else:
            result = columns[0].rename(labels)
        return result if is_list else result.iloc[0]

    return finish


def number(series: Any) -> Any:
    """pandas has its own kinds of NaN."""
    return series.iloc[0] if series.notna().all() else NotImplemented


def first_label(series: Any) -> Any:
    """Without a value, pandas raises."""
    return series.index[0] if series.notna().any() else NotImplemented


def texts_of(choices: list[str]) -> Callable[[Any], Any]:
    return lambda numbers: np.array(choices).take(numbers._values)


def count(row: Any) -> int:
    return int(row.iat[0, 0])


def row_of(labels: Any) -> Callable[[Any], Any]:
    """From the one row of the reductions of a frame, which ends in its size."""

    def finish(row: Any) -> Any:
        if not row.iat[0, -1] or any(_may_be_nan(column) for _, column in row.items()):
            return NotImplemented
        return row.iloc[:, :-1].iloc[0].set_axis(labels).rename(None)

    return finish


def values_of(series: Any) -> Any:
    return series._values


def pivoted(keywords: dict[str, Any]) -> Callable[[Any], Any]:
    """From one row for each cell."""
    return lambda cells: cells.pivot_table(**keywords, aggfunc="first")


def _regrouped(cells: Any, names: list[Any], sorts: bool, drops_missing: bool) -> Any:
    """The columns of `cells` are numbered, and the keys come first."""
    keys = [cells[at].rename(name) for at, name in enumerate(names)]
    values = cells.iloc[:, len(names) :]
    return values.groupby(keys, sort=sorts, dropna=drops_missing, observed=False)


def with_unobserved(
    names: list[Any], methods: list[str], labels: Any, *settings: bool
) -> Callable[[Any], Any]:
    """From one row for each group. `labels` are those of a frame, or the name of a series."""
    sorts, drops_missing, as_index = settings

    def finish(cells: Any) -> Any:
        groups = _regrouped(cells, names, sorts, drops_missing)
        result = groups.agg(dict(enumerate(methods, len(names))))
        if isinstance(labels, pd.Index):
            result = result.set_axis(labels, axis=1)
        else:
            result = result.iloc[:, 0].rename(labels)
        return result if as_index else result.reset_index()

    return finish


def row_counts(names: list[Any], is_list: bool, **settings: bool) -> Callable[[Any], Any]:
    """From one row for each distinct row, which ends in its count."""

    def finish(cells: Any) -> Any:
        counts = _regrouped(cells, names, False, settings["dropna"])[len(names)].sum()
        if settings["sort"]:
            counts = counts.sort_values(ascending=settings["ascending"], kind="stable")
        if is_list and len(names) == 1:
            counts.index = pd.MultiIndex.from_arrays([counts.index])
        if settings["normalize"]:
            return (counts / counts.sum()).rename("proportion")
        return counts.rename("count")

    return finish
