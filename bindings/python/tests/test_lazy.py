"""`weld.array` against NumPy, both compiled and as the default policy runs it."""

import copy
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import weld


# The default comes first, since it would choose the programs that the other has compiled.
@pytest.fixture(params=[None, 0], ids=["default", "compiled"], autouse=True)
def policy(request):
    weld.configure(min_elements=request.param)


def inputs():
    rng = np.random.default_rng(1)
    return {
        "x": rng.uniform(-1, 1, 12),
        "y": rng.uniform(1, 2, 12).astype("f4"),
        "n": rng.integers(0, 12, 12),
        "t": rng.uniform(-1, 1, (3, 4)),
        "f": np.asfortranarray(rng.integers(-9, 9, (3, 4), "i2")),
        "d": np.arange(12).astype("M8[D]"),
    }


def assert_same(got, want):
    if isinstance(want, tuple | list):
        assert type(got) is type(want)
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
        return
    got = weld.evaluate(got)
    assert type(got) is type(want)
    if isinstance(want, np.ndarray | np.generic) and want.dtype.kind == "f":
        assert_allclose(got, want, rtol=100 * np.finfo(want.dtype).eps, atol=1e-14, strict=True)
    else:
        assert_array_equal(got, want, strict=True)


def check(code):
    """Afterwards every variable must be the same, with plain inputs and with lazy ones."""
    want, got = inputs(), {name: weld.array(value) for name, value in inputs().items()}
    untouched = dict(got)
    for variables in (want, got):
        exec(code, {"np": np}, variables)
    for name in want:
        is_read = got[name] is not untouched.get(name) or name in code
        if is_read:
            assert_same(got[name], want[name])


def counted(name, work):
    before = weld.stats()[name]
    work()
    return weld.stats()[name] - before


COMPILED = [
    "r = (x * 2 + y) / (1 - n % 3 + 5) ** 2 - abs(-x) // 0.25",
    "r = (n << 1 | 1) ^ ~n & 6, (x > 0) & (y <= 1.5), 2.5 - y",
    "r = np.where(x > 0, np.sqrt(y), np.exp(x)).clip(0.5, 1.2).astype('f4')",
    "r = t * np.arange(4) + f, np.ones((2, 1, 1)) * f",
    "r = x.sum(), t.mean(0), f.max(axis=1, keepdims=True), np.argmin(x), (x - x.mean()).std()",
    "r = x[x > 0] * 2, x[n], t[[2, 0]], t[t[:, 0] > 0], x[x > 0].sum(), x[x > 5]",
    "r = (x * 2)[::-2] + x[1::2], t.T[1:], t[:, None, 1], (t + 1).reshape(2, -1), x[3:3]",
    "r = np.flip(t, 1), t.swapaxes(0, 1), t.mT, x.real, np.broadcast_to(x, (2, 12))",
    "r = np.concatenate([x, y]), np.diff(d), d > d[::-1]",
    "r = np.nonzero(t > 0), n.nonzero(), np.unique(n, return_counts=True), np.histogram(x, 3)",
    "a, b = np.nonzero(t > 0); a += 1; b[0] = 9; r = t[np.nonzero(t < 0)]",
    "r = x.shape, t.ndim, len(t), f.size, np.shape(t * 2), np.size(t, 1), x[x > 0].shape",
    "old = x + 1; x += y; x *= 2; r = x + old",
    "v = t.T[1:]; t -= 1; t.T[...] = 2 * t.T; f += f",
    "r = np.add(x, 1, out=x) is x; np.multiply(y, 2, x); x.clip(0, 3, x)",
    "np.negative(x, out=x, where=n > 5)",
    "x[x < 0] = 0; n[:] = 7; t[...] = np.arange(4)",
    "s = n.sum(); u = s; s += 0.5",
    "s = x.sum(); r = s.round(2), s.clip(0, 1), s.max(), s.flatten(), s.cumsum()",
    "r = t[t[:, 0] > -5]; r.reshape(-1)[...] = x; r += 1",
]
IN_NUMPY = [
    "r = x[2], t[1, 2], (x + 1)[-1], x.tolist(), float(x.sum()), int(n.max()), round(x.sum(), 2)",
    "r = list(t), 0 in n, 99 in n, f'{x.sum():.3f}', str(f), x.nbytes, x[: n.min() + 1]",
    "r = np.linalg.svd(t * 2)[1], np.fft.fft(x), np.interp(x, n, y), np.add.reduce(t)",
    "r = t.T.reshape(-1), f.ravel(), x.astype(str), np.unique_counts(n)[1], divmod(n, 5)",
    "old = x * 2; x[0] = 5; x[1:] += x[:-1]; x[::-1] = x; r = x * 2",
    "v = x[2:8]; old = v + 0; v[1] = 9; v *= 2; x -= 1",
    "v = t[n.min() * 0]; v[...] = 0",
    "k = n.min() * 0; t[k, :][0] = 9; t[:, k][1] = 8; t[k, ...][2] = 7; x[None, k][0] = 6",
    "v = x[2, ...]; v += 5; v = v[None]; w = y[:1].reshape(()); w *= 2; w = w[None]",
    "s = x.sum(); v = s.reshape(1); v[0] = 3; k = n.sum().astype('i4'); u = k; k += 0.5",
    "r = {n.sum(): 1}[n.sum()], x.sum().is_integer(), __import__('math').trunc(x.sum())",
    "np.take(y, n, None, y, 'clip'); np.ptp(t, 1, x[:3]); np.copyto(dst=n, src=1)",
    "old = t + 0; r = t[:, :3].copy(); np.dot(t, t.T, r); t.compress([1], 1, x[:3, None])",
    "x[0] = np.nan; old = x + 0; np.nan_to_num(x, copy=False); np.median(y, overwrite_input=True)",
    "r = np.concatenate(__import__('collections').deque([x, y]))",
    "old = t + 0\ntry: np.add.at(t.diagonal(), [0], 1)\nexcept ValueError: pass",
    "x[n] = y; x[x > 1.5] += 1; t[t > 0] = t[t > 0] * 2",
    "r = t[t[:, 0] > -5]; r[0, 0] = 4",
    "old = x + 0; x.sort(); y.fill(1); np.add.at(n, [0, 0], 1); np.copyto(t, 2); f.put(0, 1)",
    "np.put_along_axis(t, np.zeros((3, 1), int), 9, 1); np.divmod(x, y, out=(x, y))",
    "a, b = np.split(x, 2); a += b; np.rot90(t)[0] = 1",
    "r = np.zeros(12); r += x; np.add(x, y, out=r)",
]


