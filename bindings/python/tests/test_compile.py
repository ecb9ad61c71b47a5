"""`weld.compile`: arguments, results, errors and runs."""

import gc
import itertools
import multiprocessing
import pickle
import re
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import weld

SCALARS = {"bool": "?"} | {
    f"{kind}{8 * size}": f"{kind}{size}"
    for kind, sizes in {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (4, 8)}.items()
    for size in sizes
}
DOT = "|a: vec[f64], b: vec[f64]| sum(map(zip(a, b), |p| p.$0 * p.$1))"


def through(type, value):
    return weld.compile(f"|x: {type}| x")(value)


def plain(value):
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    return {key: plain(item) for key, item in value.items()} if isinstance(value, dict) else value


def raises(error, text):
    return pytest.raises(error, match=re.escape(text))


def test_arguments_by_position_or_name():
    less = weld.compile("|a: i64, self: i64| a - self")
    assert less(5, 3) == less(5, self=3) == less(self=3, a=5) == 2
    for args, keywords, fault in [
        ((5,), {}, "self is missing"),
        ((5, 3, 1), {}, "was given 3 by position"),
        ((5, 3), {"a": 1}, "was given a twice"),
        ((5, 3), {"c": 1}, "was given c"),
    ]:
        with raises(TypeError, f"the program takes (a, self), but {fault}"):
            less(*args, **keywords)
    assert weld.compile("1 + 2")() == 3


def test_describes_and_pickles_itself():
    dot = pickle.loads(pickle.dumps(weld.compile(DOT)))
    assert dot.parameters == {"a": "vec[f64]", "b": "vec[f64]"}
    assert (dot.result_type, dot.text) == ("f64", DOT)
    assert repr(dot) == "<weld.Program |a: vec[f64], b: vec[f64]| -> f64>"
    assert "loop 1, fused from 2" in dot.explain() and "loop 2" not in dot.explain()
    assert dot([1, 2], [3, 4]) == 11


@pytest.mark.parametrize("scalar", SCALARS)
def test_each_scalar(scalar):
    dtype = np.dtype(SCALARS[scalar])
    limits = {"i": np.iinfo, "u": np.iinfo, "f": np.finfo}.get(dtype.kind)
    ends = np.array([limits(dtype).min, limits(dtype).max] if limits else [0, 1], dtype)
    program = weld.compile(f"|v: vec[{scalar}], x: {scalar}| {{v, map(v, |e| x), x}}")
    for vector, end in itertools.product([ends, ends.tolist()], [*ends, *ends.tolist()]):
        same, repeated, x = program(vector, end)
        assert_array_equal(same, ends, strict=True)
        assert_array_equal(repeated, np.full(2, end, dtype), strict=True)
        assert x == end and type(x) is type(ends.item(0))
    assert program(ends[:0], ends[0])[1].shape == (0,)


@pytest.mark.parametrize(
    ("type", "value"),
    [
        ("str", "naïve 東京\0"),
        ("str", "\udcff"),
        ("vec[str]", ["", "a"]),
        ("{i8, {f64, str}, vec[u16]}", (1, (0.5, "a"), [2, 3])),
        ("vec[{bool, i64}]", [(True, -1), (False, 2**62)]),
        ("vec[vec[i32]]", [[1], [], [2, 3]]),
        ("dict[str, vec[f32]]", {"b": [1.0], "a": []}),
        ("dict[{i32, vec[u8]}, dict[i8, bool]]", {(1, (2, 3)): {4: True}, (0, ()): {}}),
    ],
)
def test_python_values_come_back(type, value):
    assert repr(plain(through(type, value))) == repr(value)


def test_other_forms_of_values():
    assert through("str", b"ab") == "ab"
    assert through("vec[u8]", b"\xff").tolist() == [255]
    assert through("vec[i8]", "a").tolist() == [97]
    assert through("vec[str]", np.array(["a", "bc"])) == ["a", "bc"]
    assert through("vec[{i32, f64}]", np.array([(1, 2.5)], "i4,f8")) == [(1, 2.5)]
    assert through("vec[i64]", np.array([3], "M8[s]")).tolist() == [3]
    assert through("i64", np.datetime64(3, "s")) == through("i64", np.array(3)) == 3
    assert weld.compile('|d: dict[str, i64]| lookup(d, "b")')({"a": 1, "b": 2}) == 2
    odd = np.array([2, 0, 255], "u1").view(bool)
    assert weld.compile("|v: vec[bool]| sum(map(v, |e| i32(e)))")(odd) == 2


