"""Aggregates by key: each block makes its own, and Spark's shuffle brings those together."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weld import _native
from weld._cluster import collecting, helpers, operations, ordering, sources, values
from weld._cluster.expressions import Expression
from weld._errors import UnsupportedError


class Aggregate(NamedTuple):
    series: Any
    how: str
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}  # noqa: RUF012


def _shuffled(frame: Any, helper: Any, keys: list[Any], *args: Any) -> Any:
    """The keys are the frame's first columns."""
    source = sources.Groups(sources.Input(frame), len(keys), functools.partial(helper, keys, *args))
    return values.Frame(source.node((helper.__name__, keys, args)), source.sample)


def _in_blocks(frame: Any, helper: Any, *args: Any) -> Any:
    expression = Expression("{}[0]", Expression.call(helper, [*args, frame], {}))
    return operations.derived(expression, operations.NEW_ROWS)


def _operand(aggregate: Aggregate) -> Any:
    series, how = aggregate[:2]
    if how in ("sum", "prod", "mean") and series.dtype.kind in "OUT":
        raise UnsupportedError(f"`groupby.{how}` of text depends on the order of the rows")
    if how == "mean" and series.dtype.kind in "biu":
        return series.astype(np.float64)
    return series.astype("Int64") if _is_widened(aggregate) else series


def _is_widened(aggregate: Aggregate) -> bool:
    """pandas would widen small integers only in the blocks whose result needs that."""
    dtype = aggregate.series.dtype
    is_small = isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype.itemsize < 8
    return is_small and aggregate.how in ("sum", "prod")


def aggregated(
    keys: Sequence[Any], wanted: Sequence[Aggregate], dropna: bool
) -> tuple[Any, list[Any]]:
    """A frame of the distinct keys, and for each aggregate a series with the same rows."""
    labels, own = [f"k{at}" for at in range(len(keys))], [f"v{at}" for at in range(len(wanted))]
    frame = ordering.side_by_side([*keys, *map(_operand, wanted)], labels + own)
    frame = frame.dropna(subset=labels) if dropna else frame
    partials = [_native.partials_of(it.how) for it in wanted]
    has_options = any(it.args or it.keywords for it in wanted)
    has_times = any(it.how == "mean" and it.series.dtype.kind == "M" for it in wanted)
    last: dict[str, Any]
    if all(partials) and not has_options and not has_times:
        steps = {
            f"{v}_{at}": (v, *it)
            for v, all in zip(own, partials, strict=True)
            for at, it in enumerate(all)
        }
        first = {name: (v, how) for name, (v, how, _) in steps.items()}
        frame = _in_blocks(frame, helpers.grouped, labels, first)
        last = {name: (name, how) for name, (_, _, how) in steps.items()}
    else:
        last = {
            f"{v}_0": (v, *it[1 : 4 if has_options else 2])
            for v, it in zip(own, wanted, strict=True)
        }
    helper = helpers.grouped_with_options if has_options else helpers.grouped
    frame = _shuffled(frame, helper, labels, last)
    results = [
        frame[f"{v}_0"] / frame[f"{v}_1"] if f"{v}_1" in last else frame[f"{v}_0"] for v in own
    ]
    pairs = zip(results, wanted, strict=True)
    return frame[labels], [it.astype(np.int64) if _is_widened(of) else it for it, of in pairs]


def _keyed(keys: Any, names: Sequence[Any], is_sorted: bool) -> values.Order:
    order = values.Order(keys, tuple(names))
    return order._replace(by=keys, ascending=(True,) * len(names)) if is_sorted else order


