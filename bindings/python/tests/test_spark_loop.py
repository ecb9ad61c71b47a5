"""`weld.loop`, here and on Spark."""

import re
import runpy
import signal
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pyspark import SparkConf
from pyspark.sql import functions
from same_frames import assert_same
from spark_tables import kill_an_executor, on_spark, table

import weld
import weld.spark
from weld._cluster import costs, store

EXAMPLES = Path(__file__).parents[3] / "examples/python/iterative"


def example(name):
    return runpy.run_path(EXAMPLES / f"{name}.py")


def caches_of(spark):
    folder = Path(spark.conf.get("spark.local.dir"))
    return sorted(folder.rglob("weld-cache-*"))


def with_mishap(monkeypatch, mishap):
    """It happens before the third iteration of the next loop."""
    loop = weld.loop

    def disturbed(initial, condition, body, **options):
        asked = []

        def asking(state):
            asked.append(len(asked) == 2 and mishap())
            return condition(state)

        result = loop(initial, asking, body, **options)
        assert len(asked) > 3
        return result

    disturbed.explain = loop.explain
    monkeypatch.setattr(weld, "loop", disturbed)


RUNS = {
    "logistic": lambda own, *tables: own["train"](*tables, rounds=4),
    "clusters": lambda own, points: own["centers_of"](points, np.eye(3, 2), rounds=4),
    "pagerank": lambda own, links: own["ranks_of"](links, own["PAGES"], 1e-3),
}


@pytest.mark.parametrize("name", RUNS)
def test_example_survives_a_killed_executor(name, spark, monkeypatch):
    own = example(name)
    frames = own["tables"](20_000)
    want = RUNS[name](own, *frames)
    assert weld.loop.explain().endswith("on this machine")
    with_mishap(monkeypatch, lambda: kill_an_executor(spark))
    assert_same(RUNS[name](own, *(table(spark, it) for it in frames)), want, 1e-9)


def test_examples_find_what_their_data_holds(capsys):
    for name in RUNS:
        own = example(name)
        own["main"](*own["tables"]())
    weights, *centers, ranks = capsys.readouterr().out.splitlines()
    assert re.match(r"weights \[ 1\.9\d? +-0\.9\d +0\.[45]\d? +-?0\.0?\d? *\]", weights)
    assert re.findall(r"\d\.\d?", "".join(centers)) == ["0.", "0.", "8.", "1.", "3.", "9."]
    assert ranks.startswith("{0: ")


@pytest.fixture(scope="module")
def numbers(spark):
    return on_spark(spark, pd.DataFrame({"x": np.arange(20_000.0), "k": np.arange(20_000) % 4}))


def mean_of_even(t, rounds=4, **options):
    """Its preparation is in the body."""

    def halve_the_gap(state):
        x = t[t.k % 2 == 0].x.to_numpy()
        gaps = x - state["mean"]
        mean = state["mean"] + gaps.sum() / len(x) / 2
        return {"mean": mean, "loss": (gaps * gaps).mean(), "done": state["done"] + 1}

    start = {"mean": 0.0, "done": 0}
    last = weld.loop(start, lambda state: state["done"] < rounds, halve_the_gap, **options)
    assert last["mean"] == pytest.approx(9999 * (1 - 0.5**rounds))


def test_prepares_once_and_then_takes_one_pass_without_compiling(spark, numbers):
    prepared = spark.sparkContext.accumulator(0)

    def counting(batches):
        for batch in batches:
            prepared.add(batch.num_rows)
            yield batch

    # A cache that moves may reach an executor that has compiled nothing yet.
    counted = weld.spark.table(numbers.mapInArrow(counting, numbers.schema))
    mean_of_even(counted, 5, partitions=2)
    assert prepared.value == 20_000
    lines = weld.loop.explain().splitlines()
    # The first also counts the rows.
    assert lines[1] == "passes over the data: 2 in the first, 4 after it"
    assert re.fullmatch(r"compilations: [1-9]\d* in the first, 0 after it", lines[2])
    assert lines[3].startswith("cache of 10,000 rows")
    assert not caches_of(spark)


def test_inner_loops_share_a_cache(spark, numbers):
    t = weld.spark.table(numbers)
    weld.loop(0, lambda done: done < 2, lambda done: mean_of_even(t, 1) or done + 1)
    lines = weld.loop.explain().splitlines()
    [cache] = (line for line in lines if line.startswith("cache of"))
    assert cache.endswith("2 partitions prepared")
    assert not caches_of(spark)


