"""Rewrites a jitted function so that each loop asks the driver whether it is distributed."""

from __future__ import annotations

import ast
import copy
import functools
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

from weld._cluster import shipping
from weld._errors import UnsupportedError

# The name of the driver in rewritten code, and the start of all other new ones.
DRIVER = "_weld_"
RESULT = f"{DRIVER}result"


def names_in(nodes: Iterable[ast.AST], context: type = ast.expr_context) -> list[str]:
    names = (it for node in nodes for it in ast.walk(node) if isinstance(it, ast.Name))
    return list(dict.fromkeys(it.id for it in names if isinstance(it.ctx, context)))


class Loop(NamedTuple):
    """A loop as it was written."""

    target: ast.expr
    body: list[ast.stmt]
    line: int
    # The variables that may hold the same container as another one when it begins.
    shared: frozenset[str]

    @property
    def assigned(self) -> list[str]:
        return names_in([self.target, *self.body], ast.Store)

    @property
    def temporaries(self) -> list[str]:
        """Variables that each round assigns before it reads them."""
        loops = (
            it
            for node in self.body
            for it in ast.walk(node)
            if isinstance(it, ast.For | ast.comprehension)
        )
        names, read = names_in([self.target, *(it.target for it in loops)], ast.Store), set()
        for statement in self.body:
            if isinstance(statement, ast.Assign):
                read.update(names_in([statement.value]))
                names += [it for it in names_in(statement.targets, ast.Store) if it not in read]
            read.update(names_in([statement]))
        return names

    @property
    def keeps_keys(self) -> bool:
        """Whether it is `{key: ... for key in ...}`, or the same over items."""
        key, last = self.target, self.body[0]
        key = key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
        while isinstance(last, ast.If):
            last = last.body[0]
        match key, last:
            case ast.Name(name), ast.Assign([ast.Subscript(slice=ast.Name(stored))]):
                return name == stored
        return False

    def text(self, name: str, params: list[str], rows: str, returned: list[str]) -> str:
        """A function of its own, in which it runs over the expression `rows`."""
        results = "".join(f"{it}, " for it in returned)
        source = f"def {name}({', '.join(params)}):\n for _ in {rows}: pass\n return ({results})"
        function: Any = ast.parse(source).body[0]
        function.body[0].target, function.body[0].body = self.target, self.body
        function.body[0].lineno = self.line
        return shipping.text_of(function)


class Outline(NamedTuple):
    text: str
    loops: list[Loop]


@functools.lru_cache(maxsize=256)
def _outline(code: types.CodeType, function: types.FunctionType) -> Outline:
    try:
        node = shipping.definition_of(function)
    except LookupError as error:
        raise UnsupportedError(f"`{function.__name__}` cannot be distributed: {error}") from None
    rewriter = _Rewriter(node)
    return Outline(
        shipping.text_of(ast.fix_missing_locations(rewriter.visit(copy.deepcopy(node)))),
        rewriter.loops,
    )


def outline(function: types.FunctionType) -> Outline:
    return _outline(function.__code__, function)


def _parsed(text: str, line: int, **parts: Any) -> Any:
    """Statements, with nodes or lists of statements in the places of some names."""

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            return parts.get(node.id, node)

        def visit_Expr(self, node: ast.Expr) -> Any:
            own = self.visit(node.value)
            return own if isinstance(own, list) else ast.Expr(own, lineno=line)

    tree = ast.parse(text)
    for node in ast.walk(tree):
        vars(node).update(lineno=line, end_lineno=line)
    return Filler().visit(tree).body


class _Rewriter(ast.NodeTransformer):
    def __init__(self, function: shipping.Definition) -> None:
        self.loops: list[Loop] = []
        self._function = function

    def _shared_before(self, line: int) -> frozenset[str]:
        """Parameters, and whatever is used in any other way than for its items or its methods."""
        nodes = list(ast.walk(self._function))
        harmless = {id(it.value) for it in nodes if isinstance(it, ast.Subscript | ast.Attribute)}
        is_new = ast.Call | ast.Dict | ast.List
        harmless |= {
            id(it.targets[0])
            for it in nodes
            if isinstance(it, ast.Assign) and len(it.targets) == 1 and isinstance(it.value, is_new)
        }
        harmless |= {
            id(it.target)
            for it in nodes
            if isinstance(it, ast.AnnAssign) and isinstance(it.value, is_new)
        }
        names = (it for it in nodes if isinstance(it, ast.Name) and it.lineno < line)
        shared = {it.id for it in names if id(it) not in harmless}
        return frozenset(shared | {it.arg for it in nodes if isinstance(it, ast.arg)})

    def _add(self, target: ast.expr, body: list[ast.stmt], line: int) -> int:
        own = copy.deepcopy(target), copy.deepcopy(body)
        self.loops.append(Loop(*own, line, self._shared_before(line)))
        return len(self.loops) - 1

    def visit_For(self, node: ast.For) -> Any:
        number = self._add(node.target, node.body, node.lineno)
        self.generic_visit(node)
        own = self.loops[number]
        names = [it for it in names_in([own.target, *own.body]) if it in self._locals]
        text = (
            f"if {DRIVER}.is_distributed({DRIVER}rows := ROWS):\n"
            f" [{', '.join(names)}] = {DRIVER}.loop({number}, {DRIVER}rows, locals(), {names})\n"
            " ELSE\nelse: LOOP"
        )
        rows, node.iter = node.iter, ast.Name(f"{DRIVER}rows", ast.Load())
        return _parsed(text, node.lineno, ROWS=rows, ELSE=copy.deepcopy(node.orelse), LOOP=[node])

    @functools.cached_property
    def _locals(self) -> set[str]:
        params = {it.arg for it in ast.walk(self._function.args) if isinstance(it, ast.arg)}
        return params | set(names_in([self._function], ast.Store))

    def _comprehension(self, node: Any) -> Any:
        first, line = node.generators[0], node.lineno
        if isinstance(node, ast.DictComp):
            empty, body = "{}", _parsed(f"{RESULT}[K] = V", line, K=node.key, V=node.value)
        else:
            empty, method = ("set()", "add") if isinstance(node, ast.SetComp) else ("[]", "append")
            body = _parsed(f"{RESULT}.{method}(E)", line, E=node.elt)
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                body = _parsed("if T: B", line, T=test, B=body)
            if clause is not first:
                body = _parsed("for T in I: B", line, T=clause.target, I=clause.iter, B=body)
        number = self._add(first.target, body, line)
        self.generic_visit(node)
        rows, first.iter = first.iter, ast.Name(f"{DRIVER}rows", ast.Load())
        text = (
            f"{DRIVER}.comprehension({number}, ROWS, locals(), {empty}, lambda {DRIVER}rows: PLAIN)"
        )
        return _parsed(text, line, ROWS=rows, PLAIN=node)[0].value

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("items", "keys", "values"):
            template = f"{DRIVER}.view(OF, {node.func.attr!r})"
            node.func = _parsed(template, node.lineno, OF=node.func.value)[0].value
        node.func, node.args = (
            _parsed(f"{DRIVER}.call", node.lineno)[0].value,
            [node.func, *node.args],
        )
        return node
