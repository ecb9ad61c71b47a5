"""Writes random expressions over the columns of one frame.

An expression here must have the same bits in pandas and in compiled code, unless it comes from
`rounded`. Those go into columns named by `ROUNDED`, which later steps carry along but do not read.
"""

import numpy as np
import pandas as pd
from pandas.api import types

ROUNDED = "approx"
KEYS = ("integer", "integer", "text", "text", "category", "boolean", "time", "float")
NUMBERS = ("integer", "float")
ORDERED = (*NUMBERS, "text", "time")
COMPARISONS = "== != < <= > >=".split()
CALENDAR = "year month day hour minute second dayofweek day_of_week dayofyear quarter".split()
# Sums of larger numbers can cancel to less than their rounding errors.
MOST_ROUNDED = 1e5
DOUBLE_TOLERANCE, SINGLE_TOLERANCE = 1e-9, 2e-4


class Unsuited(Exception):
    """The frame lacks what the statement needs."""


def kind_of(column):
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if column.dtype != object and types.is_string_dtype(column.dtype):
        return "text"
    kinds = {"b": "boolean", "i": "integer", "u": "integer", "f": "float", "M": "time"}
    return kinds.get(column.dtype.kind)


def finite(column):
    values = column.to_numpy("f8", na_value=np.nan)
    return values[np.isfinite(values)]


def is_single(column):
    return column.dtype.kind == "f" and column.dtype.itemsize == 4


def sums_exactly(column):
    if kind_of(column) != "float":
        return True
    steps = finite(column) * 16
    return (steps % 1 == 0).all() and np.abs(steps).sum() < 2 ** (24 if is_single(column) else 53)


def source_of(value):
    if isinstance(value, pd.Timestamp):
        return f"pd.Timestamp({str(value)!r})"
    value = value.item() if isinstance(value, np.generic) else value
    return repr(value).replace("inf", "np.inf") if isinstance(value, float) else repr(value)


