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
    degrees spacing""".split()
BINARY = """add subtract multiply divide floor_divide remainder fmod power copysign heaviside
    maximum minimum fmax fmin equal not_equal less less_equal greater greater_equal logical_and
    logical_or logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift hypot arctan2
    logaddexp logaddexp2 float_power gcd lcm nextafter ldexp""".split()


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
    # NumPy makes booleans bytes for some.
    assert fallbacks <= 4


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
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((3_000_001,), 0), ((4, 500_001), 1), ((500_001, 3), 0), ((2001, 600), 0), ((100, 9000), 0)],
)
def test_sums_are_at_least_as_accurate_as_numpys(dtype, shape, axis):
    weld.configure(min_elements=0)
    for x in (np.full(shape, 0.1, dtype), np.exp(floats(shape) * 9).astype(dtype)):
        exact = np.apply_along_axis(math.fsum, axis, x)
        ours = weld.fuse(lambda x: x.sum(axis))(x)
        error = np.abs(ours - exact).max()
        assert error <= max(np.abs(x.sum(axis) - exact).max(), np.spacing(ours).max())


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


def check_to_the_bit(function, *args):
    """But for the sign of a NaN. Nothing falls back, and the results have NumPy's memory order."""
    want = check(function, *args, fallbacks=0)
    assert isinstance(want, list | tuple) and not isinstance(want[0], type), want
    before = weld.stats()["runs"]
    for ours, theirs in zip(outcome(weld.fuse(function), args)[0], want, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert np.all((np.signbit(ours) == np.signbit(theirs)) | np.isnan(ours))
        assert ours.flags.c_contiguous == theirs.flags.c_contiguous
    assert weld.stats()["runs"] > before


def floats_of_every_size(dtype):
    """Random bits, and each power of two with its neighbours."""
    info, bits = np.finfo(dtype), np.random.default_rng(0).bytes(80_000)
    powers = np.ldexp(np.ones(1, dtype), np.arange(info.minexp - info.nmant, info.maxexp))
    near = np.concatenate([powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)])
    sizes = np.concatenate([near, edges(dtype), [info.max]], dtype=dtype)
    return np.concatenate([sizes, -sizes, np.frombuffer(bits, dtype)])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_parts_and_neighbours_of_floats(dtype):
    def parts(x, others, powers):
        nearest = [np.nextafter(x, goal) for goal in (0, np.inf, -np.inf, others, -x)]
        scaled = [np.ldexp(x, n) for n in (powers, powers // 8, powers << 50, -3)]
        return [*np.modf(x), *np.frexp(x), np.spacing(x), *nearest, *scaled]

    x = floats_of_every_size(dtype)
    powers = np.random.default_rng(1).integers(-2300, 2300, len(x))
    check_to_the_bit(parts, x, x[::-1], powers)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_remainders_of_floats_at_and_beside_multiples(dtype):
    def remainders(dividends, x):
        return [part for a in dividends for part in (np.fmod(a, x), *divmod(a, x))]

    x = floats_of_every_size(dtype)
    factors = np.exp2(np.random.default_rng(1).uniform(-2, 30, len(x))).astype(dtype)
    with np.errstate(all="ignore"):
        multiples = x * factors.round()
        dividends = [x * -factors, multiples, np.nextafter(multiples, 0), x[::-1]]
    check_to_the_bit(remainders, dividends, x)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_divmod(dtype):
    check_to_the_bit(lambda a: [*np.divmod(a[:, None], a), *divmod(a, 3)], edges(dtype))
    check(lambda a: (divmod(7, 2), divmod(a.max(), 2), divmod(a, "2")), edges(dtype))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8"])
def test_integers_round_and_clip(dtype):
    def forms(x, cube):
        rounded = [x.round(), np.round(x, 2), x.round(-1), x.round(-20), cube.round(-1)]
        return [*rounded, x.clip(-(2**70), 5), x.clip(2, 2**70), np.clip(x, -(2**64), 2**64)]

    check_to_the_bit(forms, edges(dtype), np.ones((2, 3, 4), dtype).transpose(1, 0, 2))
    check(lambda x: x.clip(2**64, None), edges(dtype))
    check(lambda x: x.clip(-300, 2.5), edges(dtype), fallbacks=0)


def test_axes_that_are_none_or_numpys_integers():
    def forms(g, axis):
        flat = np.sort(g, None), g.argsort(axis=None), np.concatenate([g.T, g[0]], axis=None)
        return [*flat, g.max(axis), g.min((axis,)), np.sort(g, axis), np.take(g, -2, axis)]

    for axis in (np.int8(-1), np.uint16(0), np.uint64(1)):
        check_to_the_bit(forms, floats((7, 9)), axis)
    check(lambda: np.arange(np.int8(-100), np.int8(100)))


def test_the_frobenius_norm():
    check(lambda g: np.linalg.norm(g, "fro"), floats((7, 9)), runs=1, fallbacks=0)
    check(lambda g: np.linalg.norm(g, "fro", (2, 0)), floats((7, 9, 2)), runs=1, fallbacks=0)
    check(lambda x: np.linalg.norm(x, "fro"), floats())


ROWS, MASK = np.array([4, 0, -1, 4, 2, 0]), np.array([1, 0, 1, 1, 0, 1], bool)
KEYS = [
    np.s_[ROWS],
    np.s_[ROWS, 1:],
    np.s_[:, ROWS],
    np.s_[::-2, ROWS, None, -9:4],
    np.s_[ROWS, :, ROWS],
    np.s_[:, ROWS, ..., ROWS],
    np.s_[ROWS[:, None], ROWS],
    np.s_[1, :, ROWS],
    np.s_[:, -2, ROWS],
    np.s_[MASK],
    np.s_[MASK, 2:5],
    np.s_[MASK, :, 0],
    np.s_[:, MASK],
    np.s_[..., MASK],
    np.s_[None, MASK],
    np.s_[MASK, MASK],
    np.s_[MASK, ROWS[:4]],
    np.s_[:, MASK[:, None] & MASK],
    np.s_[(MASK[:, None] & MASK)[..., None] & MASK],
]


def assign(array, key, values):
    array[key] = values


def add_to(array, key, values):
    array[key] += values


@pytest.mark.parametrize("key", KEYS)
def test_keys_read_and_write(key):
    cube = floats((6, 6, 6))
    values = floats(cube[key].shape, 1)
    check(lambda cube: cube[key], cube, runs=1, fallbacks=0)
    for target, value in [(cube, 5), (cube.T, values), (cube[::-1], values[-1:].astype("f4"))]:
        check(assign, target, key, value, fallbacks=0)
    check(add_to, cube, key, values, fallbacks=0)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[ROWS + 2],
        np.s_[ROWS - 6, 1:],
        np.s_[:, ROWS << 61],
        np.s_[ROWS, 6],
        np.s_[ROWS, -7],
        np.s_[ROWS, ::0],
        np.s_[ROWS, 3:3],
        np.s_[ROWS, ROWS[1:]],
        np.s_[:, MASK[1:]],
        np.s_[:, MASK & ~MASK],
        np.s_[ROWS, :, :],
        np.s_[..., ROWS, ...],
        np.s_[ROWS * 1.0],
        np.s_[np.array(True), ROWS],
    ],
)
def test_bad_and_empty_keys(key):
    check(lambda g: g[key], floats((6, 6)))
    check(assign, floats((6, 6)), key, 1)
    check(assign, floats((6, 6)), key, floats((6, 1)))


