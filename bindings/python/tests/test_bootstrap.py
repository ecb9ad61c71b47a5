"""`weld.bootstrap` and `weld.weighted`, on one machine."""

import collections
import pickle
import runpy
import signal
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import weld
from weld import weighted
from weld._bootstrap import result, statistic
from weld._bootstrap.data import Data

EXAMPLES = Path(__file__).parents[3] / "examples" / "python" / "bootstrap"
FEW = {"subsamples": 4, "resamples": 10, "seed": 0}


def normal(*shape):
    values = np.random.default_rng(shape).normal(size=shape)
    values.flags.writeable = False
    return values


def average(sample, weights):
    return np.average(sample, axis=0, weights=weights)


def looped(sample, weights):
    total, count = 0.0, 0
    for row in range(len(sample)):
        total += sample[row] * weights[row]
        count += weights[row]
    return total / count


def bits(found):
    return [np.asarray(it).tobytes() for it in (found.replicates, *found.confidence_interval)]


def assert_close(found, wanted):
    for name in "estimate", "standard_error", "confidence_interval":
        got, want = np.asarray(getattr(found, name)), np.asarray(getattr(wanted, name))
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize(("rows", "gamma"), [(300, None), (50_000, None), (50_000, 0.6)])
def test_a_mean_has_the_error_bars_of_theory(rows, gamma):
    values = normal(rows) * 3 + 100
    found = weld.bootstrap(values, weighted.mean, gamma=gamma, confidence_level=0.9, seed=1)
    error = stats.sem(values)
    assert found.estimate == pytest.approx(values.mean(), rel=1e-14)
    assert found.standard_error == pytest.approx(error, rel=0.08)
    wanted = stats.norm.interval(0.9, values.mean(), error)
    assert found.confidence_interval == pytest.approx(wanted, abs=0.2 * error)


def test_a_skewed_interval_is_as_scipys():
    values = np.exp(normal(150) * 1.5)
    found = weld.bootstrap(values, weighted.mean, resamples=200, seed=1)
    wanted = stats.bootstrap([values], np.mean, method="percentile", rng=1)
    assert found.standard_error == pytest.approx(wanted.standard_error, rel=0.05)
    slack = 0.2 * wanted.standard_error
    assert found.confidence_interval == pytest.approx(wanted.confidence_interval, abs=slack)


def test_weights_count_all_rows_over_a_subsample():
    seen = []

    def record(sample, weights):
        seen.append((len(set(sample)), len(weights), weights.sum(), weights.dtype))
        return 1.0

    found = weld.bootstrap(np.arange(10_000), record, gamma=0.5, check=False, **FEW)
    assert seen == [(100, 100, 10_000, np.int64)] * 44
    assert "4 subsamples of 100 rows, 10 resamples" in found.explain()


def test_the_estimate_is_computed_once_and_when_needed():
    sizes = []

    def record(sample, weights):
        sizes.append(len(sample))
        return average(sample, weights)

    found = weld.bootstrap(normal(1000), record, gamma=0.5, **FEW)
    assert found.standard_error > 0 and 1000 not in sizes
    assert bits(pickle.loads(pickle.dumps(found))) == bits(found)
    assert f"estimate={found.estimate!r}" in repr(found)
    assert sizes.count(1000) == 1


def test_a_late_estimate_has_the_variables_of_its_time():
    def scaled(sample, weights):
        return looped(sample, weights) * factor

    found = []
    for factor in 1, 2:
        found.append((weld.bootstrap(np.ones(10_000), scaled, **FEW), factor))
    assert all(it.estimate == wanted for it, wanted in found)


