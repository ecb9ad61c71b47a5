"""How a lazy frame comes to own its data, mostly without a copy.

pandas copies a block before a write if another object shares it. So a block is *frozen* by making
it seem shared for good, which protects all that reads its memory. NumPy knows no such rule, so
memory that an array outside pandas can reach is copied.
"""

import sys
from collections import Counter
from typing import Any

import numpy as np

from weld._errors import UnsupportedError


class _Sharer:
    """What a frozen block seems to be shared with."""


# For memory that only pandas can write to, and for memory that the user has vouched for.
_OWN, _LENT = _Sharer(), _Sharer()
# Where pandas' arrays keep NumPy's.
_PARTS = ("_ndarray", "_data", "_mask")


def pandas() -> Any:
    try:
        import pandas as pd  # noqa: PLC0415
    except ImportError as error:
        raise ImportError("weld.frame needs pandas 3, which is not installed") from error
    if not pd.__version__.startswith("3."):
        raise ImportError(f"weld.frame needs pandas 3, not {pd.__version__}")
    return pd


def is_table(value: Any) -> bool:
    """A subclass is none."""
    return type(value).__module__ == "pandas" and type(value).__name__ in ("DataFrame", "Series")


def owned(data: Any, copy: bool | None) -> Any:
    """A frame or a series of this data, which no later write to the data changes."""
    pd = pandas()
    if isinstance(data, pd.DataFrame | pd.Series) and not is_table(data):
        raise UnsupportedError(f"a {type(data).__name__} would lose its class")
    if not is_table(data):
        data = _from_arrow(data)
    table = data.copy(deep=bool(copy))
    if copy is False:
        freeze(table, _LENT)
    elif copy is None:
        groups = {id(block.refs): block.refs for block in table._mgr.blocks}
        exposed = {key for key, refs in groups.items() if _is_exposed(refs)}
        blocks = (it.copy(deep=True) if id(it.refs) in exposed else it for it in table._mgr.blocks)
        table._mgr.blocks = tuple(blocks)
    return table


def freeze(table: Any, sharer: _Sharer = _OWN) -> None:
    for refs in {id(block.refs): block.refs for block in table._mgr.blocks}.values():
        if not any(type(other()) is _Sharer for other in refs.referenced_blocks):
            refs.add_index_reference(sharer)


def _is_exposed(refs: Any) -> bool:
    """Whether anything but the blocks that share some memory may reach it."""
    sharers = [other() for other in refs.referenced_blocks]
    if any(sharer is _OWN for sharer in sharers):
        return False
    if not (holdings := _holdings(sharers)):
        return True
    arrays, holds = holdings
    # The last has no other holder, which shows what counting itself adds.
    arrays.append(object())
    *counts, own = map(sys.getrefcount, arrays)
    return counts != [own + count for count in holds]


def _holdings(sharers: list[Any]) -> tuple[list[Any], list[int]] | None:
    """The arrays behind blocks and indexes, and how often these hold each, if that is known."""
    pending = [
        it.values if hasattr(it, "mgr_locs") else getattr(it, "_data", None) for it in sharers
    ]
    arrays: dict[int, Any] = {}
    holds: Counter[int] = Counter()
    while pending:
        if (array := pending.pop()) is None:
            continue
        holds[id(array)] += 1
        if id(array) in arrays:
            continue
        arrays[id(array)] = array
        if type(array) is np.ndarray and (array.flags.owndata or array.base is not None):
            pending.append(array.base)
        elif parts := [getattr(array, name) for name in _PARTS if hasattr(array, name)]:
            pending += parts
        else:
            # A copy of Arrow's arrays shares their memory, which never changes.
            return None
    return list(arrays.values()), [holds[key] for key in arrays]


def _from_arrow(data: Any) -> Any:
    if not hasattr(data, "__arrow_c_stream__"):
        kinds = "a DataFrame, a Series or an Arrow table"
        raise TypeError(f"weld.frame takes {kinds}, not {type(data).__name__}")
    try:
        import pyarrow as pa  # noqa: PLC0415
    except ImportError as error:
        raise ImportError("weld.frame needs pyarrow for Arrow data") from error

    def fitting(kind: Any) -> Any:
        """pandas has few operations on views of text."""
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, fitting(kind.value_type), kind.ordered)
        return pa.large_string() if pa.types.is_string_view(kind) else kind

    def dtype_of(kind: Any) -> Any:
        return None if pa.types.is_dictionary(kind) else pandas().ArrowDtype(kind)

    try:
        table = pa.table(data)
    except pa.ArrowInvalid:
        column = pa.chunked_array(data)
        series = _as_categories(column.cast(fitting(column.type))).to_pandas(types_mapper=dtype_of)
        return series.rename(getattr(data, "name", None) or None)
    fields = [field.with_type(fitting(field.type)) for field in table.schema]
    table = table.cast(pa.schema(fields, table.schema.metadata))
    for at, field in enumerate(fields):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(at, field, _as_categories(table.column(at)))
    return table.to_pandas(types_mapper=dtype_of)


def _as_categories(column: Any) -> Any:
    """A dictionary may have nulls and repeats among its values, and pandas' categories may not."""
    import pyarrow as pa  # noqa: PLC0415
    import pyarrow.compute as pc  # noqa: PLC0415

    def distinct(chunk: Any) -> Any:
        given, kind = chunk.dictionary, column.type
        values = given.filter(pc.invert(given.is_null(nan_is_null=True))).unique()
        if len(values) == len(given):
            return chunk
        codes = pc.index_in(given, values).cast(kind.index_type).take(chunk.indices)
        return pa.DictionaryArray.from_arrays(codes, values, ordered=kind.ordered)

    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array(map(distinct, column.chunks), column.type)
