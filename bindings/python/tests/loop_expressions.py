"""Writes random expressions of a given kind, over the values that a loop has at hand.

Every compound expression is in parentheses. The writer drops those that are not needed.
"""

from contextlib import contextmanager
from dataclasses import dataclass, replace

from loop_inputs import BINS, BOOL, FLOAT, INT, TEXT

COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
# The variable of the function that makes the program, if there is one.
CAPTURED = "captured"


@dataclass(frozen=True)
class Value:
    text: str
    kind: str


@dataclass(frozen=True)
class Scope:
    # The newest come last.
    values: tuple = ()
    # A variable that can index every sequence, and a pair that can index every matrix.
    index: str | None = None
    cell: tuple | None = None
    # A short sequence for an inner loop, with the kind of its elements.
    row: Value | None = None
    # How many loops are around.
    depth: int = 0
    is_in_helper: bool = False


def indented(lines):
    return [f"    {line}" for line in lines]


class Expressions:
    def __init__(self, random, inputs):
        self.random, self.inputs = random, inputs
        self.scope, self.serial = Scope(), 0
        # The lines of each function that the program may call.
        self.helpers = {}
        # Whether every float is meant to be a small multiple of a power of two.
        self.is_dyadic = True
        # Whether compiled code may round some result differently.
        self.may_round = False

    def pick(self, *choices):
        return self.random.choice(choices)

    def one_of(self, *writers):
        return self.pick(*writers)()

    def chance(self, share):
        return self.random.random() < share

    def fresh(self, stem):
        self.serial += 1
        return f"{stem}_{self.serial}"

    def learn(self, *values):
        self.scope = replace(self.scope, values=self.scope.values + values)

    @contextmanager
    def inside(self, scope):
        outer, self.scope = self.scope, scope
        yield
        self.scope = outer

    def over(self, *values):
        """A scope with only these values, for a lambda or a helper."""
        return self.inside(Scope(values, is_in_helper=True))

    def recent(self, values):
        return self.random.choices(values, [2**age for age in range(len(values))])[0]

    def numeric_kind(self):
        kinds = [value.kind for value in self.scope.values[-3:] if value.kind in (INT, FLOAT)]
        return self.pick(*kinds * 3, INT, INT if self.inputs.has_huge_ints else FLOAT)

    def any_kind(self):
        has_text = any(value.kind == TEXT for value in self.scope.values)
        return TEXT if self.chance(0.6 if has_text else 0.05) else self.numeric_kind()

    def key_kind(self):
        kind = self.any_kind()
        return (
            INT if kind == FLOAT and (self.inputs.has_special_floats or self.chance(0.7)) else kind
        )

    def literal(self, kind):
        return self.pick(
            *{
                INT: ["0", "1", "1", "2", "2", "3", "5", "7", "(-1)", "(-3)"],
                FLOAT: ["0.0", "0.5", "1.0", "1.5", "2.0", "0.25", "(-0.5)", "(-2.0)"],
                BOOL: ["True", "False"],
                TEXT: ["'a'", "'b'", "'the'", "'é'", "' '", "'ab'"],
            }[kind]
        )

    def constant(self, kind):
        """What does not change in a loop."""
        if self.scope.is_in_helper or self.chance(0.8):
            return self.literal(kind)
        return CAPTURED if kind == INT and self.chance(0.2) else self.inputs.scalar(kind)

    def converted(self, value, kind):
        text = value.text
        if value.kind == kind:
            return text
        if kind == BOOL:
            return f"({text} {self.pick('<', '>', '>=')} {self.constant(value.kind)})"
        if kind != INT:
            whole = self.converted(value, INT)
            if kind == TEXT:
                return self.pick(f"str({whole} % 5)", f"'abcé'[{whole} % 4]")
            return self.pick(f"({whole} / 2)", f"({whole} * 0.25)", f"float({whole})")
        if value.kind == FLOAT and self.inputs.has_special_floats:
            return f"int({self.converted(value, BOOL)})"
        if value.kind == FLOAT:
            return f"{self.pick('int', 'int', 'round', 'math.floor', 'math.ceil')}({text})"
        return f"len({text})" if value.kind == TEXT else f"int({text})"

    def leaf(self, kind):
        values = self.scope.values
        fitting = [value for value in values if value.kind == kind]
        has_data = any(value.text != self.scope.index for value in fitting)
        if self.scope.index and self.chance(0.1 if has_data else 0.5):
            return f"{self.inputs.sequence(kind)}[{self.scope.index}]"
        if not values:
            return self.constant(kind)
        return self.converted(
            self.recent(fitting if fitting and self.chance(0.8) else values), kind
        )

    def of(self, kind, depth=None):
        depth = self.pick(0, 0, 1, 1, 1, 2) if depth is None else depth
        if kind == BOOL:
            return self.condition(depth)
        if depth <= 0:
            return self.leaf(kind)
        if self.chance(0.15):
            return self.indirect(kind, depth - 1)
        return {INT: self.integer, FLOAT: self.real, TEXT: self.text}[kind](depth - 1)

    def operand(self, kind, depth):
        return self.constant(kind) if self.chance(0.5) else self.of(kind, depth)

    def divisor(self, depth):
        return self.one_of(
            *[lambda: self.pick("2", "3", "4", "5", "7", "(-2)", "(-3)", "(-1)")] * 4,
            lambda: f"({self.of(INT, depth)} {self.pick('| 1', '% 3 + 1')})",
        )

    def shift(self):
        return self.pick("1", "3", f"({self.leaf(INT)} & 3)")

    def integer(self, depth):
        first = self.of(INT, depth)
        return self.one_of(
            *[lambda: f"({first} {self.pick(*'+-*')} {self.operand(INT, depth)})"] * 6,
            *[lambda: f"({first} {self.pick('//', '%')} {self.divisor(depth)})"] * 3,
            lambda: f"({first} {self.pick(*'&|^')} {self.operand(INT, depth)})",
            lambda: f"({first} {self.pick('<<', '>>')} {self.shift()})",
            lambda: self.pick(f"(-{first})", f"(~{first})", f"abs({first})", f"({first} ** 2)"),
            lambda: f"{self.pick('min', 'max')}({first}, {self.operand(INT, depth)})",
            lambda: f"({first} {self.pick(*'+*')} {self.condition(depth)})",
            lambda: self.one_of(
                lambda: f"divmod({first}, {self.divisor(depth)})[{self.pick(0, 1)}]",
                lambda: f"math.gcd({first}, 12)",
                lambda: f"({first} {self.pick('or', 'and')} {self.operand(INT, depth)})",
            ),
            *[lambda: self.measure(depth)] * (12 * self.is_about_text()),
        )

    def is_about_text(self):
        return any(value.kind == TEXT for value in self.scope.values[-2:])

    def measure(self, depth):
        text = self.of(TEXT, depth)
        return self.pick(
            f"len({text})",
            f"len({text}.split())",
            f"{text}.{self.pick('count', 'find', 'rfind')}({self.literal(TEXT)})",
            f"(ord(({text} + 'z')[{self.pick(0, 0, f'len({text}) // 2')}]) % 32)",
        )

    def real(self, depth):
        first, kind = self.of(FLOAT, depth), self.pick(FLOAT, FLOAT, INT)
        return self.one_of(
            *[lambda: f"({first} {self.pick(*'+-*')} {self.operand(kind, depth)})"] * 6,
            lambda: f"({self.constant(kind)} - {first})",
            lambda: f"({first} / {self.pick('2', '4.0', '(-2)', '0.5')})",
            lambda: f"({first} {self.pick('//', '%')} {self.pick('2', '1.5', '(-2.0)', '0.75')})",
            lambda: self.pick(f"(-{first})", f"abs({first})", f"math.fabs({first})"),
            lambda: f"{self.pick('min', 'max')}({first}, {self.operand(kind, depth)})",
        )

    def text(self, depth):
        first = self.of(TEXT, depth)
        return self.one_of(
            *[lambda: f"{first}.{self.pick('lower', 'upper', 'strip', 'lstrip', 'rstrip')}()"] * 3,
            *[lambda: f"{first}[{self.pick(':1', ':2', '1:', '-1:', ':-1', '::-1', '::2')}]"] * 3,
            lambda: f"({first} + {self.operand(TEXT, depth)})",
            lambda: f"({first} or '?')[{self.pick(0, -1)}]",
            lambda: f"{first}.replace({self.literal(TEXT)}, {self.pick(repr(''), repr('ö-'))})",
            lambda: self.pick(
                f"{first}.split(',')[{self.pick(0, -1)}]",
                f"'-'.join({first}.split())",
                f"''.join(sorted({first}))",
                f"{first}.strip('a ')",
                f"({first} * 2)",
            ),
        )

    def indirect(self, kind, depth):
        """A value that is chosen, looked up, or computed elsewhere."""
        first = self.of(kind, depth)
        writers = [lambda: f"({first} if {self.condition(depth)} else {self.operand(kind, 0)})"]
        if not self.scope.is_in_helper:
            key = self.pick(INT, TEXT) if self.is_about_text() else INT
            writers += [
                *[lambda: self.call(kind, depth)] * 2,
                lambda: f"{self.inputs.lookup(kind)}[{self.of(INT, depth)} % 4]",
                lambda: f"{self.inputs.mapping(key, kind)}.get({self.leaf(key)}, {first})",
            ]
        return self.one_of(*writers)

    def call(self, kind, depth):
        name, kinds = self.fresh("helper"), (kind, self.numeric_kind())
        with self.over(Value("b", kinds[1]), Value("a", kind)):
            result, other, test = self.of(kind, 1), self.of(kind, 1), self.condition(0)
        step = f"{result} % 11" if kind == INT else self.pick("a + a", "a + " + self.literal(kind))
        forms = [
            [f"{name} = lambda a, b, times=0: {result}"],
            [f"def {name}(a, b, times=0):", f"    return {result}"],
            [
                f"def {name}(a, b, times=0):",
                f"    if {test}: return {other}",
                f"    return {result}",
            ],
            [
                f"def {name}(a, b, times=2):",
                f"    if times <= 0: return {other}",
                f"    return {name}({step}, b, times - 1)",
            ],
            [
                f"def {name}(a, b, times=2):",
                f"    for _ in range(times): a = {step}",
                "    return a",
            ],
        ]
        form = self.pick(*forms)
        times = self.pick("", ", times=3", f", {self.leaf(INT)} % 4") if form in forms[3:] else ""
        self.helpers[name] = [line.replace(", times=0", "") for line in form]
        return f"{name}({self.of(kind, depth)}, {self.operand(kinds[1], 0)}{times})"

    def condition(self, depth=None):
        depth = self.pick(0, 0, 0, 1, 1) if depth is None else depth
        if depth > 0 and self.chance(0.5):
            first, second = self.condition(depth - 1), self.condition(depth - 1)
            return self.pick(f"({first} and {second})", f"({first} or {second})", f"(not {first})")
        if any(value.kind == BOOL for value in self.scope.values[-2:]) and self.chance(0.6):
            return self.leaf(BOOL)
        kind = self.any_kind()
        first, second = self.of(kind, depth), self.operand(kind, 0)
        second = self.literal(kind) if second == first else second
        writers = [lambda: f"({first} {self.pick(*COMPARISONS)} {second})"] * 4
        writers += [lambda: self.pick(f"bool({first})", f"(not {first})")]
        if kind == TEXT:
            writers += [
                lambda: f"{first}.{self.pick('startswith', 'endswith')}({self.literal(TEXT)})",
                lambda: f"{first}.is{self.pick('digit', 'alpha', 'space', 'upper', 'alnum')}()",
                lambda: self.pick(f"({self.literal(TEXT)} in {first})", f"({first} in 'aeé ')"),
            ] * 2
        else:
            writers += [lambda: f"({self.pick(-2, 0, 1)} <= {first} < {self.pick(3, 5, 6.5)})"]
        if kind == FLOAT and self.inputs.has_special_floats:
            writers += [lambda: f"math.is{self.pick('nan', 'inf', 'finite')}({first})"] * 2
        if kind == INT:
            writers += [lambda: f"({first} % {self.pick(2, 3)} {self.pick('==', '!=')} 0)"] * 3
        if kind != FLOAT:
            writers += [lambda: f"({first} {self.pick('in', 'not in')} {self.collection(kind)})"]
        return self.one_of(*writers)

    def collection(self, kind):
        if self.scope.is_in_helper or self.chance(0.4):
            return f"({self.literal(kind)}, {self.literal(kind)})"
        return self.one_of(
            lambda: self.inputs.members(kind),
            lambda: self.inputs.mapping(kind, INT),
            lambda: self.inputs.short_list(kind),
        )

    def seldom(self):
        """A condition that tends to hold first in the middle of a loop."""
        return self.one_of(
            lambda: f"({self.of(INT)} % {self.pick(5, 7, 11)} == {self.pick(1, 3, 4)})",
            lambda: f"({self.of(self.numeric_kind())} > {self.pick(3, 6, 8)})",
            lambda: f"({self.condition(0)} and {self.condition(0)})",
        )

    def key(self, kind):
        if kind != INT:
            return self.of(kind, self.pick(0, 0, 1))
        return self.pick(self.leaf(INT), f"({self.of(INT)} % {self.pick(3, 5, -4)})")

    def bin(self):
        """An index into a table of `BINS`. A negative one names the same place as another."""
        if self.scope.index and self.chance(0.2):
            return f"{self.inputs.keys()}[{self.scope.index}]"
        whole = self.of(INT, self.pick(0, 0, 1))
        return self.pick(
            *[f"{whole} % {BINS}", f"{whole} % 3", f"{whole} & {BINS - 1}"],
            *[f"int({whole}) % {2 * BINS} - {BINS}", f"min(max({whole}, 0), {BINS - 1})"],
        )

    def inexact(self):
        """A float with all its digits. No comparison, index or key may depend on it."""
        self.is_dyadic = False
        value = self.of(self.numeric_kind(), self.pick(0, 1))
        if self.chance(0.5):
            # These round in one way only.
            return self.pick(
                f"({value} * 0.1)",
                f"({value} / 3)",
                f"({value} * 0.3 + {self.leaf(FLOAT)})",
                f"math.sqrt(abs(float({value})))",
            )
        self.may_round = True
        return self.pick(
            f"math.{self.pick('sin', 'cos', 'tanh', 'atan')}({value})",
            f"math.exp(-abs({value} / 4))",
            f"math.{self.pick('log', 'log2', 'log10')}(abs(float({value})) + 1)",
            f"math.{self.pick('hypot', 'atan2')}({value}, 1.5)",
            f"(abs(float({value})) ** {self.pick(0.5, 1.5, 2)})",
        )
