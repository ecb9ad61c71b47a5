"""The few rows on which a function shows what it gives, and on which it is checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weld._split.types import Axis

# A sample has this part of the rows, within these bounds. Wide rows may be fewer.
_SHARE, _FEWEST_ROWS, _MOST_ROWS = 64, 32, 1024
_FEW_ELEMENTS = 1 << 16
_FEWEST_TO_CHECK = 4


def count(rows: int | None, width: int, is_checked: bool) -> int:
    """The rows of a sample, for a value with this many elements in each."""
    few = min(_FEW_ELEMENTS // max(width, 1), _FEWEST_ROWS)
    least = max(few, _FEWEST_TO_CHECK if is_checked else 1)
    return least if rows is None else min(rows, _MOST_ROWS, max(rows // _SHARE, least))


def of_array(source: NDArray[Any], shape: Sequence[int], axis: int, rows: int) -> NDArray[Any]:
    """`source` is an array of this shape, or a sample of one, whose elements may have to repeat."""
    wanted = (*shape[:axis], rows, *shape[axis + 1 :])
    if source.ndim == len(wanted) and source.shape[axis] > rows:
        source = Axis(axis).sample(source, rows)
    return np.array(source, order="C") if source.shape == wanted else np.resize(source, wanted)
