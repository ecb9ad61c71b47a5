"""How the arguments of a `weld.splittable` function are split, and its results merged."""

from weld._split.keys import ByKey as by_key
from weld._split.types import Axis as axis
from weld._split.types import Reduction as reduction
from weld._split.types import (
    Split,
    SplitType,
    broadcast,
    columns,
    documents,
    elements,
    rows,
    unknown_length,
)

__all__ = [
    "Split",
    "SplitType",
    "axis",
    "broadcast",
    "by_key",
    "columns",
    "documents",
    "elements",
    "reduction",
    "rows",
    "unknown_length",
]
