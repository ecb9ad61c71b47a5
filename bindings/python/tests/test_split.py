"""`weld.splittable` on arrays, both on lazy values and inside `weld.fuse`."""

import functools
import operator
import pickle
import threading
import time
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import weld
from weld import split

ROWS = 300_000


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).random(shape or ROWS)


def on_lazy(function):
    def call(*args):
        lazies = [weld.array(it) if isinstance(it, np.ndarray) else it for it in args]
        result = weld.evaluate(function(*lazies))
        for arg, lazy in zip(args, lazies, strict=True):
            if isinstance(arg, np.ndarray):
                arg[...] = weld.evaluate(lazy)
        return result

    return call


@pytest.fixture(params=[weld.fuse, on_lazy], ids=["fused", "lazy"])
def deferring(request):
    return request.param


def assert_agrees(deferring, function, *args):
    """In the result, and in what becomes of the arguments."""
    own = [it.copy("K") if isinstance(it, np.ndarray) else it for it in args]
    got, want = deferring(function)(*own), function(*args)
    for ours, theirs in zip(
        *((it if type(it) is tuple else (it,)) for it in (got, want)), strict=True
    ):
        assert type(ours) is type(theirs)
        assert_allclose(ours, theirs, rtol=1e-11, strict=True)
    for ours, theirs in zip(own, args, strict=True):
        assert_array_equal(ours, theirs)


def stages(report):
    return [line.partition(": ")[2] for line in report.splitlines() if line.startswith("  stage")]


class Spy:
    """Notes the pieces that it gets."""

    def __init__(self):
        self.calls = []

    def __call__(self, piece):
        self.calls.append((type(piece), len(piece), piece.flags.writeable, threading.get_ident()))
        return piece + 1


cube_root = weld.splittable(np.cbrt)
sort_rows = weld.splittable(lambda m: np.sort(m, axis=1))
sum_down = weld.splittable(lambda m: np.cumsum(m, axis=0), takes=split.columns)
positive = weld.splittable(lambda x, least=0.5: x[x > least], gives=split.unknown_length())
total = weld.splittable(lambda x: x.sum(axis=0), gives=split.reduction())


@weld.splittable(changes="y")
def add_scaled(factor, x, y):
    y += factor * x