def test_a_late_estimate_refuses_data_that_was_overwritten():
    values = normal(1000).copy()
    found = weld.bootstrap(values, weighted.mean, **FEW)
    values += 1
    with pytest.raises(ValueError, match="the data has changed"):
        _ = found.confidence_interval


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.masked_invalid,
        lambda it: it.astype(">f8"),
        lambda it: tuple(it.T),
        lambda it: (it[:, :2], pd.Series(it[:, 2])),
        lambda it: pd.DataFrame(it, index=np.arange(len(it))[::-1] // 2),
        lambda it: pd.DataFrame(it, dtype="Float64"),
        lambda it: weld.lazy(it) * 1,
        sparse.csr_array,
        sparse.csr_matrix,
        sparse.coo_array,
    ],
)
@pytest.mark.parametrize("ready", [weighted.mean, weighted.quantile(0.7), weighted.regression])
def test_each_kind_of_data_gives_what_an_array_does(convert, ready):
    table = np.maximum(normal(400, 3), 0)
    found, wanted = (weld.bootstrap(it, ready, gamma=0.9, **FEW) for it in (convert(table), table))
    assert_close(found, wanted)


def test_the_parts_of_a_tuple_keep_their_kinds_and_their_rows():
    numbers = np.arange(1, 201)

    def compare(sample, weights):
        matrix, frame, names = sample
        assert (matrix.toarray()[:, 0] == frame.number).all()
        assert (frame.number.astype(str) == names).all()
        return weights @ frame.number

    data = (
        sparse.csr_array(numbers[:, None]),
        pd.DataFrame({"number": numbers}),
        numbers.astype(str),
    )
    assert weld.bootstrap(data, compare, gamma=0.8, **FEW).estimate == numbers.sum()


def test_a_named_tuple_keeps_its_names():
    pair = collections.namedtuple("Pair", "x y")(np.zeros(9), np.ones(9))
    assert weld.bootstrap(pair, lambda it, weights: it.y @ weights, **FEW).estimate == 9


def test_a_value_keeps_its_shape():
    found = weld.bootstrap(normal(200, 2, 3), average, **FEW)
    assert found.replicates.shape == (4, 10, 2, 3)
    assert found.standard_error.shape == found.confidence_interval.low.shape == (2, 3)
    assert_close(found, weld.bootstrap(normal(200, 2, 3), weighted.mean, **FEW))


def by_group(frame, weights):
    sums = frame.assign(value=frame.value * weights, count=weights).groupby("key").sum()
    return sums.value / sums["count"]


def test_a_value_keeps_its_labels():
    frame = pd.DataFrame({"key": ["b", "a"] * 100, "value": normal(200)})
    found = weld.bootstrap(frame, by_group, **FEW)
    pd.testing.assert_series_equal(
        found.estimate, frame.groupby("key").value.mean(), check_names=False
    )
    assert found.confidence_interval.low["a"] < found.estimate["a"]
    assert list(found.standard_error.index) == ["a", "b"]


def test_a_value_that_changes_its_shape_is_an_error():
    frame = pd.DataFrame({"key": ["rare"] * 5 + ["usual"] * 195, "value": normal(200)})
    with pytest.raises(ValueError, match="has given the shapes"):
        weld.bootstrap(frame, by_group, gamma=0.6, resamples=2, seed=0)


def test_plain_loops_are_compiled_where_that_repays():
    small, large = (weld.bootstrap(normal(rows), looped, **FEW) for rows in (100, 10_000))
    assert "as it is" in small.explain() and "under weld.jit" in large.explain()
    assert_close(large, weld.bootstrap(normal(10_000), weighted.mean, **FEW))


def test_loops_that_cannot_be_compiled_run_as_they_are():
    def each_column(frame, weights):
        return [average(frame[name], weights) for name in frame]

    frame = pd.DataFrame(normal(5000, 2))
    found = weld.bootstrap(frame, each_column, **FEW)
    assert "weld.jit has refused it" in found.explain()
    assert_close(found, weld.bootstrap(frame, weighted.mean, **FEW))


def spread(sample, weights):
    centre = (sample * weights).sum() / weights.sum()
    return np.sqrt(((sample - centre) ** 2 * weights).sum() / weights.sum())


def test_numpy_code_is_fused_where_that_repays(monkeypatch):
    plain = weld.bootstrap(normal(10_000), spread, **FEW)
    monkeypatch.setattr(statistic, "_WORTH_FUSING", 0)
    assert "as it is" in weld.bootstrap(normal(10_000), spread, **FEW).explain()
    monkeypatch.setattr(statistic, "_FUSED_CALL", 0)
    fused = weld.bootstrap(normal(10_000), spread, **FEW)
    assert "under weld.fuse" in fused.explain()
    assert_close(fused, plain)


