"""Python expressions over distributed values. The driver tries each on samples without rows."""

from __future__ import annotations

import functools
import keyword
import operator
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from weld import _native
from weld._cluster import iterations, jobs, shipping, tasks
from weld._cluster.tasks import Combine
from weld._nests import leaves

SYMBOLS: dict[Any, str] = {
    **{operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/"},
    **{operator.floordiv: "//", operator.mod: "%", operator.pow: "**", operator.matmul: "@"},
    **{operator.and_: "&", operator.or_: "|", operator.xor: "^"},
    **{operator.lshift: "<<", operator.rshift: ">>", operator.eq: "==", operator.ne: "!="},
    **{operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="},
    **{operator.neg: "-", operator.pos: "+", operator.invert: "~", operator.abs: "abs"},
}

_compiled = functools.lru_cache(maxsize=1024)(compile)


class Rows(_native.Remote):
    """An operand that has a node, and a sample that tells its type."""

    _node: _native.Node
    _sample: Any


class _Operand:
    def __init__(self, value: Any) -> None:
        self.value = value


class Expression:
    def __init__(self, template: str, *operands: Any) -> None:
        """Each `{}` stands for an operand: any value, or another expression."""
        texts = template.split("{}")
        self._parts: list[str | _Operand] = [texts[0]]
        for operand, text in zip(operands, texts[1:], strict=True):
            self._parts += [*_spelled(operand), text]

    @classmethod
    def call(cls, callee: Any, args: Any, keywords: dict[str, Any]) -> Expression:
        if all(name.isidentifier() and not keyword.iskeyword(name) for name in keywords):
            # Python would normalize other letters.
            if all(map(str.isascii, keywords)):
                texts = ["{}"] * len(args) + [f"{name}={{}}" for name in keywords]
                return cls(f"{{}}({', '.join(texts)})", callee, *args, *keywords.values())
        return cls(f"{{}}({'{}, ' * len(args)}**{{}})", callee, *args, keywords)

    @property
    def rows(self) -> list[Any]:
        """Its distributed operands."""
        values = (part.value for part in self._parts if isinstance(part, _Operand))
        return [value for value in values if isinstance(value, Rows)]

    def rehearse(self, has_a_row: bool = False) -> Any:
        """Its value on no rows, or on one made of ones."""
        return self.on([_sample(it._sample, has_a_row) for it in self.rows])

    def on(self, samples: list[Any]) -> Any:
        """Its value with these for its distributed operands."""
        text, values, rest = "", list[Any](), iter(samples)
        for part in self._parts:
            if isinstance(part, str):
                text += part
            else:
                text += f"a[{len(values)}]"
                values.append(next(rest) if isinstance(part.value, Rows) else part.value)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return eval(_compiled(text, "<sample>", "eval"), {**tasks.MODULES, "a": values})
        except (ValueError, IndexError) as error:
            error.add_note("A distributed value counts as having no rows here.")
            raise

    def node(self, placement: _native.Placement, is_table: bool = False) -> _native.Node:
        parts = [part if isinstance(part, str) else _node_of(part.value) for part in self._parts]
        return _native.Node.step(parts, placement, is_table)

    def state(self, combine: Combine) -> jobs.State:
        node = self.node(_native.Placement.REDUCES)
        return jobs.State(node, combine, node.id)


def _sample(sample: Any, has_a_row: bool) -> Any:
    dtype = None if isinstance(sample, pd.DataFrame) else sample.dtype
    if has_a_row and isinstance(dtype, np.dtype) and dtype.kind in "biufcMm":
        ones = np.ones([length or 1 for length in sample.shape], dtype)
        return pd.Series(ones) if isinstance(sample, pd.Series) else ones
    return sample.copy()


def _spelled(value: Any) -> Iterator[str | _Operand]:
    """Numbers are constants, so that other ones give the same program."""
    if isinstance(value, Expression):
        yield from value._parts
    elif value is None or type(value) in (bool, str):
        yield repr(value)
    elif name := _name_of(value):
        yield name
    elif type(value) in (list, tuple, dict) and any(isinstance(it, Rows) for it in leaves(value)):
        if type(value) is dict:
            items = [part for item in value.items() for part in item]
            yield from Expression("{ " + "{}: {}, " * len(value) + "}", *items)._parts
        else:
            start, end = "[]" if type(value) is list else "()"
            yield from Expression(start + "{}, " * len(value) + end, *value)._parts
    else:
        yield _Operand(value)


def _name_of(value: Any) -> str | None:
    name = getattr(value, "__name__", None) if callable(value) else None
    owners = (own for own, module in tasks.MODULES.items() if vars(module).get(name) is value)
    return next((f"{owner}.{name}" for owner in owners), None) if name else None


def _node_of(value: Any) -> _native.Node:
    """A constant is pickled at once, since the user may change it before the pass."""
    if isinstance(value, Rows):
        return value._node
    loop, pickled = iterations.running.get(), shipping.dumps(value)
    number = loop.number_for(value) if loop else 0
    return _native.Node.constant((pickled, callable(value)), pickled, number)