@pytest.mark.parametrize(
    ("type", "value", "error", "text"),
    [
        ("vec[f32]", np.ones(1), TypeError, "x has type vec[f32], but was given a 1-D array of fl"),
        ("vec[f64]", np.ones(1, ">f8"), TypeError, "1-D array of >f8"),
        ("vec[f64]", np.ones((1, 1)), TypeError, "2-D array"),
        ("vec[vec[f64]]", np.ones(1), TypeError, "1-D array"),
        ("vec[f64]", np.array(1.0), TypeError, "0-D array"),
        ("vec[f64]", np.ma.ones(1), TypeError, "a masked array"),
        ("vec[f64]", None, TypeError, "a value of type NoneType"),
        ("vec[u8]", [1, 256], OverflowError, "x[1] is outside the range of u8"),
        ("u64", -1, OverflowError, "x is outside the range of u64"),
        ("i64", 1 << 200, OverflowError, "x is outside"),
        ("f32", 1e300, OverflowError, "x is outside the range of f32"),
        ("i32", 1.0, TypeError, "x has type i32, but was given a value of type float"),
        ("bool", 1, TypeError, "x has type bool"),
        ("{i32, i32}", (1,), TypeError, "a sequence of length 1"),
        ("dict[str, vec[i8]]", {"k": [0, "a"]}, TypeError, "x['k'][1] has type i8"),
        ("dict[str, i8]", {5: 1}, TypeError, "the key 5 of x has type str"),
        ("vec[f32]", pa.array([1.0]), TypeError, "was given Arrow data of type vec[f64]"),
        ("vec[f64]", pa.array([1.0, None]), TypeError, "x: the Arrow array has a null in row 1"),
    ],
)
def test_wrong_values_name_their_place(type, value, error, text):
    with raises(error, text):
        through(type, value)


def test_lazy_arguments_are_computed():
    x = weld.array([1.0, 2.0]) * 2
    assert weld.compile(DOT)(x, x[::-1]) == 16
    assert through("{f64, str}", (x.sum(), weld.fragment('"a": str'))) == (6, "a")


def test_the_cache_stays_where_it_was_put(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weld.configure(cache_dir="cache")
    monkeypatch.chdir("cache")
    weld.configure(threads=1)
    assert weld.compile("|x: i8| x * 17c")(1) == 17
    assert not (tmp_path / "cache/cache").exists()


def test_any_layout_of_array(tmp_path):
    table = np.arange(24.0).reshape(2, 3, 4)
    mapped = np.memmap(tmp_path / "mapped", "f8", "w+", shape=(3,))
    unaligned = np.frombuffer(b"\0" + table.tobytes(), "f8", offset=1)
    for array in [table, table.T, table[0, :, ::-2], table[0, 0], table[:, :0], mapped, unaligned]:
        type = "vec[" * array.ndim + "f64" + "]" * array.ndim
        assert plain(through(type, array)) == array.tolist()


def test_inputs_are_not_copied():
    """Untouched zeros take no memory, so a copy of them would show."""

    def resident_pages():
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1])

    zeros = np.zeros(1 << 24)
    probe = weld.compile("|v: vec[f64]| sum(v)")
    rows = weld.compile("|t: vec[vec[f64]]| sum(map(t, |row| sum(row)))")
    weld.configure(memory_limit=1 << 20)
    assert probe(pa.chunked_array([zeros, zeros])) == probe(pa.array(zeros)) == 0
    assert probe(zeros) == rows(zeros.reshape(16, -1)) == 0

    class Watcher:
        def __arrow_c_array__(self):
            self.pages = resident_pages()
            return pa.array([0]).__arrow_c_array__()

    watcher, before = Watcher(), resident_pages()
    watched = weld.compile("|a: vec[f64], b: vec[vec[f64]], c: vec[f64], w: vec[i64]| len(w)")
    assert watched(zeros, zeros.reshape(16, -1), pa.array(zeros), watcher) == 1
    assert (watcher.pages - before) * 4096 < zeros.nbytes / 4


@pytest.mark.parametrize("size", [3, 100_000])
def test_results_share_nothing(size):
    program = weld.compile(
        "|x: vec[f64]| let y = map(x, |e| e + 1.0); {x, y, y, slice(y, 1L, 2L), [y, x], [7.0, 8.0]}"
    )
    x = np.zeros(size)
    for _ in range(2):
        *vectors, rows, constant = program(x)
        assert constant.tolist() == [7, 8] and vectors[1].min() == 1
        arrays = [*vectors, *rows, constant]
        assert not any(np.shares_memory(*pair) for pair in itertools.combinations([x, *arrays], 2))
        for array in arrays:
            array[:] = -1


