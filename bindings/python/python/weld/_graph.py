"""Fragments of Weld's language over lazy values, and the evaluation of all that is lazy."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from typing import Any

from weld import _native
from weld._frame import LazyTable
from weld._lazy import LazyArray
from weld._nests import each, leaves
from weld._report import Report
from weld._split.lazy import LazyObject


class LazyValue:
    """A fragment's result that is no array. A struct can be indexed and unpacked."""

    __slots__ = ("_native",)

    def __init__(self, native: _native.Term) -> None:
        self._native = native

    @property
    def type(self) -> str:
        """Its type, as a program writes it."""
        return self._native.type

    def __len__(self) -> int:
        return self._native.count_fields()

    def __getitem__(self, index: int) -> Any:
        return _lazy(self._native.field(index))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError("a lazy value has no truth until it is evaluated")

    def __repr__(self) -> str:
        return f"<weld.LazyValue {self.type}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return fragment, (f"|value: {self.type}| value", evaluate(self))


def fragment(code: str, *args: Any) -> Any:
    """Apply a lambda of Weld's language to lazy values, with which it fuses.

    Any other argument is one that `weld.compile` takes, and is copied. A scalar or a vector of
    scalars comes back as a `LazyArray`, and anything else as a `LazyValue`.
    """
    is_plain = not all(isinstance(arg, LazyArray | LazyValue) for arg in args)
    natives = [arg._native if isinstance(arg, LazyArray | LazyValue) else arg for arg in args]
    return _lazy(_native.fragment(code, natives, _params_of(code) if is_plain else None))


_params_of = functools.lru_cache(maxsize=1024)(_native.Params)


def _lazy(native: _native.Lazy | _native.Term) -> LazyArray | LazyValue:
    return LazyArray(native) if isinstance(native, _native.Lazy) else LazyValue(native)


def plain(value: LazyArray | LazyValue) -> Any:
    """What a program reads in the place of a lazy value."""
    return value._read() if isinstance(value, LazyArray) else evaluate(value)


def _natives(nest: Any) -> tuple[list[_native.Lazy], list[_native.Term], list[_native.LazyTable]]:
    values = leaves(nest)
    return (
        [value._native for value in values if isinstance(value, LazyArray | LazyObject)],
        [value._native for value in values if isinstance(value, LazyValue)],
        [value._native for value in values if isinstance(value, LazyTable)],
    )


def compute(values: list[Any]) -> None:
    """The lazy arrays and frames among them keep their elements from now on."""
    arrays, _, tables = _natives(values)
    if arrays or tables:
        _native.compute_all(arrays, tables)


def evaluate(*values: Any) -> Any:
    """Compute lazy values as one program. Gives the result, or a tuple of several.

    Arrays, frames and series are new and the caller's own. Lazy values may lie in tuples, lists and
    dicts. Values on Spark are collected, and all else is given back as it is.
    """
    arrays, others = map(iter, _native.evaluate(*_natives(values)))

    def result(value: Any) -> Any:
        if isinstance(value, LazyArray):
            return next(arrays)
        if isinstance(value, LazyObject):
            return copy.copy(next(arrays))
        if isinstance(value, LazyTable):
            return value.to_pandas()
        if isinstance(value, _native.Remote):
            return value.collect()  # type: ignore[attr-defined]
        return next(others) if isinstance(value, LazyValue) else value

    results = each(result, values)
    return results[0] if len(results) == 1 else results


def explain(*values: Any) -> Report:
    """Show the program for these lazy values: its fragments, and the loops that they become."""
    remote = [it for it in leaves(values) if isinstance(it, _native.Remote)]
    local = _natives(values)
    programs = _native.explain(*local) if any(local) or not remote else []
    parts = list(programs)
    if remote:
        from weld._cluster import collecting  # noqa: PLC0415

        parts.append(collecting.explain(remote))
    report = Report("\n".join(parts))
    report.programs = tuple(programs)
    return report
