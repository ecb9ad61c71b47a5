"""The annotations that come with Weld: for ufuncs, pandas' text methods and Pillow."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from weld import _native
from weld._owning import is_table, pandas
from weld._split import images, lazy
from weld._split.annotations import Annotation, Parameter, Rule, Splits
from weld._split.calls import Call
from weld._split.splittable import SplittableFunction
from weld._split.types import broadcast, elements, rows
from weld._split.values import Held, is_vector, sample_in, shape_of

# Those of `Series.str` whose merged result has the type of the whole. Pieces only slow down those
# that make an object for each row, such as `split`.
_TEXT_METHODS = frozenset(
    """
    __getitem__ capitalize casefold center contains count endswith extract find fullmatch get
    isalnum isalpha isascii isdecimal isdigit islower isnumeric isspace istitle isupper len ljust
    lower lstrip match normalize pad removeprefix removesuffix repeat replace rfind rjust rstrip
    slice slice_replace startswith strip swapcase title translate upper wrap zfill
    """.split()
)
_PATTERN_METHODS = frozenset("contains count extract fullmatch match replace".split())
_SETTINGS = (type(None), bool, int, float, complex, str, np.generic, np.dtype, type)


def rule_for(function: Any) -> Rule | None:
    if type(function) is np.ufunc:
        return functools.partial(_of_ufunc, function) if _is_element_wise(function) else None
    return images.rule_for(function)


def annotation_of(function: Any) -> Any:
    """For a fused function: what splits a call, or else whether that only makes an object."""
    if type(function) is types.MethodType:
        inner = annotation_of(function.__func__)
        return not isinstance(inner, bool) and _Method(inner, function.__self__)
    if isinstance(function, SplittableFunction):
        return function
    is_known = type(function) is np.ufunc or images.is_pillows(function)
    return is_known and (ready_made(function) or images.is_filter(function))


@functools.lru_cache(maxsize=1024)
def ready_made(function: Any) -> SplittableFunction[..., Any] | None:
    rule = rule_for(function)
    if rule is None:
        return None
    return SplittableFunction(function, Annotation(function, rule=rule, is_ready_made=True))


def deferred(
    function: SplittableFunction[..., Any] | None, args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any] | None:
    """In a tuple of one, what a call on lazy values returns, if it is put off."""
    if function is None:
        return None
    return lazy.deferred(function._annotation, function.__wrapped__, args, keywords)


class _Method:
    def __init__(self, function: SplittableFunction[..., Any], receiver: Any) -> None:
        self._function, self._receiver = function, receiver

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self._function(self._receiver, *args, **keywords)

    def _call(self, args: Sequence[Any], keywords: Mapping[str, Any] | None) -> Call:
        call = self._function._call((self._receiver, *args), keywords)
        call.bound = (self._receiver,)
        return call


def _is_element_wise(ufunc: np.ufunc) -> bool:
    """One that takes only objects runs Python's code, which may do anything."""
    return ufunc.signature is None and any("O" not in types for types in ufunc.types)


def _of_ufunc(ufunc: np.ufunc, values: list[Any], parameters: list[Parameter]) -> Splits | None:
    operands = {at: it for at, it in enumerate(values) if not isinstance(it, _SETTINGS)}
    shapes = {at: shape for at, it in operands.items() if (shape := shape_of(it))}
    if not shapes or not all(map(_is_operand, operands.values())):
        return None
    if len(shapes) > 1 and any(is_table(sample_in(it)) for it in operands.values()):
        return None
    changed = [at for at in operands if parameters[at] in ("out", *range(ufunc.nin, ufunc.nargs))]
    if "where" in parameters and not changed:
        return None
    if len({*shapes.values()}) == 1:
        split = elements if all(is_vector(values[at]) for at in shapes) else rows
        return Splits([split if at in shapes else broadcast for at in range(len(values))], changed)
    try:
        whole = np.broadcast_shapes(*shapes.values())  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    long = {at for at, shape in shapes.items() if (len(shape), shape[0]) == (len(whole), whole[0])}
    return Splits([rows if at in long else broadcast for at in range(len(values))], changed)


def _is_operand(value: Any) -> bool:
    """A result has the order of its operands in memory, and that of pieces is C's."""
    if is_vector(value):
        return bool(value.is_in_order)
    sample = sample_in(value)
    if is_table(sample):
        return sample.ndim == 1 and isinstance(sample.dtype, np.dtype) and sample.dtype != object
    is_array = type(sample) is np.ndarray and not sample.dtype.hasobject
    return is_array and (type(value) is Held or sample.ndim < 2 or sample.flags.c_contiguous)


@functools.cache
def text_method(name: str) -> SplittableFunction[..., Any] | None:
    def method(series: Any, /, *args: Any, **keywords: Any) -> Any:
        return getattr(series.str, name)(*args, **keywords)

    method.__name__ = f"str.{name}"
    annotation = Annotation(method, rule=functools.partial(_of_text, name), is_ready_made=True)
    return SplittableFunction(method, annotation) if name in _TEXT_METHODS else None


def is_text(value: Any) -> bool:
    """Whether it is a series of text in Arrow's memory, whose methods release the GIL."""
    series = sample_in(value)
    if not is_table(series) or series.ndim != 1:
        return False
    is_arrows = getattr(series.dtype, "storage", None) == "pyarrow"
    return is_arrows and bool(pandas().api.types.is_string_dtype(series.dtype))


def _of_text(name: str, values: list[Any], _: list[Parameter]) -> Splits | None:
    def is_setting(value: Any) -> bool:
        is_pattern = type(value).__module__ == "re"
        return isinstance(value, _SETTINGS) or type(value) in (slice, tuple, dict) or is_pattern

    if not is_text(values[0]) or not all(map(is_setting, values[1:])):
        return None
    if name in _PATTERN_METHODS and any(map(_depends_on_other_rows, values[1:])):
        return None
    return Splits([rows] + [broadcast] * (len(values) - 1))


def _depends_on_other_rows(setting: Any) -> bool:
    text = setting.pattern if isinstance(setting, re.Pattern) else setting
    return isinstance(text, str) and not _native.is_row_wise(text)
