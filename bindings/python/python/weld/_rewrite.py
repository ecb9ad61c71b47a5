"""Rewrites a function so that its operations go through the native dispatcher.

before: `y = np.sqrt(x) + 1`
after:  `y = W.operate("add", W.call(W.attribute(np, "sqrt"), x), 1)`

`W` is a constant of the code, so no name is added. Syntax that has no rule here flushes the pending
work, and then runs as it is. So do the functions defined inside, which are rewritten when called.
The tree that is given is never changed.
"""

import ast
import copy
from types import CodeType
from typing import Any, TypeVar

from weld._native import Dispatcher

Function = ast.FunctionDef | ast.Lambda
Node = TypeVar("Node", bound=ast.AST)

# By whether the code is within `try` or `with`.
_MARKS = ("\0weld dispatcher", "\0weld guarded dispatcher")
_DISPATCHERS = {mark: Dispatcher(bool(is_guarded)) for is_guarded, mark in enumerate(_MARKS)}

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}


def function(node: Function, class_name: str) -> Function:
    """`class_name` is that of the innermost class around it, which private names depend on."""
    if isinstance(node, ast.Lambda):
        return _located(_but(node, body=_Rewriter(class_name, set()).value(node.body)))
    declarations = (n for n in ast.walk(node) if isinstance(n, ast.Global | ast.Nonlocal))
    shared = {name for declaration in declarations for name in declaration.names}
    return _located(_but(node, body=_Rewriter(class_name, shared).block(node.body)))


def with_dispatchers(code: CodeType) -> CodeType:
    """Puts the dispatchers in the place of their marks, since no tree can hold them."""

    def constant(old: Any) -> Any:
        if type(old) is CodeType:
            return with_dispatchers(old)
        return _DISPATCHERS.get(old, old) if type(old) is str else old

    return code.replace(co_consts=tuple(map(constant, code.co_consts)))


def _but(node: Node, **changes: Any) -> Node:
    new = copy.copy(node)
    vars(new).update(changes)
    return new


def _located(node: Node) -> Node:
    return ast.fix_missing_locations(node)


def _depth(target: ast.expr) -> int:
    """How deep a target unpacks what is assigned to it."""
    if isinstance(target, ast.Starred):
        return _depth(target.value)
    if isinstance(target, ast.Tuple | ast.List):
        return 1 + max(map(_depth, target.elts), default=0)
    return 0


def _may_unpack_what_it_stores(targets: list[ast.expr]) -> bool:
    """Whether an array may be unpacked after a store, which could still be pending then."""
    parts = (part for target in targets for part in ast.walk(target))
    stores = any(isinstance(p, ast.Subscript) and isinstance(p.ctx, ast.Store) for p in parts)
    return stores and max(map(_depth, targets)) > (len(targets) == 1)


