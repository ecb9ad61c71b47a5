"""What a running loop knows. It imports nothing of Spark's, since the loop may be local."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from weld import _native
from weld._nests import leaves
from weld._owning import is_table

if TYPE_CHECKING:
    from weld._cluster.cache import Cache

running: contextvars.ContextVar[Iterations | None] = contextvars.ContextVar("loop", default=None)


class Iterations:
    def __init__(
        self, is_cost: bool = False, partitions: int | None = None, fan_in: int | None = None
    ) -> None:
        self.is_cost, self.partitions, self.fan_in = is_cost, partitions, fan_in
        self.history = _native.History()
        # What the body reaches without the state, and the state's leaves.
        self.settings: list[Any] = []
        self.state: list[Any] = []
        # By the id of their base. Those that have ended stay for the report.
        self.caches: dict[int, Cache] = {}
        self.ended: list[Cache] = []
        self.tables: list[Any] = []
        # What inner loops have left for later ones, in the last iteration and in this one.
        self._left_earlier: dict[Any, Cache] = {}
        self._left: dict[Any, Cache] = {}
        self._outer: Iterations | None = None
        # The states of the last iteration and of this one, by their keys.
        self.earlier: dict[Any, Any] = {}
        self.present: dict[Any, Any] = {}
        # For each iteration, and the present one.
        self.passes, self.compiles = [0], [0]

    @contextlib.contextmanager
    def run(self) -> Iterator[None]:
        outer = self._outer = running.get()
        self.tables = outer.tables if outer else []
        token = running.set(self)
        try:
            yield
            if outer:
                self._leave_to(outer)
        finally:
            running.reset(token)
            self.drop_caches()
            self._end([*self._left_earlier.values(), *self._left.values()])
            self._left_earlier, self._left, self._outer = {}, {}, None
            self.settings, self.state, self.tables, self.earlier, self.present = [], [], [], {}, {}

    def _leave_to(self, outer: Iterations) -> None:
        outer.passes[-1] += sum(self.passes)
        outer.compiles[-1] += sum(self.compiles)
        own = {(base, self.partitions): cache for base, cache in self.caches.items()}
        for key, cache in [*self._left_earlier.items(), *self._left.items(), *own.items()]:
            if outer._left.setdefault(key, cache) is not cache:
                self._end([cache])
        self.caches, self._left_earlier, self._left = {}, {}, {}

    def inherited(self, base: int) -> Cache | None:
        """The cache that an earlier loop within the same one has left."""
        key, outer = (base, self.partitions), self._outer
        if not outer:
            return None
        cache = outer._left.pop(key, None) or outer._left_earlier.pop(key, None)
        return cache or (outer.inherited(base) if outer.partitions == self.partitions else None)

    def _end(self, caches: list[Cache]) -> None:
        for cache in caches:
            self.ended.append(cache)
            cache.remove()

    def number_for(self, value: Any) -> int:
        """The loop's own if a constant is likely to follow from its state, and else 0."""

        def varies(leaf: Any) -> bool:
            if isinstance(leaf, np.ndarray | np.generic) or is_table(leaf):
                return not any(leaf is it for it in self.settings)
            return type(leaf) is float and any(leaf is it for it in self.state)

        return self.history.number if any(map(varies, leaves(value))) else 0

    def advance(self) -> None:
        replaced = self.history.advance()
        for base, cache in list(self.caches.items()):
            if base in replaced:
                self.drop(base)
            else:
                cache.advance(replaced)
        unused, self._left_earlier, self._left = self._left_earlier, self._left, {}
        self._end(list(unused.values()))
        self.earlier, self.present = self.present, {}
        self.passes.append(0)
        self.compiles.append(0)

    def drop(self, base: int) -> None:
        self._end([self.caches.pop(base)])

    def drop_caches(self) -> None:
        for base in list(self.caches):
            self.drop(base)