@weld.splittable(halo=lambda x, width: width // 2)
def smooth(x, width):
    return np.convolve(np.pad(x, width // 2), np.ones(width), "valid")


def test_on_plain_values_it_is_the_function():
    spy = Spy()
    x = numbers()
    assert_array_equal(weld.splittable(spy)(x), x + 1)
    assert [call[1:3] for call in spy.calls] == [(ROWS, True)]
    assert add_scaled.__name__ == "add_scaled"
    assert pickle.loads(pickle.dumps(add_scaled)) is add_scaled


def test_the_function_sees_real_pieces_that_are_read_only(deferring):
    spy = Spy()
    watched = weld.splittable(spy, takes=split.rows, gives=split.rows)
    x = numbers(2_000_000)
    assert_array_equal(deferring(lambda x: watched(x * 2))(x), x * 2 + 1)
    sample, *pieces = spy.calls
    assert sample[1] <= 1024 and sum(call[1] for call in pieces) == len(x)
    assert len(pieces) > 8 and {call[::2] for call in spy.calls} == {(np.ndarray, False)}


def test_one_slow_plain_call_does_not_rule_the_plain_calls_out():
    spy = Spy()

    def whole_calls():
        return [size for _, size, *_ in spy.calls].count(ROWS)

    @weld.splittable
    def slow_once(piece):
        result = spy(piece)
        if len(piece) == ROWS and whole_calls() == 1:
            time.sleep(0.3)
        return result

    fused, x = weld.fuse(lambda x: slow_once(x)), numbers()
    for _ in range(6):
        assert_array_equal(fused(x), x + 1)
    assert whole_calls() >= 2


def test_a_slow_first_call_is_not_judged_against_the_plain_calls():
    spy = Spy()

    @weld.splittable
    def slow_at_first(piece):
        if not spy.calls:
            time.sleep(0.2)
        return spy(piece)

    fused, x = weld.fuse(lambda x: slow_at_first(x)), numbers()
    for _ in range(2):
        assert_array_equal(fused(x), x + 1)
    assert ROWS not in [size for _, size, *_ in spy.calls]


def test_a_lazy_call_runs_only_a_sample():
    spy = Spy()
    result = weld.splittable(spy)(weld.array(numbers()))
    assert isinstance(result, weld.LazyArray) and result.shape == (ROWS,)
    assert max(call[1] for call in spy.calls) <= 1024


def test_a_map_a_call_and_a_sum_are_one_stage():
    def mixed(x):
        return cube_root(x * 2 + 1).sum()

    assert stages(weld.fuse(mixed).explain(numbers())) == ["compiled, cbrt, compiled"]
    report = weld.explain(mixed(weld.array(numbers())))
    assert report.startswith("stage 1 of 1: in pieces"), report
    for deferring in (weld.fuse, on_lazy):
        assert_agrees(deferring, mixed, numbers())


def test_rows_and_then_columns_are_two_stages(deferring):
    def both(m):
        return cube_root(sum_down(sort_rows(m)))

    m = numbers(900, 700)
    report = weld.fuse(both).explain(m)
    assert stages(report) == ["<lambda>", "<lambda>, cbrt"]
    assert (
        "splits it as matrix by columns of 900, and its pieces are matrix by rows of 700" in report
    )
    assert_agrees(deferring, both, m)


PRODUCT = weld.splittable(lambda m, w: m @ w)
WITH_TABLE = weld.splittable(np.searchsorted, takes={"a": split.broadcast})
BOUNDS = weld.splittable(
    lambda x: (x.min(), x.max(), -x),
    gives=(split.reduction(np.minimum), split.reduction(max), split.rows),
)
COUNT = weld.splittable(lambda x: int((x > 0.5).sum()), gives=split.reduction())
TURN = weld.splittable(lambda x: np.exp(1j * x))
REAL = weld.splittable(lambda z: z.real * z.imag)
IS_HIGH = weld.splittable(lambda x: x > 0.5)
FIRST = weld.splittable(lambda m: m[:, 0])
ADD = weld.splittable(np.add)
LAST_AXIS = weld.splittable(lambda m: m.sum(axis=(0, 1)), takes=split.axis(-1))

FORMS = {
    "shorter arrays are broadcast": (lambda m, w: PRODUCT(m, w), (50_000, 8), (8, 3)),
    "a declared broadcast": (lambda t, x: WITH_TABLE(np.sort(t), x), (ROWS,), (ROWS,)),
    "a pending broadcast": (lambda m, w: PRODUCT(m, w * 2), (50_000, 8), (8,)),
    "several results": (lambda x: BOUNDS(x), (ROWS,)),
    "a reduction of rows": (lambda m: total(sort_rows(m)) * 2, (50_000, 8)),
    "a number of Python's": (lambda x: COUNT(x) + 1, (ROWS,)),
    "complex numbers": (lambda x: REAL(TURN(x)), (ROWS,)),
    "booleans": (lambda x: np.where(IS_HIGH(x), x, 0), (ROWS,)),
    "a view": (lambda m: FIRST(m.T[::2]), (8, 50_000)),
    "a filter": (lambda x: cube_root(positive(x)), (ROWS,)),
    "filters and a sum": (lambda x: total(positive(positive(x) ** 2, 0.9)), (ROWS,)),
    "a filter that passes nothing": (lambda x: cube_root(positive(x, 2.0)), (ROWS,)),
    "a filter of rows": (lambda m: sort_rows(m[m[:, 0] > 0.5]), (50_000, 8)),
    "halos": (lambda x: smooth(smooth(x * 2, 5), width=9), (ROWS,)),
    "a halo after a filter": (lambda x: smooth(positive(x), 3), (ROWS,)),
    "a ufunc that broadcasts": (lambda m, v: ADD(m, v), (700, 700), (700,)),
    "a pending scalar": (lambda x: ADD(x, x.mean()), (ROWS,)),
    "an output twice": (lambda x, y: ADD(x, ADD(x, y, out=x), x), (ROWS,), (ROWS,)),
    "an output that overlaps": (lambda x: ADD(x[1:], x[:-1], out=x[1:]), (ROWS,)),
    "an inner axis": (lambda cube: LAST_AXIS(cube), (5, 6, 20_000)),
    "one wide row": (lambda m: cube_root(m), (1, ROWS)),
    "no rows": (lambda m: sort_rows(m), (0, 4)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_agrees_with_the_plain_call(deferring, form):
    function, *shapes = FORMS[form]
    assert_agrees(deferring, function, *(numbers(*it, seed=at) for at, it in enumerate(shapes)))


@pytest.mark.parametrize("order", "CF")
def test_writes_keep_their_order(deferring, order):
    def update(x, y):
        before = cube_root(y)
        add_scaled(2.0, x, y)
        add_scaled(3.0, y=x, x=y)
        add_scaled(1.0, y, y)
        return before, x + y

    assert_agrees(deferring, update, *(numbers(600, 500, seed=it).copy(order) for it in (0, 1)))


def test_writes_are_one_stage():
    def update(x, y):
        add_scaled(2.0, x, y)
        add_scaled(3.0, y, x)

    assert stages(weld.fuse(update).explain(numbers(), numbers())) == ["add_scaled, add_scaled"]


def test_an_undeclared_write_raises_and_changes_nothing(deferring):
    @weld.splittable
    def double(x):
        x *= 2
        return x

    x = numbers()
    with pytest.raises(ValueError, match="read-only"):
        deferring(lambda x: double(x))(x)
    assert_array_equal(x, numbers())


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x - x.mean(), "not the same in pieces as whole"),
        (np.cumsum, "not the same in pieces as whole"),
        (np.sort, "not the same in pieces as whole"),
        (lambda x: np.arange(len(x)), "not the same in pieces as whole"),
        (np.diff, "for a filter, use"),
        (np.sum, "for a total, use"),
        (lambda x: np.outer(x, x), "for a piece, and float64"),
        (lambda x: None, "returns nothing"),
    ],
)
def test_the_default_is_checked_at_each_call_until_it_holds(deferring, function, cause):
    wrong = weld.splittable(function)
    for _ in range(2):
        with pytest.raises(weld.AnnotationError, match=cause):
            deferring(lambda x: wrong(np.sqrt(x)))(numbers())


def test_another_setting_is_checked_anew(deferring):
    ordered = weld.splittable(np.sort)
    assert_agrees(deferring, lambda m: ordered(m, axis=1), numbers(9000, 5))
    with pytest.raises(weld.AnnotationError):
        deferring(lambda m: ordered(m, axis=0))(numbers(9000, 5))


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda x: x[1:], "rows for a piece of"), (np.float32, "float32 .* for a piece, and float64")],
)
def test_a_piece_that_differs_from_the_sample_is_an_error(deferring, change, cause):
    wrong = weld.splittable(lambda x: change(x) if len(x) > 2000 else x)
    with pytest.raises(weld.AnnotationError, match=cause):
        deferring(lambda x: wrong(x))(numbers())


