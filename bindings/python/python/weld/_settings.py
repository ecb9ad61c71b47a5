"""What holds for the whole process."""

import os
from types import EllipsisType
from typing import Any

from weld import _native
from weld._errors import checked_count

_LEAST = {"threads": 1, "memory_limit": 1, "min_elements": 0}

_settings: dict[str, Any] = dict.fromkeys(_LEAST)


def configure(
    *,
    threads: int | None | EllipsisType = ...,
    memory_limit: int | None | EllipsisType = ...,
    min_elements: int | None | EllipsisType = ...,
    cache_dir: str | os.PathLike[str] | None | EllipsisType = ...,
) -> None:
    """Change the settings that are given. `None` restores the default.

    Args:
        threads: The most threads of a run. By default one for each CPU.
        memory_limit: The most bytes that a run may allocate. By default 80% of the memory.
        min_elements: Work on fewer elements stays in NumPy. By default 4,096. With 0 everything
            is compiled at once, and `jit` divides every loop that it can, whether or not that pays.
        cache_dir: Where compiled code is kept for later processes. By default `WELD_CACHE_DIR`,
            or else nowhere, as with an empty path.
    """
    values = (threads, memory_limit, min_elements)
    given: dict[str, Any] = dict(zip(_settings, values, strict=True))
    new = _settings | {name: value for name, value in given.items() if value is not ...}
    for name, least in _LEAST.items():
        if new[name] is not None:
            checked_count(name, new[name], least)
    if cache_dir is not ...:
        _native.configure_cache(cache_dir)
    _native.configure(**new)
    _settings.update(new)


def stats() -> dict[str, int]:
    """Count the `compiles`, the `runs` of compiled code, and the `fallbacks` to NumPy so far.

    `parallel_loops` counts how often a loop of a jitted function has run in several pieces.
    """
    return _native.stats()
