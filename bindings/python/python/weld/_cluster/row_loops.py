"""One loop of a jitted function over distributed rows. The compiler says how its states combine."""

from __future__ import annotations

import functools
import linecache
import os
import pickle
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np

from weld._cluster import groups, operations, ordering, outlining, pieces, shipping, values
from weld._cluster.containers import Container
from weld._cluster.expressions import Expression
from weld._cluster.pieces import State
from weld._cluster.promises import Promise
from weld._errors import UnsupportedError
from weld._jit import JitFunction, jit

_AGGREGATES = {"add": "sum", "mul": "prod", "min": "min", "max": "max", "flag": "max"}
_OF_FLAGS = {"and": "all", "or": "any"}


class Iterated:
    """What a loop runs over. Its `items` are a value, a count, `None` for the numbers of the
    rows, or a tuple of those."""

    def __init__(
        self, items: Any, local: Callable[[], Any] | None = None, is_of_items: bool = False
    ) -> None:
        self.items, self._local, self.is_of_items = items, local, is_of_items

    @classmethod
    def of(cls, rows: Any) -> Iterated:
        if isinstance(rows, Iterated):
            return rows
        return cls(rows._items() if isinstance(rows, Container) else rows)

    def __iter__(self) -> Iterator[Any]:
        if not self._local:
            raise UnsupportedError("this would read each distributed row on the driver")
        yield from self._local()


class Lost:
    """The value of a variable that the last row has assigned."""

    def __init__(self, name: str) -> None:
        self._name = name

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedError(
            f"after the loop, `{self._name}` depends on the order of the rows, and a distributed "
            "table has none"
        )


for _name in (
    "abs array bool call contains eq float format ge getitem gt index int invert iter le len lt ne "
    "neg pos reduce repr round str"
).split():
    setattr(Lost, f"__{_name}__", Lost.refuse)
for _name in "add and floordiv mod mul or pow sub truediv xor".split():
    setattr(Lost, f"__{_name}__", Lost.refuse)
    setattr(Lost, f"__r{_name}__", Lost.refuse)


def _text_of(items: Any, args: dict[str, Any]) -> str:
    """The expression for a block. It adds the arguments that this needs."""
    if isinstance(items, values.Count):
        rows = items.rows._node.rows
        alike = (
            name
            for name, it in args.items()
            if isinstance(it, values.Value) and it._node.rows == rows
        )
        return f"range(len({next(alike, None) or _text_of(items.rows, args)}))"
    if not isinstance(items, tuple):
        name = next(
            (name for name, it in args.items() if it is items), f"{outlining.DRIVER}{len(args)}"
        )
        args[name] = items
        return name
    if items[0] is None:
        return f"enumerate({_text_of(items[1], args)})"
    return f"zip({', '.join(_text_of(it, args) for it in items)})"


def _sample_of(rows: values.Value) -> Any:
    if rows.dtype.kind in "biuf":
        return np.zeros(
            [it or 1 for it in rows._sample.shape], getattr(rows.dtype, "numpy_dtype", rows.dtype)
        )
    if rows.dtype not in ("str", object):
        raise UnsupportedError(f"a loop takes numbers and text, not {rows!r}")
    return ["", None]


@functools.lru_cache(maxsize=64)
def _jitted(text: str, file: str, pickled: bytes) -> JitFunction[..., Any]:
    return jit(shipping.define(text, file, pickle.loads(pickled)))


