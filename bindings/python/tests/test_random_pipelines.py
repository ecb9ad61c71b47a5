"""Seeded random pandas pipelines give what pandas gives. `random_pipelines.py` runs more seeds."""

from pipeline_writer import pipeline
from random_pipelines import describe_disagreement, failures, fallback_reasons, judge

SEEDS = range(150)
LEAST_SHARE_WITHOUT_FALLBACK = 0.8


def check(seed):
    program = pipeline(seed)
    verdict = judge(program)
    assert verdict.difference is None, describe_disagreement(program, verdict)
    assert not (verdict.fallbacks and failures(fallback_reasons(program))), program.source
    return verdict


def test_random_pipelines_agree_with_pandas(compile_everything):
    verdicts = [check(seed) for seed in SEEDS]
    compiled = sum(verdict.is_compiled for verdict in verdicts)
    assert compiled >= LEAST_SHARE_WITHOUT_FALLBACK * len(SEEDS)


def test_a_chain_too_long_is_parted_without_a_fallback(compile_everything):
    """Each has an operation that is too deep while other work on its rows is pending."""
    assert all(check(seed).is_compiled for seed in (5025, 5201, 5483))
