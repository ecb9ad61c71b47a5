"""NumPy's and pandas' operations on Spark give what they give on one machine."""

import uuid

import numpy as np
import pandas as pd
import pytest
import scipy.special
from pyspark.ml.linalg import Vectors
from same_frames import assert_same
from spark_tables import on_spark, table

import weld

ROWS = 6000


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "store": rng.integers(0, 7, ROWS),
            "units": rng.integers(-5, 100, ROWS, np.int8),
            "price": rng.normal(1e6, 3, ROWS),
            "weight": rng.random(ROWS, np.float32),
            "is_paid": rng.random(ROWS) < 0.3,
            "name": rng.choice(["ann b", "bo", "{} '\"\\", "żo"], ROWS),
            "day": np.datetime64("2024-01-01", "us") + rng.integers(0, 400, ROWS) * 86400_000_000,
            "features": list(rng.normal(size=(ROWS, 3))),
        }
    )
    for label in ("price", "name", "day"):
        frame[label] = frame[label].mask(rng.random(ROWS) < 0.1)
    # Only its last partition has a null.
    frame["age"] = frame.store.mask(frame.id > ROWS - 9)
    return frame


@pytest.fixture(scope="module")
def remote(spark, orders):
    return table(spark, orders.astype({"age": "Int64"}))


STORES = pd.DataFrame({"store": [0, 1, 2, 3, 3, 9], "region": list("nnsew") + [None]})
W = np.array([0.5, -1.0, 2.0])


def reductions_of_columns(t):
    p, u = t.price, t["units"]
    return [
        *(p.sum(), p.mean(), p.var(), p.std(ddof=0), p.min(), p.max(), p.count()),
        *(p.mean(skipna=False), p.max(skipna=False), np.sum(p), np.var(p), np.mean(p.to_numpy())),
        *(u.sum(), u.mean(), (u > 200).any(), t.is_paid.sum(), t.is_paid.mean(), t.weight.sum()),
        *(np.average(u, weights=t.weight), p[u > 200].sum(), p[u > 97].max(), u.max()),
        *(t.name.min(), t.day.max(), len(t), t[["price", "units"]].mean(), p.agg(["min", "max"])),
    ]


def reductions_of_a_matrix(t):
    x, y = np.stack(t["features"]), t.weight.to_numpy()
    nearest = np.argmax(x, axis=1)
    totals = np.ones((3, 3))
    np.add.at(totals, nearest, x)
    return [
        *(x.T @ x, y @ x, x.T.dot(y), np.einsum("ij,ik->jk", x, x), (x @ W).sum(), x.sum(axis=0)),
        *(x.mean(0), x.std(axis=0, keepdims=True), x.var(), x.min(axis=0), np.add.reduce(x)),
        *(np.linalg.norm(x), np.linalg.norm(x, 1, axis=0), np.linalg.norm(x, axis=1).max()),
        *(x[x[:, 0] > 1].mean(axis=0), x[x > 2].sum(), W[nearest].sum(), np.nanmean(x, axis=0)),
        *(np.bincount(nearest, y, 3), totals, x.shape[1], np.count_nonzero(x > 0, axis=0)),
        np.column_stack([x, np.ones_like(y)]).sum(axis=0),
        np.bincount(t.store.to_numpy()),
        *np.histogram(x[:, 1], 5),
    ]


def types_that_follow_the_data(t):
    t = t.fillna({"age": 0.5}).assign(known=t.age)
    t.loc[t.id < 0, "new"] = 1
    t.loc[t.store == 1, "known"] = 0.25
    return [
        *(t.age.sum(), t.known.sum(), t.new.count(), float(t.name.str.len().sum())),
        *(float(t.name.map({"bo": 2}).sum()), t.weight.where(lambda it: it > it.mean()).count()),
        t[lambda it: it.id > it.id.mean()].id.sum(),
    ]


