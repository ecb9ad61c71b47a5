"""NumPy's ordered operations on long lines, which take blocks, samples and rows of totals."""

import numpy as np
import pandas as pd
import pytest
from fusing import check
from same_frames import assert_same

import weld

LONG = 70_001


def drawn(kind, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=LONG + int(rng.integers(3000)))
    spots = rng.integers(len(x), size=3)
    match kind:
        case "ties":
            return rng.integers(-2, 3, len(x)).astype(rng.choice(["i1", "i8", "f4"]))
        case "sorted":
            x.sort()
        case "nan":
            x[spots] = np.nan
        case "mostly nan":
            x[rng.random(len(x)) < 0.999] = np.nan
        case "all nan":
            x[:] = np.nan
        case "infinite":
            x[spots] = np.inf, -np.inf, np.inf
        case "unlike its sample":
            size = 16 * int(np.sqrt(len(x)))
            step, numbers = len(x) // size, np.arange(size)
            x[numbers * step + numbers * 40503 % step] += 100
    return x


KINDS = ["plain", "ties", "sorted", "nan", "mostly nan", "all nan", "infinite", "unlike its sample"]


def order_statistics(x, q):
    return np.median(x), np.nanmedian(x), np.quantile(x, q), np.nanquantile(x, q)


@pytest.mark.parametrize("kind", KINDS)
def test_quantiles(kind):
    for seed, q in enumerate([0.0, 0.001, 0.37, 0.9999, 1.0]):
        check(order_statistics, drawn(kind, seed), q, fallbacks=0)


@pytest.mark.parametrize("kind", KINDS)
def test_quantiles_of_a_series(kind, compile_everything):
    def work(series):
        return series.median(), series[series > 0].quantile([0.01, 0.8])

    series = pd.Series(drawn(kind, 0))
    assert_same(weld.fuse(work)(series), work(series), 1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_positions(kind):
    def positions(x):
        return x.argmax(), (x * 2).argmin(), x[: LONG - 1].reshape(2, -1).argmax(1)

    for seed in range(3):
        check(positions, drawn(kind, seed), fallbacks=0)


@pytest.mark.parametrize(
    "factors",
    [
        [],
        [0.0],
        [-0.0, -3.0],
        [np.nan],
        [0.0, np.inf],
        [1e200, 1e200, 1e-300],
        [1e-300, 1e200, 1e200],
        [1e-200, 1e-200, 1e300],
        [1e-160, 1e-160, 1e300],
    ],
    ids=str,
)
@pytest.mark.parametrize("gap", [1, 5000])
def test_a_product_leaves_the_range_where_numpys_does(factors, gap, compile_everything):
    x = np.random.default_rng(0).choice([-1.0, 1.0], LONG) * (1 + drawn("plain", 0)[:LONG] / 1e4)
    x[3000::gap][: len(factors)] = factors
    with np.errstate(all="ignore"):
        want = x.prod()
        got = weld.fuse(lambda x: x.prod())(x)
    np.testing.assert_allclose(got, want, 1e-10)
    assert np.isnan(want) or np.signbit(got) == np.signbit(want)


@pytest.mark.parametrize(
    "shape", [(300, 70), (3, 40, 65), (2000, 3), (5, 200), (1, 64, 1)], ids=str
)
@pytest.mark.parametrize("order", "CF")
def test_running_totals_have_numpys_bits_and_layout(shape, order, compile_everything):
    x = np.asarray(np.random.default_rng(0).normal(size=shape), "f4", order)
    for axis in range(len(shape)):
        for view in (x, x[::-1], np.broadcast_to(x[:1], shape)):
            got, want = weld.fuse(lambda x, axis: x.cumsum(axis))(view, axis), view.cumsum(axis)
            np.testing.assert_array_equal(got, want, strict=True)
            assert got.flags.f_contiguous == want.flags.f_contiguous
