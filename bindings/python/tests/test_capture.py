"""Code that would notice work being put off."""

import contextlib
import datetime
import functools
import io
import sys
import threading
import traceback
import warnings
from collections import namedtuple

import numpy as np
import pytest
from fusing import check, floats

import weld

STATE = np.zeros(1000)
SEEN = None


def case(*args, **counts):
    """Makes a test of a function: fused, it does the same on these arguments."""
    return lambda function: lambda: (check(function, *(args or [floats()]), **counts), None)[1]


@case(runs=1, fallbacks=0)
def test_results_in_local_containers_are_one_program(x):
    a, *others = x + 1, x * 2, x - 3
    named = {"a": a, "rest": [y * y for y in others]}
    return named["a"] + named["rest"][1], len(named["rest"]), isinstance(a, np.ndarray)


@case()
def test_a_result_is_an_ordinary_array(x):
    y = x * 2
    view = y[::2]
    facts = [y.base is None, view.base is y, y.flags.owndata, y.strides, view.tobytes()]
    grown = x + 1
    grown.resize(2000)
    return facts, grown


@case()
def test_a_callee_that_inspects_its_caller(x):
    doubled = x * 2  # noqa: F841
    return eval("lambda: sys._getframe(1).f_locals['doubled'].sum()")(), sorted(locals())


@case()
def test_unpacking_reads_the_elements(x):
    first, second = (x * 2).reshape(2, -1)
    a, *rest = (x + 1)[:3]
    pairs = [(p, q) for p, q in [(x * 3)[:2], (x * 4)[2:4]]]
    return first, second, a, rest, pairs, max(*(x * 5)[:4])


@case()
def test_scalars_are_read_wherever_python_looks(x):
    total, top = x.sum(), (x * 2).argmax()
    table = {top: "top"}
    text = f"{total:.6f} {x.min()!s:.{top % 3 + 2}}"
    return table, text, top in [top], {top}, [0, 1][top % 2], x[top], x[:top], -1 < total < 1e9


@case()
def test_scalars_set_shapes_and_ranges(x):
    count = (x > 0.9).sum()
    return np.ones(count), [i for i in range(count)], x.reshape(count * 0 + 2, -1), "ab" * count


@case()
def test_a_selection_has_its_length_when_asked(x):
    kept = x[x > 0.5]
    rows = x.reshape(-1, 4)[x[::4] > 0]
    return len(kept), kept.shape, kept[::2], rows.sum(axis=0), x[x > 5].size, np.shape(x[x < 0])


@case(fallbacks=0)
def test_a_selection_meets_other_lengths(x):
    return x[x > -2] + x, x[x > 0] - x[-x < 0], x[x == x.max()] * x


@case()
def test_selections_of_unlike_lengths_fail_in_order(x):
    x += 1
    x[x > 1] + x[x > 1.5]
    x += 1


@case(floats(), np.array([3, 1000]))
def test_writes_before_a_bad_index_remain_and_later_ones_do_not(x, codes):
    x += 1
    x[:10] = 7
    unused = x[codes]  # noqa: F841
    x *= 2
    x[:10] = 8


@case(floats(), np.array([3, 1000]))
def test_a_handler_does_not_catch_an_earlier_error(x, codes):
    y = x[codes]
    try:
        return y.tolist()
    except IndexError:
        return "caught"


@case(floats(), np.array([3, 1000]))
def test_an_earlier_error_comes_before_a_later_one(x, codes):
    x[codes][:1]
    return 1 // 0


def pick(x, codes):
    return x[codes] + 1


@case(floats(), np.array([3, 1000]))
def test_a_callee_fails_within_the_try(x, codes):
    y = x * 2
    try:
        y = pick(y, codes)
    except IndexError:
        y += 1
    with contextlib.suppress(IndexError):
        y = pick(y, codes)
    return y


def test_an_error_has_the_line_of_its_cause():
    def late(x, codes):
        y = x[codes]
        return y + 1

    weld.configure(min_elements=0)
    with pytest.raises(IndexError, match="index 1000 is out of bounds") as raised:
        weld.fuse(late)(floats(), np.array([1000]))
    last = traceback.extract_tb(raised.tb)[-1]
    assert (last.name, last.line) == ("late", "y = x[codes]")


