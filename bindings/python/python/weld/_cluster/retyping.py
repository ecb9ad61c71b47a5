"""The types that pandas takes from the data, and that a sample without rows would get wrong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from weld._cluster import operations, values
from weld._cluster.expressions import Expression
from weld._nests import leaves

# The methods that put other values among a table's own, and the parameters that give those.
PUTTING = {
    **{"clip": ("lower", "upper"), "fillna": ("value",), "replace": ("value", "to_replace")},
    **{"mask": ("other",), "where": ("other",), "combine_first": ("other",)},
}


def _has_fractions(value: Any) -> bool:
    if isinstance(value, values.Frame):
        return any(it.kind == "f" for it in value.dtypes)
    if isinstance(value, values.Value):
        return bool(value.dtype.kind == "f")
    return isinstance(value, float | np.floating) and not value.is_integer()


def with_room(series: Any, put: Any) -> Any:
    """The series itself, unless it needs a wider type for what is put in it."""
    if series.dtype.kind in "iu" and any(map(_has_fractions, leaves(put))):
        return operations.derived(Expression("helpers.floats({})", series))
    return series


def before_putting(table: Any, name: str, named: dict[str, Any]) -> Any:
    put = next((named[it] for it in PUTTING[name] if it in named), None)
    if name == "clip" and not isinstance(put, pd.Series):
        put = [named.get(it) for it in PUTTING[name]]
    if isinstance(table, values.Series):
        is_text = name == "replace" and any(isinstance(it, str) for it in leaves(put))
        return (
            table.astype(object) if is_text and table.dtype.kind != "O" else with_room(table, put)
        )
    wider = table._same()
    for label in table._sample.select_dtypes("integer"):
        is_by_label = isinstance(put, dict | pd.Series) and (name != "replace" or label in put)
        own = put.get(label) if is_by_label else put  # type: ignore[union-attr]
        if (new := with_room(column := table[label], own)) is not column:
            wider[label] = new
    return wider


def nulls_for(value: Any, frame: Any) -> Any:
    """A column of the frame that is all null, and has room for the value."""
    sample = value._sample if isinstance(value, values.Value) else [value]
    dtype = pd.Series(sample).dtype
    dtype = {"i": "float64", "u": "float64", "b": "boolean"}.get(dtype.kind, dtype)
    return operations.derived(Expression("pd.Series(index={}.index, dtype={})", frame, dtype))


def after_mapping(result: Any, mapping: Any) -> Any:
    """It has the type of the mapping's values."""
    if not isinstance(mapping, Mapping | pd.Series) or not len(mapping):
        return result
    dtype = pd.Series(mapping if isinstance(mapping, pd.Series) else list(mapping.values())).dtype
    if isinstance(result.dtype, pd.CategoricalDtype) or (
        dtype == result.dtype and dtype.kind != "b"
    ):
        return result
    return operations.derived(Expression("helpers.typed({}, {})", result, dtype))