def test_the_last_write_wins():
    indices = np.random.default_rng(0).integers(-1000, 1000, 600_000)
    check(assign, np.zeros(1000), indices, floats(600_000), runs=1, fallbacks=0)
    columns = indices.reshape(-1, 3).T
    check(assign, np.zeros(1000), columns, floats((200_000, 3)).T, fallbacks=1)


@pytest.mark.parametrize("shape", [(3,), (4,), (5,), (1,), (0,), (4, 1), (1, 4)])
def test_a_mask_takes_one_value_or_one_for_each(shape):
    check(assign, floats(6), MASK, floats(shape))
    check(assign, floats((6, 4)), MASK, floats(shape))


def test_keys_and_values_that_are_pending():
    def shuffle(x, g):
        x[x > 0] = np.sort(x[x > 0])
        x[np.argsort(x)] = x
        g[:, g.sum(axis=0) > 0] *= 2
        g[np.flatnonzero(g[:, 0] > 0)] = 0
        return g[1:, g.mean(axis=0) < 0]

    check(shuffle, floats(), floats((30, 20)), fallbacks=0)


def test_a_few_writes_are_left_to_numpy():
    check(assign, floats(), ROWS, 1, runs=0, fallbacks=0)


def with_gaps(dtype):
    table = floats((5, 41)).astype(dtype)
    table[0], table[1, ::3], table[2, 1:], table[3, 7] = np.nan, np.nan, np.nan, np.inf
    return table


@pytest.mark.parametrize("table", [with_gaps("f4"), with_gaps("f8"), edges("i1").reshape(-1, 1)])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_medians_and_quantiles(table, axis):
    def forms(table, fractions):
        medians = np.median(table, axis), np.nanmedian(table, axis), np.median(table[4:], axis)
        single = [np.nanpercentile(table, 37, axis), np.nanquantile(table, 1.0, axis)]
        single += [np.percentile(table[4:], 71.3, axis), np.quantile(table, 0.1, axis)]
        wanted = fractions, fractions / 2, [0, 0.3, 1]
        several = [np.quantile(table[3:], q, axis) for q in wanted]
        several += [np.percentile(table[4:], np.arange(0, 101, 25), axis)]
        several += [np.nanpercentile(table.astype(float), (25, 75), axis)]
        return [part + 0 for part in (*medians, *single, *several)]

    check_to_the_bit(forms, table, np.linspace(0, 1, 50))


@pytest.mark.parametrize(
    "q", [1.5, [0.5, -1], np.array([np.nan]), [], [0, 1], np.float64(0.5), np.ones(2, "f4")]
)
def test_odd_quantiles(q):
    for function in (np.quantile, np.nanquantile):
        for x in (floats(), floats().astype("f4"), with_gaps("f4")[0], np.arange(9)):
            check(apply_to_each, function, [(x, q)])


@pytest.mark.parametrize("bounds", [None, (-0.3, 0.7), (0, 1), (0.5, 0.5)])
def test_histograms_of_single_floats(bounds):
    def histograms(x):
        return [part for bins in (1, 10, 777) for part in np.histogram(x, bins, bounds)]

    check_to_the_bit(histograms, floats(50_000).round(2).astype("f4"))
    check(lambda x: np.histogram(x, 3, (np.float64(0), 1)), floats().astype("f4"))


@pytest.mark.parametrize("x", [with_gaps("f4").round(1).T + 0, edges("i1") // 9, MASK])
def test_where_distinct_elements_occur(x):
    def forms(x):
        selected = np.unique(x[x > 0], return_inverse=True)
        return [*np.unique(x, True, True, True), np.unique(x, return_index=True)[1], *selected]

    check_to_the_bit(forms, x)
