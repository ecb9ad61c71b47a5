"""Calls of `weld.jit`: arguments, globals, errors and refusals."""

import math

import numpy as np
import pytest
from same_calls import assert_agrees, difference, load

import weld


@pytest.mark.parametrize(
    "line",
    ["a[1:] += a[:-1]", "a -= a[0]", "a *= a.T", "a += b[0]", "a += b", "a[0] += [1, 2, 3]"]
    + ["a //= 2; a **= 2; a ^= 5", "a /= 2", "a += b[0, :2]", "u += a", "u += 250", "u[:0] += 300"]
    + ["c = a if len(a) else b; b += c[::-1]"],
)
def test_arrays_change_in_place(line, tmp_path):
    plain = load(f"def f(a, b, u): {line}", tmp_path)
    jitted, square = weld.jit(plain), lambda: np.arange(9).reshape(3, 3)
    assert not difference(plain, jitted, (square(), square() + 1, square().astype(np.uint8)))
    assert not difference(plain, jitted, lambda: (a := square(), a[::-1], a.astype(np.uint8)))


def shift(source, target):
    for i in range(len(source)):
        target[i] = source[i] + 1


@pytest.mark.parametrize(
    "split",
    [
        lambda a: (a, a),
        lambda a: (a[:-1], a[1:]),
        lambda a: (a[::-1], a),
        lambda a: (a[::2], a[1::2]),
        lambda a: (a.view(np.int32)[:3000], a),
        lambda a: (a, np.broadcast_to(a, a.shape)),
        lambda a: (a, np.lib.stride_tricks.as_strided(a, strides=(0,))),
        lambda a: [a.tolist()] * 2,
    ],
)
def test_arguments_that_share_memory(split):
    assert_agrees(shift, lambda: split(np.arange(3000)))


def test_strides_may_change_between_calls(compile_everything):
    jitted, source = weld.jit(shift), np.arange(200_000)
    for step in [2, 3, 2, -2, 16, 17, 4, 5, 6, 3]:
        view, target = source[::step][:10_000], np.zeros(10_000, int)
        jitted(view, target)
        assert (target == view + 1).all()


def test_explain_names_an_overlap():
    a, jitted = np.zeros(9), weld.jit(shift)
    assert jitted.explain(a, a.copy()).loops[0].is_parallel
    assert "overlaps" in jitted.explain(a[:-1], a[1:]).loops[0].reason
    assert not a.any()


def test_results_keep_their_identity():
    @weld.jit
    def pick(rows, array):
        new = [0]
        rows.reverse()
        return rows[0], array, new, new

    rows, array = [[1], [2]], np.zeros(2)
    last, (row, same, one, other) = rows[1], pick(rows, array)
    assert row is last is rows[0] and same is array and one is other


def test_keywords_and_defaults():
    @weld.jit
    def scale(x, /, by=2, *rest, plus=0):
        return x * by + plus + sum(rest)

    assert [scale(1), scale(1, plus=0.5), scale(1, by=3), scale(1, 1, 2, 3)] == [2, 2.5, 3, 6]
    with pytest.raises(TypeError):
        scale()
    with pytest.raises(TypeError):
        scale(1, 2, by=2)


def test_globals_and_closures_are_read_at_each_call(tmp_path):
    source = """
        K, SEEN = 2, []
        def g(x): return x + 1
        def f(x):
            SEEN.append(x)
            return g(x) * K + len(SEEN)"""
    plain, offset = load(source, tmp_path), 0
    jitted = weld.jit(lambda x: plain(x) + offset)
    assert jitted(1) == 5
    plain.__globals__.update(K=0.5, g=abs)
    offset = 10
    assert jitted(-4) == 14.0
    assert plain.__globals__["SEEN"] == [1, -4]
    plain.__globals__["len"] = sum
    assert jitted(0) == 7.0


def test_errors_carry_their_values(tmp_path):
    source = """
        class Negative(Exception): pass
        def f(d, key):
            assert key, "no key"
            if d[key] < 0: raise Negative(f"{key} is {d[key]}")"""
    plain = load(source, tmp_path)
    check = weld.jit(plain)
    for key, kind, args in [
        ("", AssertionError, ("no key",)),
        ("a", plain.__globals__["Negative"], ("a is -1",)),
        ("é", KeyError, ("é",)),
    ]:
        with pytest.raises(kind) as caught:
            check({"a": -1}, key)
        assert caught.value.args == args