def run(
    function: types.FunctionType, loop: outlining.Loop, rows: Iterated, variables: dict[str, Any]
) -> dict[str, Any]:
    """The variables that it binds. It changes local containers and arrays in place."""
    file, temporaries = function.__code__.co_filename, loop.temporaries
    named = {
        it: variables[it] for it in outlining.names_in([loop.target, *loop.body]) if it in variables
    }
    named = {
        name: it for name, it in named.items() if name not in temporaries and type(it) is not Lost
    }
    fixed = {name: it for name, it in named.items() if callable(it) or type(it) is types.ModuleType}
    args = {name: _argument(it) for name, it in named.items() if name not in fixed}
    returned = [name for name in loop.assigned if name in args]
    text = loop.text(function.__code__.co_name.strip("<>") + "_", *_with_rows(rows, args), returned)
    names, given = list(args), [operations.numeric(it) for it in args.values()]
    positions = [at for at, it in enumerate(given) if isinstance(it, values.Value)]

    def refuse(reason: str) -> NoReturn:
        place = (
            f"{os.path.basename(file)}:{loop.line}  {linecache.getline(file, loop.line).strip()}"
        )
        reason = reason.replace(f"`{outlining.RESULT}`", "its result")
        raise UnsupportedError(f"this loop cannot be distributed: {reason}\n  {place}")

    if len({given[at]._node.rows for at in positions}) > 1:
        refuse("it reads tables with different rows: merge them first")
    if any(isinstance(given[at], values.Frame) or given[at]._axis for at in positions):
        refuse("it takes columns, or matrices by their rows")
    if len({given[at]._order.sorting() for at in positions}) > 1:
        refuse("its rows are sorted differently")
    own = _jitted(text, file, shipping.dumps(fixed))
    samples = (_sample_of(it) if at in positions else it for at, it in enumerate(given))
    if isinstance(found := own._states(tuple(samples), positions), str):
        refuse(found)
    states = [State(*it) for it in found if it[2] != "last"]
    piece = pieces.Piece(own, positions, states, list(map(names.index, returned)))
    bare = [it._same(values.Order()) if at in positions else it for at, it in enumerate(given)]
    node = Expression.call(piece, bare, {}).node(operations.SAME)
    block = values.Array(node, np.empty(0))

    bound: dict[str, Any] = {name: Lost(name) for name in loop.assigned}
    rebound = {returned[at] for it in found if it[0] == "results" for at in it[1]}
    pending, steps = [], []
    for at, state in enumerate(states):
        part, name = Expression(f"{{}}[{at}]", block), names[state.positions[0]]
        if state.holder == "results":
            pending.append(
                _results(part, state, [returned[it] for it in state.positions], args, bound)
            )
        elif state.holder == "elements":
            pending.append(_elements(part, state, args[name]))
            # `total += row` leaves the variable its array.
            if name not in rebound:
                bound[name] = args[name]
        elif state.positions[0] in positions:
            steps.append(
                partial(
                    args[name]._become, values.Array(part.node(operations.SAME), args[name]._sample)
                )
            )
        elif "object" in state.fields or (state.holder == "keys" and not _aggregate_of(state)):
            refuse(f"the items of `{name}` are no numbers or texts that Spark can combine")
        else:
            steps.append(
                partial(_items, part, state, name, args[name], name in loop.shared, bound, refuse)
            )
    Promise.of_all(pending, lambda *_: None)()
    for step in steps:
        step()
    return bound


def _with_rows(rows: Iterated, args: dict[str, Any]) -> tuple[list[str], str]:
    text = _text_of(rows.items, args)
    return list(args), text


def _argument(value: Any) -> Any:
    if isinstance(value, values.Count):
        return int(value)
    return value._read() if isinstance(value, Container) else value


def _results(
    part: Expression, state: State, names: list[str], args: dict[str, Any], bound: dict[str, Any]
) -> Promise:
    start = [args[name] for name in names]
    combine = partial(pieces.combine_results, state.combination, start)

    def finish(total: list[Any] | None) -> None:
        bound.update(zip(names, start if total is None else combine(start, total), strict=True))

    return Promise([part.state(combine)], finish)


def _elements(part: Expression, state: State, target: Any) -> Promise:
    start = np.array(target)
    combine = partial(
        pieces.combine_elements, state.combination, start if state.combination == "flag" else None
    )

    def finish(total: Any) -> None:
        if total is not None:
            result = combine(start, total)
            target[:] = result if isinstance(target, np.ndarray) else result.tolist()

    return Promise([part.state(combine)], finish)


def _aggregate_of(state: State) -> str:
    return (_OF_FLAGS if state.fields[-1:] == ["bool"] else {}).get(
        state.combination, _AGGREGATES.get(state.combination, "")
    )


def _items(
    part: Expression,
    state: State,
    name: str,
    target: Any,
    is_shared: bool,
    bound: dict[str, Any],
    refuse: Callable[[str], NoReturn],
) -> None:
    """A container that is new, and only this variable's, is replaced by a distributed one."""
    sample = pieces.frame_of([()] * len(state.fields), state.fields)
    frame = values.Frame(part.node(operations.NEW_ROWS, True), sample)
    if state.holder == "keys":
        parts = ordering.columns_of(frame)
        wanted = (
            [groups.Aggregate(parts.pop(), _aggregate_of(state))]
            if isinstance(target, dict)
            else []
        )
        keys, results = groups.aggregated(parts, wanted, dropna=False)
        order = values.Order(by=keys, ascending=(True,) * len(parts))
        frame = ordering.numbered(ordering.columns_of(keys) + results)._same(order)
    container = Container(frame, pieces.emptied(target))
    if not target and not is_shared:
        bound[name] = container
        return
    if isinstance(target, list):
        refuse(f"`{name}` would get distributed rows: append to a new list of its own")
    bound[name] = target
    if isinstance(target, set):
        target.update(container._local)
        return
    for key, value in container._local.items():
        is_new = key not in target or state.combination == "flag"
        target[key] = (
            value
            if is_new
            else pieces.combine_results(state.combination, [], [target[key]], [value])[0]
        )
