"""Completes the body of a case's Weld program with its parameters."""

from __future__ import annotations

import re
from typing import Any

import pyarrow as pa


def _type(column: Any, text: str) -> str:
    if isinstance(column, pa.Array):
        return f"vec[{text}]"
    scalar = f"{column.dtype.kind}{8 * column.itemsize}"
    return "vec[" * column.ndim + scalar + "]" * column.ndim


def named(body: str, columns: dict[str, Any]) -> list[str]:
    return [name for name in columns if re.search(rf"\b{name}\b", body)]


def source(body: str, columns: dict[str, Any], text: str) -> str:
    """`text` is the type that stands for `str`. A body with its own parameters keeps them."""
    body = re.sub(r"\bstr\b", text, body)
    if body.startswith("|"):
        return body
    parameters = ", ".join(f"{name}: {_type(columns[name], text)}" for name in named(body, columns))
    return f"|{parameters}| {body}"
