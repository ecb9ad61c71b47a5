"""The kinds of value that have rows: arrays, frames, series, lists and Pillow's images."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from weld._errors import AnnotationError
from weld._owning import is_table, pandas
from weld._split import tables

# About the bytes of an item of a list, and of a value in a frame.
_ITEM_BYTES, _CELL_BYTES = 256, 16
_PIXEL_BYTES = 4
# How far floats may differ, as a part of the largest: doubles, and shorter ones.
_TOLERANCES = 1e-9, 1e-4


# A length is `None` until it is computed.
Shape = tuple[int | None, ...]


class Held(NamedTuple):
    """What is known of a value that the engine holds."""

    shape: Shape | None
    # A few rows of it. An array of a compiled type has them on request.
    sample: Any
    is_in_order: bool = True


def is_vector(value: Any) -> bool:
    """Whether it stands for an array of a compiled type."""
    return type(value) is Held and value.sample is None


def sample_in(value: Any) -> Any:
    return value.sample if type(value) is Held else value


def is_image(value: Any) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def shape_of(value: Any) -> Shape | None:
    """Nothing for any other kind."""
    if type(value) is Held:
        return value.shape
    if type(value) is np.ndarray or is_table(value):
        return tuple(value.shape)
    if type(value) is list:
        return (len(value),)
    return (value.height, value.width) if is_image(value) else None


def row_bytes(value: Any, axis: int) -> int:
    shape: Any = shape_of(value) or ()
    size = _CELL_BYTES if is_table(value) else _PIXEL_BYTES if is_image(value) else _ITEM_BYTES
    return math.prod(shape[:axis] + shape[axis + 1 :]) * getattr(value, "itemsize", size)


def read_only(value: Any) -> Any:
    """A write to a frame that this gives does not reach the original."""
    if type(value) is np.ndarray:
        value = value.view()
        value.flags.writeable = False
    return value.copy(deep=False) if is_table(value) else value


def part(value: Any, axis: int, positions: slice) -> Any:
    """An image takes no step."""
    key = (slice(None),) * axis + (positions,)
    if is_table(value):
        return value.iloc[key]
    if is_image(value):
        box = [0, 0, *value.size]
        box[1 - axis], box[3 - axis] = positions.start, positions.stop
        return value.crop(box)
    return value[positions] if type(value) is list else read_only(value[key])


def joined(pieces: Sequence[Any], axis: int) -> Any:
    first = pieces[0]
    if len(pieces) == 1:
        return first.copy() if type(first) is np.ndarray and not first.flags.owndata else first
    if is_table(first):
        first = next((it for it in pieces if len(it)), first)
        for piece in pieces:
            if flaw := tables.misfit(first, piece, axis):
                raise AnnotationError(f"the pieces of a result cannot be merged: they have {flaw}")
        return pandas().concat(pieces, axis=axis)
    if is_image(first):
        return _joined_images(pieces, axis)
    if type(first) is list:
        return list(itertools.chain.from_iterable(pieces))
    return np.concatenate(pieces, axis)


def _joined_images(pieces: Sequence[Any], axis: int) -> Any:
    first, size, corner = pieces[0], list(pieces[0].size), [0, 0]
    size[1 - axis] = sum(piece.size[1 - axis] for piece in pieces)
    if any((it.mode, it.getpalette()) != (first.mode, first.getpalette()) for it in pieces):
        raise ValueError("the pieces of an image differ in their modes or palettes")
    whole = sys.modules["PIL.Image"].new(first.mode, tuple(size), None)
    whole.info = first.info.copy()
    if first.palette:
        whole.putpalette(first.getpalette(None), first.palette.mode)
    for piece in pieces:
        whole.paste(piece, tuple(corner))
        corner[1 - axis] += piece.size[1 - axis]
    return whole


def difference(whole: Any, merged: Any) -> str | None:
    """Floats may differ as by another order of a sum."""
    if type(whole) is not type(merged):
        return f"it is a {type(merged).__name__}, and not a {type(whole).__name__}"
    if is_table(whole):
        return _between_tables(whole, merged)
    if is_image(whole):
        return difference(np.asarray(whole), np.asarray(merged))
    if isinstance(whole, np.ndarray | np.generic | float):
        return _between_arrays(np.asarray(whole), np.asarray(merged))
    if isinstance(whole, dict) and whole.keys() == merged.keys():
        whole, merged = list(whole.values()), [merged[key] for key in whole]
    if isinstance(whole, list | tuple):
        if len(whole) != len(merged):
            return f"it has {len(merged)} items, and not {len(whole)}"
        return next(filter(None, map(difference, whole, merged)), None)
    # An object that is equal only to itself can be told by its attributes.
    if whole is not merged and all("__eq__" not in vars(it) for it in type(whole).__mro__[:-1]):
        return difference(getattr(whole, "__dict__", None), getattr(merged, "__dict__", None))
    return (
        None if whole is merged or _are_equal(whole, merged) else f"it has {merged!r} for {whole!r}"
    )


def _are_equal(a: Any, b: Any) -> bool:
    answer = a == b
    return isinstance(answer, bool | np.bool_) and bool(answer)


def _between_arrays(whole: Any, merged: Any) -> str | None:
    if (whole.dtype, whole.shape) != (merged.dtype, merged.shape):
        return f"it is {merged.dtype} {merged.shape}, and not {whole.dtype} {whole.shape}"
    if whole.dtype.kind == "O":
        return difference(whole.tolist(), merged.tolist())
    is_same = (whole == merged) | ((whole != whole) & (merged != merged))
    if whole.dtype.kind in "fc":
        largest = np.abs(whole[np.isfinite(whole)]).max(initial=0)
        tolerance = largest * _TOLERANCES[np.finfo(whole.dtype).bits < 64]
        is_same |= np.isclose(whole, merged, rtol=0, atol=tolerance)
    if is_same.all():
        return None
    return f"it has {merged[~is_same][0]} for {whole[~is_same][0]}"


def _between_tables(whole: Any, merged: Any) -> str | None:
    parts = tables.columns_of(merged)
    for name, own in tables.columns_of(whole).items():
        if found := _between_arrays(own, parts[name]):
            return f"in {name}, {found}"
    return None
