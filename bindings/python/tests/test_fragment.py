"""`weld.fragment` and `weld.LazyValue`."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import weld

SCALE = "|v, k| map(v, |e| e * k)"


def loops_in(*values):
    return sum(line.startswith("loop ") for line in weld.explain(*values).splitlines())


def test_between_two_numpy_operations_is_one_loop():
    x = np.arange(1000.0)
    result = np.sqrt(weld.fragment(SCALE, weld.array(x) + 1, 3.0))
    assert loops_in(result) == loops_in(result.sum()) == 1
    assert_array_equal(result, np.sqrt((x + 1) * 3), strict=True)


def test_results_are_arrays_like_any_other():
    x = weld.array(np.arange(6))
    odd = weld.fragment("|v| filter(v, |e| e % 2L == 1L)", x)
    assert (odd + x[:3]).tolist() == [1, 4, 7] and odd.shape == (3,)
    odd[0] = 9
    total = weld.fragment("|v, least| sum(v) + least", odd, x.min())
    assert (total.shape, total.dtype, weld.evaluate(total * 2)) == ((), np.int64, 34)


@pytest.mark.parametrize(
    "view", ["t", "t.T", "t[:, 1:] * 2", "t[t[:, 0] > 0]", "t[:0]", "t[:, :0]"]
)
def test_tables_are_vectors_of_rows(view):
    table = np.arange(12.0).reshape(3, 4)
    sums = weld.fragment("|t| map(t, |row| sum(row))", eval(view, {"t": weld.array(table)}))
    assert_array_equal(sums, eval(view, {"t": table}).sum(1), strict=True)


def test_three_axes():
    cube = np.arange(24).reshape(2, 3, 4)
    planes = weld.evaluate(weld.fragment("|c| c", weld.array(cube)))
    assert_array_equal(planes, cube, strict=True)


@pytest.mark.parametrize(
    ("value", "type"),
    [
        (True, "bool"),
        (1, "i64"),
        (np.float32(1), "f32"),
        ("a", "str"),
        (b"a", "vec[u8]"),
        ([1, 2.5], "vec[f64]"),
        ([[], ["a"]], "vec[vec[str]]"),
        ({"a": (1, 0.5)}, "dict[str, {i64, f64}]"),
        (np.ones((1, 1), "u1"), "vec[vec[u8]]"),
        (np.array(["a"]), "vec[str]"),
        (pa.chunked_array([["a"], ["b"]]), "vec[str]"),
    ],
)
def test_plain_values_have_natural_types(value, type):
    assert weld.fragment("|x| {x}", value).type == f"{{{type}}}"


def test_plain_values_take_declared_types():
    code = "|v: vec[f32], k: f32, more: vec[f32]| sum(v) * k + sum(more)"
    assert weld.evaluate(weld.fragment(code, weld.array(np.ones(2, "f4")), 3, [])) == 6


def test_some_types_may_be_left_out():
    ones = weld.array(np.ones(2, "f4"))
    assert weld.fragment("type K = f32; |v, k: K| map(v, |e| e * k)", ones, 3).tolist() == [3, 3]
    with pytest.raises(weld.CompileError, match="a builder cannot pass"):
        weld.fragment("|b: appender[i8]| result(b)", [])


def test_lazy_values_may_lie_in_plain_ones():
    x = weld.array([1, 2]) + 1
    nested = weld.fragment("|v| v", ([x, x[:1]], x.sum(), weld.fragment('"a": str')))
    assert repr(weld.evaluate(nested)) == "([array([2, 3]), array([2])], 5, 'a')"


@pytest.mark.parametrize("function", [np.argsort, lambda x: np.searchsorted(x, x)])
def test_data_that_only_numpy_has_a_result_for(function):
    plain = np.array([3, 1, 1, 2])
    x, want = weld.array(plain), function(plain)
    assert_array_equal(weld.fragment("|v| v", function(x) * 1), want)
    assert_array_equal(weld.evaluate(weld.fragment("|v| {v}", function(x)))[0], want)
    got, total = weld.evaluate(function(x), weld.fragment("|v| {sum(v)}", x))
    assert (got.tolist(), total) == (want.tolist(), (7,))


def test_values_without_a_type():
    endless, shared = [], (1,)
    endless.append(endless)
    for _ in range(60):
        shared = (shared, shared)
    for value in [None, [], (), 1j, endless, shared]:
        with pytest.raises(weld.UnsupportedError, match="cannot tell the type of x"):
            weld.fragment("|x| x", value)


def test_arguments_may_change_afterwards():
    source, listed = np.ones(2), [1.0, 1.0]
    lazy = weld.array(source)
    between = lazy * 1
    code = "|a, b, c, d| {sum(a), sum(b), sum(c), sum(d)}"
    sums = weld.fragment(code, source, pa.array(source), listed, between)
    assert between.tolist() == [1, 1]
    source[0] = listed[0] = lazy[0] = between[0] = 9
    assert weld.evaluate(sums) == (2, 2, 2, 2)


def test_mistakes_are_raised_when_it_is_applied():
    x = weld.array([1.0])
    for code, args in [(SCALE, (x, 2)), (SCALE, (x,)), ("|v| v +", (x,)), ("appender[i8]", ())]:
        with pytest.raises(weld.CompileError, match="<fragment>:1:"):
            weld.fragment(code, *args)


def test_run_errors_are_raised_when_it_is_evaluated():
    x = weld.array([1, 0])
    for code in ["|v| map(v, |e| 1L / e)", "|v| {1L / lookup(v, 1L)}"]:
        with pytest.raises(weld.RunError, match="<fragment>:1:"):
            weld.evaluate(weld.fragment(code, x + 0))
    for code in ["|v| sum(v)", "|v| {sum(v)}"]:
        with pytest.raises(IndexError):
            weld.evaluate(weld.fragment(code, x[x + 5]))


def test_structs():
    value = weld.fragment('|v| {sum(v), map(v, |e| -e), {"a": str}}', weld.array([1, 2]))
    total, negated, inner = value
    assert repr(value) == "<weld.LazyValue {i64, vec[i64], {str}}>"
    assert (negated * total).tolist() == [-3, -6]
    assert weld.evaluate(inner, value[-1][0]) == (("a",), "a")
    with pytest.raises(IndexError):
        value[3]
    with pytest.raises(TypeError, match="a lazy str has no fields"):
        inner[0][0]


def test_each_evaluation_gives_new_memory():
    value = weld.fragment("|n| {map(rangeiter(0L, n, 1L), |i| 1)}", 100_000)
    field = value[0]
    for _ in range(2):
        (first,), (second,), third = weld.evaluate(value, value, field)
        for result in (first, second, third):
            assert result.sum() == 100_000
            result[:] = 0


def test_values_and_arrays_are_one_program():
    x = weld.array(np.arange(6)) % 3
    counts = weld.fragment(
        "|v| result(for(v, dictmerger[i64, i32, +], |b, i, e| merge(b, {e, 1})))", x
    )
    twos = weld.fragment("|d| lookup(d, 2L)", counts)
    assert loops_in(counts, x.sum(), twos) == 1
    runs = weld.stats()["runs"]
    assert weld.evaluate(counts, x.sum(), twos) == ({0: 2, 1: 2, 2: 2}, 6, 2)
    assert weld.stats()["runs"] == runs + 1
    assert weld.evaluate(pickle.loads(pickle.dumps(counts))) == {0: 2, 1: 2, 2: 2}


@pytest.mark.parametrize("code", ["|x| x + 1L", "|s| {s.$0 + 1L}"])
def test_long_chains(code):
    value = weld.array(0) if code.startswith("|x|") else weld.fragment("{0L}")
    for _ in range(20_000):
        value = weld.fragment(code, value)
    assert weld.evaluate(value) in (20_000, (20_000,))


def test_a_result_that_is_too_deep():
    value = weld.fragment("[[1]]")
    for _ in range(70):
        value = weld.fragment("|v| [v]", value)
    with pytest.raises(weld.UnsupportedError):
        weld.evaluate(value)


@pytest.mark.parametrize(
    ("kind", "parts"),
    [
        (pa.string(), [np.array([0, 1, 3], "i4"), b"a\xff\xff"]),
        (pa.string_view(), [np.array([1, ord("a"), 0, 0, 99, 1, 7, 12345], "u4")]),
    ],
)
def test_anything_may_lie_under_a_null(kind, parts):
    buffers = [bytearray(part) for part in (b"\x01", *parts)]
    texts = pa.Array.from_buffers(kind, 2, list(map(pa.py_buffer, buffers)))
    rows = weld.fragment("|rows: vec[{bool, str}]| rows", texts)
    buffers[-1][:] = bytes(len(buffers[-1]))
    assert weld.evaluate(rows) == [(True, "a"), (False, "")]


@pytest.mark.parametrize("min_elements", [0, None])
def test_any_byte_but_zero_is_the_same_truth(min_elements):
    weld.configure(min_elements=min_elements)
    odd, written = np.array([1, 2], "u1").view(bool), weld.array(np.zeros(3, bool))
    written[:2] = odd
    joined = np.concatenate([odd, written])
    joined.tolist()
    for flags in (written, joined):
        assert weld.evaluate(weld.fragment("|v| slice(v, 0L, 1L) == slice(v, 1L, 1L)", flags))