@pytest.mark.parametrize("code", COMPILED)
def test_compiled_operations(code):
    assert counted("fallbacks", lambda: check(code)) == 0


@pytest.mark.parametrize("code", IN_NUMPY)
def test_operations_that_numpy_runs(code):
    check(code)


@pytest.mark.parametrize("seed", range(10))
def test_random_views_and_writes(seed):
    rng, names, lines = random.Random(seed), ["t"], []
    views = ["{}[::-1]", "{}[:, ::-1]", "{}.T.T", "{}[...]", "{} * 0.5", "{}.copy()"]
    writes = [
        "{} += {}",
        "{}[1] = {}[0]",
        "{}[...] = {}",
        "{0}[{1} > 0] = -1",
        "float(({} + {}).sum())",
    ]
    for step in range(12):
        if rng.random() < 0.4:
            lines.append(f"v{step} = " + rng.choice(views).format(rng.choice(names)))
            names.append(f"v{step}")
        else:
            lines.append(rng.choice(writes).format(*rng.choices(names, k=2)))
    check("\n".join(lines))


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("x + t", ValueError),
        ("n += 0.5", TypeError),
        ("x[12]", IndexError),
        ("x[n + 12].sum().item()", IndexError),
        ("x[x > 5].max().item()", ValueError),
        ("bool(x > 0)", ValueError),
        ("len(x.sum())", TypeError),
        ("np.broadcast_to(x, (2, 12))[0, 0] = 1", ValueError),
        ("v = np.broadcast_to(x, (1, 12)); v += 1", ValueError),
        ("np.diagonal(t)[1:][0] = 1", ValueError),
        ("np.copyto(t.diagonal(), 1)", ValueError),
        ("x.sum()[...] = 1", TypeError),
        ("np.negative(1.0, out=x.sum())", TypeError),
        ("hash(x)", TypeError),
        ("x.nothing", AttributeError),
    ],
)
def test_errors_are_numpys(code, error):
    for wrap in (np.asarray, weld.array):
        with pytest.raises(error):
            exec(code, {"np": np} | {name: wrap(value) for name, value in inputs().items()})


def test_errstate_is_honoured():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        1 / weld.array([0.0])


def test_a_later_errstate_does_not_count():
    with np.errstate(divide="ignore"):
        infinite = np.floor(1 / weld.array(np.zeros(1, "f4")))
    with np.errstate(divide="raise"):
        assert infinite.tolist() == [np.inf] and np.geterr()["divide"] == "raise"


def test_values_may_lie_in_containers():
    x = weld.array([1, 2])
    nest = {"parts": [x.sum(), (x.max(), "plain")]}
    assert "loop 1" in weld.explain(nest)
    assert repr(weld.evaluate(nest)) == "{'parts': [np.int64(3), (np.int64(2), 'plain')]}"


