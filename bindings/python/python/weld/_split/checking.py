"""When the checker runs by itself, and on what."""

from __future__ import annotations

from typing import Any

import numpy as np

from weld._owning import is_table
from weld._split import values
from weld._split.matching import Input
from weld._split.types import Axis

_MOST_ITEMS = 16
# The rows of a varied sample, and those that are repeated for it.
_FEWEST_ROWS, _MOST_ROWS = 16, 512


def setting_of(value: Any) -> Any:
    """What tells one kind of call from another. Any small value may be an axis or a window."""
    if type(value) in (tuple, list, set, frozenset, dict):
        items = value.items() if type(value) is dict else value
        return tuple(map(setting_of, items)) if len(value) <= _MOST_ITEMS else type(value)
    if type(value) is np.ndarray:
        is_small = value.size <= _MOST_ITEMS and not value.dtype.hasobject
        return value.shape, value.tobytes() if is_small else None
    if isinstance(
        value, int | float | complex | str | bytes | np.number | np.bool_ | range | slice
    ):
        return repr(value)
    return getattr(value, "__code__", None) or (getattr(value, "__name__", None), type(value))


def varied(inputs: list[Input], samples: list[Any]) -> list[Any]:
    """The samples with each row several times, and with a slope in numbers that are all the same.

    That shows a dependence on other rows which the samples themselves may hide.
    """
    return [
        _varied(sample, it.ty)
        if values.shape_of(sample) and not values.is_image(sample)
        else sample
        for it, sample in zip(inputs, samples, strict=True)
    ]


def _varied(sample: Any, ty: Any) -> Any:
    axis = ty.axis if isinstance(ty, Axis) else 0
    count = min(Axis(axis).length(sample), _MOST_ROWS)
    first = values.part(sample, axis, slice(count))
    longer = values.joined([first] * max(2, _FEWEST_ROWS // max(count, 1)), axis)
    if is_table(longer) and not isinstance(ty, Axis) and longer.index.names == [None]:
        longer = longer.reset_index(drop=True)
    if type(longer) is np.ndarray:
        return _sloped(longer, axis)
    if is_table(longer) and longer.ndim == 1 and isinstance(longer.dtype, np.dtype):
        longer.iloc[:] = _sloped(longer.to_numpy(), 0)
    elif is_table(longer) and axis == 0:
        for at, dtype in enumerate(longer.dtypes if longer.ndim == 2 else ()):
            if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
                longer.isetitem(at, _sloped(longer.iloc[:, at].to_numpy(), 0))
    return longer


def _sloped(array: Any, axis: int) -> Any:
    if array.dtype.kind not in "iuf" or not array.size or (array != array.take([0], axis)).any():
        return array
    shape = [-1 if at == axis else 1 for at in range(array.ndim)]
    return array + (np.arange(array.shape[axis]) % 7).astype(array.dtype).reshape(shape)
