"""Writes seeded random programs of plain loops, with the inputs of a few calls to each."""

import ast
import random
import re
from dataclasses import dataclass

from loop_expressions import CAPTURED, indented
from loop_inputs import Inputs
from loop_runs import FUNCTION, Unsuited, Watch
from loop_statements import RESULTS, Statements

SHARE_THAT_MAY_RAISE = 0.19
SHARE_WITH_SPECIAL_FLOATS = 0.12
SHARE_WITH_HUGE_INTS = 0.08
TOLERANCE = 1e-9
# Any other exception is a mistake in types, for which Weld may refuse the program.
RUN_ERRORS = (
    ArithmeticError,
    AssertionError,
    LookupError,
    RuntimeError,
    UnboundLocalError,
    ValueError,
)
# The rows of each call. The first can always be divided.
ROWS = (range(8, 25), (0, 0, 1, 2, 3, 5, 7), range(5, 61))
MOST_DRAWS = 3


@dataclass(frozen=True)
class Program:
    seed: int
    source: str
    # For each call, the text that makes its inputs.
    calls: tuple
    is_dyadic: bool
    # For floats. It is zero unless some step may round differently in compiled code.
    tolerance: float


def body_of(statements, may_raise):
    choose = statements.random
    count = choose.choice([1] * 15 + [2] * 4 + [3])
    lines = []
    for left in reversed(range(count)):
        lines += statements.stage(may_raise and not left, is_last=not left)
    # An argument is compared in any case. Returning one shows whether it stays the same object.
    arguments = statements.inputs.parameters()
    names = [s.name for s in statements.states if s.name not in arguments or choose.random() < 0.3]
    results = ", ".join(names)
    lines.append(f"return {statements.miss}, {RESULTS}" if statements.miss else f"return {results}")
    return [line.replace(f", {RESULTS}", results and f", {results}") for line in lines]


def source_of(statements, body):
    # Of the spellings that were written, only some were chosen.
    words = set(re.findall(r"\w+", "\n".join(body)))
    statements.inputs.keep_only(words)
    lines = [f"def {FUNCTION}({', '.join(statements.inputs.parameters())}):", *indented(body)]
    if CAPTURED in words:
        lines = [f"def make({CAPTURED}):", *indented([*lines, f"return {FUNCTION}"])]
        lines.append(f"{FUNCTION} = make(3)")
    helpers = [
        line for name, helper in statements.helpers.items() if name in words for line in helper
    ]
    return ast.unparse(ast.parse("\n".join(helpers + lines))) + "\n"


def suited_call(inputs, rows, watch, may_raise):
    for _ in range(MOST_DRAWS):
        text = inputs.call(inputs.random.choice(rows))
        error = watch.outcome(text).error
        if error is None or (may_raise and isinstance(error, RUN_ERRORS)):
            return text
    raise Unsuited(repr(error))


def attempt(seed, inputs, may_raise):
    statements = Statements(inputs.random, inputs)
    source = source_of(statements, body_of(statements, may_raise))
    watch = Watch(source, statements.is_dyadic)
    calls = tuple(suited_call(inputs, rows, watch, may_raise) for rows in ROWS)
    return Program(seed, source, calls, statements.is_dyadic, TOLERANCE * statements.may_round)


def program_of(seed):
    choose = random.Random(f"loops {seed}")
    # These are drawn once, or the programs that are easiest to write would crowd out the others.
    may_raise = choose.random() < SHARE_THAT_MAY_RAISE
    has_special_floats = choose.random() < SHARE_WITH_SPECIAL_FLOATS
    has_huge_ints = choose.random() < SHARE_WITH_HUGE_INTS
    while True:
        try:
            return attempt(seed, Inputs(choose, has_special_floats, has_huge_ints), may_raise)
        except Unsuited:
            continue
