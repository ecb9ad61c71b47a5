"""Runs the source of a random loop program: as it is, or watching every value that it computes."""

import ast
import heapq
import linecache
import math
import operator
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

FUNCTION = "program"
GLOBALS = {"np": np, "math": math, "heapq": heapq, "Counter": Counter, "defaultdict": defaultdict}
MOST_STEPS = 20_000
MOST_ELEMENTS = 2_000
MOST_BITS = 1_000
# With 26 bits before the point and 16 after, any 2,048 floats have an exact sum in any order.
LARGEST_FLOAT = 2.0**26
FINEST_FLOAT = 2.0**-16
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


class Unsuited(Exception):
    """The run is too long, or a correct compiler might give another result."""


@dataclass
class Outcome:
    """All that a caller can see after a call."""

    inputs: dict
    result: object = None
    error: BaseException | None = None


def fresh_inputs(text):
    inputs = {}
    exec(text, GLOBALS | {"nan": math.nan, "inf": math.inf}, inputs)
    return inputs


def function_of(source):
    path = f"<loops {hash(source):x}>"
    linecache.cache[path] = (0, None, source.splitlines(keepends=True), path)
    names = dict(GLOBALS)
    exec(compile(source, path, "exec"), names)
    return names[FUNCTION]


def outcome(function, text, through=None):
    """`through` is called in the function's place, with the function's globals set."""
    inputs, code = fresh_inputs(text), function.__code__
    function.__globals__.update({name: inputs[name] for name in inputs if name.isupper()})
    arguments = [inputs[name] for name in code.co_varnames[: code.co_argcount]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return Outcome(inputs, (through or function)(*arguments))
        except (KeyboardInterrupt, Unsuited):
            raise
        except BaseException as error:  # A panic in Rust is no `Exception`.
            return Outcome(inputs, error=error)


class Instrument(ast.NodeTransformer):
    """Passes each computed value through the methods of a `Watch`."""

    def call(self, name, *arguments):
        return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])

    def watched(self, node):
        return self.call("_see", self.generic_visit(node))

    visit_BinOp = visit_UnaryOp = visit_Call = visit_Compare = watched

    def visit_While(self, node):
        # Even `while True` must count its steps.
        node.test = self.call("_see", node.test)
        return self.generic_visit(node)

    def visit_AugAssign(self, node):
        # No target has an effect, so it may be read twice.
        old = ast.parse(ast.unparse(node.target), mode="eval").body
        self.generic_visit(node)
        if combine := OPERATORS.get(type(node.op)):
            node.value = self.call("_see_update", ast.Constant(combine.__name__), old, node.value)
        return node


class Watch:
    """With `has_64_bits`, it raises `OverflowError` where Weld does."""

    def __init__(self, source, is_dyadic, has_64_bits=False):
        self.is_dyadic, self.has_64_bits = is_dyadic, has_64_bits
        self.steps, self.has_overflowed = 0, False
        tree = ast.fix_missing_locations(Instrument().visit(ast.parse(source)))
        names = GLOBALS | {"_see": self.see, "_see_update": self.see_update, "sum": self.sum}
        exec(compile(tree, "<watched>", "exec"), names)
        self.function = names[FUNCTION]

    def outcome(self, text):
        self.steps, self.has_overflowed = 0, False
        return outcome(self.function, text)

    def see(self, value):
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise Unsuited("too many steps")
        if isinstance(value, int):
            if not -(2**63) <= value < 2**63:
                self.see_overflow(value)
        elif isinstance(value, float | np.floating):
            self.see_float(float(value))
        elif isinstance(value, tuple):
            for part in value:
                self.see(part)
        elif isinstance(value, str | list) and len(value) > MOST_ELEMENTS:
            raise Unsuited("too many elements")
        return value

    def see_overflow(self, value):
        self.has_overflowed = True
        if self.has_64_bits:
            raise OverflowError
        if value.bit_length() > MOST_BITS:
            raise Unsuited("too many bits")

    def see_float(self, value):
        if math.isfinite(value):
            if abs(value) > LARGEST_FLOAT or (self.is_dyadic and value % FINEST_FLOAT):
                raise Unsuited("a sum might depend on its order")

    def see_update(self, name, old, operand):
        self.see(getattr(operator, name)(old, operand))
        return operand

    def sum(self, terms):
        total = 0
        for term in terms:
            total = self.see(total + term)
        return total