def test_check_runs_on_all_of_the_arguments():
    x = numbers(5000)
    smooth.check(x, 7)
    add_scaled.check(2.0, x, x.copy())
    sum_down.check(numbers(30, 40))
    for function in (cube_root, positive, total, BOUNDS):
        function.check(x)
    assert_array_equal(x, numbers(5000))
    with pytest.raises(weld.AnnotationError, match="not the same in pieces"):
        weld.splittable(smooth.__wrapped__, halo=2).check(x, 7)


@weld.splittable
def strict_log(x):
    if (x < 0).any():
        raise ArithmeticError(x.min())
    return np.log(x)


def test_a_failure_in_a_piece_reaches_the_caller_after_the_writes_before_it():
    def update(x, y):
        y += 1
        strict_log(x)
        y += 1

    x, y = numbers(), np.zeros(ROWS)
    x[200_001] = -3
    with pytest.raises(ArithmeticError, match="-3") as caught:
        weld.fuse(update)(x, y)
    assert traceback.extract_tb(caught.tb)[-1].name == "strict_log"
    assert (y == 1).all()
    with pytest.raises(ArithmeticError, match="-3"):
        weld.evaluate(strict_log(weld.array(x)))


def test_a_handler_catches_a_failure():
    def guarded(x):
        try:
            return strict_log(x)
        except ArithmeticError:
            return -x

    x = numbers()
    x[200_001] = -3
    assert_agrees(weld.fuse, guarded, x)