def test_a_tree_has_the_given_shape(numbers):
    mean_of_even(weld.spark.table(numbers), 2, partitions=5, fan_in=2)
    assert "5 partitions, fan-in 2, as given" in weld.loop.explain()


def test_least_cost_moves_a_small_table_to_one_core(numbers):
    mean_of_even(weld.spark.table(numbers), objective="cost")
    assert "1 partition, fan-in 2, for least cost" in weld.loop.explain()


def test_lost_files_are_made_again(spark, numbers, monkeypatch):
    def remove_files():
        files = [file for cache in caches_of(spark) for file in cache.glob("*/0")]
        assert files
        files[0].unlink()

    with_mishap(monkeypatch, remove_files)
    mean_of_even(weld.spark.table(numbers), 6, partitions=2)
    assert not caches_of(spark)


def test_a_worker_maps_a_file_again_that_another_has_made_anew(tmp_path):
    folder, kept = store.Folder(str(tmp_path), 1, 0.0, []), [(1, lambda base: [base + 1])]
    store._save(tmp_path / "0", np.zeros(5000))
    [[_, first]] = folder.read(kept, [])
    store._remove(tmp_path / "0-1")
    store._save(tmp_path / "0-1", np.ones(5000))
    [[_, second]] = folder.read(kept, [])
    is_new = second is not first  # Showing the first would read its lost pages.
    assert is_new and second.sum() == 5000


@pytest.mark.parametrize(("cpus", "tasks"), [("2", 1), ("0.1", 30)])
def test_a_task_may_take_part_of_a_core(cpus, tasks):
    settings = SparkConf(loadDefaults=False).set("spark.task.cpus", cpus)
    assert costs.cores_of(SimpleNamespace(getConf=lambda: settings, defaultParallelism=3)) == tasks


def test_a_failure_removes_the_cache(spark, numbers):
    t, seen = weld.spark.table(numbers), []

    def look_up(table):
        seen.extend(caches_of(spark))
        return np.ones(len(table) - 1) * table[t.k].sum()

    with pytest.raises(IndexError):
        weld.loop(np.ones(4), lambda _: True, look_up)
    assert seen and not caches_of(spark)


def test_an_interrupt_cancels_the_job(spark):
    endless = weld.spark.table(spark.range(0, 10**15, 1, 1).where("hash(id) = id / 3 + 0.1")).id
    tracker, main = spark.sparkContext.statusTracker(), threading.get_ident()

    running = []

    def interrupt():
        while not running:
            time.sleep(0.05)
            running.extend(tracker.getActiveJobsIds())
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            weld.loop(0.0, lambda _: True, lambda mean: (endless - mean).mean())
        assert tracker.getJobInfo(running[0]).status == "FAILED"
    finally:
        spark.sparkContext.cancelAllJobs()


def test_a_grouping_by_the_state(spark, numbers):
    def split(t):
        def step(state):
            means = t.x.groupby(t.x > state[0]).mean()
            return weld.evaluate(means).mean(), state[1] + 1

        return weld.loop((10.0, 0), lambda state: state[1] < 3, step)[0]

    assert split(weld.spark.table(numbers)) == split(numbers.toArrow().to_pandas())


def test_the_state_is_local(spark):
    ids = weld.spark.table(spark.range(3).select(functions.col("id"))).id
    with pytest.raises(weld.UnsupportedError, match="lies on the driver"):
        weld.loop(0, lambda _: True, lambda state: ids + state)


def test_shows_progress_when_asked(capsys):
    assert weld.loop(1, lambda it: it < 100, lambda it: it * 2) == 128
    assert capsys.readouterr().err == ""
    weld.loop(1, lambda it: it < 100, lambda it: it * 2, progress=True)
    assert capsys.readouterr().err.startswith("\riteration 7: ")


def test_a_local_loop_compiles_once():
    x, counts = weld.array(np.arange(100_000.0)) * 3, []

    def is_open(state):
        counts.append(weld.stats()["compiles"])
        return len(counts) < 6

    data = np.asarray(x)
    weld.loop(np.float64(0), is_open, lambda mean: mean + np.sin(data - mean).mean())
    assert counts[0] < counts[1] == counts[-1]


@pytest.mark.parametrize("option", [{"objective": "speed"}, {"partitions": 0}, {"fan_in": 1}])
def test_refuses_an_option(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        weld.loop(0, bool, abs, **option)