class Grouping(_native.Remote):
    def __init__(
        self,
        table: Any,
        by: Any = None,
        *,
        level: Any = None,
        as_index: bool = True,
        sort: bool = True,
        dropna: bool = True,
        observed: bool = True,
        group_keys: bool = True,
    ) -> None:
        if not observed:
            raise UnsupportedError("`groupby` is not distributed with `observed=False`")
        if level is not None:
            names = table._order.names
            by = [names[it] if isinstance(it, int) else it for it in ordering.listed(level)]
        by, self._table = ordering.listed(by), table._same()
        for it in by:
            if callable(it) or isinstance(it, pd.Grouper | dict | np.ndarray | pd.Series):
                raise UnsupportedError(
                    f"`groupby` is not distributed with a {type(it).__name__}: group by columns, "
                    "or by what follows from them, such as `dt.to_period`"
                )
        self._keys = [
            it if isinstance(it, values.Value) else ordering.column(table, it) for it in by
        ]
        self._names = [getattr(key._sample, "name", None) for key in self._keys]
        self._as_index, self._sort, self._dropna = as_index, sort, dropna
        self._selected = self._table
        if isinstance(table, values.Frame):
            labels = [it for it in by if not isinstance(it, values.Value)]
            rest = [label for label in table if label not in labels]
            self._selected = table[rest] if rest else None

    def __copy__(self) -> Grouping:
        other = Grouping.__new__(Grouping)
        vars(other).update(vars(self))
        return other

    def __getitem__(self, labels: Any) -> Grouping:
        other = copy.copy(self)
        other._selected = self._table[labels]
        return other

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(pd.api.typing.SeriesGroupBy, name):
            _native.partials_of(name)
            return values.Method(self.agg, name)
        if name.startswith("_") or name not in self._table._sample:
            raise AttributeError(f"a grouping has no attribute {name!r}")
        return self[name]

    def agg(self, func: Any = None, /, *args: Any, **keywords: Any) -> Any:
        wanted, is_series = self._wanted(func, args, keywords)
        keys, results = aggregated(self._keys, list(wanted.values()), self._dropna)
        if is_series:
            result = operations.derived(Expression("{}.rename({})", results[0], next(iter(wanted))))
        else:
            result = ordering.numbered(results)
            result.columns = pd.Index(list(wanted))
        result = result._same(_keyed(keys, self._names, self._sort))
        if self._as_index:
            return result
        return ordering.reset_index(result, name="size" if func == "size" else None)

    aggregate = agg

    def value_counts(self) -> Any:
        if not isinstance(self._selected, values.Series) or not self._as_index:
            raise UnsupportedError("`groupby.value_counts` is distributed for a series with keys")
        counts = _counts(self._table, [*self._keys, self._selected], self._dropna)
        parts = [*ordering.columns_of(counts._order.keys)[:-1], counts]
        return ordering.sorted_by(counts, parts, [True] * len(self._keys) + [False], "last")

    def transform(self, func: str, /, *args: Any, **keywords: Any) -> Any:
        wanted, is_series = self._wanted(func, args, keywords)
        keys, results = aggregated(self._keys, list(wanted.values()), self._dropna)
        labels = [f"v{at}" for at in range(len(results))]
        table = ordering.side_by_side(ordering.columns_of(keys) + results, [*keys.columns, *labels])
        both = ordering.numbered(self._keys), collecting.bounded(table, "`groupby.transform`")
        found = operations.derived(Expression("helpers.looked_up({}, {})", *both))[labels]
        found.columns = list(wanted)
        return (found[next(iter(wanted))] if is_series else found)._same(self._table._order)

    def _wanted(
        self, func: Any, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[dict[Any, Aggregate], bool]:
        """By the labels of the result, and whether that is a series."""
        own, is_series = self._selected, isinstance(self._selected, values.Series)
        wanted: dict[Any, tuple[Any, Any]]
        if func == "size":
            wanted, is_series = {own.name if is_series else None: (self._keys[0], func)}, True
        elif func is None and is_series:
            wanted, is_series = {label: (own, how) for label, how in keywords.items()}, False
        elif func is None:
            pairs = (
                (it.column, it.aggfunc) if hasattr(it, "column") else it for it in keywords.values()
            )
            wanted = {
                new: (self._table[old], how)
                for new, (old, how) in zip(keywords, pairs, strict=True)
            }
        elif is_series and isinstance(func, list):
            wanted, is_series = {how: (own, how) for how in func}, False
        elif is_series:
            wanted = {own.name: (own, func)}
        else:
            own = own.select_dtypes(["number", "bool"]) if keywords.get("numeric_only") else own
            hows = func if isinstance(func, dict) else dict.fromkeys(own, func)
            is_nested = any(isinstance(it, list) for it in hows.values())
            wanted = {
                (label, how) if is_nested else label: (self._table[label], how)
                for label, all in hows.items()
                for how in ordering.listed(all)
            }
        rest = {name: it for name, it in keywords.items() if func and name != "numeric_only"}
        if not all(isinstance(how, str) for _, how in wanted.values()):
            raise UnsupportedError("`groupby.agg` is distributed only with the names of aggregates")
        if any(map(np.ndim, [*args, *rest.values()])):
            raise UnsupportedError(f"`groupby.{func}` is distributed only with scalars")
        return {label: Aggregate(*it, args, rest) for label, it in wanted.items()}, is_series


def unique(value: Any, is_sorted: bool = False) -> Any:
    value = value.ravel() if isinstance(value, values.Array) and value.ndim > 1 else value
    keys = aggregated([value], [], dropna=False)[0]
    order = values.Order(by=keys, ascending=(True,)) if is_sorted else values.Order()
    return operations.array_of(keys["k0"])._same(order)


def unique_in_order(series: Any) -> Any:
    """pandas' `unique`."""
    if not isinstance(series, values.Series) or series._order.by is None:
        return unique(series)
    return operations.array_of(drop_duplicates(series))


def drop_duplicates(
    table: Any, subset: Any = None, *, keep: Any = "first", ignore_index: bool = False
) -> Any:
    if isinstance(table, values.Series):
        frame = drop_duplicates(table.to_frame("v"), keep=keep, ignore_index=ignore_index)
        return frame["v"].rename(table.name)
    keys = list(table) if subset is None else ordering.listed(subset)
    order = table._order._replace(keys=None, names=()) if ignore_index else table._order
    if keep not in ("first", "last"):
        raise UnsupportedError(f"`drop_duplicates` is not distributed with `keep={keep!r}`")
    if order.by is None:
        if set(keys) != set(table) or order.keys is not None:
            raise ordering.refusal("drop_duplicates")
        distinct = aggregated(ordering.columns_of(table), [], dropna=False)[0]
        distinct.columns = table.columns
        return distinct
    frame = ordering.packed(table[keys + [it for it in table if it not in keys]], order)
    by = [f"{ordering.BY}{at}" for at in range(len(order.ascending))]
    how = helpers.distinct, keys, by, list(order.ascending), order.na_position, keep
    return ordering.unpacked(_shuffled(_in_blocks(frame, *how), *how), order)[list(table)]


def _counts(table: Any, keys: list[Any], dropna: bool) -> Any:
    counts = Grouping(table, keys, dropna=dropna).agg("size").rename("count")
    if not any(isinstance(it.dtype, pd.CategoricalDtype) for it in keys):
        return counts
    if keys[1:]:
        raise UnsupportedError("`value_counts` of categories is distributed for one column")
    # A category without rows is counted too.
    every = pd.DataFrame({"k0": pd.Categorical(keys[0].dtype.categories, dtype=keys[0].dtype)})
    found = ordering.side_by_side([counts._order.keys["k0"], counts], ["k0", "count"])
    both = found.merge(every, how="outer")
    order = _keyed(both[["k0"]], counts._order.names, is_sorted=True)
    return both["count"].fillna(0).astype(np.int64)._same(order)


def value_counts(
    table: Any,
    *,
    normalize: bool = False,
    sort: bool = True,
    ascending: bool = False,
    dropna: bool = True,
) -> Any:
    keys = [table] if isinstance(table, values.Series) else ordering.columns_of(table)
    counts = _counts(table, keys, dropna)
    counts = (counts / counts.sum()).rename("proportion") if normalize else counts
    return counts.sort_values(ascending=ascending) if sort else counts


def at_key(table: Any, key: Any) -> Any:
    keys = ordering.keys_of(table, "loc")
    found = table[(keys["k0"] == key)._same(table._order)]
    return collecting.bounded(found, "`loc`").loc[key]