def test_a_function_that_is_not_thread_safe_stays_on_the_callers_thread(deferring):
    spy = Spy()
    serial = weld.splittable(spy, thread_safe=False)
    deferring(lambda x: cube_root(serial(x)))(numbers(4_000_000))
    assert len(spy.calls) > 16 and {call[3] for call in spy.calls} == {threading.get_ident()}


OFFSET = 0.0


def shifted(x):
    return x + OFFSET


def test_a_function_reads_its_variables_as_they_were_at_the_call(deferring):
    by_global = weld.splittable(lambda x: shifted(x))
    apply = weld.splittable(lambda x, function: function(x))

    def rebinding(x):
        global OFFSET
        step = 0
        by_cell = weld.splittable(lambda x: x * step)
        for step in range(1, 4):
            x = apply(by_cell(x), functools.partial(lambda k, x: x + k * step, 2))  # noqa: B023
        for OFFSET in (1.0, 2.0):  # noqa: B007, B020
            x = by_global(x)
        return x

    assert_agrees(deferring, rebinding, numbers())


class Model:
    def __init__(self, weights):
        self.weights = weights

    @weld.splittable
    def predict(self, m):
        return m @ self.weights


def test_a_function_never_sees_pending_work():
    apply = weld.splittable(lambda x, holder: x * holder[0][-1]())
    model = Model(np.ones(5000))

    def reaching(x, m):
        model.weights[:] = x[:5000]
        first = model.predict(m)
        model.weights *= 2
        holder = [[lambda: mean]]
        mean = x.mean()
        second = apply(x, holder)
        mean = x.max()
        return first, model.predict(m), second

    assert_agrees(weld.fuse, reaching, numbers(), numbers(300, 5000))


def test_a_result_in_the_functions_own_buffer_is_copied(deferring):
    buffers = threading.local()

    def reusing(x):
        out = vars(buffers).setdefault("out", np.empty(ROWS))[: len(x)]
        return np.multiply(x, 2, out=out)

    twice = weld.splittable(reusing)
    x = numbers()
    assert_array_equal(deferring(lambda x: twice(x) - twice(x + 1))(x), x * 2 - (x + 1) * 2)


