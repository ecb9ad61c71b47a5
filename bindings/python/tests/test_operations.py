"""Each compiled function against NumPy's, and the loops that programs become."""

import itertools
import math

import numpy as np
import pytest
import scipy.special
from fusing import assert_alike, check, floats, outcome

import weld

DTYPES = ["?", "i1", "u1", "i2", "i4", "u4", "i8", "u8", "f4", "f8"]
UNARY = """negative positive conjugate absolute fabs sign square reciprocal floor ceil trunc rint
    isnan isinf isfinite signbit logical_not invert bitwise_count sqrt cbrt exp exp2 expm1 log log2
    log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh radians
    degrees""".split()
BINARY = """add subtract multiply divide floor_divide remainder fmod power copysign heaviside
    maximum minimum fmax fmin equal not_equal less less_equal greater greater_equal logical_and
    logical_or logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift hypot arctan2
    logaddexp logaddexp2 float_power gcd lcm""".split()


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        sizes = [0, 1e-30, 0.1, 0.5, 1, 1.5, 2, 3, 7.25, 80, 1e10, np.inf]
        return np.array([*sizes, *(-np.array(sizes)), np.nan], dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    info = np.iinfo(dtype)
    numbers = [info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, 8, 63, 64, info.max - 1, info.max]
    return np.array([n for n in numbers if n >= info.min], dtype)


def apply_to_each(function, operands):
    return [function(*each) for each in operands]


def check_on_all(function, candidates):
    """As one program, on the operands that NumPy takes. Few of those may fall back."""

    def is_taken(operands):
        result = outcome(function, operands)[0]
        return isinstance(result, np.ndarray) and result.dtype != "f2"

    operands = list(filter(is_taken, candidates))
    before = weld.stats()["fallbacks"]
    check(apply_to_each, function, operands)
    return weld.stats()["fallbacks"] - before


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions_at_the_edges(name):
    fallbacks = check_on_all(getattr(np, name), [(edges(dtype),) for dtype in DTYPES])
    # NumPy makes booleans bytes for some, and has a reciprocal of integers.
    assert fallbacks <= (16 if name == "reciprocal" else 4)


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_at_the_edges(name):
    pairs = [(dtype, dtype) for dtype in DTYPES] + [("u8", "i8"), ("i1", "u1"), ("i4", "f4")]
    operands = [(edges(a)[:, None], edges(b)) for a, b in pairs]
    operands += [(edges(a), weak) for a in ("u1", "i4", "f4") for weak in (3, 0.5)]
    assert check_on_all(getattr(np, name), operands) <= 2


@pytest.mark.parametrize("name", ["erf", "erfc", "expit", "ndtr"])
def test_functions_of_scipy(name):
    assert check_on_all(getattr(scipy.special, name), [(edges("f4"),), (edges("f8"),)]) == 0


def test_promotion_of_every_pair():
    weld.configure(min_elements=1)
    pairs = itertools.product([*DTYPES, "u2"], repeat=2)
    operands = [(np.ones(3, a), np.ones(3, b)) for a, b in pairs]
    for function in (np.add, np.divide, np.hypot, np.less):
        want = apply_to_each(function, operands)
        assert_alike(weld.fuse(apply_to_each)(function, operands), want)


def test_floats_become_integers_as_on_x86():
    def casts(x):
        wrapped = [x.astype(dtype) for dtype in ("i1", "u1", "i2", "u2", "i4", "i8")]
        return wrapped, x[:4].astype("u4"), np.abs(x[:6]).astype("u8")

    check(casts, np.array([0.9, 1.5, 255.9, 300, -1, -129.5, 7e4, 3e9, -1e30, np.nan]), fallbacks=0)


def test_times_compare_and_subtract():
    def spans(days, seconds):
        gap = seconds - days
        late = gap > np.timedelta64(2, "h")
        return gap, late, days != days, days + gap, gap / gap[0], days[late], np.diff(days)

    days = np.array(["2024-02-29", "NaT", "1969-12-31"], "M8[D]")
    seconds = np.array(["2024-02-29T12", "2000-01-01", "1969-12-31T01"], "M8[s]")
    check(spans, days, seconds, fallbacks=0)


@pytest.mark.parametrize(
    "odd",
    [
        floats() * 1j,
        floats().astype(">f8"),
        floats().astype("f2"),
        floats().astype(object),
        np.ma.masked_less(floats(), 0),
    ],
)
def test_other_arrays_fall_back_for_that_operation_alone(odd):
    def mixed(x, odd):
        return (x * 2 + 1) * odd, np.sqrt(x + 1)

    check(mixed, floats(), odd, fallbacks=1)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(3_000_001,), (4, 500_001)])
