"""The decorator: what it takes, what it says, and when it compiles."""

import functools
import gc
import inspect
import linecache
import pickle
import sys
import weakref

import numpy as np
import pytest
from fusing import assert_alike, check, floats

import weld


@weld.fuse
def scaled(x, by=2, *, plus=0):
    """Scales."""
    return x * by + plus


class Model:
    weight = 3

    @weld.fuse
    def apply(self, x):
        return x * self.weight

    @weld.fuse
    @classmethod
    def of_class(cls, x):
        return x * cls.weight

    @staticmethod
    @weld.fuse
    def alone(x):
        return x * 3


def counts_of(function, *args):
    before = weld.stats()
    function(*args)
    return {name: count - before[name] for name, count in weld.stats().items()}


def test_it_looks_like_the_function():
    assert (scaled.__name__, scaled.__doc__) == ("scaled", "Scales.")
    assert str(inspect.signature(scaled)) == "(x, by=2, *, plus=0)"
    assert str(inspect.signature(Model().apply)) == "(x)"


def test_functions_methods_and_lambdas_run_compiled():
    weld.configure(min_elements=0)
    x, model = floats(), Model()
    first, second = (lambda x: x * 4), (lambda x: x * 3)
    for function in (model.apply, Model.of_class, model.alone, weld.fuse(second)):
        assert_alike(function(x), x * 3)
        assert counts_of(function, x)["runs"] == 1
    assert_alike(weld.fuse(first)(x), x * 4)
    assert_alike(scaled(by=3, x=x, plus=1), x * 3 + 1)


def test_it_pickles():
    assert pickle.loads(pickle.dumps(scaled)) is scaled
    for function in (weld.fuse(floats), Model().apply):
        assert_alike(pickle.loads(pickle.dumps(function))(5), function(5))


def test_a_fused_callee_joins_its_caller():
    check(lambda x: scaled(scaled(x), plus=1).sum(), floats(), runs=1)


def test_cells_and_defaults_are_read_on_every_call():
    weld.configure(min_elements=0)
    gain = 2

    def amplify(x, offset=0):
        return x * gain + offset

    fused, x = weld.fuse(amplify), floats()
    assert_alike(fused(x), x * 2)
    gain, amplify.__defaults__ = 5, (1,)
    assert_alike(fused(x), x * 5 + 1)


def defined(source, path, known_as=None):
    if known_as:
        linecache.cache[path] = (0, None, known_as.splitlines(keepends=True), path)
    names = {}
    # A notebook compiles each statement of a cell alone.
    for index, statement in enumerate(source.splitlines()):
        exec(compile("\n" * index + statement, path, "exec"), names)
    return weld.fuse(names["f"])


CELL = "import numpy as np\ndef f(x): return np.sqrt(x + 2)\n"


def test_a_cell_of_a_notebook_has_source():
    weld.configure(min_elements=0)
    assert counts_of(defined(CELL, "<cell 1>", CELL), floats())["runs"] == 1


def needs(version, source):
    return pytest.param(source, marks=pytest.mark.skipif(sys.version_info < version, reason="new"))


@pytest.mark.parametrize(
    "source",
    [
        "[f] = [lambda x: x * k for k in [2]]",
        "def make(k):\n global f\n def f(x): return x * k\nmake(2)",
        needs((3, 12), "def f[T](x: T): return x * len([T, T])"),
        needs((3, 12), "class C[T]:\n def m(self, x): return x * 2\nf = C().m"),
        needs((3, 12), "class C[T]:\n def m[U](self, x): return x * len([T, U])\nf = C().m"),
    ],
)
def test_a_scope_may_be_missing_from_the_name(source, tmp_path):
    (tmp_path / "module.py").write_text(source)
    names = {}
    exec(compile(source, tmp_path / "module.py", "exec"), names)
    check(names["f"], floats(), runs=1)


@pytest.mark.parametrize("known_as", [None, CELL.replace("2", "3")])
def test_without_its_true_source_a_function_runs_as_it_is(known_as):
    weld.configure(min_elements=0)
    function, x = defined(CELL, f"<cell {bool(known_as)}>", known_as), floats()
    with pytest.warns(weld.NotFusedWarning, match="source") as warned:
        for _ in range(2):
            assert_alike(function(x), np.sqrt(x + 2))
    assert len(warned) == 1