def test_errstate_holds_in_the_pieces(recwarn):
    invert = weld.splittable(lambda x: 1 / x)
    with np.errstate(divide="ignore"):
        result = invert(weld.array(np.zeros(2_000_000)))
    assert np.isinf(weld.evaluate(result)).all() and not recwarn


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"takes": ["rows"]}, "is no split"),
        ({"takes": {"c": split.rows}}, "no parameter 'c'"),
        ({"changes": 2}, "no parameter 2"),
        ({"takes": split.reduction()}, "only a result"),
        ({"gives": split.broadcast}, "cannot be broadcast"),
        ({"halo": -1}, "a number of rows"),
    ],
)
def test_a_bad_annotation_is_refused_at_once(annotation, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        weld.splittable(operator.add, **annotation)


def test_arguments_that_do_not_fit_name_the_cause(deferring):
    both = weld.splittable(operator.add, takes=[split.rows, split.rows])
    with pytest.raises(weld.AnnotationError, match="arguments of 9000 and of 300000 rows"):
        deferring(lambda x, y: both(x, y))(numbers(), numbers(9000))
    with pytest.raises(weld.AnnotationError, match="argument 1 by columns, which this array lacks"):
        deferring(lambda x: sum_down(x))(numbers())


def test_a_chain_needs_little_memory_beyond_its_result(run_python):
    script = """
import numpy as np, weld
def kilobytes(name):
    return next(int(it.split()[1]) for it in open("/proc/self/status") if it.startswith(name))
calls = [weld.splittable(it) for it in (np.sqrt, np.negative, np.square, lambda x: x + 1)] * 3
@weld.fuse
def chain(x):
    for call in calls:
        x = call(x)
    return x
chain(np.ones(10_000))
x = np.ones(16_000_000)
before = kilobytes("VmRSS")
result = chain(x)
print(kilobytes("VmHWM") - before - result.nbytes // 1024, result[-1])
"""
    beyond, last = run_python(script).split()
    assert int(beyond) < 32_000 and float(last) == pytest.approx(4)


def test_ctrl_c_stops_the_pieces(run_python):
    script = """
import os, signal, time, numpy as np, weld
calls = []
@weld.splittable
def slow(x):
    if len(x) > 2000:
        calls.append(0)
        if len(calls) == 3:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.05)
    return x
try:
    weld.fuse(lambda x: slow(x))(np.ones(8_000_000))
except KeyboardInterrupt:
    print(len(calls))
"""
    assert int(run_python(script)) < 10


@pytest.mark.parametrize("first", [np.ones(1), np.zeros(ROWS)])
def test_a_sample_that_shows_nothing_does_not_pass_for_a_check(first):
    with pytest.raises(weld.AnnotationError):
        weld.splittable(lambda x: x - x.mean())(weld.array(first))


@pytest.mark.parametrize(
    ("function", "harmless", "wrong"),
    [
        (np.sort, np.int64(1), np.int64(0)),
        (ndimage.maximum_filter, (1, 3), (3, 3)),
        (lambda m, function: function(m), np.round, np.flipud),
        (lambda m, sigma: ndimage.gaussian_filter1d(m, sigma, axis=0), 0.01, 3.0),
    ],
)
def test_any_other_setting_is_checked_anew(function, harmless, wrong):
    annotated, m = weld.splittable(function), weld.array(numbers(9000, 5))
    annotated(m, harmless)
    with pytest.raises(weld.AnnotationError):
        annotated(m, wrong)


def test_a_variable_is_a_setting_too():
    ordered, m = weld.splittable(lambda m: np.sort(m, axis)), weld.array(numbers(9000, 5))
    axis = 1
    ordered(m)
    axis = 0
    with pytest.raises(weld.AnnotationError):
        ordered(m)


def test_a_lazy_call_keeps_the_arrays_and_containers_that_it_reads():
    weights, settings, results = np.zeros(1), {}, []
    scaled = weld.splittable(lambda x: x * weights + settings["offset"])
    for step in range(3):
        weights[:] = settings["offset"] = step
        results.append(scaled(weld.array(np.ones(9000))))
    assert [it[0] for it in weld.evaluate(results)] == [0, 2, 4]


def test_a_function_may_take_a_lock_that_its_caller_holds(run_python):
    script = """
import threading, numpy as np, weld
lock = threading.RLock()
@weld.splittable
def guarded(x):
    with lock:
        return x + 1
@weld.fuse
def outer(x):
    with lock:
        return guarded(x)
print(outer(np.zeros(4_000_000)).sum())
"""
    assert float(run_python(script)) == 4e6


def test_a_subclass_of_ndarray_is_computed_whole():
    mask = weld.splittable(lambda x: np.ma.masked_less(x, 0.5))
    assert weld.fuse(lambda x: mask(x))(numbers()).count() == (numbers() >= 0.5).sum()
