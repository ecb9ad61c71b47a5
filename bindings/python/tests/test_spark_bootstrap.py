"""On Spark the same rows in the same order give the same error bars."""

import numpy as np
import pandas as pd
import pytest
from spark_tables import fatal_table, table

import weld

SIZES = {"subsamples": 4, "resamples": 20, "gamma": 0.8, "seed": 3}


@pytest.fixture(scope="module")
def remote(spark):
    rng = np.random.default_rng(4)
    features = rng.normal(size=(5000, 2))
    y = np.where(rng.random(5000) < 0.1, np.nan, features @ [1, 2] + rng.normal(size=5000))
    return table(spark, pd.DataFrame({"x": list(features), "y": y, "one": 0.1})).dropna()


def loops(sample, weights):
    total = 0.0
    for row in range(len(sample)):
        total += sample[row] * weights[row]
    return total


def sorting(sample, weights):
    return np.sort(np.repeat(sample.y, weights))[weights.sum() // 2]


@pytest.mark.parametrize(
    ("data", "statistic"),
    [
        (lambda t: t.y, weld.weighted.mean),
        (lambda t: t.y, weld.weighted.quantile([0.2, 0.7])),
        (lambda t: (np.stack(t.x), t.one, t.y), weld.weighted.regression),
        (lambda t: np.stack(t.x), lambda x, weights: np.average(x * x, 0, weights)),
        (lambda t: t.y.to_numpy(), loops),
        (lambda t: t[["y"]], sorting),
    ],
)
def test_gives_the_local_answer(data, statistic, remote):
    got = weld.bootstrap(data(remote), statistic, **SIZES)
    want = weld.bootstrap(data(remote.collect()), statistic, **SIZES)
    np.testing.assert_array_equal(got.replicates, want.replicates)
    np.testing.assert_allclose(got.confidence_interval, want.confidence_interval, 1e-9, 1e-12)


def test_survives_a_killed_executor(spark, tmp_path):
    frame = pd.DataFrame({"y": np.random.default_rng(5).normal(size=5000)})
    # The third reading draws the subsamples.
    got = weld.bootstrap(fatal_table(spark, frame, tmp_path, 3).y, weld.weighted.mean, seed=0)
    assert (tmp_path / "killed").exists()
    assert got.estimate == pytest.approx(frame.y.mean())
    assert got.standard_error == pytest.approx(frame.y.sem(), rel=0.1)


def test_checks_the_weights(remote):
    with pytest.raises(ValueError, match="repeat counts"):
        weld.bootstrap(remote.y, lambda y, weights: y.mean())