def local_idioms(t):
    x, labels = np.stack(t["features"]) * 1, t.store.to_numpy() % 3
    first = x[:, 0]
    x[:, 0] *= 2
    np.clip(x, -1, 3, out=x)
    shares = scipy.special.softmax(x, axis=1)
    shares[np.arange(len(x)), labels] -= 1
    wider = np.column_stack([np.ones(len(x)), x])
    debts = np.zeros(3)
    np.subtract.at(debts, labels, labels.astype(np.uint8))
    return debts, first.sum(), wider.T @ shares, np.ptp(x, axis=0), np.cov(x.T)


def summaries(t):
    least = t.units.mean()  # noqa: F841
    t = t.query("units > @least and store in [1, 2, 3]")
    return [
        t[["price", "weight", "age"]].corr().round(5),
        t.pivot_table("weight", "store", "name", "max"),
        pd.cut(t.units, [-9, 0, 60, 100]).value_counts(),
    ]


def sorted_rows(t):
    t = t.assign(month=t.day.dt.to_period("M"), date=t.day.dt.date).sort_values("id")
    latest = t[["month", "id", "store", "date"]].drop_duplicates("month", keep="last")
    joined = latest.join(STORES.set_index("store"), "store", "inner").drop(columns="date")
    return joined.sort_values("region", kind="stable", ignore_index=True)[["month", "id"]]


def groups_with_options(t):
    sums = t.groupby("name").agg({"weight": ["max", "min"]}).reset_index()
    return sums, t.groupby("name", dropna=False).price.quantile(0.3)


def renumbered(t):
    return t[["name", "price"]].set_index("name").dropna(ignore_index=True)


def quantiles(t):
    return [t.price.quantile([0, 0.3, 1]), np.median(t.units.to_numpy())]


def rows(t):
    t = t[t.is_paid | (t.units > 50)].dropna(subset=["day"]).drop(columns="features")
    t["total"] = t.price * t.units
    t.loc[t.store == 2, "total"] = -t.price
    t.total += 1
    t = t.assign(first=t.name.str.split().str[0].astype("str"), month=lambda t: t.day.dt.month)
    t["band"] = pd.cut(t.units, [-10, 0, 50, 100])
    t["code"] = t.store.map({1: 10, 2: 20}).fillna(0) + np.where(t.name == "{} '\"\\", 1, 0)
    t["capped"] = t.store.where(t.store < 3, 0.5)
    return t.sort_values("id", ascending=False, ignore_index=True)


def written_matrix(t):
    x = np.stack(t.sort_values("id")["features"]) * 2
    x[x < 0] = 0
    x[:, 0] = 5
    x -= W
    return x.T


def groups(t):
    return t.groupby(["name", "is_paid"]).agg(
        total=("units", "sum"), price=("price", "mean"), last=("day", "max"), count=("id", "size")
    )


def whole_groups(t):
    by = t.groupby(t.name.str.upper(), dropna=False, as_index=False)
    return by.agg(spread=("price", "std"), middle=("price", "median"), n=("store", "nunique"))


def aligned_groups(t):
    share = t[t.store > 1].groupby("store").price.sum() / t.groupby("store").price.sum()
    return share.dropna()


def counts(t):
    return t.units.value_counts().sort_index(), t.name.nunique(), np.unique(t.store)


def best(t):
    means = t.groupby("store")["price"].mean()
    return means.nlargest(2), means.idxmin(), t.nsmallest(3, "price").id.to_numpy()


def transformed(t):
    return (t.price - t.groupby("name").price.transform("mean")).abs().sum()


def broadcast_join(t):
    return pd.merge(t, STORES, how="left").groupby("region").units.sum()


def shuffled_join(t):
    left = t.loc[t.id < 40, ["id", "name", "price"]]
    right = t.loc[t.id.between(30, 50), ["name", "id"]]
    return left.merge(right, on="name", how="outer").sort_values(
        ["id_x", "id_y"], ignore_index=True
    )


def outer_join_with_local(t):
    joined = t.loc[t.id < 9, ["store", "id"]].merge(STORES, how="outer")
    return joined.sort_values(["store", "id", "region"], ignore_index=True)


def concatenated(t):
    t = pd.DataFrame({"store": t.store, "price": t.price.to_numpy() * 2})
    return pd.concat([t[t.store == 1], t[t.store == 2]], ignore_index=True).price.sum()


