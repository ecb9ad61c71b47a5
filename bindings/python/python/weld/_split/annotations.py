"""What the user has said of a function, and what that means for the arguments of one call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from weld._split.types import Reduction, Split, UnknownLength, broadcast, rows
from weld._split.values import Shape, shape_of

# A position or a name.
Parameter = str | int


class Splits(NamedTuple):
    # One for each argument, the positional ones first.
    takes: Sequence[Split]
    changed: Sequence[int] = ()
    halo: int = 0


# Gives the splits of a library's function, or nothing if these arguments do not allow pieces.
Rule = Callable[[list[Any], list[Parameter]], Splits | None]


class Annotation:
    def __init__(
        self,
        function: Any,
        *,
        takes: Split | Sequence[Split] | Mapping[Parameter, Split] | None = None,
        gives: Split | Sequence[Split] | None = None,
        changes: Parameter | Collection[Parameter] = (),
        halo: int | Callable[..., int] = 0,
        is_thread_safe: bool = True,
        rule: Rule | None = None,
        is_ready_made: bool = False,
    ) -> None:
        inner = getattr(function, "func", function)
        self.name: str = getattr(inner, "__name__", type(inner).__name__)
        self.gives, self.halo, self.is_thread_safe = gives, halo, is_thread_safe
        self.rule, self.is_ready_made = rule, is_ready_made
        self.relies_on_default = rule is None and (takes is None or gives is None)
        # The kinds of call that have been tried.
        self.tried: set[Any] = set()
        takes = [takes] if isinstance(takes, Split) else takes or {}
        by_key = takes.items() if isinstance(takes, Mapping) else enumerate(takes)
        changes = [changes] if isinstance(changes, str | int) else changes
        self._takes = {it: split for key, split in by_key for it in self._aliases(function, key)}
        self._changes = {it for key in changes for it in self._aliases(function, key)}
        self._validate()

    def _aliases(self, function: Any, key: Parameter) -> list[Parameter]:
        """An argument may come by its position or by its name."""
        try:
            parameters = inspect.signature(function).parameters
        except (TypeError, ValueError):
            return [key]
        ordered = [name for name, it in parameters.items() if it.kind <= it.POSITIONAL_OR_KEYWORD]
        for position, name in enumerate(ordered):
            if key in (position, name):
                return [position, name]
        rest = (
            inspect.Parameter.VAR_KEYWORD if type(key) is str else inspect.Parameter.VAR_POSITIONAL
        )
        if key not in parameters and all(it.kind != rest for it in parameters.values()):
            raise TypeError(f"{self.name} has no parameter {key!r}")
        return [key]

    def _validate(self) -> None:
        takes = self._takes.values()
        gives = self.gives if type(self.gives) in (list, tuple) else [self.gives or rows]
        for split in (*takes, *gives):  # type: ignore[misc]
            if not isinstance(split, Split):
                raise TypeError(f"{split!r} is no split; see weld.split")
        if any(isinstance(split, Reduction | UnknownLength) for split in takes):
            raise TypeError("only a result can be a reduction, or of unknown length")
        if broadcast in gives:  # type: ignore[operator]
            raise TypeError("a result cannot be broadcast")
        if not callable(self.halo) and not (isinstance(self.halo, int) and self.halo >= 0):
            raise ValueError(f"a halo is a number of rows, not {self.halo!r}")

    def splits(
        self, values: list[Any], parameters: list[Parameter], lazies: Collection[int]
    ) -> Splits | None:
        """Nothing if they cannot be told until the values are computed, or if there are none."""
        if self.rule:
            return self.rule(values, parameters)
        given = [self._takes.get(parameter) for parameter in parameters]
        shapes: list[Shape] = [shape_of(value) or () for value in values]
        # Unless it is lazy, a list is a setting.
        lengths = {
            at: shapes[at][0]
            for at, value in enumerate(values)
            if given[at] is None and shapes[at] and (type(value) is not list or at in lazies)
        }
        declared = {it[0] for split, it in zip(given, shapes, strict=True) if split == rows and it}
        if any(split not in (None, broadcast, rows) for split in given):
            lengths.clear()
        if None in (counts := declared | {*lengths.values()}) and len(counts) > 1:
            return None
        longest = max(declared or counts, key=lambda count: count or 0, default=None)
        takes = [
            split or (rows if lengths.get(at, -1) == longest else broadcast)
            for at, split in enumerate(given)
        ]
        changed = [at for at, it in enumerate(parameters) if it in self._changes]
        return Splits(takes, [at for at in changed if values[at] is not None])
