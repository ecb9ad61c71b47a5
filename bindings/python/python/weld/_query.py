"""The text of `DataFrame.query`, as a tree of NumPy's function names."""

import ast
import functools
import io
import re
import tokenize
from collections.abc import Iterator
from types import FrameType
from typing import Any

Tree = tuple[Any, ...]

_VARIABLE, _QUOTED = "_weld_variable_", "_weld_quoted_"
_FUNCTIONS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.And: "bitwise_and",
    ast.Or: "bitwise_or",
    ast.Not: "invert",
    ast.Invert: "invert",
    ast.USub: "negative",
}


class _UnknownError(Exception):
    """The text has something that only pandas understands."""


@functools.lru_cache(maxsize=256)
def parse(text: str) -> tuple[Tree, frozenset[str]] | None:
    """The tree, and the names of the variables in it."""
    quoted = re.findall(r"`([^`'\"#\\]+)`", text)
    for number, name in enumerate(quoted):
        text = text.replace(f"`{name}`", f"{_QUOTED}{number}")
    variables: set[str] = set()
    try:
        tree = _tree(ast.parse(" ".join(_words(text)).strip(), mode="eval").body, quoted, variables)
    except (_UnknownError, SyntaxError, ValueError, tokenize.TokenError):
        return None
    return tree, frozenset(variables)


def variables_of(text: str, frame: FrameType) -> dict[str, Any] | None:
    """What pandas would find for each `@name`."""
    if not (parsed := parse(text)):
        return None
    scope = frame.f_globals | dict(frame.f_locals) if parsed[1] else {}
    return {name: scope[name] for name in parsed[1]} if parsed[1] <= scope.keys() else None


def _words(text: str) -> Iterator[str]:
    """In a query, `&` and `|` bind as `and` and `or` do."""
    if "\n" in text.strip():
        raise _UnknownError
    prefix = ""
    for token in tokenize.generate_tokens(io.StringIO(text.strip()).readline):
        if token.string != "@":
            yield prefix + {"&": "and", "|": "or"}.get(token.string, token.string)
        prefix = _VARIABLE if token.string == "@" else ""


def _tree(node: ast.expr, quoted: list[str], variables: set[str]) -> Tree:
    def inner(node: ast.expr) -> Tree:
        return _tree(node, quoted, variables)

    def both(left: Tree, right: Tree, op: ast.AST) -> Tree:
        if isinstance(op, ast.In | ast.NotIn):
            found = ("isin", left, right)
            return found if isinstance(op, ast.In) else ("invert", found)
        if type(op) not in _FUNCTIONS:
            raise _UnknownError
        return _FUNCTIONS[type(op)], left, right

    match node:
        case ast.Name(name) if name.startswith(_VARIABLE):
            variables.add(name.removeprefix(_VARIABLE))
            return "variable", name.removeprefix(_VARIABLE)
        case ast.Name(name):
            return "column", quoted[int(name.removeprefix(_QUOTED))] if name.startswith(
                _QUOTED
            ) else name
        case ast.Constant() | ast.List() | ast.Tuple() | ast.UnaryOp(ast.USub(), ast.Constant()):
            if _QUOTED in repr(value := ast.literal_eval(node)):
                raise _UnknownError
            return "constant", value
        case ast.UnaryOp(op, operand) if type(op) in _FUNCTIONS:
            return _FUNCTIONS[type(op)], inner(operand)
        case ast.BinOp(left, op, right):
            return both(inner(left), inner(right), op)
        case ast.BoolOp(op, values):
            return functools.reduce(lambda a, b: both(a, b, op), map(inner, values))
        case ast.Compare(left, ops, rights):
            operands = [inner(left), *map(inner, rights)]
            tests = map(both, operands, operands[1:], ops)
            return functools.reduce(lambda a, b: both(a, b, ast.And()), tests)
    raise _UnknownError