@pytest.mark.parametrize(
    "function",
    [weighted.mean, weighted.quantile(0.5), average, looped, weld.jit(looped), weld.fuse(spread)],
)
def test_a_seed_gives_the_same_bits_on_any_threads(function):
    def on(threads, seed):
        weld.configure(threads=threads)
        return bits(weld.bootstrap(normal(30_000), function, **FEW | {"seed": seed}))

    assert on(1, 5) == on(2, 5) == on(7, np.random.default_rng(5)) != on(2, 6)
    assert on(2, None) != on(2, None)


def test_a_statistic_with_state_runs_in_order_on_the_calling_thread():
    def on(threads):
        weld.configure(threads=threads)
        rng, callers = np.random.default_rng(0), set()

        def noisy(sample, weights):
            callers.add(threading.current_thread())
            return average(sample, weights) + rng.random()

        found = weld.bootstrap(normal(10_000), noisy, check=False, **FEW)
        assert callers == {threading.current_thread()} and "on one thread" in found.explain()
        return bits(found)

    assert on(1) == on(4)


def test_the_reducers_can_be_replaced():
    def run(**reducers):
        return weld.bootstrap(normal(200, 2), weighted.mean, **FEW, **reducers)

    values = run().replicates
    deviations, variances = values.std(axis=1, ddof=1), values.var(axis=1)
    first = {"reduce_resamples": lambda it: it.var(axis=0)}
    second = {"reduce_subsamples": lambda it: it.max(axis=0)}
    np.testing.assert_allclose(run().standard_error, deviations.mean(axis=0))
    np.testing.assert_allclose(run(**first).standard_error, variances.mean(axis=0))
    np.testing.assert_allclose(run(**second).standard_error, deviations.max(axis=0))
    np.testing.assert_allclose(run(**first, **second).standard_error, variances.max(axis=0))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x, w: x.mean(),
        lambda x, w: np.median(x),
        lambda x, w: x.max(),
        lambda x, w: (x * w).mean(),
        lambda x, w: (x * w).std(),
        lambda x, w: x[w > 0].mean(),
        lambda x, w: average(x, w**2),
        lambda x, w: average(x, np.sqrt(w)),
        lambda x, w: np.polyfit(x, x**2, 1, w=w),
        lambda x, w: [average(x, w), x.std()],
    ],
)
@pytest.mark.parametrize("rows", [30, 50_000])
def test_a_misuse_of_the_weights_is_an_error(misuse, rows):
    with pytest.raises(ValueError, match="does not treat its weights as repeat counts"):
        weld.bootstrap(normal(rows) + 1000, misuse, **FEW)


@pytest.mark.parametrize(
    "use",
    [
        lambda x, w: x @ w,
        lambda x, w: x[w > 0].max(),
        lambda x, w: np.median(np.repeat(x, w)),
        lambda x, w: np.quantile(x, 0.9, weights=w, method="inverted_cdf"),
        lambda x, w: np.cov(x, fweights=w),
        lambda x, w: np.polyfit(x, x**2, 1, w=np.sqrt(w)),
        lambda x, w: np.histogram(x, 5, (-9, 9), weights=w)[0],
        lambda x, w: average(x.astype(np.float32), w.astype(np.float32)),
        lambda x, w: weighted.mean(x**2, w) / weighted.quantile(0.9)(x, w),
        lambda x, w: 3,
    ],
)
@pytest.mark.parametrize("rows", [30, 5000])
def test_a_right_use_of_the_weights_passes(use, rows):
    assert np.isfinite(weld.bootstrap(normal(rows), use, **FEW).confidence_interval).all()


def test_a_misuse_shows_on_an_event_that_the_first_subsample_lacks():
    events = np.arange(10_000) % 2000 == 0
    with pytest.raises(ValueError, match="repeat counts"):
        weld.bootstrap(events, lambda x, w: x.mean(), gamma=0.7, seed=0)


