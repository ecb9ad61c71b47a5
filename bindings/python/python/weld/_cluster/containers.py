"""The lists, sets and dicts that a jitted function fills from distributed rows."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NoReturn

from weld import _native
from weld._cluster import collecting, ordering, pieces, values
from weld._errors import UnsupportedError


class Container(_native.Remote):
    """It stays distributed until `collect()` or `to_spark()`. Reading its items collects them,
    unless they are many."""

    def __init__(self, frame: values.Frame, empty: Any) -> None:
        """The frame has a column for each part of an item, and a key's come first."""
        self._frame, self._empty = frame, empty

    def collect(self) -> Any:
        """Bring it to the driver. Keys are in their sorted order."""
        return self._filled(self._frame.collect())

    def to_spark(self) -> Any:
        """Its items as a Spark DataFrame, with the columns `key` and `value`, or numbered ones."""
        frame, is_dict = self._frame._same(values.Order()), isinstance(self._empty, dict)
        count, name = len(frame.columns) - is_dict, "key" if is_dict else "value"
        names = [f"{name}_{at}" for at in range(count)] if count > 1 else [name]
        return frame.to_spark().toDF(*names, *["value"] * is_dict)

    def _filled(self, table: Any) -> Any:
        parts = [
            table[it]
            .astype(object)
            .where(table[it].notna() | (table[it].dtype.kind == "f"), None)
            .tolist()
            for it in table
        ]
        container, entries = pieces.emptied(self._empty), None
        if isinstance(container, dict):
            *parts, entries = parts
        items = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        if entries is not None:
            dict.update(container, zip(items, entries, strict=True))
        else:
            (container.extend if isinstance(container, list) else container.update)(items)
        return container

    @functools.cached_property
    def _local(self) -> Any:
        kind = type(self._empty).__name__
        return self._filled(collecting.bounded(self._frame, f"reading a {kind} on the driver"))

    def _items(self, view: str = "keys") -> Any:
        """What a loop over it gets: a series, or a tuple of such."""
        parts = ordering.columns_of(self._frame._same(values.Order()))
        entries = parts.pop() if isinstance(self._empty, dict) else None
        keys = parts[0] if len(parts) == 1 else tuple(parts)
        return {"keys": keys, "values": entries, "items": (keys, entries)}[view]

    def __len__(self) -> int:
        return len(self._frame)

    def __iter__(self) -> Iterator[Any]:
        yield from self._read()

    def __contains__(self, item: Any) -> bool:
        return item in self._local

    def __getitem__(self, key: Any) -> Any:
        return self._read()[key]

    def __eq__(self, other: object) -> bool:
        return bool(self._read() == other)

    __hash__ = None  # type: ignore[assignment]

    def _refuse(self, *_: Any) -> NoReturn:
        raise UnsupportedError(
            f"a distributed {type(self._empty).__name__} has no operators and cannot be changed: "
            "use its `copy()`, which is local"
        )

    __setitem__ = __delitem__ = __add__ = __sub__ = __and__ = __or__ = __xor__ = _refuse
    __radd__ = __rsub__ = __rand__ = __ror__ = __rxor__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name not in ("copy", "count", "get", "items", "keys", "most_common", "total", "values"):
            raise AttributeError(f"a distributed container has no {name!r}: `collect()` it first")
        return getattr(self._local if name == "count" else self._read(), name)

    def _read(self) -> Any:
        if isinstance(self._empty, list):
            ordering.keys_of(self._frame, "reading a list")
        return self._local

    def __repr__(self) -> str:
        return f"<distributed {type(self._empty).__name__}>"
