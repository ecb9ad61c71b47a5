"""One call of an annotated function, as the native code goes through it.

That has the call `match` its arguments with the annotation, and then `rehearse` on samples of them.
If either gives nothing, it computes the arguments and tries again, and then makes the `plain` call.
"""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from weld import _native
from weld._errors import broken
from weld._owning import is_table
from weld._split import samples
from weld._split.annotations import Annotation, Parameter
from weld._split.checking import setting_of
from weld._split.freezing import Freezer
from weld._split.keys import ByKey
from weld._split.matching import Matching
from weld._split.ports import Annotated
from weld._split.rehearsal import Arguments, Rehearsal
from weld._split.values import Held, is_image, read_only, sample_in, shape_of

# How often pieces are drawn: at a first call, and by `check`.
_ROUNDS = 2, 8
_MOST_KINDS = 256
_LOCK = type(threading.RLock())


class Call:
    def __init__(
        self,
        annotation: Annotation,
        function: Any,
        args: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> None:
        self._annotation, self._function = annotation, function
        self.name = annotation.name
        self.values = [*args, *keywords.values()]
        self._names = [*keywords]
        self._parameters: list[Parameter] = [*range(len(args)), *keywords]
        # The positions of the arguments that are lazy objects, and of those that it changes.
        self.lazies: Collection[int] = ()
        self.changed: Sequence[int] = ()
        # The first arguments, if a method has them bound.
        self.bound: tuple[Any, ...] = ()
        self._frozen, self._has_failed, self._freezer = function, False, Freezer()

    def freeze(self, copies: bool = False) -> tuple[list[Any], list[Any]]:
        """Gives the objects that it may reach, and the arguments that the engine cannot read."""
        freezer, others = Freezer(copies), []
        self._frozen, self._freezer = freezer.freeze(self._function), freezer
        for at, value in enumerate(self.values):
            if type(value) is np.ndarray or isinstance(value, np.generic):
                others += [] if _native.is_compiled(value.dtype) else [value]
            elif is_table(value):
                others.append(value)
            elif not is_image(value):
                self.values[at] = freezer.freeze(value)
        return freezer.reached, others

    def match(self, described: list[Any]) -> tuple[int, list[Any], list[int]] | None:
        """Gives its size, the axis and the rows of each wanted sample, and what it changes."""
        splits = self._annotation.splits(described, self._parameters, self.lazies)
        if splits is None or _reports_errors():
            return None
        self.changed, identities = splits.changed, list(map(id, self.values))
        firsts = list(map(identities.index, identities))
        if (matching := Matching.of(self.name, splits, described, firsts)) is None:
            return None
        self._matching, self._kind = matching, self._kind_of(described, matching)
        is_new = self._kind is not None and self._kind not in self._annotation.tried
        self._count = matching.sample_rows(is_new and self._is_checked)
        wanted = [
            (it.axis or 0, self._count) if it.is_sampled_natively else None
            for it in matching.inputs
        ]
        changed = [it.position for it in matching.inputs if it.is_changed]
        return matching.size, [at if at is None else wanted[at] for at in matching.places], changed

    @property
    def _is_checked(self) -> bool:
        """The order of rows that are split by key is inferred, which is a default too."""
        is_keyed = any(isinstance(it.ty, ByKey) for it in self._matching.inputs)
        return self._annotation.relies_on_default or is_keyed

    def _kind_of(self, described: list[Any], matching: Matching) -> tuple[Any, ...] | None:
        """Calls of one kind are checked once, and those of a library's function never."""

        def kind(value: Any, given: Any, place: int | None) -> Any:
            if place is not None:
                return len(shape_of(value) or ()), type(sample_in(value))
            is_pending = type(value) is Held
            return value.shape if is_pending else setting_of(given)

        if self._annotation.rule:
            return None
        own = map(kind, described, self.values, matching.places)
        return *self._names, *own, *map(setting_of, self._freezer.settings)

    def rehearse(self, given: list[Any], whole: list[Any] | None = None) -> Annotated | None:
        """If there are the `whole` arguments, the checker runs on those."""
        annotation = self._annotation
        rehearsal = Rehearsal(annotation, self._matching, given, self._names, self._count)
        if not rehearsal.are_rows_aligned():
            return None
        try:
            rehearsal.run(self._frozen)
        except Exception:
            if whole:
                raise
            self._has_failed = True
            return None
        is_new = self._kind is not None and self._kind not in annotation.tried
        if is_new:
            rehearsal.refuse_writes()
        # The caller may hold such a lock, and only its own thread can take that again.
        has_lock = any(type(it) is _LOCK for it in self._freezer.reached)
        annotated = rehearsal.annotated(
            [*self._freezer.reached, *self._freezer.tables], not has_lock
        )
        if annotated is None:
            return None
        if whole:
            inputs = [whole[it.position] for it in self._matching.inputs]
            rehearsal.check(annotated, inputs, _ROUNDS[1])
        elif is_new and self._is_checked:
            rehearsal.check_on_samples(annotated, _ROUNDS[0])
        if len(annotation.tried) >= _MOST_KINDS:
            annotation.tried.clear()
        annotation.tried.add(self._kind)
        self._container, self._parts = rehearsal.container, rehearsal.parts
        return annotated

    def returned(self, results: list[Any]) -> Any:
        """What the call returns, given what stands for each result."""
        rest, arguments = iter(results), self.values
        parts = [
            next(rest) if it is ... else it if it is None else arguments[it] for it in self._parts
        ]
        return getattr(self._container, "_make", tuple)(parts) if self._container else parts[0]

    def plain(self) -> Callable[..., Any]:
        """What to call on the whole arguments. If it has failed on a sample, a write may be why."""

        def guarded(*args: Any, **keywords: Any) -> Any:
            given = [*args, *keywords.values()]
            changed = {id(given[at]) for at in self.changed}
            given = [it if id(it) in changed else read_only(it) for it in given]
            return Arguments(given, [], self._names).apply(self._function, ())

        return functools.partial(guarded if self._has_failed else self._function, *self.bound)

    def check(self) -> None:
        """Runs the checker on all of its arguments, which are plain values."""
        is_compiled = [
            type(it) is np.ndarray and _native.is_compiled(it.dtype) for it in self.values
        ]
        pairs = zip(self.values, is_compiled, strict=True)
        matched = self.match([Held(it.shape, None) if is_held else it for it, is_held in pairs])
        given = [
            samples.of_array(it, it.shape, *wanted) if wanted else it
            for it, wanted in zip(self.values, matched[1] if matched else (), strict=False)
        ]
        if not matched or not self.rehearse(given, self.values):
            raise broken(self.name, "it cannot run in pieces on these arguments")


def _reports_errors() -> bool:
    """Whether SciPy's `errstate` asks for errors. It holds for one thread."""
    special = sys.modules.get("scipy.special")
    wishes = special.geterr().items() if hasattr(special, "geterr") and special else ()
    return any(action != "ignore" for name, action in wishes if name != "memory")
