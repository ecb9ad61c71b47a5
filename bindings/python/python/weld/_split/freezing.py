"""Keeps what a function reads as it is at the call, since the function runs later."""

from __future__ import annotations

import dis
import functools
import sys
import types
from typing import Any, NamedTuple

import numpy as np

from weld import _source
from weld._owning import is_table
from weld._split.values import is_image

_INERT = frozenset(
    {
        *(type(None), bool, int, float, complex, str, bytes, range, slice, type(...), np.ufunc),
        *(types.MethodDescriptorType, types.WrapperDescriptorType, type(np.where)),
    }
)
_STORED_ITEMS = frozenset({"SUBSCR", "SLICE"})
_CHANGING_METHODS = frozenset({"add", "append", "extend", "insert", "pop", "setdefault", "update"})


class _Names(NamedTuple):
    read: frozenset[str]
    # Of variables in cells.
    assigned: frozenset[str]
    assigns_globals: bool
    has_loops: bool
    # Whether it may change a container or an array.
    may_write: bool


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> _Names:
    """Those of the functions within it too."""
    inner = [_names_in(it) for it in code.co_consts if isinstance(it, types.CodeType)]
    steps = [(step.opname.split("_"), step.argval) for step in dis.get_instructions(code)]

    def names(scope: str, *verbs: str) -> frozenset[str]:
        return frozenset(name for words, name in steps if words[0] in verbs and scope in words)

    return _Names(
        (names("GLOBAL", "LOAD") | names("NAME", "LOAD")).union(*(it.read for it in inner)),
        names("DEREF", "STORE", "DELETE").union(*(it.assigned for it in inner)),
        bool(names("GLOBAL", "STORE", "DELETE")) or any(it.assigns_globals for it in inner),
        any("BACKWARD" in words for words, _ in steps) or any(it.has_loops for it in inner),
        any("STORE" in words and not _STORED_ITEMS.isdisjoint(words) for words, _ in steps)
        or not _CHANGING_METHODS.isdisjoint(code.co_names)
        or any(it.may_write for it in inner),
    )


class Freezer:
    """Copies the user's functions with their variables. `reached` gets what those hold."""

    def __init__(self, copies: bool = False) -> None:
        """If it `copies`, a function that only reads gets its own arrays and containers too."""
        self.reached: list[Any] = []
        # The values of the variables that are only read, and the containers among them.
        self.settings: list[Any] = []
        self.tables: list[Any] = []
        self._copies = copies
        # Whether they assign variables or hold containers, and whether any of them has a loop.
        self.has_state = self.has_loops = False
        self._seen: dict[int, Any] = {}

    def freeze(self, value: Any) -> Any:
        kind = type(value)
        if kind in _INERT or _is_librarys(value):
            return value
        if id(value) in self._seen:
            return self._seen[id(value)]
        self._seen[id(value)] = value
        if kind is types.FunctionType:
            return self._function(value)
        if kind is functools.partial:
            keywords = {name: self.freeze(it) for name, it in value.keywords.items()}
            frozen = kind(*map(self.freeze, (value.func, *value.args)), **keywords)
        elif kind is types.MethodType:
            frozen = kind(self.freeze(value.__func__), self.freeze(value.__self__))
        elif kind in (list, tuple, set, frozenset, dict):
            self.has_state |= kind in (list, set, dict)
            self.tables.append(value)
            self._look_into([*value, *value.values()] if kind is dict else value)
            return value
        else:
            self.reached.append(value.__self__ if kind is types.BuiltinFunctionType else value)
            return value
        self._seen[id(value)] = frozen
        return frozen

    def _look_into(self, items: Any) -> None:
        """A container stays the same object, so the functions in it cannot be copied."""
        if _INERT.issuperset(map(type, items)):
            return
        for item in items:
            if self.freeze(item) is not item:
                self.reached.append(item)

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        code, module = function.__code__, function.__globals__
        names = _names_in(code)
        self.has_state |= names.assigns_globals or not names.assigned.isdisjoint(code.co_freevars)
        self.has_loops |= names.has_loops
        cells = list(zip(code.co_freevars, function.__closure__ or (), strict=True))
        own = tuple(cell if name in names.assigned else types.CellType() for name, cell in cells)
        variables = module if names.assigns_globals else dict(module)
        frozen = types.FunctionType(code, variables, function.__name__, None, own)
        frozen.__dict__, frozen.__qualname__ = function.__dict__, function.__qualname__
        self._seen[id(function)] = frozen

        def read(value: Any, is_assigned: bool = False) -> Any:
            is_mutable = type(value) in (list, dict, set, np.ndarray) or is_table(value)
            if not is_assigned and not (is_mutable and names.may_write):
                self.settings.append(value)
                value = value.copy() if is_mutable and self._copies else value
            return self.freeze(value)

        frozen.__defaults__ = tuple(map(read, function.__defaults__ or ()))
        defaults = function.__kwdefaults__ or {}
        frozen.__kwdefaults__ = {name: read(it) for name, it in defaults.items()}
        for (_, cell), new in zip(cells, own, strict=True):
            if cell != types.CellType():
                value = read(cell.cell_contents, new is cell)
                if new is not cell:
                    new.cell_contents = value
        for name in sorted(names.read & module.keys()):
            value = read(module[name], variables is module)
            if variables is not module:
                variables[name] = value
        return frozen


def _is_librarys(value: Any) -> bool:
    """Whether it is a function, a class or a module that holds nothing of the user's."""
    if type(value) is types.FunctionType:
        return not _source.is_users(value) and not value.__closure__
    if type(value) is types.BuiltinFunctionType:
        return value.__self__ is None or isinstance(value.__self__, types.ModuleType)
    # An image that is pending has no attributes.
    if (is_image(value) and vars(value)) or type(value).__module__ == "PIL.ImageFilter":
        return True
    module = sys.modules.get(value.__module__) if isinstance(value, type) else value
    return isinstance(module, types.ModuleType) and not _source.is_users_module(module)
