"""Writes seeded random pandas pipelines, by running each candidate statement as it goes."""

import random
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import random_frames
from pipeline_expressions import Unsuited
from pipeline_statements import MOST_ROWS, Statements

PARAMETERS = ("df", "other", "more")
GLOBALS = {"np": np, "pd": pd, "limit": 2}
VARIABLE = re.compile(r"\b[tsr]\d+\b(?!')")
SHARE_THAT_MAY_RAISE = 0.06
MOST_ATTEMPTS = 200


@dataclass(frozen=True)
class Pipeline:
    seed: int
    lines: tuple
    results: tuple
    # For floats. It is zero unless some step may round differently in compiled code.
    tolerance: float
    parameters = PARAMETERS

    def arguments(self):
        return random_frames.arguments(self.seed)

    @property
    def source(self):
        names = ", ".join(self.parameters)
        body = [*self.lines, f"return {', '.join(self.results)}".strip()]
        return f"def pipeline({names}):\n" + "".join(f"    {s}\n" for s in body)


def target_of(line):
    """The variable that a statement defines, if any."""
    found = VARIABLE.match(line.partition(" = ")[0])
    return found[0] if found and line.startswith(f"{found[0]} = ") else None


class Writer:
    def __init__(self, seed):
        self.random = random.Random(f"pipeline {seed}")
        self.variables = GLOBALS | dict(zip(PARAMETERS, random_frames.arguments(seed), strict=True))
        self.frames, self.lines, self.tolerance = ["df"], [], 0

    def run(self, line):
        """The variables after a statement. Those before it stay as they are."""
        after = {
            name: value.copy(deep=False) if isinstance(value, pd.DataFrame) else value
            for name, value in self.variables.items()
        }
        exec(line, after)
        return after

    def is_worth_keeping(self, value, source):
        if not isinstance(value, pd.DataFrame):
            return True
        # Random filters would soon leave most pipelines without rows.
        is_emptied = len(source) and not len(value) and self.random.random() < 0.9
        is_usable = value.columns.is_unique and all(isinstance(c, str) for c in value)
        return is_usable and len(value) <= MOST_ROWS and not is_emptied

    def add(self, write, may_raise):
        """Statements also follow one that raises, since their writes must not happen."""
        for _ in range(MOST_ATTEMPTS):
            recent = self.frames[-1:] if self.random.random() < 0.85 else self.frames
            name = self.random.choice(recent)
            statements = Statements(self.random, name, self.variables, len(self.lines))
            try:
                line = write(statements)
            # pandas cannot group some of Arrow's floats that hold a NaN.
            except (Unsuited, pa.ArrowInvalid):
                continue
            try:
                after = self.run(line)
            except Exception:
                if not may_raise:
                    continue
                after = self.variables
            if self.is_worth_keeping(after.get(statements.table), statements.frame):
                self.lines.append(line)
                self.variables, self.tolerance = after, max(self.tolerance, statements.tolerance)
                self.frames += [statements.table] * (statements.table in after)
                return

    def results(self):
        """Each variable that nothing reads, and some of the others."""
        uses = VARIABLE.findall("\n".join(self.lines))
        targets = filter(None, map(target_of, self.lines))
        return tuple(
            name
            for name in targets
            if uses.count(name) == 1
            or self.random.random() < (0.6 if name == self.frames[-1] else 0.15)
        )


def pipeline(seed):
    writer = Writer(seed)
    choose = writer.random
    may_raise = choose.random() < SHARE_THAT_MAY_RAISE
    steps = [Statements.step] * 7 + [Statements.summary]
    plan = choose.choices(steps, k=choose.choice([2, 2, 3, 3, 4, 5, 6, 8, 10]))
    plan += [Statements.summary] * choose.choice([0, 1, 1, 2])
    if may_raise:
        plan.insert(choose.randint(1, len(plan)), Statements.mistake)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for write in plan:
            writer.add(write, may_raise)
    return Pipeline(seed, tuple(writer.lines), writer.results(), writer.tolerance)