def test_a_statistic_cannot_change_its_sample():
    def shift(sample, weights):
        sample += 1
        weights *= 2
        return average(sample, weights) - 1

    with pytest.raises(ValueError, match="read-only"):
        weld.bootstrap(np.ones(10), shift, **FEW)
    series = pd.Series(normal(100))
    assert_close(weld.bootstrap(series, shift, **FEW), weld.bootstrap(normal(100), average, **FEW))
    assert (series == normal(100)).all()


@pytest.mark.parametrize("ready", [weighted.mean, weighted.quantile(0.5), weighted.regression])
def test_a_missing_value_shows_in_the_result(ready):
    frame = pd.DataFrame(normal(100, 2).copy(), dtype="Float64")
    frame.iloc[7, 1] = pd.NA
    found = weld.bootstrap(frame, ready, **FEW)
    assert np.isnan([found.estimate, found.standard_error, *found.confidence_interval])[:, 1].all()


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"data": []}, ValueError, "at least 2 rows, not 0"),
        ({"data": ()}, ValueError, "at least 2 rows, not 0"),
        ({"data": 3.0}, TypeError, "not float"),
        ({"data": {"a": [1, 2]}}, TypeError, "not dict"),
        ({"data": ([1, 2], [1, 2, 3])}, ValueError, "have 2 and 3 rows"),
        ({"data": ["a", "b"]}, TypeError, "real numbers"),
        ({"data": np.ones((5, 0))}, ValueError, "no values"),
        ({"statistic": "mean"}, TypeError, "must be a function"),
        ({"statistic": np.mean}, TypeError, r"statistic\(sample, weights\)"),
        ({"statistic": weighted.quantile}, TypeError, r"statistic\(sample, weights\)"),
        ({"statistic": lambda x, w: None}, TypeError, "gives a number"),
        ({"statistic": lambda x, w: 1j}, TypeError, "gives a number"),
        ({"statistic": weighted.regression}, ValueError, "a column of features"),
        ({"subsamples": 0}, ValueError, "subsamples must be at least 1"),
        ({"subsamples": 2.5}, TypeError, "subsamples must be an integer"),
        ({"resamples": 1}, ValueError, "resamples must be at least 2"),
        ({"resamples": np.int64(2**62)}, ValueError, "at most"),
        ({"gamma": 1.5}, ValueError, "gamma must be"),
        ({"gamma": np.nan}, ValueError, "gamma must be"),
        ({"gamma": 0.01}, ValueError, "only 1 of the 100 rows"),
        ({"confidence_level": 95}, ValueError, "between 0 and 1"),
        ({"seed": -1}, ValueError, "non-negative"),
        ({"reduce_resamples": "std"}, TypeError, "reduce_resamples must be a function"),
    ],
)
def test_bad_input_is_an_error(change, kind, message):
    with pytest.raises(kind, match=message):
        weld.bootstrap(**{"data": normal(100), "statistic": weighted.mean} | change)


def test_the_statistics_own_error_reaches_the_caller():
    def failing(sample, weights):
        if weights[0] > 2:
            raise LookupError("heavy")
        return 0.0

    with pytest.raises(LookupError, match="heavy"):
        weld.bootstrap(normal(10_000), failing, check=False, seed=0)


@pytest.mark.parametrize("function", [weighted.mean, average, looped])
def test_ctrl_c_stops_a_run(function):
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            weld.bootstrap(normal(20_000), function, subsamples=2, resamples=5_000_000)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


class Elsewhere(Data):
    """A source whose subsamples run from pickles, as on a cluster."""

    def run(self, job):
        def sent(value):
            return pickle.loads(pickle.dumps(value))

        samples = (self.take(job.resampling.rows_of(it)) for it in range(job.resampling.subsamples))
        return [sent(sent(job).run_one(*numbered)) for numbered in enumerate(samples)]

    def estimate(self, statistic):
        return statistic.of_all(self)


@pytest.mark.parametrize(
    ("data", "function"),
    [
        (normal(30_000), looped),
        (normal(30_000), weighted.quantile([0.1, 0.5])),
        (tuple(normal(2, 30_000)), weighted.regression),
        (sparse.csr_array(normal(500, 3)), weighted.mean),
        (pd.DataFrame({"key": ["b", "a"] * 100, "value": normal(200)}), by_group),
    ],
)
def test_subsamples_that_run_elsewhere_give_the_same_bits(data, function, monkeypatch):
    local = weld.bootstrap(data, function, gamma=0.9, **FEW)
    monkeypatch.setattr(result, "source_of", Elsewhere)
    remote = weld.bootstrap(data, function, gamma=0.9, **FEW)
    assert bits(remote) == bits(local) and repr(remote) == repr(local)
    assert remote.explain() == local.explain()


