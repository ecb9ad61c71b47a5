"""Plain loops and row functions on Spark."""

import math
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from same_frames import assert_same
from spark_tables import fatal_table, table

import weld

EXAMPLES = Path(__file__).parents[3] / "examples/python"
SCALE = 2.0


@pytest.fixture(scope="module")
def local():
    rng = np.random.default_rng(2)
    lines = [" ".join(rng.choice(["a", "b", "ç", "dd"], rng.integers(0, 5))) for _ in range(3000)]
    points = rng.choice([[0, 0], [8, 1]], 3000) + rng.normal(size=(3000, 2))
    return {"line": lines, "x": rng.normal(size=3000), "k": rng.integers(0, 5, 3000), "p": points}


@pytest.fixture(scope="module")
def remote(spark, local):
    return table(spark, pd.DataFrame({**local, "p": list(local["p"])}))


def test_word_count(local, remote):
    word_count = runpy.run_path(EXAMPLES / "word_count.py")["word_count"]
    counts, want = word_count(remote.line), word_count(local["line"])
    assert repr(counts) == "<distributed dict>"
    assert counts.collect() == want
    assert dict(counts.to_spark().select("key", "value").collect()) == want


def test_word_count_survives_nulls_and_a_killed_executor(spark, local, tmp_path):
    word_count = runpy.run_path(EXAMPLES / "word_count.py")["word_count"]
    lines = pd.DataFrame({"line": ["the first", None, *local["line"]]})
    counts = word_count(fatal_table(spark, lines, tmp_path, 1).line.dropna()).collect()
    assert (tmp_path / "killed").exists()
    assert counts == word_count(lines.line.dropna().tolist())


def test_kmeans(local, remote):
    kmeans, guesses = runpy.run_path(EXAMPLES / "kmeans.py")["kmeans"], local["p"][:2]
    assert_same(kmeans(remote.p, guesses, 3), kmeans(local["p"], guesses, 3), 1e-9)


def scaled(x):
    return SCALE * x


def scalars(x, k):
    total, least, its_key, is_seen = 10, math.inf, -1, False
    counts = [1] * 5
    for value, key in zip(x, k):  # noqa: B905
        total += scaled(value)
        counts[key] += 1
        if value < least:
            least, its_key = value, key
        if value > 3:
            is_seen = True
    return float(total / len(x)), float(least), int(its_key), is_seen, counts


def rows(x, k):
    out = np.zeros(len(x))
    for i in range(len(x)):
        out[i] = x[i] if k[i] else 1.0
    return float(sum(value * value for value in out if value > 0))


def keyed(x, k):
    largest = {}
    for i, value in enumerate(x):
        key = (k[i], value > 0)
        largest[key] = max(largest.get(key, -9.0), value)
    return float(sum(value for key, value in largest.items() if key[1])), len({key for key in k})


def means(x, k):
    sums, counts = {}, Counter(k)
    for i in range(len(x)):
        sums[k[i]] = sums.get(k[i], 0.0) + x[i]
    mean = {key: sums[key] / counts[key] for key in sums}
    return float(mean[2]), set(k) == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("function", [scalars, rows, keyed, means])
def test_gives_the_local_answer(function, local, remote):
    want = function(local["x"], local["k"])
    assert_same(weld.jit(function)(remote.x, remote.k), want, 1e-9)


def test_adds_up_rows_and_compares_texts(local, remote):
    def totals(points, lines):
        total = np.zeros(2)
        for point in points:
            total += point
        return total, max(lines)

    assert_same(weld.jit(totals)(remote.p, remote.line), totals(local["p"], local["line"]), 1e-9)


def test_fills_the_callers_counter_and_sees_nulls(spark):
    @weld.jit
    def count(lines, counts):
        for line in lines:
            counts["none" if line is None else line] += 1

    counts = Counter(a=5)
    count(table(spark, pd.DataFrame({"line": ["a", None, "b", "a"]})).line, counts)
    assert counts == {"a": 7, "b": 1, "none": 1}


def recurrence(x):
    level = 0.0
    for value in x:
        level = 0.9 * level + value
    return level


def search(x):
    for value in x:
        if value > 1:
            return value


def neighbours(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i] * x[i - 1]
    return total


def last(x):
    seen = 0.0
    for value in x:
        seen = value
    return seen


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (recurrence, "`level`(?s:.*)for value in x"),
        (search, "may end at some row"),
        (neighbours, "another row"),
        (last, "`seen` depends on the order"),
    ],
)
def test_refuses_what_follows_the_order(function, message, remote):
    with pytest.raises(weld.UnsupportedError, match=message):
        weld.jit(function)(remote.x)


def price(amount, units):
    return None if units == 0 else scaled(amount) / units


def initial(name: str | None, count: int) -> str:
    return "?" if name is None else name[:count].upper()


def next_one(number: int):
    return number + 1


def test_udf_has_sqls_nulls(spark):
    given = [(3.0, 2, "ann"), (None, 1, None), (1.0, 0, "żo"), (1.0, None, "")]
    data = spark.createDataFrame(given, "amount double, units tinyint, name string").coalesce(1)
    spark.udf.register("initial", weld.spark.udf(initial))
    data = data.withColumn("price", weld.spark.udf(price)("amount", "units"))
    data = data.withColumn("next", weld.spark.udf(next_one)(data.units + 125))
    data = data.selectExpr("price", "initial(name, 2) as initial", "next")
    assert data.dtypes == [("price", "double"), ("initial", "string"), ("next", "bigint")]
    assert data.collect() == [(3, "AN", 128), (None, "?", 127), (None, "ŻO", 126), (None, "", None)]


def test_udf_refuses_code_before_it_runs():
    with pytest.raises(weld.UnsupportedError, match="open"):
        weld.spark.udf(lambda x: open(x))


def test_udf_does_not_write_a_number_as_text(spark):
    with pytest.raises(Exception, match="gives int64, and not string"):
        spark.range(0, 1, 1, 1).select(weld.spark.udf(next_one, "string")("id")).collect()