@pytest.mark.parametrize(
    "expression",
    ["n * n", "n + n", "-n - n - n", "n << 2", "3 ** 50", "abs(-n - n)", "int(n * 4.0)"]
    + ["sum(n for _ in range(3000))", "math.factorial(21)", "int('9' * 20)", "len(range(-n, n))"],
)
def test_ints_never_wrap(expression, tmp_path, compile_everything):
    with pytest.raises(OverflowError):
        weld.jit(load(f"def f(n): return {expression}", tmp_path))(2**62)


@pytest.mark.parametrize(
    "line",
    ["print(xs)", "import os", "global g; g = 1", "xs.append('a')", "np.random.rand()"]
    + ["open('x')", "xs.nothing()", "b'x'", "1j", "np.sort(np.zeros(2))[[0]]"],
)
def test_refusals_show_the_line_before_anything_runs(line, tmp_path):
    jitted, xs = weld.jit(load(f"def f(xs):\n    xs[0] = 1\n    {line}\n", tmp_path)), [0]
    with pytest.raises(weld.UnsupportedError, match=r"\.py:6") as caught:
        jitted(xs)
    assert line in str(caught.value) and xs == [0]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("return [min, max]", "call it under an `if`"),
        ("return deque(xs, maxlen=2)", "`popleft` when it is full"),
        ("return math.lgamma(2.5)", "pass a table"),
        ("return np.zeros(xs)", "write the shape as"),
        ("return np.where(xs[0], 1, 2)", "write `x if condition else y`"),
        ("return str(xs[0]).format(1)", "use an f-string"),
        ("return '{x}'.format(1)", "use an f-string"),
        ("return '{!r}'.format(1)", "use `{x}`"),
        ("return f(*xs)", "write a loop"),
        ("return np.ones((2, 2)).sum(axis=0)", "write a loop"),
        ("return np.ones(2).flags", "use it outside"),
    ],
)
def test_a_refusal_says_what_to_write(line, advice, tmp_path):
    with pytest.raises(weld.UnsupportedError) as caught:
        weld.jit(load(f"def f(xs): {line}", tmp_path))([1, 2])
    assert line in str(caught.value) and advice in str(caught.value)


def test_an_assert_that_pytest_has_rewritten_is_compiled():
    @weld.jit
    def checked(n):
        assert n > 0 and math.isqrt(n) < 9, "out of range"
        return n

    assert checked(1) == 1
    with pytest.raises(AssertionError, match="out of range"):
        checked(0)


def test_an_empty_array_is_one_object():
    @weld.jit
    def arrays(n):
        first = np.zeros(n)
        return first, first, np.zeros(n)

    first, same, other = arrays(0)
    assert first is same and first is not other


def test_only_a_pass_over_containers_may_go_back_to_cpython():
    def invert(ids):
        return {number: name for name, number in ids.items()}

    def steps(ids, n):
        return sum(len(ids) for _ in range(n))

    ids = {f"item{k}": k for k in range(5000)}
    weld.configure(min_elements=None)
    jitted = weld.jit(invert)
    assert all(jitted(ids) == invert(ids) for _ in range(9))
    jitted, before = weld.jit(steps), weld.stats()["runs"]
    assert all(jitted(ids, 3) == steps(ids, 3) for _ in range(9))
    assert weld.stats()["runs"] - before == 9


def test_a_recursion_cannot_assign_what_it_does_not_capture(tmp_path):
    source = """
        def walk(n, visit): return walk(n - 1, visit) if n else visit()
        def f(n):
            seen = False
            def visit():
                nonlocal seen
                seen = True
            walk(n, visit)
            return seen"""
    with pytest.raises(weld.UnsupportedError, match="cannot assign `seen`"):
        weld.jit(load(source, tmp_path))(3)


@pytest.mark.parametrize(
    "lines",
    [
        "g = (x for x in xs); return sum(g), sum(g)",
        "z = zip(xs, xs); return [a for _ in xs for a, b in z]",
    ],
)
def test_an_iterator_that_may_be_spent_is_refused(lines, tmp_path):
    with pytest.raises(weld.UnsupportedError, match="used up"):
        weld.jit(load(f"def f(xs): {lines}", tmp_path))([1, 2])


@pytest.mark.parametrize(
    "expression",
    ["sorted([math.nan, 1.0])", "(-8.0) ** 0.5", "chr(0xD800)", "np.ones(3) + np.ones(1)"]
    + ["np.array([1, 0.5][:1])"],
)
def test_a_limit_that_is_met_in_a_run_is_a_run_error(expression, tmp_path):
    with pytest.raises(weld.RunError):
        weld.jit(load(f"def f(): return {expression}", tmp_path))()


def test_a_function_without_source_is_refused():
    with pytest.raises(weld.UnsupportedError, match="define it in a file"):
        weld.jit(eval("lambda: 1"))()
