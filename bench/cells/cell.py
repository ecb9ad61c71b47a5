"""One case at one size through one interface, and what is judged of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from harness.measure import LIBRARY, Timing

COMMAND = "weld-run"
INTERFACES = ("fuse", "jit", "splittable", "c", "rust", COMMAND)
SIZES = (100, 100_000, 30_000_000)
# From here on the inputs do not fit in the cache.
LARGE = 10_000_000

ALLOWED_RATIO, ALLOWED_MS = 1.1, 0.002
NEAR_FLOOR = 1.2


@dataclass
class Cell:
    case: str
    size: int
    interface: str
    ours: Timing
    others: dict[str, Timing] = field(default_factory=dict)
    floor_ms: float | None = None
    noisy: bool = False

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Cell:
        others = {name: Timing(**timing) for name, timing in record["others"].items()}
        timings: dict[str, Any] = {"ours": Timing(**record["ours"]), "others": others}
        return cls(**record | timings)

    @property
    def key(self) -> tuple[str, int, str]:
        return self.case, self.size, self.interface

    @property
    def plain(self) -> Timing | None:
        timing = self.others.get(LIBRARY)
        return None if timing is None or timing.error else timing

    @property
    def best_peer(self) -> str | None:
        """It may be the plain library."""
        times = {name: timing.ms for name, timing in self.others.items() if not timing.error}
        return min(times, key=times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The best peer's time over Weld's."""
        if self.ours.error or self.best_peer is None:
            return None
        return self.others[self.best_peer].ms / self.ours.ms

    @property
    def is_slow(self) -> bool:
        if self.ours.error or self.interface == COMMAND or not self.plain:
            return False
        return self.ours.ms > self.plain.ms * ALLOWED_RATIO + ALLOWED_MS

    @property
    def is_at_floor(self) -> bool:
        if self.ours.error or self.floor_ms is None:
            return False
        return self.ours.ms <= self.floor_ms * NEAR_FLOOR