@pytest.mark.parametrize("rows", [1, 2, 7, 256, 257, 1500])
def test_the_ready_statistics_are_numpys_on_repeated_rows(rows):
    table, fractions = normal(rows, 3).round(1), [0, 0.01, 0.5, 0.77, 1]
    weights = np.random.default_rng(rows).integers(4, size=rows) + (np.arange(rows) == rows // 2)
    repeated = np.repeat(table, weights, axis=0)
    close = {"rtol": 1e-9, "atol": 1e-12, "strict": True}
    np.testing.assert_allclose(weighted.mean(table, weights), repeated.mean(axis=0), **close)
    np.testing.assert_allclose(
        weighted.quantile(fractions)(table, weights),
        np.quantile(repeated, fractions, axis=0),
        **close,
    )
    if rows > 2:
        features = np.column_stack([np.ones(len(repeated)), repeated[:, :2]])
        wanted = np.linalg.lstsq(features, repeated[:, 2])[0]
        np.testing.assert_allclose(weighted.regression(table, weights), wanted, **close)


def test_a_quantile_heeds_only_values_that_have_a_weight():
    values, top = [1, -np.nan, 3, np.inf, np.inf], weighted.quantile([0, 1])
    assert top(values, [0, 0, 2, 0, 0]).tolist() == [3, 3]
    assert top(values, [1, 0, 2, 1, 1]).tolist() == [1, np.inf]
    assert np.isnan([top(values, [1, 1, 1, 0, 0]), top(values, [0] * 5)]).all()
    assert weld.bootstrap([1, np.inf, np.inf, np.inf], weighted.quantile(0.5)).estimate == np.inf


def test_a_regression_survives_large_constant_and_dependent_features():
    time, group = normal(5000) + 1e9, np.arange(5000) % 3
    features = np.column_stack([time, np.full(5000, 0.1), *(group == it for it in range(3))])
    found = weld.bootstrap((features, 2 * (time - 1e9) + group), weighted.regression, **FEW)
    np.testing.assert_allclose(found.replicates[..., 1:] - [2, 0, -2, -1, 0], 0, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: weighted.quantile(50), "between 0 and 1"),
        (lambda: weighted.mean([1, 2], [1, 2, 3]), "3 weights for 2 rows"),
        (lambda: weighted.mean([1, 2], [[1, 2]]), "each row has one weight"),
        (lambda: weighted.quantile(0.5)([], []), "no values"),
    ],
)
def test_a_ready_statistic_refuses_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_example_of_an_error_rate(capsys):
    found = runpy.run_path(str(EXAMPLES / "error_rate.py"))["main"](emails=5000)
    rate = found.estimate
    assert 0.05 < rate < 0.5 and f"{rate:.2%}" in capsys.readouterr().out
    assert found.standard_error == pytest.approx((rate * (1 - rate) / 4500) ** 0.5, rel=0.1)


def test_the_example_of_ngram_ratios(capsys):
    example = runpy.run_path(str(EXAMPLES / "ngram_ratios.py"))
    found = example["main"](ngrams=4000, top=400)
    assert "under weld.jit" in capsys.readouterr().out

    def plainly(counts):
        shares = counts / counts.sum(axis=0)
        pairs = zip(shares.T[:-1], shares.T[1:], strict=True)
        ratios = (new[old >= 1e-6] / old[old >= 1e-6] for old, new in pairs)
        return [np.sort(it)[-400:].mean() for it in ratios]

    counts, rng = example["generate"](4000), np.random.default_rng(0)
    np.testing.assert_allclose(found.estimate, plainly(counts))
    in_full = np.std([plainly(rng.choice(counts, len(counts))) for _ in range(200)], axis=0)
    np.testing.assert_allclose(found.standard_error, in_full, rtol=0.3)
