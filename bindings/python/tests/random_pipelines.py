"""Checks seeded random pandas pipelines, fused, against plain pandas.

    python random_pipelines.py FIRST LAST

prints each disagreement with the fewest statements that show it, then the share of pipelines that
have no fallback, and the reasons for the others.
"""

import argparse
import contextlib
import faulthandler
import linecache
import re
import sys
import warnings
from collections import Counter
from dataclasses import dataclass, replace

import pandas as pd
from pipeline_expressions import ROUNDED
from pipeline_writer import GLOBALS, PARAMETERS, VARIABLE, pipeline, target_of
from same_frames import assert_same, within

import weld


@dataclass
class Outcome:
    """All that a caller can see after a call."""

    values: dict
    error: Exception | None


@dataclass
class Verdict:
    difference: str | None
    # What pandas raises.
    error: Exception | None
    fallbacks: int
    runs: int

    @property
    def is_compiled(self):
        return self.runs > 0 and not self.fallbacks


def function_of(program):
    path = f"<pipeline {program.seed}>"
    linecache.cache[path] = (0, None, program.source.splitlines(keepends=True), path)
    names = dict(GLOBALS)
    exec(compile(program.source, path, "exec"), names)
    return names["pipeline"]


@contextlib.contextmanager
def quietly():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", weld.NotFusedWarning)
        yield


def outcome(function, program):
    arguments = program.arguments()
    values = dict(zip(program.parameters, arguments, strict=True))
    try:
        results = function(*arguments)
    except Exception as error:
        return Outcome(values, error)
    results = [results] if len(program.results) == 1 else results or []
    return Outcome(values | dict(zip(program.results, results, strict=True)), None)


def has_rows(value):
    return isinstance(value, pd.Series | pd.DataFrame) and len(value) > 0


def overwrite_first_row(value):
    """Shows a result that cannot be written, or that shares memory without copy-on-write."""
    if isinstance(value, pd.Series):
        value.iloc[0] = value.iloc[-1]
    else:
        for position in range(value.shape[1]):
            value.iloc[0, position] = value.iloc[-1, position]


def exact_part(value):
    if isinstance(value, pd.DataFrame):
        return value[[label for label in value if not str(label).startswith(ROUNDED)]]
    return value


def assert_same_outcome(got, want, tolerance):
    if type(got.error) is not type(want.error):
        raise AssertionError(f"raised {got.error!r}, expected {want.error!r}")
    for name, value in want.values.items():
        with within(name):
            assert_same(got.values[name], value, tolerance)
            if tolerance and not name.startswith("r"):
                assert_same(exact_part(got.values[name]), exact_part(value))
    tables = [name for name, value in want.values.items() if has_rows(value)]
    # Each is compared before its own write, which would hide what the others did to it.
    for name in [*tables[::-1], *tables[1:]]:
        with within(f"{name}, after writes to the results and the arguments"):
            assert_same(got.values[name], want.values[name], tolerance)
            # Some of pandas' own results are read-only, by the accident of lying in Arrow's memory.
            with contextlib.suppress(TypeError, ValueError):
                overwrite_first_row(want.values[name])
                overwrite_first_row(got.values[name])


def judge(program):
    with quietly():
        want = outcome(function_of(program), program)
        before = weld.stats()
        got = outcome(weld.fuse(function_of(program)), program)
        counts = [weld.stats()[name] - before[name] for name in ("fallbacks", "runs")]
        try:
            assert_same_outcome(got, want, program.tolerance)
        except AssertionError as error:
            return Verdict(str(error), want.error, *counts)
    return Verdict(None, want.error, *counts)


def without_line(program, position, stand_in):
    """Later statements read `stand_in` in place of the variable that the line defined."""
    target = target_of(program.lines[position])

    def renamed(text):
        return VARIABLE.sub(lambda found: stand_in if found[0] == target else found[0], text)

    lines = program.lines[:position] + tuple(map(renamed, program.lines[position + 1 :]))
    results = [name for name in map(renamed, program.results) if name not in PARAMETERS]
    return replace(program, lines=lines, results=tuple(dict.fromkeys(results)))


def smaller(program):
    for count in range(1, len(program.lines)):
        lines = program.lines[:count]
        yield replace(program, lines=lines, results=tuple(filter(None, map(target_of, lines))))
    for position, line in reversed(list(enumerate(program.lines))):
        sources = VARIABLE.findall(line.partition(" = ")[2])
        for stand_in in dict.fromkeys([*sources[:1], "df"]):
            yield without_line(program, position, stand_in)
    for name in program.results:
        yield replace(program, results=tuple(n for n in program.results if n != name))


def shrunk(program):
    while simpler := next((each for each in smaller(program) if judge(each).difference), None):
        program = simpler
    return program


def describe_inputs(program):
    body = "\n".join(program.lines)
    words = set(re.findall(r"\w+", body))
    for name, frame in zip(program.parameters, program.arguments(), strict=True):
        if name in words:
            # Columns that no statement names can matter too, so they follow in brackets.
            named = [f"{c}: {frame[c].dtype}" for c in frame if c in words]
            rest = [f"{c}: {frame[c].dtype}" for c in frame if c not in words]
            index = f"{type(frame.index).__name__} of {frame.index.dtype}"
            yield f"{name}: {len(frame)} rows, {index}; {', '.join(named)} [{', '.join(rest)}]"


def describe_disagreement(program, verdict):
    small = shrunk(program)
    difference = judge(small).difference or f"(only at first) {verdict.difference}"
    return "\n".join([f"seed {small.seed}", *describe_inputs(small), small.source + difference])


def fallback_reasons(program):
    """Each reason that `explain` gives, with the operations that it names."""
    try:
        with quietly():
            report = weld.fuse(function_of(program)).explain(*program.arguments())
    except Exception as error:
        return {f"(the pipeline raises {type(error).__name__})"}
    found = re.findall(r"^fallback: (.*?)(?:, \d+ times)?$(?:\n  .*  # (.*))?", report, re.M)
    return {f"{operations}: {reason}" for reason, operations in found}


def failures(reasons):
    """pandas does the work of a program that fails, so no result shows it."""
    return [reason for reason in reasons if "the program failed" in reason]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--show", action="store_true", help="print every pipeline")
    options = parser.parse_args()
    faulthandler.enable()  # A crash then names the seed, which is in the pipeline's file name.
    weld.configure(min_elements=0)
    seeds = range(options.first, options.last + 1)
    verdicts, reasons = [], {}
    for seed in seeds:
        program = pipeline(seed)
        if options.show:
            print(f"seed {seed}", *describe_inputs(program), program.source, sep="\n", flush=True)
        verdicts.append(verdict := judge(program))
        if verdict.difference:
            print(describe_disagreement(program, verdict), end="\n\n", flush=True)
        for reason in fallback_reasons(program) if verdict.fallbacks else ():
            reasons.setdefault(reason, []).append(seed)
            if options.show:
                print(f"fallback: {reason}")
    wrong = sum(verdict.difference is not None for verdict in verdicts)
    whole = sum(not verdict.fallbacks for verdict in verdicts) / len(seeds)
    compiled = sum(verdict.is_compiled for verdict in verdicts) / len(seeds)
    print(f"{wrong} of {len(seeds)} pipelines disagree")
    print(f"{whole:.0%} have no fallback; {compiled:.0%} also ran compiled code")
    for reason, count in Counter({r: len(found) for r, found in reasons.items()}).most_common():
        print(f"{count:5}  {reason}  (seeds {', '.join(map(str, reasons[reason][:3]))})")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
