"""Prints a long pending frame or series from its first and last rows."""

import re
from collections.abc import Callable
from typing import Any

from weld import _native
from weld._owning import pandas


def printed(lazy: Any, render: Callable[[Any], str | None]) -> str | None:
    """What `render` makes of the whole value."""
    pd = pandas()
    most, least = pd.get_option("display.max_rows"), pd.get_option("display.min_rows")
    is_cut = most and pd.get_option("display.large_repr") == "truncate"
    length = len(lazy) if is_cut else 0
    # pandas shows no more than this at either end.
    shown = min(least or most, most) if is_cut else 0
    if length <= 2 * max(most or 0, 1) or not lazy._native.is_pending:
        return render(lazy._native.value())
    ends = [lazy.head(shown), lazy.tail(shown)]
    if not lazy._native.is_pending:
        return render(lazy._native.value())
    _native.compute_all([], [end._native for end in ends])
    with pd.option_context("display.max_rows", shown, "display.min_rows", shown):
        text = render(pd.concat([end._native.value() for end in ends]))
    count = rf"\A(.*(?:\[|<p>|Length: )){2 * shown}(?= rows . \d+ columns|, dtype)"
    return text and re.sub(count, rf"\g<1>{length}", text, flags=re.S)
