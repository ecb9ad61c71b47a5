"""Fused pandas in its process: threads, forks, signals, limits, and other libraries' versions."""

import gc
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from random_pipelines import quietly
from same_frames import assert_same
from test_lazy_frames import SHOPS, sales

import weld


def test_a_long_chain_fits_the_stack_of_a_thread(compile_everything):
    def chain(series, rounds):
        return series if rounds == 0 else chain(chain(series + 1, rounds - 1), rounds - 1)

    old = threading.stack_size(4 << 20)
    try:
        with ThreadPoolExecutor(1) as pool:
            got = pool.submit(weld.fuse(chain), sales()["count"], 10).result()
    finally:
        threading.stack_size(old)
    assert_same(got, sales()["count"] + 1023)


def test_thousands_of_columns(compile_everything):
    def work(df):
        df["total"] = df["c0"] + df["c1999"]
        return (
            df[df["total"] > 0],
            df.sum().to_frame().T,
            df.groupby("c1").max(),
            df.dropna().head(),
        )

    df = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2000))).add_prefix("c")
    with quietly():
        pd.testing.assert_frame_equal(*(pd.concat(it(df.copy())) for it in (weld.fuse(work), work)))


def test_many_aggregates_run_in_stages(compile_everything):
    def work(df):
        kept = df[df["c2"] > 0]
        return kept.std(), kept.groupby("k").agg(["mean", "median", "first"]), df.groupby("k").var()

    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(200, 70))).add_prefix("c").mask(lambda it: it > 1.5)
    df = df.astype({"c5": "f4", "c9": "Float64"}).assign(k=rng.choice([0.5, 2.0, np.nan], 200))
    before = weld.stats()
    assert_same(weld.fuse(work)(df), work(df), 1e-6)
    assert weld.stats()["fallbacks"] == before["fallbacks"]


def totals(df):
    df["total"] = df["price"] * df["count"]
    return df[df["total"] > 1].merge(SHOPS, on="shop").groupby("item")["total"].sum()


def test_threads_share_a_frame(compile_everything):
    fused, df = weld.fuse(totals), sales()
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: fused(df.copy(deep=False)), range(40)):
            assert_same(got, totals(sales()), 1e-12)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_with_work_pending(compile_everything):
    def work(df):
        df["twice"] = df["count"] * 2
        if (child := os.fork()) == 0:
            os._exit(int(totals(df).sum() + df["twice"].sum()) % 256)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert weld.fuse(work)(sales()) == work(sales())


def crossed(df, other):
    df["twice"] = df["count"] * 2
    return df.merge(other, on="key")


def test_the_memory_limit_leaves_the_frame_whole():
    df = pd.DataFrame({"key": 0, "count": np.arange(3000)})
    weld.configure(min_elements=0, memory_limit=1 << 20)
    with pytest.raises(MemoryError):
        weld.fuse(crossed)(df, df.copy())
    assert_same(df, pd.DataFrame({"key": 0, "count": np.arange(3000)}))
    assert_same(weld.fuse(totals)(sales()), totals(sales()), 1e-12)


def test_the_memory_limit_holds_for_a_join_under_a_fragment():
    df = weld.frame(pd.DataFrame({"key": np.arange(500_000) * 7919, "count": 1}))
    joined = df.merge(df, on="key")["count_y"].to_numpy()
    weld.configure(min_elements=0, memory_limit=1 << 20)
    with pytest.raises(MemoryError):
        weld.fragment("|v| sum(v)", joined)


def test_ctrl_c_stops_a_run(compile_everything):
    def endless(df):
        pairs = df.merge(df, on="key").merge(df, on="key")
        return np.sin(pairs["count_x"] * pairs["count_y"] + pairs["count"]).sum()

    df = pd.DataFrame({"key": 0, "count": np.arange(10_000)})
    weld.configure(memory_limit=1 << 30)
    timer = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            weld.fuse(endless)(df)
    finally:
        timer.cancel()
    assert_same(weld.fuse(totals)(sales()), totals(sales()), 1e-12)


@pytest.mark.parametrize("min_elements", [1, 0])
@pytest.mark.parametrize("wrap", [weld.fuse, lambda it: lambda df: it(weld.frame(df)).to_pandas()])
def test_nothing_outlives_a_call(wrap, min_elements):
    weld.configure(min_elements=min_elements)
    function, counts = wrap(totals), []
    for _ in range(3):
        for _ in range(10):
            df = sales()
            memory = weakref.ref(df["price"].to_numpy().base)
            function(df)
        del df
        assert memory() is None
        gc.collect()
        # pandas keeps some hundred dead references for each block.
        counts.append(sum(type(it) is not weakref.ref for it in gc.get_objects()))
    assert counts[2] - counts[1] < 10


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd, weld
weld.configure(min_elements=0)

def work(df):
    df["kind"] = "all"
    kept = df[df["n"] > 1]
    return kept, kept["name"].str.upper(), kept.groupby("name")["n"].sum().reset_index()

def make():
    return pd.DataFrame({"name": ["a", "b", None, "b"], "n": [1, 2, 3, 4]})

for results in (weld.fuse(work)(make()), weld.evaluate(work(weld.frame(make())))):
    for got, want in zip(results, work(make())):
        pd.testing.assert_frame_equal(pd.DataFrame(got), pd.DataFrame(want))
print(weld.stats()["runs"] > 0)
"""


def test_pandas_without_pyarrow(run_python):
    assert run_python(WITHOUT_PYARROW) == "True\n"


def test_another_major_version_falls_back(run_python):
    script = """
import pandas as pd, weld
pd.__version__ = "2.3.0"
weld.configure(min_elements=0)

@weld.fuse
def work(df):
    df["m"] = df["n"] * 2
    return df[df["m"] > 2]["m"].sum()

print(work(pd.DataFrame({"n": [1, 2, 3]})), weld.stats()["runs"])
"""
    assert run_python(script) == "10 0\n"
