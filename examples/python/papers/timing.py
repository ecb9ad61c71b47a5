"""Times a fused function beside the plain one that it wraps."""

import statistics
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 7


def compare(fused: Any, *arguments: Any) -> None:
    """The two take turns. The first round, which compiles, is shown apart."""

    def milliseconds(function: Callable[..., Any]) -> float:
        start = time.perf_counter()
        function(*arguments)
        return (time.perf_counter() - start) * 1e3

    rounds = [(milliseconds(fused.__wrapped__), milliseconds(fused)) for _ in range(1 + ROUNDS)]
    plain, warm = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
    print(f"plain {plain:.1f} ms, fused {warm:.1f} ms: {plain / warm:.1f} times as fast")
    print(f"the first fused call took {rounds[0][1]:.0f} ms")