def test_large_results_are_not_copied():
    program = weld.compile("|x: vec[f64]| {x, map(x, |e| e + 1.0), {map(x, |e| -e), 1}}")
    same, more, (negated, _) = program(np.ones(100_000))
    handler_of = np._core.multiarray.get_handler_name
    assert [handler_of(array) == "weld" for array in (same, more, negated)] == [False, True, True]


def test_nothing_keeps_an_argument():
    x = np.ones(5)
    alive, result = weakref.ref(x), through("vec[f64]", x)
    del x
    gc.collect()
    assert alive() is None and result.sum() == 5


NO_TEXTS = pa.Array.from_buffers(pa.string(), 0, [None, None, pa.py_buffer(b"")])
NO_LISTS = pa.Array.from_buffers(
    pa.list_(pa.string()), 0, [None, pa.py_buffer(b"stale")[:0]], children=[NO_TEXTS]
)


@pytest.mark.parametrize(
    ("type", "data", "expected"),
    [
        ("vec[i64]", pa.array([1, 2, 3])[1:], [2, 3]),
        ("vec[bool]", pa.array([True, False]), [True, False]),
        ("vec[str]", pa.array(["a", "b", "a"]).dictionary_encode(), ["a", "b", "a"]),
        ("vec[str]", pa.array([], pa.string()), []),
        ("vec[vec[str]]", pa.ListArray.from_arrays([0, 0], NO_TEXTS), [[]]),
        ("vec[vec[vec[str]]]", pa.ListArray.from_arrays([0, 0], NO_LISTS), [[]]),
        (
            "vec[{bool, str}]",
            pa.DictionaryArray.from_arrays(pa.nulls(1, pa.int8()), NO_TEXTS),
            [(False, "")],
        ),
        ("vec[str]", pa.chunked_array([["a"], [], ["b", "c"]]), ["a", "b", "c"]),
        ("vec[f64]", pa.chunked_array([], pa.float64()), []),
        ("vec[{bool, i64}]", pa.array([None, 2]), [(False, 0), (True, 2)]),
        ("vec[vec[{bool, i64}]]", pa.array([[None], [1]]), [[(False, 0)], [(True, 1)]]),
        ("vec[{bool, i64}]", pa.table({"a": [False], "b": [2]}), [(False, 2)]),
        ("vec[{str, {bool, i64}}]", pa.table({"a": ["x"], "b": [5]}), [("x", (True, 5))]),
        ("{vec[str], vec[i64]}", (pa.array(["a"]), pa.chunked_array([[1], [2]])), (["a"], [1, 2])),
    ],
)
def test_arrow(type, data, expected):
    assert plain(through(type, data)) == expected


def test_chunks_are_no_part_of_the_program():
    count = weld.compile("|words: vec[str]| sum(map(words, |word| len(word)))")
    assert count(pa.chunked_array([["ab"]] * 2)) == 4
    compiles = weld.stats()["compiles"]
    assert count(pa.chunked_array([["ab"]] * 50)) == 100
    assert weld.stats()["compiles"] == compiles


def test_failing_and_spent_arrow_sources():
    def batches():
        yield pa.record_batch({"a": [1]})
        raise ValueError("the disk is gone")

    with raises(OSError, "the disk is gone"):
        through("vec[{i64}]", pa.RecordBatchReader.from_batches(pa.schema({"a": "i8"}), batches()))

    class Once:
        capsules = pa.array([1]).__arrow_c_array__()

        def __arrow_c_array__(self):
            return self.capsules

    assert through("vec[i64]", Once()).tolist() == [1]
    with raises(ValueError, "released"):
        through("vec[i64]", Once())


def test_a_stream_may_run_python_on_its_own_threads(run_python):
    script = """
import faulthandler, pyarrow as pa, pyarrow.dataset, weld
faulthandler.dump_traceback_later(60, exit=True)
batches = (pa.record_batch({"a": [number]}) for number in range(50))
scanner = pa.dataset.Scanner.from_batches(batches, schema=pa.schema({"a": "i8"}))
print(weld.compile("|rows: vec[{i64}]| len(rows)")(scanner.to_reader()))
"""
    assert run_python(script) == "50\n"