def _is_constant(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _is_constant(node.operand)
    return isinstance(node, ast.Constant)


def _runs_nothing(node: Function) -> bool:
    """Whether defining a function evaluates only names and constants."""
    parts = [*ast.iter_child_nodes(node.args), getattr(node, "returns", None)]
    values = [part.annotation if isinstance(part, ast.arg) else part for part in parts]
    is_plain = all(v is None or isinstance(v, ast.Name | ast.Constant) for v in values)
    return is_plain and not getattr(node, "decorator_list", None)


class _Rewriter:
    def __init__(self, class_name: str, shared: set[str]) -> None:
        self.class_name = class_name.lstrip("_")
        # The variables that other code can see.
        self.shared = shared
        self.is_guarded = False

    def member(self, name: str, context: ast.expr_context | None = None) -> ast.expr:
        return ast.Attribute(ast.Constant(_MARKS[self.is_guarded]), name, context or ast.Load())

    def dispatch(self, at: ast.AST, name: str, *args: ast.expr | str | int) -> ast.Call:
        values = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]
        return ast.copy_location(ast.Call(self.member(name), values, []), at)

    def do(self, at: ast.AST, name: str, *args: ast.expr | str | int) -> ast.stmt:
        return ast.copy_location(ast.Expr(self.dispatch(at, name, *args)), at)

    def name_of(self, node: ast.Attribute) -> str:
        is_private = node.attr.startswith("__") and not node.attr.endswith("__")
        return f"_{self.class_name}{node.attr}" if is_private and self.class_name else node.attr

    def binds_shared(self, target: ast.expr) -> bool:
        names = (n for n in ast.walk(target) if isinstance(n, ast.Name))
        return any(isinstance(n.ctx, ast.Store) and n.id in self.shared for n in names)

    def value(self, node: ast.expr) -> ast.expr:
        new = None if _is_constant(node) else self.rewritten_value(node)
        return node if new is None else ast.copy_location(new, node)

    def values(self, nodes: list[ast.expr]) -> list[ast.expr]:
        return [self.value(node) for node in nodes]

    def optional(self, node: ast.expr | None) -> ast.expr | None:
        return node and self.value(node)

    def read(self, node: ast.expr) -> ast.expr:
        return node if _is_constant(node) else self.dispatch(node, "read", self.value(node))

    def test(self, node: ast.expr) -> ast.expr:
        """A value of which only the truth counts."""
        if isinstance(node, ast.BoolOp):
            return _but(node, values=[self.test(value) for value in node.values])
        return node if _is_constant(node) else self.dispatch(node, "truth", self.value(node))

    def key(self, node: ast.expr) -> ast.expr:
        if not any(isinstance(part, ast.Slice) for part in (node, *getattr(node, "elts", ()))):
            return self.value(node)
        return ast.Subscript(self.member("key"), self.value(node), ast.Load())

    def rewritten_value(self, node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Name():
                return None
            case ast.Lambda() if _runs_nothing(node):
                return None
            case ast.BinOp(left, op, right):
                return self.dispatch(
                    node, "operate", _OPERATORS[type(op)], *self.values([left, right])
                )
            case ast.UnaryOp(ast.Not(), operand):
                return _but(node, operand=self.test(operand))
            case ast.UnaryOp(op, operand):
                return self.dispatch(node, "operate", _OPERATORS[type(op)], self.value(operand))
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
                return _but(node, left=self.value(left), comparators=[self.value(right)])
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [right]):
                found = self.dispatch(node, "contains", *self.values([left, right]))
                return found if isinstance(op, ast.In) else ast.UnaryOp(ast.Not(), found)
            case ast.Compare(left, [op], [right]):
                return self.dispatch(
                    node, "operate", _OPERATORS[type(op)], *self.values([left, right])
                )
            case ast.BoolOp(_, [*tested, last]):
                firsts = [self.dispatch(value, "truth", self.value(value)) for value in tested]
                return _but(node, values=[*firsts, self.value(last)])
            case ast.IfExp(test, body, orelse):
                return ast.IfExp(self.test(test), self.value(body), self.value(orelse))
            case ast.Call(callee, args, keywords):
                call = self.dispatch(node, "call", *self.values([callee, *args]))
                return _but(call, keywords=[self.keyword(keyword) for keyword in keywords])
            case ast.Attribute(value):
                return self.dispatch(node, "attribute", self.value(value), self.name_of(node))
            case ast.Subscript(value, key):
                return self.dispatch(node, "item", self.value(value), self.key(key))
            case ast.Slice(lower, upper, step):
                return ast.Slice(*map(self.optional, (lower, upper, step)))
            case ast.Starred(value):
                return _but(node, value=self.dispatch(node, "unpack", self.value(value), 1))
            case ast.Tuple(items) | ast.List(items):
                return _but(node, elts=self.values(items))
            case ast.Dict(keys, values) if None not in keys:
                return ast.Dict([key and self.read(key) for key in keys], self.values(values))
            case ast.JoinedStr(parts):
                return ast.JoinedStr(self.values(parts))
            case ast.FormattedValue(value, _, form):
                return _but(node, value=self.read(value), format_spec=self.optional(form))
            case ast.NamedExpr(target, value) if not self.binds_shared(target):
                return _but(node, value=self.value(value))
            case ast.ListComp(item):
                start = ast.ListComp(self.value(item), self.comprehensions(node))
                both = (start, self.rest_of(node))
                return ast.List([ast.Starred(part, ast.Load()) for part in both], ast.Load())
            case ast.DictComp(key, value):
                pairs = ast.DictComp(self.read(key), self.value(value), self.comprehensions(node))
                return ast.Dict([None, None], [pairs, self.rest_of(node)])
        return ast.BoolOp(ast.Or(), [self.dispatch(node, "flush"), node])

    def keyword(self, node: ast.keyword) -> ast.keyword:
        value = self.value(node.value)
        return _but(node, value=value if node.arg else self.dispatch(node, "unpack", value, 1))

    def comprehensions(self, node: ast.ListComp | ast.DictComp) -> list[ast.comprehension]:
        # The rest has variables of its own, which a closure from the start would not see.
        may_give_up = not any(isinstance(n, ast.Lambda | ast.GeneratorExp) for n in ast.walk(node))
        outer, *inner = node.generators
        inner = [self.comprehension(loop, False) for loop in inner]
        return [self.comprehension(outer, may_give_up), *inner]

    def rest_of(self, node: ast.ListComp | ast.DictComp) -> ast.expr:
        """The original comprehension, over what is left if its outer loop gives up."""
        outer, *inner = node.generators
        return _but(node, generators=[_but(outer, iter=self.dispatch(outer.iter, "rest")), *inner])

    def comprehension(self, node: ast.comprehension, may_give_up: bool) -> ast.comprehension:
        items = self.dispatch(
            node.iter, "iterate", self.value(node.iter), _depth(node.target), may_give_up
        )
        tests = [self.test(test) for test in node.ifs]
        return ast.comprehension(self.target(node.target), items, tests, node.is_async)

    def place(self, node: ast.Attribute | ast.Subscript) -> tuple[ast.expr, bool, ast.expr]:
        if isinstance(node, ast.Attribute):
            return self.value(node.value), True, ast.Constant(self.name_of(node))
        return self.value(node.value), False, self.key(node.slice)

    def target(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Attribute() | ast.Subscript():
                owner, is_attribute, key = self.place(node)
                place = self.dispatch(node, "place", owner, is_attribute)
                return ast.copy_location(ast.Subscript(place, key, ast.Store()), node)
            case ast.Tuple(items) | ast.List(items):
                return _but(node, elts=[self.target(item) for item in items])
            case ast.Starred(value):
                return _but(node, value=self.target(value))
        return node

    def assigned(self, value: ast.expr, targets: list[ast.expr]) -> ast.expr:
        """A rewritten value, made safe for its targets."""
        if depth := max(map(_depth, targets)):
            value = self.dispatch(value, "unpack", value, depth)
        if any(map(self.binds_shared, targets)):
            value = self.dispatch(value, "publish", value)
        return value

    def block(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        return [ast.copy_location(new, node) for node in nodes for new in self.statement(node)]

    def guarded(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        outer, self.is_guarded = self.is_guarded, True
        block = self.block(nodes)
        self.is_guarded = outer
        return block

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Pass() | ast.Break() | ast.Continue() | ast.Global() | ast.Nonlocal():
                return [node]
            case ast.FunctionDef() if _runs_nothing(node) and node.name not in self.shared:
                return [node]
            case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
                return [node]
            case ast.Expr(ast.Call(ast.Attribute(_, "resize"))):
                # From Python 3.14 on, it counts even a bound method as a reference to the array.
                pass
            case ast.Expr(value) | ast.Return(value):
                return [_but(node, value=self.optional(value))]
            case ast.Assign(targets, value) if not _may_unpack_what_it_stores(targets):
                value = self.assigned(self.value(value), targets)
                return [_but(node, targets=[self.target(t) for t in targets], value=value)]
            case ast.AnnAssign(ast.Name() as target, _, value):
                return [_but(node, value=value and self.assigned(self.value(value), [target]))]
            case ast.AnnAssign(target, _, ast.expr() as value):
                return [ast.Assign([self.target(target)], self.value(value))]
            case ast.AugAssign(ast.Name() as target, op, value):
                old, name = _but(target, ctx=ast.Load()), _OPERATORS[type(op)]
                new = self.dispatch(node, "operate_in_place", name, old, self.value(value))
                return [ast.Assign([target], self.assigned(new, [target]))]
            case ast.AugAssign(ast.Attribute() | ast.Subscript() as target, op, value):
                fetched = self.dispatch(target, "fetch", *self.place(target))
                return [self.do(node, "update", _OPERATORS[type(op)], fetched, self.value(value))]
            case ast.Assert(test, message):
                return [ast.Assert(self.test(test), message and self.read(message))]
            case ast.If(test, body, orelse):
                return [ast.If(self.test(test), self.block(body), self.block(orelse))]
            case ast.For(target) if not self.binds_shared(target):
                return [self.for_loop(node)]
            case ast.While():
                return [self.while_loop(node)]
            case ast.Try() | ast.TryStar():
                handlers = [self.handler(handler) for handler in node.handlers]
                blocks = {
                    n: self.guarded(getattr(node, n)) for n in ("body", "orelse", "finalbody")
                }
                return [self.do(node, "check"), _but(node, handlers=handlers, **blocks)]
            case ast.With([first, *others], body):
                inner = self.guarded([_but(node, items=others)] if others else body)
                entered = _but(first, context_expr=self.read(first.context_expr))
                return [ast.With([entered], [ast.Try(inner, [], [], [self.do(node, "flush")])])]
        return [self.do(node, "flush"), node]

    def handler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        return _but(node, type=self.optional(node.type), body=self.guarded(node.body))

    def may_give_up(self, node: ast.stmt) -> bool:
        """Whether a loop may be followed by a copy of itself."""
        return not self.shared or not any(
            isinstance(n, ast.Global | ast.Nonlocal) for n in ast.walk(node)
        )

    def for_loop(self, node: ast.For) -> ast.stmt:
        """If the iterator gives up, the `else` goes on with the original loop."""
        may_give_up, orelse = self.may_give_up(node), self.block(node.orelse)
        items = self.dispatch(
            node.iter, "iterate", self.value(node.iter), _depth(node.target), may_give_up
        )
        if may_give_up:
            orelse = [_but(node, iter=self.dispatch(node.iter, "rest"), orelse=orelse)]
        return ast.For(self.target(node.target), items, self.block(node.body), orelse)

    def while_loop(self, node: ast.While) -> ast.stmt:
        test, body = self.test(node.test), self.block(node.body)
        if node.orelse or not self.may_give_up(node):
            return ast.While(test, body, self.block(node.orelse))
        leave = ast.copy_location(ast.If(test, [ast.Pass()], [ast.Break()]), node.test)
        rounds = self.dispatch(node, "rounds")
        return ast.For(self.member("sink", ast.Store()), rounds, [leave, *body], [node])