def test_explain_names_lines_and_reasons_and_changes_nothing():
    def spectrum(x):
        x -= x.mean()
        power = np.abs(np.fft.rfft(x))
        return power / power.max()

    x = floats()
    first = spectrum.__code__.co_firstlineno
    assert weld.fuse(spectrum).explain(x).splitlines() == [
        "fused: 2 operations in 2 loops",
        f"  test_fuse.py:{first + 1}  x -= x.mean()  # mean, subtract",
        "fallback: the function is not compiled",
        f"  test_fuse.py:{first + 2}  power = np.abs(np.fft.rfft(x))  # rfft",
        "fallback: an array of type complex128 is not compiled",
        f"  test_fuse.py:{first + 2}  power = np.abs(np.fft.rfft(x))  # absolute",
        "fused: 2 operations in 2 loops",
        f"  test_fuse.py:{first + 3}  return power / power.max()  # max, divide",
    ]
    assert_alike(x, floats())
    assert "multiply" in Model().apply.explain(x)


def test_small_work_stays_in_numpy_and_large_work_is_compiled_at_once():
    def wave(x):
        return np.sin(x) * np.cos(x) + np.sin(2 * x)

    assert counts_of(weld.fuse(wave), floats(100)) == dict.fromkeys(weld.stats(), 0)
    assert counts_of(weld.fuse(wave), floats(10_000))["runs"] == 0
    assert counts_of(weld.fuse(wave), floats(4_000_000))["runs"] == 1


def test_a_long_loop_compiles_a_few_programs():
    def relax(x, steps):
        for _ in range(steps):
            mean = x.mean()
            x = 0.5 * (x + mean)
        return x

    weld.configure(min_elements=0)
    assert counts_of(weld.fuse(relax), floats(), 1000)["compiles"] <= 4
    check(relax, floats(), 1000)


def test_nothing_is_kept_after_a_call():
    weld.configure(min_elements=0)
    x = floats()
    result = scaled(x)[::2]
    references = [weakref.ref(x), weakref.ref(result.base)]
    del x
    assert references[0]() is None
    del result
    assert references[1]() is None

    def cyclic(x):
        return fused

    fused = weld.fuse(cyclic)
    reference = weakref.ref(fused)
    fused(1)
    del cyclic
    fused = None
    gc.collect()
    assert reference() is None


def test_the_memory_limit_is_an_error_that_changes_nothing():
    weld.configure(min_elements=0, memory_limit=1 << 20)
    x = floats(1_000_000)
    with pytest.raises(MemoryError, match="limit"):
        scaled(x)
    assert_alike(scaled(x[:10]), x[:10] * 2)


INTERRUPTED = """
import os, signal, threading
import numpy as np, weld

@weld.fuse
def endless(x):
    return np.sin(x - x[:, None]).sum()

# It can run only if the run has let go of the GIL.
def interrupt():
    while weld.stats()["runs"] == 0:
        pass
    os.kill(os.getpid(), signal.SIGINT)

# A job in the background starts with it ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt).start()
try:
    endless(np.ones(1_000_000))
except KeyboardInterrupt:
    print(endless(np.ones(10)))
"""


def test_ctrl_c_stops_a_run(run_python):
    assert run_python(INTERRUPTED) == "0.0\n"


def test_it_binds_only_as_the_function_would():
    class Holder:
        bound = weld.fuse(Model().apply.__wrapped__)
        again = weld.fuse(Model().apply)
        root = weld.fuse(np.sqrt)

        @weld.fuse
        def __class_getitem__(cls, key):
            return cls, key

        @weld.fuse
        def documented(self):
            """Said."""

    assert (Holder().bound(2), Holder().root(4), Holder[1]) == (6, 2, (Holder, 1))
    assert Holder().again(2) == 6
    assert Holder().documented.__doc__ == "Said."
    assert "multiply" in weld.fuse(lambda self: self * 2).explain(self=floats())


def test_a_coroutine_is_still_one():
    async def answer():
        return 42

    assert inspect.iscoroutinefunction(weld.fuse(answer))
    assert not inspect.iscoroutinefunction(scaled)


def test_a_decorator_of_numpys_does_not_get_numpy_rewritten():
    @weld.fuse
    @np.errstate(all="ignore")
    def slopes(x):
        return np.gradient(x / 0)

    assert "fallback: the function is not compiled" in slopes.explain(floats())


def test_a_partial_fuses_as_its_function_does():
    shifted = functools.partial(scaled, by=3, plus=1)
    applied = functools.partial(Model().apply, floats())
    check(shifted, floats(), runs=1)
    check(lambda x: shifted(x + 1, plus=2) + applied(), floats(), runs=1, fallbacks=0)