@pytest.mark.parametrize(
    "function",
    [
        *(reductions_of_columns, reductions_of_a_matrix, quantiles, rows, written_matrix),
        *(groups, whole_groups, aligned_groups, counts, best, transformed),
        *(broadcast_join, shuffled_join, outer_join_with_local, concatenated, renumbered),
        *(types_that_follow_the_data, local_idioms, summaries, sorted_rows, groups_with_options),
    ],
)
def test_gives_the_local_answer(function, orders, remote):
    assert_same(weld.evaluate(weld.fuse(function)(remote)), function(orders.copy()), 1e-6)


def jobs_of(spark, function):
    context = spark.sparkContext
    context.setJobGroup(group := uuid.uuid4().hex, "counted")
    function()
    context.setJobGroup("", "")
    return len(context.statusTracker().getJobIdsForGroup(group))


def test_aggregates_share_a_pass_that_reads_only_their_columns(spark, remote):
    @weld.fuse
    def several(t):
        paid = t[t.is_paid]
        spread, sums = paid.price.mean() / t.price.std(), np.zeros(7)
        np.add.at(sums, t.store, t.weight)
        return spread, sums, paid.units.sum()

    # The first call looks for nulls among the small integers.
    several(remote)
    assert jobs_of(spark, lambda: several(remote)) == 1
    assert jobs_of(spark, lambda: remote[remote.is_paid].groupby("store").price.sum()) == 0
    text = weld.explain(remote[remote.is_paid].price * 2)
    assert text.splitlines()[0] == "pass over a table (price, is_paid)"


def test_local_and_remote_values_are_explained_together(remote):
    local = (weld.array(np.arange(9.0)) * 2).sum()
    both = weld.explain(local, remote.price * 2)
    assert both == weld.explain(local) + "\n" + weld.explain(remote.price * 2)
    assert len(both.programs) == 1


def test_a_local_side_is_not_shuffled(remote):
    assert "join" not in weld.explain(remote.merge(STORES))
    assert "an inner join" in weld.explain(remote.merge(remote, on="id"))


def test_goes_back_to_spark(orders, remote):
    got = remote.groupby("name").units.max().sort_values().to_spark()
    assert got.dtypes == [("name", "string"), ("units", "tinyint")]
    assert dict(got.collect()) == orders.groupby("name").units.max().to_dict()
    first = remote[remote.id == 0]
    assert (first.features * 2).to_spark().first().value == list(orders.features[0] * 2)


def test_a_null_keeps_small_integers_from_wrapping(spark):
    numbers = spark.range(0, 4, 1, 2).selectExpr("cast(nullif(id, 0) * 100 as int) as n")
    assert (weld.spark.table(numbers).n * 10**8).max() == 3e10


def test_reads_sparks_types(spark):
    query = """select * from values (1L, 1L << 60, true, timestamp'2024-01-01 03:00', 1.25BD),
        (null, null, null, null, null) as t(`a.b`, large, flag, time, money)"""
    got = weld.spark.table(spark.sql(query).coalesce(1)).collect()
    assert got["a.b"].dtype == float and got.large[0] == 1 << 60 and got.flag.dtype == "boolean"
    assert got.time[0] == pd.Timestamp("2024-01-01 03:00") and got.money[0] == 1.25
    assert got.iloc[1].isna().all()
    vectors = [(Vectors.dense(1, 2),), (Vectors.sparse(2, {1: 5}),)]
    matrix = weld.spark.table(spark.createDataFrame(vectors, ["x"])).x
    assert matrix.sum(axis=0).tolist() == [1, 7]


def test_a_missing_category_sorts_last(spark):
    numbers = weld.spark.table(spark.range(0, 3, 1, 1))
    numbers["band"] = weld.fuse(lambda it: pd.cut(it, [0, 1, 2]))(numbers.id)
    assert [row.id for row in numbers.sort_values("band").to_spark().collect()] == [1, 2, 0]


def test_a_join_ignores_collations(spark):
    names = spark.sql("select name collate utf8_lcase as name from values 'a', 'A' as t(name)")
    names = weld.spark.table(names)
    assert len(names.merge(names)) == 2


