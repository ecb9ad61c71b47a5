"""The arguments and results that travel in pieces, as the native code is told of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from weld import _native
from weld._errors import broken
from weld._owning import is_table
from weld._replay import Parts
from weld._split.keys import ByKey
from weld._split.matching import Input, Matching
from weld._split.types import Axis, Reduction, Split, SplitType, UnknownLength, elements, rows
from weld._split.values import Held, Shape, shape_of


class Port(NamedTuple):
    manner: str
    ty: SplitType | None
    dtype: np.dtype[Any] | None
    shape: Shape
    axis: int | None
    value: Any


class Annotated(NamedTuple):
    name: str
    on_pieces: Callable[..., list[Any]]
    whole: Parts | None
    inputs: list[tuple[int, Port]]
    changed: list[Port]
    results: list[Port]
    halo: int
    is_thread_safe: bool
    overhead: int


def input_port(argument: Input, given: Any) -> Port:
    """`given` is the sample of an array that the engine splits, and else the value."""
    if argument.axis is None:
        return Port("rows", argument.ty, None, (), None, given)
    manner = "elements" if argument.is_flat else "rows"
    return Port(manner, None, given.dtype, argument.value.shape, argument.axis, None)


def result_port(
    name: str, split: Split | None, result: Any, matching: Matching, sample: Any
) -> Port | None:
    """`result` is what the function gives where its first input is `sample`."""
    first = matching.inputs[0]
    is_array = type(result) is np.ndarray or isinstance(result, np.generic)
    dtype = result.dtype if is_array and _native.is_compiled(result.dtype) else None
    if isinstance(split, Reduction):
        if dtype is None:
            return Port("merged", split, None, (), None, Held(shape_of(result), result))
        return Port("merged", split, dtype, result.shape, None, np.array(result))

    manner, ty = _way(split, result, first, sample)
    if isinstance(first.ty, ByKey) and not (isinstance(ty, ByKey) or first.ty.any_order):
        advice = "if none is needed, use by_key(..., any_order=True)"
        raise broken(name, f"only a frame or a series can be put in order again; {advice}")
    # A subclass may hold more than its elements.
    if isinstance(result, np.ndarray) and not is_array and isinstance(ty, Axis):
        return None
    if not isinstance(ty, Axis):
        shape = shape_of(result)
        return Port(manner, ty, None, (), None, Held(shape and (None, *shape[1:]), result))
    shape = shape_of(result) or ()
    axis = ty.axis % len(shape) if ty.axis < 0 and shape else ty.axis
    if len(shape) <= axis:
        advice = "; for a total, use gives=weld.split.reduction()" * (not shape)
        raise broken(
            name, f"it gives a {type(result).__name__}, which has no {ty} to merge{advice}"
        )
    is_flat = first.is_flat and manner == "rows"
    wanted = sample.size if is_flat else first.ty.length(sample) if manner == "rows" else None
    if wanted is not None and shape[axis] != wanted:
        advice = "for a filter, use gives=weld.split.unknown_length()"
        if None in matching.places or len(matching.inputs) > 1:
            positions = " and ".join(str(it.position + 1) for it in matching.inputs)
            advice += f", and `takes` if it must not split argument {positions}"
        raise broken(name, f"it gave {shape[axis]} rows for a piece of {wanted}; {advice}")
    if is_flat and dtype is not None and len(shape) == 1:
        return Port("elements", None, dtype, first.value.shape, 0, result.reshape(sample.shape))
    if (is_flat and sample.ndim > 1) or 0 in (*shape[:axis], *shape[axis + 1 :]):
        return None
    whole = (*shape[:axis], matching.rows if manner == "rows" else None, *shape[axis + 1 :])
    if dtype is None or None in whole[1:]:
        return Port(manner, Axis(axis), None, (), None, Held(whole, result))
    return Port(manner, None, dtype, whole, axis, np.array(result))


def _way(split: Split | None, result: Any, first: Input, sample: Any) -> tuple[str, SplitType]:
    """Its manner, and its split type."""
    if isinstance(split, UnknownLength):
        return "unknown length", split.of
    if isinstance(split, SplitType):
        ty = split
    elif split == elements or first.is_flat:
        ty = rows
    elif isinstance(first.ty, Axis):
        ty = Axis(min(first.ty.axis, max(len(shape_of(result) or ()) - 1, 0)))
    elif type(result) is type(sample) or (is_table(result) and is_table(sample)):
        # Only the user can tell that a result still has the keys of its pieces.
        return "rows" if first.ty.has_rows_in_pieces else "merged", first.ty
    else:
        ty = rows
    return "rows" if first.ty.has_rows_in_pieces == ty.has_rows_in_pieces else "merged", ty


def misfit(piece: Any, dtype: np.dtype[Any], shape: Sequence[int], axis: int | None) -> str:
    """Why a piece of a result is not as on the sample."""
    wanted = ", ".join("n" if at == axis else str(it) for at, it in enumerate(shape))
    is_array = type(piece) is np.ndarray
    found = f"{piece.dtype} {piece.shape}" if is_array else f"a {type(piece).__name__}"
    return f"it gave {found} for a piece, and {dtype} ({wanted}) for a sample"
