"""Checks seeded random programs of plain loops, under `weld.jit`, against CPython.

    python random_loops.py FIRST COUNT
    python random_loops.py --show SEED

The first prints each disagreement with the fewest statements that show it, then the counts.
After a crash or a hang, the traceback has a frame named `<seed N>`.
"""

import argparse
import ast
import faulthandler
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from loop_runs import FUNCTION, Outcome, Watch, fresh_inputs, function_of, outcome
from loop_writer import program_of
from same_values import assert_same_values

import weld

THREADS = (2, 3, 4)
MOST_SECONDS = 120


@dataclass
class Verdict:
    # How Weld differs from CPython, and on which inputs.
    difference: str | None = None
    call: str | None = None
    # Why Weld does not take the program.
    refusal: str | None = None
    has_overflowed: bool = False
    is_parallel: bool = False


def difference_between(got, want, tolerance):
    if type(got.error) is not type(want.error):
        return f"raised {got.error!r}, expected {want.error!r}"
    values = [each.inputs | {"result": each.result} for each in (got, want)]
    try:
        assert_same_values(*values, tolerance)
    except AssertionError as error:
        return f"{error}, after {want.error!r}" if want.error else str(error)
    return None


def outcome_in_64_bits(program, call):
    """That of a plain run which stops at the first integer beyond 64 bits, if there is one."""
    watch = Watch(program.source, program.is_dyadic, has_64_bits=True)
    stopped = watch.outcome(call)
    return stopped if watch.has_overflowed else None


def judge_calls(program):
    plain, function = function_of(program.source), function_of(program.source)
    try:
        jitted = weld.jit(function)
    except weld.UnsupportedError as error:
        return Verdict(refusal=str(error))
    verdict = Verdict()
    for call in program.calls:
        got, want = outcome(function, call, through=jitted), outcome(plain, call)
        if isinstance(got.error, weld.UnsupportedError):
            # A refusal comes before anything runs.
            verdict.refusal, want = str(got.error), Outcome(fresh_inputs(call), error=got.error)
        elif type(got.error) is OverflowError and (stopped := outcome_in_64_bits(program, call)):
            verdict.has_overflowed, want = True, stopped
        if difference := difference_between(got, want, program.tolerance):
            return replace(verdict, difference=difference, call=call)
    return verdict


def judge(program):
    weld.configure(min_elements=0, threads=THREADS[program.seed % len(THREADS)])
    before = weld.stats()["parallel_loops"]
    # This frame names the seed in what `faulthandler` prints.
    code = compile("judge_calls(program)", f"<seed {program.seed}>", "eval")
    verdict = eval(code, {"judge_calls": judge_calls, "program": program})
    return replace(verdict, is_parallel=weld.stats()["parallel_loops"] > before)


def smaller(source):
    """The source without one statement, result or parameter, or with an `if` that always holds."""
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        lists = [getattr(node, field, None) for field in ("body", "orelse")]
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
            lists = [node.value.elts]
        if isinstance(node, ast.FunctionDef) and node.name == FUNCTION:
            lists.append(node.args.args)
        for items in (each for each in lists if isinstance(each, list)):
            whole = items[:]
            for position, item in enumerate(whole):
                if isinstance(item, ast.Return):
                    continue  # The `None` in its place would be another test.
                for stand_in in [[], item.body] if isinstance(item, ast.If) else [[]]:
                    items[:] = whole[:position] + stand_in + whole[position + 1 :]
                    yield ast.unparse(tree) + "\n"
            items[:] = whole


def plain_error(program):
    return type(Watch(program.source, program.is_dyadic).outcome(program.calls[0]).error)


def still_disagrees(program, error):
    try:
        # The watch also stops a loop that has lost its way out.
        if plain_error(program) not in (error, type(None)):
            return False
    except Exception:  # What is left is no program.
        return False
    return judge(program).difference is not None


def shrunk(program):
    error = plain_error(program)
    while True:
        candidates = (replace(program, source=source) for source in smaller(program.source))
        simpler = next((each for each in candidates if still_disagrees(each, error)), None)
        if simpler is None:
            return program
        program = simpler


def used_inputs(program):
    used, lines = set(re.findall(r"\w+", program.source)), []
    for line in reversed(program.calls[0].splitlines(keepends=True)):
        if line.partition(" = ")[0] in used:
            used.update(re.findall(r"\w+", line))
            lines.insert(0, line)
    return "".join(lines)


def describe_disagreement(program, verdict, shrinks=True):
    small, difference = replace(program, calls=(verdict.call,)), verdict.difference
    if shrinks:
        small = shrunk(small)
        difference = judge(small).difference or f"(only at first) {difference}"
    return f"seed {program.seed}\n{small.source}{used_inputs(small)}{difference}"


def reason_of(refusal):
    """The first line, without the names and the places that vary between programs."""
    line = re.sub(r"<loops [^>]*>", "", refusal.partition("\n")[0])
    return re.sub(r"\b[A-Za-z]+_?\d+\b(?<!32)(?<!64)(?<!int8)|\b\d+\b", "_", line).strip(":,_ ")


def summary(verdicts):
    """Of a dict from seeds to verdicts. What overflowed as it should has also agreed."""
    counts, reasons = Counter(), defaultdict(list)
    for seed, verdict in verdicts.items():
        counts[
            "disagreed" if verdict.difference else "refused" if verdict.refusal else "agreed"
        ] += 1
        counts["overflowed"] += verdict.has_overflowed
        counts["ran a parallel loop"] += verdict.is_parallel
        if verdict.refusal:
            reasons[reason_of(verdict.refusal)].append(seed)
    commonest = sorted(reasons.items(), key=lambda item: -len(item[1]))[:20]
    lines = [
        f"{len(seeds):5} refused: {reason}  (seeds {', '.join(map(str, seeds[:3]))})"
        for reason, seeds in commonest
    ]
    names = ("agreed", "disagreed", "refused", "overflowed", "ran a parallel loop")
    return "\n".join([*lines, ", ".join(f"{counts[name]} {name}" for name in names)])


def show(seed):
    program = program_of(seed)
    print(program.source, *program.calls, sep="\n", flush=True)
    verdict = judge(program)
    print(verdict.difference or verdict.refusal or summary({seed: verdict}))
    return int(verdict.difference is not None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("count", type=int, nargs="?", default=1000)
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program, and run it")
    parser.add_argument("--trace", action="store_true", help="print each seed before it runs")
    parser.add_argument("--whole", action="store_true", help="do not shrink what disagrees")
    options = parser.parse_args()
    faulthandler.enable()
    if options.show is not None:
        return show(options.show)
    verdicts = {}
    for seed in range(options.first, options.first + options.count):
        if options.trace:
            print(f"running seed {seed}", file=sys.stderr, flush=True)
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        program = program_of(seed)
        verdicts[seed] = verdict = judge(program)
        if verdict.difference:
            print(
                describe_disagreement(program, verdict, not options.whole), end="\n\n", flush=True
            )
    faulthandler.cancel_dump_traceback_later()
    print(summary(verdicts))
    return int(any(verdict.difference for verdict in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
