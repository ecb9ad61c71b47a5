"""Seeded random loops under `weld.jit` agree with CPython. `random_loops.py` runs more seeds."""

from loop_writer import program_of
from random_loops import describe_disagreement, judge, summary

SEEDS = range(300)
LEAST_SHARE_PARALLEL = 0.5
MOST_SHARE_REFUSED = 0.02


def check(seed):
    program = program_of(seed)
    verdict = judge(program)
    assert verdict.difference is None, describe_disagreement(program, verdict)
    return verdict


def test_random_loops_agree_with_cpython():
    verdicts = {seed: check(seed) for seed in SEEDS}
    refused = sum(verdict.refusal is not None for verdict in verdicts.values())
    parallel = sum(verdict.is_parallel for verdict in verdicts.values())
    assert refused <= MOST_SHARE_REFUSED * len(SEEDS), summary(verdicts)
    assert parallel >= LEAST_SHARE_PARALLEL * len(SEEDS), summary(verdicts)
