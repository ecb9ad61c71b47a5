"""Values inside tuples, lists and dicts."""

from collections import deque
from collections.abc import Callable
from typing import Any


def leaves(value: Any) -> list[Any]:
    """What `each` would convert."""
    found: list[Any] = []
    each(found.append, value)
    return found


def each(convert: Callable[[Any], Any], value: Any) -> Any:
    """The same containers, with all else in them converted."""
    if type(value) in (list, tuple, deque):
        return type(value)(each(convert, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(each(convert, item) for item in value)
    if type(value) is dict:
        return {key: each(convert, item) for key, item in value.items()}
    return convert(value)
