"""Times a fused function beside the plain one that it wraps."""

import statistics
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 7
# `weld.fuse` times its own way and the library's, and must do so without being disturbed.
SETTLING_CALLS = 4


def compare(fused: Any, *arguments: Any) -> None:
    """The two take turns. A turn's first call is not counted, since the threads of the other's
    libraries still spin meanwhile."""

    def milliseconds(function: Callable[..., Any]) -> float:
        start = time.perf_counter()
        function(*arguments)
        return (time.perf_counter() - start) * 1e3

    def turn(function: Callable[..., Any]) -> float:
        function(*arguments)
        return milliseconds(function)

    first = milliseconds(fused)
    for _ in range(SETTLING_CALLS):
        fused(*arguments)
    rounds = [(turn(fused.__wrapped__), turn(fused)) for _ in range(ROUNDS)]
    plain, warm = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"plain {plain:.1f} ms, fused {warm:.1f} ms: {plain / warm:.1f} times as fast")
    print(f"the first fused call took {first:.0f} ms")