class Expressions:
    def __init__(self, random, name, variables):
        self.random, self.name, self.variables = random, name, variables
        self.frame = variables[name]
        self.exact = [label for label in self.frame if not label.startswith(ROUNDED)]
        # Above zero once anything rounded has been written.
        self.tolerance = 0

    def pick(self, *choices):
        if not choices:
            raise Unsuited
        return self.random.choice(choices)

    def one_of(self, *makers):
        return self.pick(*makers)()

    def options(self, **choices):
        """Keyword arguments, each after a comma. Most are left at their defaults."""
        chosen = [name for name in choices if self.random.random() < 0.3]
        return "".join(f", {name}={self.pick(*choices[name])!r}" for name in chosen)

    def only_options(self, **choices):
        return self.options(**choices).removeprefix(", ")

    def label(self, *kinds):
        kind_by_label = {label: kind_of(self.frame[label]) for label in self.exact}
        present = [kind for kind in kinds or KEYS if kind in kind_by_label.values()]
        chosen = self.pick(*present)
        return self.pick(*(label for label, kind in kind_by_label.items() if kind == chosen))

    def labels(self, most, *kinds):
        return list(dict.fromkeys(self.label(*kinds) for _ in range(self.random.randint(1, most))))

    def read(self, label):
        item = f"{self.name}[{label!r}]"
        return item if hasattr(pd.DataFrame, label) else self.pick(item, f"{self.name}.{label}")

    def column(self, *kinds):
        return self.read(self.label(*kinds))

    def evaluate(self, expression):
        try:
            return eval(expression, self.variables)
        except Exception as error:
            raise Unsuited from error

    def member(self, expression):
        """A literal that the expression takes somewhere, if it takes any."""
        column = self.evaluate(expression)
        if len(present := column.dropna()):
            return source_of(present.iloc[self.random.randrange(len(present))])
        stand_ins = {"text": "'apple'", "time": "pd.Timestamp('2024-01-01')", "boolean": "True"}
        return stand_ins.get(kind_of(column), "1")

    def members(self, expression, most=4):
        return [self.member(expression) for _ in range(self.random.randint(1, most))]

    def bounds(self, expression):
        return ", ".join(sorted((self.member(expression) for _ in "lh"), key=self.evaluate))

    def note_rounding(self, column, is_math=False):
        if kind_of(column) not in (*NUMBERS, "boolean"):
            raise Unsuited
        if len(values := finite(column)) and np.abs(values).max() > MOST_ROUNDED:
            raise Unsuited
        # NumPy's math functions compute narrow integers as narrow floats.
        is_narrow = is_single(column) or is_math and column.dtype.itemsize <= 2
        self.tolerance = max(self.tolerance, SINGLE_TOLERANCE if is_narrow else DOUBLE_TOLERANCE)

    def is_rounded(self, function, column):
        """Whether `function` of the column may differ in its last bits, which is then noted."""
        always = function in ("mean", "var", "std", "prod", "median", "quantile")
        if rounds := always or function in ("sum", "cumsum") and not sums_exactly(column):
            self.note_rounding(column)
        return rounds

    def any(self):
        return self.one_of(*[self.number] * 4, self.condition, self.text, self.cleaned, self.binned)

    def number(self, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            return self.column(*NUMBERS)
        x = self.number(depth - 1)
        constant = self.pick("1", "2", "3", "10", "0.5", "2.5", "-1", "100")
        operator = self.pick(*"+ - * + - * / / // %".split())
        casts = ["float64", "float64", "float32", "Float64", "double[pyarrow]"]
        if self.fits_integers(x):
            casts += ["int64", "int32", "Int64", "Int32", "int64[pyarrow]"]
        return self.one_of(
            *[lambda: f"({x} {operator} {self.number(depth - 1)})"] * 4,
            *[lambda: f"({x} {operator} {constant})"] * 2,
            lambda: f"({constant} {operator} {x})",
            lambda: self.pick(f"(-{x})", f"{x}.abs()", f"abs({x})", f"({x} ** 2)"),
            lambda: f"{x}.clip({self.bounds(x)})",
            lambda: f"{x}.clip({self.pick('lower', 'upper')}={self.member(x)})",
            lambda: f"{x}.astype({self.pick(*casts)!r})",
            lambda: f"{x}.fillna({self.pick('0', '0', '1', self.column(*NUMBERS))})",
            lambda: f"{x}.{self.pick('where', 'mask')}({self.condition(0)}{self.otherwise()})",
            lambda: f"{x}.shift({self.pick('', 1, 2, -1, '1, fill_value=0')})",
            lambda: f"{x}.diff({self.pick('', '', 2, -1)})",
            lambda: f"({x} - {x}.{self.pick('min', 'max')}())",
            lambda: f"np.{self.pick('abs', 'floor', 'ceil', 'sign', 'square')}({x})",
            lambda: f"np.{self.pick('minimum', 'maximum')}({x}, {self.number(0)})",
            lambda: f"{self.condition(0)}.astype({self.pick('int', repr('Int64'), 'float')})",
            lambda: f"{self.text()}.str.len()",
            *[lambda: f"{self.column('time')}.dt.{self.pick(*CALENDAR)}"] * 2,
            lambda: self.mapped("1", "2", "7", self.pick("0", "0.25")),
        )

    def fits_integers(self, expression):
        """A float outside an integer type converts to whatever the processor gives."""
        column = self.evaluate(expression).dropna()
        return kind_of(column) != "float" or (column.abs() < 2**31).all()

    def otherwise(self):
        return self.pick("", ", 0", ", 0", ", 1.5", f", {self.number(0)}")

    def mapped(self, *values):
        key = self.column("text", "text", "integer", "category", "boolean")
        pairs = [f"{member}: {self.pick(*values)}" for member in sorted({*self.members(key, 6)})]
        return f"{key}.map({{{', '.join(pairs)}}})"

    def text(self):
        x = self.column("text")
        return self.one_of(
            *[lambda: x] * 3,
            *[lambda: f"{x}.str.{self.pick('lower', 'upper', 'strip')}()"] * 3,
            lambda: f"{x}.str.strip().str.lower()",
            lambda: f"{x}.str.slice({self.pick('0, 2', '1', '1, 4', '-3', 'stop=-1')})",
            lambda: f"{x}.str[{self.pick(':1', ':3', '2:', '-2:')}]",
            lambda: f"{x}.fillna('unknown')",
            lambda: self.mapped("'low'", "'high'", "'néant'"),
        )

    def cleaned(self):
        """A column of any type, with some of its values replaced."""
        x = self.column()
        return self.one_of(
            lambda: f"{x}.fillna({self.member(x)})",
            lambda: f"{x}.where({self.condition(0)})",
            lambda: f"{x}.mask({self.condition(0)}, {self.member(x)})",
            lambda: f"{x}.shift({self.pick(1, -2)})",
            lambda: f"{self.column('text', 'integer')}.astype('category')",
            lambda: f"({self.column('time')} - {self.column('time')}.min())",
            lambda: f"{self.column('time')}.diff()",
        )

    def binned(self):
        bins = self.pick([0, 2, 5, 50], [-100, 0, 1.5, 10, 1000], [1, 3, 7])
        names = [f"bin{n}" for n in range(len(bins) - 1)]
        options = self.options(labels=[names, names, False], right=[False], include_lowest=[True])
        return f"pd.cut({self.number(1)}, {bins}{options})"

    def condition(self, depth=1):
        if depth and self.random.random() < 0.4:
            left, right = self.condition(depth - 1), self.condition(depth - 1)
            return self.pick(*(f"({left} {op} {right})" for op in "&&||^"), f"(~{left})")
        x, ordered, comparison = self.column(), self.column(*ORDERED), self.pick(*COMPARISONS)
        inclusive = self.options(inclusive=["left", "right", "neither"])
        return self.one_of(
            *[lambda: f"({ordered} {self.pick('<', '<=', '>', '>=')} {self.member(ordered)})"] * 3,
            lambda: f"({x} {self.pick('==', '!=')} {self.member(x)})",
            lambda: f"({x} {comparison} {self.member(x)})",
            lambda: f"({self.number(depth)} {comparison} {self.number(0)})",
            lambda: f"({ordered} {comparison} {self.column(kind_of(self.evaluate(ordered)))})",
            lambda: f"{ordered}.between({self.bounds(ordered)}{inclusive})",
            lambda: f"{x}.isin([{', '.join(self.members(x))}])",
            lambda: f"{x}.{self.pick('isna', 'notna', 'notna')}()",
            lambda: self.column("boolean"),
            lambda: f"np.{self.pick('isnan', 'isfinite')}({self.column('float')})",
            *[self.text_condition] * 2,
            self.date_condition,
        )

    def text_condition(self):
        x, na = self.text(), self.options(na=[False, False, True])
        word, part = str(self.evaluate(self.member(x))), self.pick("a", "an", "é", "p", "1", " ")
        return self.pick(
            f"({x} == {word!r})",
            f"{x}.str.startswith({word[:2]!r}{na})",
            f"{x}.str.endswith({word[-2:]!r}{na})",
            f"{x}.str.contains({part!r}{na})",
            f"{x}.str.contains({self.pick(word[1:4], '.')!r}, regex=False{na})",
        )

    def date_condition(self):
        x = self.column("time")
        day = str(self.evaluate(self.member(x)).date())
        date = self.pick(repr(day), f"pd.Timestamp({day!r})", f"np.datetime64({day!r})")
        return f"({x} {self.pick(*COMPARISONS)} {date})"

    def query(self):
        def clause():
            label, number = self.label(*ORDERED[:3]), self.label(*NUMBERS)
            members = self.members(self.read(label))
            if "np.inf" in "".join(members):
                raise Unsuited
            return self.pick(
                *[f"{label} {self.pick(*COMPARISONS)} {members[0]}"] * 3,
                f"{label} {self.pick('in', 'not in')} [{', '.join(members)}]",
                f"{number} * 2 > {self.label(*NUMBERS)} + 1",
                f"0 <= {number} < 20",
                f"{number} > @limit",
            )

        both = f"({clause()}) {self.pick('and', 'or', '&', '|', 'and not')} ({clause()})"
        return self.pick(clause(), both)

    def rounded(self):
        x = self.number(1)
        self.note_rounding(self.evaluate(x), is_math=True)
        window = f"{self.pick(2, 3, 7, 50)}{self.options(min_periods=[1, 2], center=[True])}"
        return self.pick(
            *[f"{x}.rolling({window}).{self.pick('sum', 'mean')}()"] * 3,
            f"{x}.cumsum()",
            f"({x} - {x}.{self.pick('mean', 'median')}())",
            f"np.{self.pick('sqrt', 'log1p', 'log')}({x}.abs())",
            f"np.{self.pick('sin', 'tanh', 'arctan')}({x})",
            f"np.exp({x}.clip(0, 5))",
        )
