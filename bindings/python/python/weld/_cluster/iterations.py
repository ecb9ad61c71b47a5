"""What a running loop knows. It imports nothing of Spark's, since the loop may be local."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from weld import _native
from weld._lazy import leaves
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
        # The states of the last iteration and of this one, by their keys.
        self.earlier: dict[Any, Any] = {}
        self.present: dict[Any, Any] = {}
        # For each iteration, and the present one.
        self.passes, self.compiles = [0], [0]

    @contextlib.contextmanager
    def run(self) -> Iterator[None]:
        token = running.set(self)
        try:
            yield
        finally:
            running.reset(token)
            self.drop_caches()
            self.settings, self.state, self.tables, self.earlier, self.present = [], [], [], {}, {}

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
        self.earlier, self.present = self.present, {}
        self.passes.append(0)
        self.compiles.append(0)

    def drop(self, base: int) -> None:
        self.ended.append(self.caches.pop(base))
        self.ended[-1].remove()

    def drop_caches(self) -> None:
        for base in list(self.caches):
            self.drop(base)