@case(fallbacks=0)
def test_a_global_is_read_on_every_call(x):
    STATE[:] = 1
    before = x + STATE
    STATE[5] = 2
    return before, x + STATE


@case()
def test_a_global_gets_a_finished_value(x):
    global SEEN
    SEEN = x * 2
    seen = []
    thread = threading.Thread(target=lambda: seen.append(SEEN.sum()))
    thread.start()
    thread.join()
    return seen


class Tank:
    RATE = 0.5

    def __init__(self, level):
        self.level, self.__spare = level, level * 0

    @property
    def total(self):
        return float(self.level.sum())

    def __call__(self, x):
        return x * self.RATE

    def fill(self, x):
        self.level += self(x)
        self.__spare = self.__spare + self.level
        return self.total, self.__spare


class Pump(Tank):
    @weld.fuse
    def fill(self, x):
        return super().fill(x * 2)


@case()
def test_objects_see_pending_writes(x):
    return Tank(x + 1).fill(x), Pump(x - 1).fill(x)


@case()
def test_foreign_operators_and_iterators_see_pending_writes(x):
    class Probe:
        def __radd__(self, other):
            return x[0]

        def __getitem__(self, key):
            return x[key]

        def __bool__(self):
            return bool(x[0] > 3)

    def firsts():
        while True:
            yield x[0]

    probe, seen = Probe(), []
    for first, _ in zip(firsts(), range(3), strict=False):
        x += 1
        seen += [first]
    x += 1
    a = 1 + probe
    x += 1
    b = probe[0]
    x -= 9
    return seen, a, b, "yes" if probe else "no"


@case()
def test_a_loop_over_an_array_sees_writes_to_it(x):
    seen = []
    for k, value in enumerate(x[:3]):
        x += k + 1
        seen.append(value)
    return seen


@case(runs=1, fallbacks=0)
def test_small_sequences_do_not_part_a_program(x):
    y = np.zeros_like(x)
    for k, (a, b) in enumerate(zip([1, 2], (3, 4), strict=True)):
        y = y * x + a * b + k
    return y


@case()
def test_loops_go_back_to_their_own_code_where_they_stand(x):
    trail = []
    for i in range(100):
        if i % 7 == 0:
            continue
        for j in range(60):
            if j == i:
                break
        else:
            trail.append(i)
    else:
        trail.append("done")
    while (i := i - 1) > 3:
        if i == 10:
            break
    return trail, i, j, x * i


@case(floats((30, 40)))
def test_overlapping_writes_keep_their_order(grid):
    grid[:, 0] += grid[:, 1]
    grid[1] = grid[0] * 2
    old = grid.copy()
    grid[:] = grid[::-1]
    grid.T[:] += 1
    return old - grid, grid[3:5].sum()


@case(floats(), floats(seed=1))
def test_swapping_contents(a, b):
    kept = a.copy()
    a[:] = b
    b[:] = kept
    a[0], b[0] = b[0], a[0]


@case()
def test_equal_results_have_separate_memory(x):
    a, b, c = x * 2, x * 2, +x
    a[0], c[0] = 5, 6
    return a, b, c


@case(np.array([0, 1, 2, 255], "u1").view(bool), fallbacks=0)
def test_any_byte_but_zero_is_true(flags):
    return np.where(flags, 1, 0), ~flags, np.count_nonzero(flags)


Pair = namedtuple("Pair", "left right")


@case()
def test_other_syntax_runs_as_it_is(x):
    y = x * 2
    match Pair(y.max(), 1):
        case Pair(float(top), _) if top > 1:
            y += top
    squares = sum(row * row for row in (y * 3).reshape(2, -1))
    scale = lambda v, by=(y + 1).sum(): v * by  # noqa: B008, E731
    del y
    return squares, scale(x), functools.reduce(np.add, [x * 2, x * 3]), {**{"a": x + 1}}


def countdown(x, n):
    return x if n == 0 else countdown(x + 1, n - 1)


def test_deep_recursion_takes_no_native_stack():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(200_000)
    try:
        check(countdown, floats(10), 100_000)
    finally:
        sys.setrecursionlimit(limit)


def test_a_finalizer_may_call_a_fused_function():
    seen, halve = [], weld.fuse(lambda x: x / 2)

    class Noisy:
        def __del__(self):
            seen.append(halve(np.ones(3)).sum())

    def drop(x):
        noisy = Noisy()
        y = x * 2
        del noisy
        return y

    check(drop, floats())
    assert seen == [1.5] * 3