def test_a_type_may_be_given():
    for source in ([1, 2], weld.array([1, 2])):
        assert_same(weld.array(source, "f4"), np.array([1, 2], "f4"))
    unaligned = np.ones(3, "i1, f8")["f1"]
    assert weld.array(unaligned, copy=False).sum() == 3


def test_plain_data_may_change_afterwards():
    source, operand, listed = np.ones(3), np.ones(3), [1, 1, 1]
    total = weld.array(source) + operand + listed
    source[:], operand[:], listed[:] = 5, 5, [5, 5, 5]
    assert_array_equal(total, [3, 3, 3])


def test_lent_memory_is_never_written():
    source = np.ones(3)
    lazy = weld.array(source, copy=False)
    lazy[0] = 7
    lazy += 1
    assert (source.tolist(), lazy.tolist()) == ([1, 1, 1], [8, 2, 2])


def test_results_are_the_callers_own():
    lazy = weld.array([1.0, 2.0])
    for result in [*weld.evaluate(lazy, lazy), np.asarray(lazy), lazy.view("c16")]:
        result[...] = 0
    assert lazy.tolist() == [1, 2]
    assert weld.evaluate() == () and weld.evaluate("plain", lazy.sum()) == ("plain", 3)


@pytest.mark.parametrize("dtype", ["i2", "u2", "i8"])
@pytest.mark.parametrize("values", [3, 9000, 30_000])
def test_long_sorts_of_dense_integers(values, dtype, compile_everything):
    x = np.random.default_rng(values).integers(-values, values, 100_003).astype(dtype)
    assert (weld.evaluate(np.sort(weld.array(x))) == np.sort(x)).all()


def test_another_library_takes_it_by_dlpack():
    assert np.from_dlpack(weld.array([1.0, 2.0]) + 1).tolist() == [2, 3]


@pytest.mark.parametrize("function", [np.argmax, np.nanargmin, np.median, np.nanmedian, np.max])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_a_reduction_has_numpys_memory_order(function, axes, compile_everything):
    x = np.random.default_rng(0).random((5, 7, 3)).transpose(axes)
    for axis in range(3):
        got, expected = weld.evaluate(function(weld.array(x), axis)), function(x, axis)
        assert (got.strides, got.tolist()) == (expected.strides, expected.tolist())


def test_what_cannot_be_an_array():
    for value in [np.ma.ones(2), [1j], ["a"], np.ones(2, ">f8")]:
        with pytest.raises(weld.UnsupportedError):
            weld.array(value)
    assert weld.array(np.array([2, 1], "u1").view(bool)).sum() == 2


def test_pickle_copy_and_repr():
    lazy = weld.array([[1, 2], [3, 4]]).T * 2
    for other in [pickle.loads(pickle.dumps(lazy)), copy.copy(lazy), weld.array(lazy)]:
        other[0, 0] = 0
        assert isinstance(other, weld.LazyArray) and other.tolist() == [[0, 6], [4, 8]]
    assert repr(lazy) == "weld.array([[2, 6],\n            [4, 8]])"


def test_several_values_are_one_loop():
    x = weld.array(np.arange(100.0))
    y = np.sqrt(x) + 1
    values = y.sum(), y.max(), y * 2
    assert "loop 1" in weld.explain(*values) and "loop 2" not in weld.explain(*values)
    weld.configure(min_elements=0)
    assert counted("runs", lambda: weld.evaluate(*values)) == 1


def test_threads_share_arrays():
    shared = weld.array(np.arange(200_000.0)) + 1

    def work(k):
        own = shared * k
        own[0] = 0
        return float(own.sum() + shared[0])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [k * 20_000_099_999 + 1 for k in range(8)]


@pytest.mark.parametrize("step", ["x = x + 1", "x += 1"])
def test_long_chains(step):
    variables = {"x": weld.array(np.zeros(4))}
    assert counted("compiles", lambda: exec(f"for _ in range(100_000): {step}", variables)) <= 3
    assert variables["x"].tolist() == [100_000] * 4


def test_a_chain_that_is_read_in_each_round_is_not_computed_anew():
    def work():
        x = weld.array(np.zeros(4, "i4"))
        for count in range(1, 200):
            x = x + 1
            assert x.sum() == 4 * count

    assert counted("compiles", work) <= 3


def test_writing_elements_copies_nothing():
    x = weld.array(np.zeros((8, 2)))
    address = x._native.peek().ctypes.data
    for row in range(1, 8):
        x[row] = x[row - 1] + 1
        assert x._native.peek().ctypes.data == address
    assert x[7].tolist() == [7, 7]