@pytest.mark.parametrize("is_ansi", [True, False])
def test_a_join_does_not_round_its_keys(spark, is_ansi):
    spark.conf.set("spark.sql.ansi.enabled", is_ansi)
    try:
        whole, single = (weld.spark.table(spark.sql(f"select 16777217{it} as k")) for it in "LF")
        assert sorted(whole.merge(single, how="outer").k.collect()) == [2**24, 2**24 + 1]
    finally:
        spark.conf.unset("spark.sql.ansi.enabled")


@pytest.mark.parametrize("function", [np.median, np.histogram])
def test_notices_a_source_that_changes_between_passes(spark, function):
    now = "cast(reflect('java.lang.System', 'nanoTime') as double) as now"
    with pytest.raises(weld.Error, match="the table has changed between the passes"):
        function(weld.spark.table(spark.range(0, 9, 1, 1).selectExpr(now)).now.to_numpy())


def test_a_table_without_rows(spark, orders):
    empty = weld.spark.table(on_spark(spark, orders[:9]).where("id < 0"))
    total, mean = weld.fuse(lambda t: (t.price.sum(), t.price.mean()))(empty)
    assert total == 0 and np.isnan(mean)
    with pytest.raises(ValueError, match="zero-size array"):
        empty.id.to_numpy().max()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t: t.price.cumsum(), "`cumsum` depends on the order"),
        (lambda t: t.price.shift(), "`shift` depends on the order"),
        (lambda t: t.head(), "`head` depends on the order"),
        (lambda t: t.iloc[0], "`iloc` depends on the order"),
        (lambda t: t.price.to_numpy()[1:], "depends on the order"),
        (lambda t: t.groupby("store").price.first(), "`groupby.first` depends on the order"),
        (lambda t: t.drop_duplicates("store"), "`drop_duplicates` depends on the order"),
        (lambda t: t.name.sum(), "`sum` is not distributed for text"),
        (lambda t: np.linalg.svd(t.features), "`svd` needs all rows"),
        (lambda t: t.price + t.price[t.is_paid], "`\\+` has operands with different rows"),
        (lambda t: t.price + pd.Series([1.0]), "would match distributed rows"),
        (lambda t: t.features @ t.features.T, "one result for each distributed row"),
        (lambda t: t.price.sort_values().to_numpy() - t.price, "sorted differently"),
        (lambda t: t.name.astype("category"), "needs the categories"),
        (lambda t: t.set_index("id").price + t.price, "different indexes"),
        (lambda t: t.price.tolist() * 2, "operators of a list"),
        (lambda t: t.price * np.arange(ROWS), "a value for each of 6,000 distributed rows"),
        (lambda t: t.sort_values("id", key=abs), "`sort_values` is not distributed with .* 'key'"),
        (lambda t: t.groupby(pd.Grouper(key="day", freq="MS")), "`groupby` is not distributed"),
        (weld.fuse(lambda t: t.age.to_numpy().sum()), "a null has made nan"),
        (lambda t: list(t.price), "would read each row"),
        (lambda t: np.asarray(t.price), "would read each row"),
    ],
)
def test_refuses_by_name(remote, function, message):
    with pytest.raises(weld.UnsupportedError, match=message):
        function(remote)


@pytest.mark.parametrize("view_of", [np.transpose, lambda x: x.astype(float, copy=False)])
def test_a_write_under_a_view_is_refused(remote, view_of):
    x = remote.features * 2
    view = view_of(x)
    with pytest.raises(weld.UnsupportedError, match="would not show in its views"):
        x += 1
    assert view.ndim == 2


def test_collects_nothing_large_unasked(spark, remote):
    many = weld.spark.table(spark.range(1_000_001))
    with pytest.raises(weld.UnsupportedError, match="`map` needs 1,000,001 distributed rows"):
        remote.id.map(many.id)


def test_an_executors_error_keeps_its_type(spark, remote):
    with pytest.raises(IndexError, match="out of bounds"):
        weld.fuse(lambda t: W[t.store].sum())(remote)
    ragged = weld.spark.table(spark.sql("select explode(array(array(1), array(1, 2))) as x"))
    with pytest.raises(ValueError, match="'x' has rows of 1 and of 2 numbers"):
        ragged.x.sum()