def test_pyarrow_is_not_imported(run_python):
    script = (
        "import sys, weld; weld.compile('|v: vec[i8]| v')([1]); print('pyarrow' in sys.modules)"
    )
    assert run_python(script) == "False\n"


def test_compile_errors():
    with raises(weld.CompileError, "<program>:1:"):
        weld.compile("|x: i32| x + 1L")
    for text in ["appender[i32]", "|b: appender[i32]| result(b)"]:
        with raises(weld.CompileError, "a builder"):
            weld.compile(text)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("lookup([1], x + 1L)", IndexError),
        ("1L / x", ZeroDivisionError),
        ("lookup(result(dictmerger[i64, i64, +]), x)", KeyError),
        ("assert(x > 0L)", weld.RunError),
    ],
)
def test_run_errors(body, error):
    with pytest.raises(error) as raised:
        weld.compile(f"|x: i64| {body}")(0)
    assert isinstance(raised.value, weld.RunError)
    assert "\n --> <program>:1:" in str(pickle.loads(pickle.dumps(raised.value)))


def test_memory_limit():
    count = weld.compile("|n: i64| map(rangeiter(0L, n, 1L), |i| i)")
    weld.configure(memory_limit=1 << 20)
    with pytest.raises(MemoryError):
        count(1 << 20)
    assert count(3).tolist() == [0, 1, 2]


def test_deep_and_huge_values():
    with raises(weld.UnsupportedError, "nested more than 64"):
        through("vec[" * 2000 + "i8" + "]" * 2000, [])
    with pytest.raises(weld.CompileError):
        weld.compile("(" * 100_000 + "1" + ")" * 100_000)
    endless = []
    endless.append(endless)
    with raises(TypeError, "x[0][0] has type i8"):
        through("vec[vec[i8]]", endless)

    shared = [1]
    for _ in range(62):
        shared = [shared, shared]
    assert weld.compile(f"|x: {'vec[' * 63}i8{']' * 63}| len(x)")(shared) == 2
    with pytest.raises(MemoryError):
        through(f"dict[i8, {'vec[' * 61}i8{']' * 61}]", {0: shared[0][0]})
    for type, shape in [("vec[f64]", (1 << 50,)), ("vec[vec[f64]]", (1 << 50, 0))]:
        with pytest.raises(MemoryError):
            through(type, np.broadcast_to(1.0, shape))

    nested = pa.int8()
    for _ in range(100):
        nested = pa.list_(nested)
    with raises(ValueError, "more than 64 levels"):
        through("vec[i8]", pa.chunked_array([], nested))


def test_counts_in_stats():
    program, before = weld.compile("|x: i16| x * 41si"), weld.stats()
    assert [program(x) for x in range(3)] == [0, 41, 82]
    counts = {name: count - before[name] for name, count in weld.stats().items()}
    assert counts == {"compiles": 1, "runs": 3, "fallbacks": 0, "parallel_loops": 0}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_fork():
    dot, x = weld.compile(DOT), np.ones(500_000)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda k: dot(x, x * k), range(8))) == [k * x.size for k in range(8)]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(dot(x, x) != x.size)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_ctrl_c_stops_an_endless_run(run_python):
    """The signal comes from a thread, which can only send it if the run has released the GIL."""
    script = """
import os, signal, threading, time, weld

def interrupt():
    while weld.stats()["runs"] == 0:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
endless = weld.compile("|x: i64| iterate(x, |x| {x * 3L, x != 0L})")
threading.Thread(target=interrupt).start()
try:
    endless(1)
except KeyboardInterrupt:
    print("stopped", endless(0))
"""
    assert run_python(script) == "stopped 0\n"


def test_huge_programs_and_results_are_refused():
    doubling = "let x = [x, x];" * 60
    with pytest.raises(MemoryError):
        weld.compile(f"|x: i64| {doubling} x")(3)
    for text in [
        "(" * 10**6,
        "|x: i8| x" + " + x" * 10**6,
        "|x: i8|" + "let x = {x, x};" * 60 + "x",
    ]:
        with pytest.raises(weld.CompileError, match="the limit is"):
            weld.compile(text)


def test_an_empty_cache_dir_is_none(tmp_path, monkeypatch):
    monkeypatch.setenv("WELD_CACHE_DIR", str(tmp_path / "cache"))
    weld.configure(cache_dir="")
    monkeypatch.delenv("WELD_CACHE_DIR")
    assert weld.compile("|x: i8| x * 19c")(1) == 19
    assert not list(tmp_path.iterdir())
