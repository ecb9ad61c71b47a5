"""Objects without contents, which stand for pending frames and images in a fused function."""

from __future__ import annotations

from typing import Any

from weld._owning import is_table
from weld._split.values import Held, is_image


def blank(held: Held) -> Any:
    """Nothing for a value of any other class."""
    kind = type(held.sample)
    is_plain_image = is_image(held.sample) and kind.__module__ == "PIL.Image"
    return object.__new__(kind) if is_plain_image or is_table(held.sample) else None


def fill(target: Any, value: Any) -> None:
    if is_table(target):
        from weld._pandas import building  # noqa: PLC0415

        building.fill(target, value, None)
        target.attrs, target.flags.allows_duplicate_labels = (
            value.attrs,
            value.flags.allows_duplicate_labels,
        )
    else:
        vars(target).update(vars(value))
