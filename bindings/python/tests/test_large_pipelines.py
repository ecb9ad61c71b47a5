"""Seeded chains of merges on large frames give what pandas gives.

    python test_large_pipelines.py FIRST LAST

runs more seeds.
"""

import faulthandler
import random
import sys

import numpy as np
import pytest
from large_frames import DOMAINS, TABLES, WORDS, tables
from random_pipelines import failures, fallback_reasons, function_of, quietly
from same_frames import assert_equal, assert_same, within

import weld

SEEDS = range(9)
NUMBERS = ["real", "strided", "masked", "arrow"]
COLUMNS = [*DOMAINS, *NUMBERS, "flag", "word"]


class Program:
    """Merges tables into `t`. The labels of each table end in its number."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.lines, self.joined, self.extras, self.results = [], 0, [], ["r"]
        self.lines.append(f"t = {self.side('facts')}")
        for _ in range(self.random.randint(2, 4)):
            self.merge()
            for step in self.random.choices(
                [self.filter, self.number, self.fall_back, self.look], [6, 2, 1, 1], k=2
            ):
                if self.random.random() < 0.6:
                    step()
        self.lines += [f"r = {self.ending()}", f"return {', '.join(self.results)}"]
        self.source = "\n    ".join([f"def pipeline({', '.join(TABLES)}):", *self.lines]) + "\n"

    def arguments(self):
        return list(tables(np.random.default_rng(self.seed)).values())

    def column(self, names, sides=None):
        return f"{self.random.choice(names)}{self.random.choice(sides or range(self.joined))}"

    def condition(self, frame, sides=None, depth=2):
        pick = self.random.choice
        if depth and self.random.random() < 0.5:
            first, second = (self.condition(frame, sides, depth - 1) for _ in range(2))
            return f"({first} {pick('&|')} {second})"
        number, other, word, flag = (
            f"{frame}.{self.column(names, sides)}"
            for names in (NUMBERS, ["real", "strided"], ["word"], ["flag"])
        )
        test = pick(
            [
                f"({number} < {pick([30, 60, 95])})",
                f"({number} >= {other})",
                f"{number}.isin({list(range(0, 100, pick([2, 9])))})",
                f"{number}.{pick(['isna', 'notna'])}()",
                f"({word} {pick(['==', '!='])} {pick(WORDS)!r})",
                f"{word}.str.{pick(['startswith', 'endswith'])}({pick(WORDS[2:])!r})",
                flag,
            ]
        )
        is_nullable = any(name in test for name in ("masked", "arrow", "flag"))
        test = f"{test}.fillna(False).astype(bool)" if is_nullable else test
        # Most tests keep few rows, and several of them would keep none.
        return pick([test, f"~{test}"])

    def side(self, table):
        name, labels = f"s{self.joined}", {label: f"{label}{self.joined}" for label in COLUMNS}
        self.lines.append(f"{name} = {table}.rename(columns={labels})")
        if self.random.random() < 0.5:
            self.lines.append(f"{name} = {name}[{self.condition(name, [self.joined])}]")
        if self.random.random() < 0.15:
            self.extras.append(row := f"row{self.joined}")
            self.lines.append(f"{name} = {name}.reset_index().rename(columns={dict(index=row)})")
        self.joined += 1
        return name

    def merge(self):
        table = self.random.choice([*TABLES, "medium", "small"])
        keys = [TABLES[table][1] or "many"]
        own = self.random.randrange(self.joined)
        # After a left merge, the missing keys of other sides would all match each other.
        if table == "facts":
            keys, own = self.random.choice([["many"], ["few", "many"]]), 0
        side = self.side(table)
        sides = [
            ("t", [f"{key}{own}" for key in keys]),
            (side, [f"{key}{self.joined - 1}" for key in keys]),
        ]
        (left, left_on), (right, right_on) = sides[:: self.random.choice([1, 1, -1])]
        how = self.random.choice(["inner", "inner", "left"])
        self.lines.append(f"t = {left}.merge({right}, {how=}, {left_on=}, {right_on=})")

    def filter(self):
        self.lines.append(f"t = t[{self.condition('t')}]")

    def extra(self, value):
        self.extras.append(name := f"extra{len(self.lines)}")
        self.lines.append(f"t[{name!r}] = {value}")
        if self.random.random() < 0.5:
            self.lines.append(f"t = t[t.{name} % 3 != 1]")

    def number(self):
        column = f"t.{self.column(['real', 'strided'])}"
        values = [f"{column}.cumsum()", f"{column}.shift(-2)", f"{column}.diff()"]
        grouped = f"{column}.groupby(t.{self.column(['few', 'word'])})"
        self.extra(self.random.choice([*values, f"{grouped}.cumsum()", f"{grouped}.shift()"]))

    def fall_back(self):
        self.extra(f"t.{self.column(['real', 'strided'])}.cummax() + t.{self.column(['real'])}")

    def look(self):
        """Later evaluations may reuse what this one has stored."""
        self.results.append(name := f"n{len(self.lines)}")
        self.lines.append(f"{name} = int(t.{self.column(NUMBERS)}.count()) + len(t)")

    def ending(self):
        def some(count):
            return list(
                dict.fromkeys([*(self.column(COLUMNS) for _ in range(count)), *self.extras])
            )

        keys = list(dict.fromkeys(self.column(["few", "some", "word"]) for _ in range(2)))
        number, real = self.column(NUMBERS), self.column(["real"])
        grouped = f"t.groupby({keys[: self.random.randint(1, 2)]}, dropna=False)"
        return self.random.choice(
            [
                "t",
                f"t[{some(2)}]",
                f"t[{some(6)}].reset_index()",
                f"t[{some(20)}].iloc[5:-5]",
                f"{grouped}.{number}.agg(['sum', 'size', 'first', 'last'])",
                f"{grouped}.{number}.sum()",
                f"t.sort_values({[*keys, real]}, ascending=False)[{some(3)}]",
                f"t.sort_values({real!r}).head(100)[{some(3)}]",
                f"t.drop_duplicates({keys})[{some(3)}]",
                f"t.{number}.sum(), t.{self.column(['word'])}.value_counts()",
            ]
        )


def check(seed):
    program = Program(seed)
    function, arguments = function_of(program), program.arguments()
    with quietly(), within(f"seed {seed}\n{program.source}"):
        before = weld.stats()["fallbacks"]
        assert_same(weld.fuse(function)(*arguments), function(*arguments))
        if weld.stats()["fallbacks"] > before + program.source.count("cummax"):
            assert_equal(failures(fallback_reasons(program)), [], "failures")


@pytest.mark.parametrize("seed", SEEDS)
def test_chains_of_merges_agree_with_pandas(seed, compile_everything):
    check(seed)


if __name__ == "__main__":
    faulthandler.enable()
    weld.configure(min_elements=0)
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        check(seed)