def test_sums_are_at_least_as_accurate_as_numpys(dtype, shape):
    weld.configure(min_elements=0)
    for x in (np.full(shape, 0.1, dtype), np.exp(floats(shape) * 9).astype(dtype)):
        exact = np.array([math.fsum(row) for row in x.reshape(-1, shape[-1]).tolist()])
        ours = weld.fuse(lambda x: x.sum(axis=-1))(x)
        error = np.abs(ours - exact).max()
        assert error <= max(np.abs(x.sum(axis=-1) - exact).max(), np.spacing(ours).max())


def test_a_product_overflows_only_where_numpys_does():
    check(lambda x: x.prod(), np.array([0.0] + [1e200] * 999), fallbacks=0)


def test_ties_in_an_unstable_sort_come_out_as_numpys():
    check(lambda x: np.argsort(x), floats(), fallbacks=0)
    check(lambda x: np.argsort(x), floats().round(1), fallbacks=1)


def test_large_products_are_left_to_blas():
    check(lambda a: a @ a, floats((200, 200)), runs=0, fallbacks=0)
    check(lambda a: (a + 1) @ a, floats((200, 200)), runs=1, fallbacks=0)


def pairs(x):
    gaps = x - x[:, None]
    pull = 1 / (gaps * gaps + 1)
    return (gaps * pull).sum(axis=1), pull.sum(axis=1)


def gradient(table, w):
    return table.T @ np.tanh(table @ w)


@pytest.mark.parametrize(
    ("function", "args", "large_vectors"),
    [
        (lambda x: (np.exp(x) + 1) * np.exp(x) / 2, [floats()], 0),
        (lambda x: (x[x > 0] * 2).mean(), [floats()], 0),
        (lambda x: (x - x.mean()) / x.std(), [floats()], 0),
        (lambda x: x[1:, 1:] - 2 * x[:-1, :-1].T, [floats((30, 30))], 0),
        (lambda x: (x * 2).reshape(10, -1).T + 1, [floats()], 0),
        (pairs, [floats()], 0),
        (lambda x, k: np.sin(x)[k].sum(), [floats(), np.arange(50_000) % 1000], 1),
        # The totals of the columns, and the zeros that they start from.
        (gradient, [floats((1000, 20)), floats(20)], 1),
    ],
)
def test_what_is_stored(function, args, large_vectors):
    check(function, *args, runs=1, fallbacks=0)
    (program,) = weld.fuse(function).explain(*args).programs
    assert program.count("stored vector") == large_vectors, program


@pytest.mark.parametrize("numbers", [[300, 1], [-1, 1], [math.nan, 1], [7, 1.5]])
@pytest.mark.parametrize("key", [slice(2), np.array([True, False, True])])
def test_the_numbers_of_a_list_must_fit_where_they_are_assigned(numbers, key):
    def assign(rows):
        rows[key] = numbers

    check(assign, np.zeros((3, 2), "u1"))


def test_powers_with_rules_of_their_own():
    def powers(x):
        return (x > 0) ** 2, np.power(x > 0, 2), x**0.5, x.min() ** 0.5

    check(powers, np.array([-np.inf, -1, 0, 4]))


@pytest.mark.parametrize(
    "index", [lambda g: g[g > 0, :], lambda g: g[g > 0, ...], lambda g: g[0][np.array(1), ...]]
)
def test_an_index_counts_its_axes_as_numpy_does(index):
    check(index, floats((4, 6)))


def test_common_keyword_forms_compile():
    def forms(x, singles):
        return [
            np.clip(x, min=0),
            np.clip(x, min=-0.5, max=0.5),
            np.arange(-5, 900, 7, dtype=np.float32),
            np.arange(900, dtype=np.int32),
            np.linspace(0, 1, 900, dtype=np.float32),
            np.cumsum(singles, dtype=float),
            (x > 0).cumprod(dtype=int),
            singles.mean(dtype=np.float32),
        ]

    args = floats(), floats().astype("f4")
    check(forms, *args, runs=1, fallbacks=0)
    steps = str(weld.fuse(forms).explain(*args))
    assert "arange" in steps and "linspace" in steps
    check(lambda x: np.clip(x, 0, 1, min=0), floats())


def test_integers_with_fields_keep_them():
    halves = np.dtype(("i4", [("low", "i2"), ("high", "i2")]))
    check(lambda x: (np.zeros(9, halves)["low"], x.copy()["high"]), np.ones(9, halves))


def test_a_result_too_large_to_count_is_numpys_error():
    def square():
        long = np.broadcast_to(1.0, 2**40 + 1)
        return long[:, None] + long

    check(square)
    check(lambda: np.eye(2**32 - 1))
