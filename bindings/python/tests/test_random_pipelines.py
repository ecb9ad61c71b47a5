"""Seeded random pandas pipelines give what pandas gives. `random_pipelines.py` runs more seeds."""

from pipeline_writer import pipeline
from random_pipelines import describe_disagreement, judge

SEEDS = range(150)


def check(seed):
    program = pipeline(seed)
    verdict = judge(program)
    assert verdict.difference is None, describe_disagreement(program, verdict)
    return verdict


def test_random_pipelines_agree_with_pandas(compile_everything):
    for seed in SEEDS:
        check(seed)