@pytest.mark.parametrize("state", ["raise", "call", "log"])
def test_errstate_is_honoured(state):
    class Log(list):
        write = __call__ = lambda self, *details: self.append(details)

    def divide(x):
        log = Log()
        with np.errstate(divide=state, call=log):
            return x / 0, list(log)

    check(divide, floats())


def test_warnings_that_are_asked_for_are_given():
    weld.configure(min_elements=0)
    with pytest.warns(RuntimeWarning, match="invalid value"):
        weld.fuse(lambda x: np.log(x))(floats())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning):
            weld.fuse(lambda x: np.log(x))(floats())


@pytest.mark.parametrize(
    "write",
    [
        lambda x, flags: np.median(x, overwrite_input=True),
        lambda x, flags: np.percentile(x, 30, None, None, True),
        lambda x, flags: np.concatenate([x[500:], x[:500]], 0, x),
        lambda x, flags: (x.reshape(2, -1) > 0).any(0, None, flags),
        lambda x, flags: (x.reshape(2, -1) > 0).all(0, None, True),
        lambda x, flags: abs(x, x),
        lambda x, flags: np.identity(N=3),
    ],
)
def test_an_argument_that_is_not_understood_may_ask_for_a_write(write):
    def around(x, flags):
        before = x * 2, ~flags
        return write(x, flags), before

    check(around, floats(), floats(500, seed=1) > 0)


@case()
def test_a_selection_keeps_its_length_in_place(x):
    top = x[x == x.max()]
    top += x[x > 0]


@case()
def test_a_selection_keeps_its_length_as_out(x):
    return np.add(x[x > 0.5], 1, out=x[x > 0])


def test_elements_that_where_leaves_out_give_no_warning():
    weld.configure(min_elements=1)
    roots = weld.fuse(lambda x: np.sqrt(x, out=np.zeros_like(x), where=x > 0))
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("default")
        roots(floats())
    assert not given


@case()
def test_unpacking_sees_a_store_of_the_same_statement(x):
    x[:], (a, b) = x * 2, x[:2]
    x[:2] = c, d = x[1::-1]
    return a, b, c, d


@case()
def test_comprehensions_go_back_to_their_own_code_where_they_stand(x):
    y = x * 2
    sums = [(last := y[i] + j) for i in range(100) if i % 7 for j in [k for k in range(i % 40)]]
    return sums, last, {i % 30: y * i if i in (0, 99) else i for i in range(100)}


def leaves(depth):
    return [sys._getframe().f_code] if depth == 0 else leaves(depth - 1) + leaves(depth - 1)


def test_a_recursion_that_gains_nothing_goes_back_to_its_own_code():
    weld.configure(min_elements=0)
    codes = weld.fuse(lambda: leaves(12))()
    assert len(codes) == 4096 and 3800 < sum(code is leaves.__code__ for code in codes) < 4096


def test_a_lambda_within_another_on_its_line_is_rewritten_itself():
    inner = (lambda: lambda y: y + 1)()
    default = (lambda f=lambda y: y - 1: f)()
    check(lambda x: default(inner(x * 2)), floats(), runs=1)


@case()
def test_the_closures_of_a_comprehension_share_its_variable(x):
    return [get() for get in [lambda: i for i in range(100)]]  # noqa: B023


def test_printing_and_work_on_text_do_not_part_a_program(monkeypatch):
    def function(x):
        y = x * 2
        names = sorted({"b": 1, "a": 2}, reverse=True)
        print(", ".join(names).upper(), datetime.date(2020, 1, 1).year, len(y), flush=True)
        return (y + 1).sum()

    output = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output))
    check(function, floats(), runs=1)
    assert output.getvalue() == b"B, A 2020 1000\n" * 3


def test_a_stream_of_the_users_sees_pending_writes(monkeypatch):
    x, seen = np.zeros(1000), []

    class Stream(io.StringIO):
        def write(self, text):
            seen.append(x[0])

    def function():
        x[:] += 1
        print(end="")

    monkeypatch.setattr(sys, "stdout", Stream())
    weld.configure(min_elements=0)
    weld.fuse(function)()
    assert seen == [1.0]
