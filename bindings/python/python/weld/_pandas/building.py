"""pandas' objects, put together from the native code's results."""

from typing import Any

import numpy as np
import pandas as pd
from pandas._libs.internals import BlockPlacement
from pandas.core.generic import NDFrame
from pandas.core.internals import BlockManager
from pandas.core.internals.blocks import ensure_block_shape, new_block_2d

from weld._pandas.reading import ARROW, LABEL_TYPES, MASKED, NUMPY

# pandas warns when a column is added to a frame with many more blocks.
MOST_BLOCKS = 64


def array_of(kind: str, *parts: Any) -> Any:
    """The reverse of `parts`, with what else a result can be."""
    match kind, parts:
        case "numpy", [values]:
            return (
                pd.array(values, values.dtype, copy=False) if values.dtype.kind in "mM" else values
            )
        case "zoned", [values, zone]:
            dtype = pd.DatetimeTZDtype(np.datetime_data(values.dtype)[0], zone)
            return pd.arrays.DatetimeArray._simple_new(values, dtype=dtype)
        case "category", [codes, dtype]:
            return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
        case "masked", [values, mask]:
            return MASKED["fb".find(values.dtype.kind) + 1](values, mask)
        case "objects", [values, mask]:
            return np.where(mask, np.nan, values.astype(object))
        case "arrow", [values, backing]:
            return _arrow_array(values, backing)
        case "unchanged", [table, position]:
            return (
                table._values.copy() if table.ndim == 1 else table._ixs(position, 1)._values.copy()
            )
    positions, values = parts
    return pd.api.extensions.take(values, positions, allow_fill=True)


def _arrow_array(values: Any, backing: int) -> Any:
    import pyarrow  # noqa: PLC0415

    chunks = pyarrow.chunked_array([pyarrow.array(values)])
    if backing == ARROW:
        return pd.arrays.ArrowExtensionArray(chunks)
    dtype = pd.StringDtype("pyarrow", np.nan if backing == NUMPY else pd.NA)
    return pd.arrays.ArrowStringArray(chunks, dtype=dtype)


def _index(kind: str, length: int, names: list[Any], levels: list[tuple[Any, ...]]) -> Any:
    match kind, levels:
        case _, []:
            return pd.RangeIndex(length)
        case "foreign", [("unchanged", index, _)]:
            return index.view()
        case "foreign", [(_, positions, index)]:
            # Whether evenly spaced rows still have a frequency depends on the steps that led there.
            taken = index.take(positions)
            is_regular = isinstance(taken, pd.DatetimeIndex | pd.TimedeltaIndex) and taken.freq
            return NotImplemented if is_regular else taken
        case "numbers", [(_, numbers)]:
            return pd.RangeIndex(0)._shallow_copy(numbers)
    arrays = [array_of(*level) for level in levels]
    indexes = [
        pd.Index(array, dtype=array.dtype, name=name, copy=False)
        for array, name in zip(arrays, names, strict=True)
    ]
    if len(indexes) == 1:
        return indexes[0]
    codes, values = zip(*(index.factorize(sort=kind == "sorted") for index in indexes), strict=True)
    return pd.MultiIndex(values, codes, names=names, verify_integrity=False)


def _blocks(columns: list[tuple[Any, ...]]) -> list[Any]:
    """An unchanged column shares its block, so that pandas copies that before a write."""
    blocks = []
    shared: dict[int, tuple[Any, list[tuple[int, list[int]]]]] = {}
    stacks: dict[int, tuple[Any, list[int]]] = {}
    for at, (kind, *parts) in enumerate(columns):
        if kind == "stacked":
            stacks.setdefault(parts[0], (parts[1], []))[1].append(at)
            continue
        if kind != "unchanged":
            values = ensure_block_shape(array_of(kind, *parts), 2)
            blocks.append(new_block_2d(values, BlockPlacement(at)))
            continue
        table, position = parts
        manager = (table if table.ndim == 2 else table.to_frame())._mgr
        block, row = manager.blocks[manager.blknos[position]], manager.blklocs[position]
        runs = shared.setdefault(id(block), (block, []))[1]
        if not runs or runs[-1][0] + len(runs[-1][1]) != row:
            runs.append((row, []))
        runs[-1][1].append(at)
    for matrix, places in stacks.values():
        blocks.append(new_block_2d(matrix, BlockPlacement(np.array(places))))
    for block, runs in shared.values():
        for row, places in runs:
            placement = BlockPlacement(np.array(places))
            values = (
                block.values if block.values.ndim == 1 else block.values[row : row + len(places)]
            )
            blocks.append(type(block)(values, placement, ndim=2, refs=block.refs))
    return blocks


def columns_index(labels: list[Any], label_type: int) -> Any:
    if not any(type(label) is tuple for label in labels):
        return pd.Index(labels, dtype=LABEL_TYPES[label_type])
    return pd.MultiIndex.from_tuples([it if type(it) is tuple else (it, "") for it in labels])


def build(
    index: tuple[Any, ...], labels: list[Any], label_type: int | None, columns: list[Any]
) -> Any:
    """A frame of the native code's results, or without a type of labels a series."""
    rows, is_series = _index(*index), label_type is None
    if rows is NotImplemented:
        return rows
    if is_series and columns[0][0] != "unchanged":
        values = array_of(*columns[0])
        return pd.Series(values, rows, values.dtype, labels[0], copy=False)
    axes = [columns_index([""] if is_series else labels, label_type or 0), rows]
    manager = BlockManager(tuple(_blocks(columns)), axes, verify_integrity=False)
    if len(manager.blocks) > MOST_BLOCKS:
        manager._consolidate_inplace()
    frame = pd.DataFrame._from_mgr(manager, axes)
    return frame._ixs(0, 1).rename(labels[0]) if is_series else frame


def fill(target: Any, result: Any, columns: Any) -> None:
    """Gives a placeholder, or a frame that was written to, its contents. `columns` is the index of
    its labels, if that has been seen."""
    manager = result._mgr.copy(deep=False)
    if columns is not None:
        manager.axes[0] = columns
    if "_mgr" not in vars(target):
        NDFrame.__init__(target, manager)
    elif target.index.is_(result.index):
        manager.axes[-1] = target.index
    object.__setattr__(target, "_mgr", manager)
    if result.ndim == 1:
        object.__setattr__(target, "_name", result.name)


def abandon(target: Any) -> None:
    if "_mgr" not in vars(target):
        fill(target, type(target)(), None)
