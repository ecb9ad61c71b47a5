"""Lazy frames give what pandas gives, own their data, and fuse with lazy arrays."""

import copy
import gc
import pickle
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pipeline_writer import pipeline
from random_pipelines import assert_same_outcome, function_of, outcome, quietly
from same_frames import assert_same

import weld


def sales(rows=200):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "shop": random.integers(0, 5, rows),
            "price": np.where(random.random(rows) < 0.1, np.nan, random.random(rows)),
            "count": random.integers(1, 9, rows),
            "item": random.choice(["ant", "bee", "cat"], rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows), "h"),
            "size_": pd.Categorical(random.choice(["s", "m"], rows)),
            "stock": pd.array(random.integers(0, 9, rows), "Int64"),
        }
    )


SHOPS = pd.DataFrame({"shop": [0, 1, 2, 3], "area": [1.5, 2.5, 3.5, 4.5]})


def counted(name, work):
    before = weld.stats()[name]
    work()
    return weld.stats()[name] - before


def check(function):
    """With Weld doing the work, and with pandas replaying it. Gives the fallbacks of the former."""
    plain = sales()
    with quietly():
        want = function(plain), plain
        for min_elements in (None, 0):
            weld.configure(min_elements=min_elements)
            before, lazy = weld.stats()["fallbacks"], weld.frame(sales())
            assert_same(weld.evaluate(function(lazy), lazy), want, 1e-12)
    return weld.stats()["fallbacks"] - before


def queried(df):
    least, most = 0.25, df["count"].sum()  # noqa: F841
    return df.query("price > @least and count < @most")


def assigned(df):
    df["total"] = df.price * df["count"]
    df["total"] += df["price"]
    df.loc[df["shop"] == 1, "total"] = 0.0
    df.total = df.total.abs()
    df["root"] = np.sqrt(df["total"].to_numpy())
    df.columns = [label.upper() for label in df]


def augmented(df):
    prices = alias = df["price"]
    prices *= df["count"]
    return alias


def grouped_then_assigned(df):
    groups, counts = df.groupby("shop"), df.groupby("shop")["count"]
    df["twice"] = df["count"] * 2
    df["mean"] = groups["twice"].transform("mean")
    df["count"] = 0
    df["shop"] = 0
    return counts.sum(), groups["twice"].max()


COMPILED = [
    lambda df: df[df["price"] > 0.5][["shop", "item"]],
    lambda df: df[lambda d: d.price > 0.5].loc[lambda d: d.shop == 1, "item"],
    lambda df: (1 - df["price"]) * -df["count"] / np.float64(2),
    lambda df: np.arange(200) + df["count"] + sales()["shop"],
    lambda df: sales()["shop"] < df["count"],
    lambda df: df.assign(a=lambda d: d["price"] * 2, b=lambda d: d["a"] + 1, c=np.arange(200)),
    lambda df: df.merge(SHOPS, on="shop").groupby("item")["area"].sum(),
    lambda df: df.merge(SHOPS, on="shop", how="left").pipe(lambda d, n: d.head(n), 7),
    lambda df: df.groupby(["shop", "item"]).agg(n=("count", "sum")).reset_index(),
    lambda df: df.groupby("shop").price.mean(),
    lambda df: (df["item"].str.upper(), df["item"].str[:2], df["day"].dt.day),
    lambda df: (np.mean(df["price"].dropna()), np.sum(df["count"]), np.log(df["price"])),
    lambda df: (np.where(df["price"] > 0.5, df["count"], 0), np.dot(df["count"], df["shop"])),
    lambda df: df["count"] / df["count"].sum(),
    lambda df: df["price"].pipe(pd.cut, [0, 0.5, 1]),
    lambda df: df[df["shop"].isin({1, 2})].shape,
    lambda df: (len(kept := df.dropna()), kept.empty, list(kept), "price" in kept),
    lambda df: (df["count"].rolling(3).sum(), round(df["price"], 1), divmod(df["count"], 2)),
    queried,
    assigned,
    augmented,
    grouped_then_assigned,
]


@pytest.mark.parametrize("function", COMPILED)
def test_compiled(function):
    assert check(function) == 0


def changed_by_pandas(df):
    df.at[3, "count"] = 70
    df.iloc[4, 0] = 80
    df.insert(0, "first", 1)
    del df["day"]
    df.sort_values("count", inplace=True, key=lambda it: -it)
    df.eval("more = count + 1", inplace=True)
    return df.pop("item"), df.fillna({"price": 0.0}, inplace=True) is df


def renamed_in_place(df):
    df["total"] = df["count"] * 2
    df.index.name, df.columns.name = "row", "field"
    df.attrs["unit"] = "kg"
    prices = df["price"] * 2
    prices.name = "double"
    return df.reset_index(), prices, df.head().attrs["unit"]


def written_by_numpy(df):
    prices, counts = df["price"], df["count"]
    np.add(prices, 1, out=prices)
    return prices, counts


FALLING_BACK = [
    lambda df: df["price"].rank() + df["count"],
    lambda df: df[["price", "count"]].describe().T.reset_index(),
    lambda df: df.groupby("shop")["count"].apply(lambda it: it.sum()) * 2,
    lambda df: df.groupby(lambda at: at % 2)["count"].sum(),
    lambda df: [part["count"] * key for key, part in df.dropna().groupby("shop")] + [df.T.shape],
    lambda df: df.set_index("day")["count"].resample("D").sum() + 1,
    lambda df: (df["size_"].cat.codes + 1, df["count"].ewm(span=2).mean()),
    lambda df: df.assign(more=pd.col("count") + 1).loc[pd.col("more") > 4],
    lambda df: (df["count"] @ df["shop"], np.flip(df["count"]), df["count"].iloc[3]),
    changed_by_pandas,
    renamed_in_place,
    written_by_numpy,
]


@pytest.mark.parametrize("function", FALLING_BACK)
def test_pandas_runs_the_rest(function):
    assert check(function) > 0


def test_a_fallback_counts_once_is_lazy_again_and_copies_no_unchanged_column():
    df = sales()
    lazy, results = weld.frame(df), []
    assert counted("fallbacks", lambda: results.append(lazy.rename(columns=str.upper))) == 1
    assert type(results[0]) is weld.LazyFrame
    assert np.shares_memory(results[0].to_pandas()["PRICE"].to_numpy(), df["price"].to_numpy())


@pytest.mark.parametrize(
    "function",
    [
        lambda df: sales().assign(more=df["price"] * 2),
        lambda df: sales().loc[df.index][df["price"] > 0.5],
        lambda df: sales().merge(df, on="day"),
        lambda df: sales().join(df["count"].rename("more")),
        lambda df: sales()["price"].fillna(df["count"]).add(df["shop"]),
        lambda df: sales().groupby(df["item"])["count"].sum(),
        lambda df: (pd.DataFrame(df), pd.Series(df["item"]), pd.DataFrame({"a": df["size_"]})),
        lambda df: (pd.concat([df, df]), pd.concat([df["day"], sales()["item"]], axis=1)),
        lambda df: (pd.cut(df["price"], 3), pd.isna(df["price"]), pd.to_datetime(df["count"])),
        lambda df: (pd.get_dummies(df[["item"]]), pd.crosstab(df["item"], df["shop"])),
        lambda df: (pd.to_numeric(df["stock"]), pd.unique(df["item"]), pd.melt(df[["shop"]])),
    ],
)
def test_pandas_itself_takes_lazy_frames_with_their_labels(function):
    check(lambda df: function(df[df["count"] > 4]))


def test_mistakes_raise_at_once():
    lazy = weld.frame(sales()).dropna()
    for kind, mistake in [
        (KeyError, lambda: lazy["absent"]),
        (AttributeError, lambda: lazy.absent),
        (AttributeError, lambda: setattr(lazy, "absent", 1)),
        (ValueError, lambda: bool(lazy)),
        (TypeError, lambda: lazy["item"] - 1),
        (TypeError, lambda: weld.frame([1, 2])),
        (weld.UnsupportedError, lambda: weld.frame(type("Own", (pd.DataFrame,), {})())),
    ]:
        with pytest.raises(kind):
            mistake()


def test_fuses_with_arrays_and_fragments(compile_everything):
    df = sales()
    prices = weld.frame(df)["price"].dropna().to_numpy()
    total = weld.fragment("|v| map(v, |e| e * 2.0)", np.sqrt(prices)).sum()
    assert type(prices) is type(total) is weld.LazyArray
    assert weld.explain(total).count("\nloop ") == 1
    assert_same(weld.evaluate(total), 2 * np.sqrt(df["price"].dropna()).sum(), 1e-12)


def test_frames_and_arrays_are_one_evaluation(compile_everything):
    df, numbers = sales(), weld.array(np.arange(200.0))
    lazy = weld.frame(df).assign(half=numbers / 2)
    values = lazy[lazy["shop"] > 1][["half"]], lazy["count"].sum(), (numbers * 3).max()
    assert len(weld.explain(*values).programs) == len(weld.explain(*values).programs) == 1
    results = []
    assert counted("runs", lambda: results.extend(weld.evaluate(*values))) == 1
    want = df.assign(half=np.arange(200) / 2)[df["shop"] > 1][["half"]]
    assert_same(results, [want, df["count"].sum(), np.float64(597)])
    pair = weld.fragment("|v| {v, len(v)}", (lazy["count"] + 1).to_numpy())
    assert weld.evaluate(pair, lazy[lazy["shop"] > 9])[0][1] == 200


def test_pandas_does_small_work():
    lazy = weld.frame(sales())
    assert counted("runs", lambda: lazy.dropna().groupby("item")["price"].sum().to_pandas()) == 0


def test_is_read_in_place():
    df = sales()
    for _ in range(2):
        doubled = weld.frame(df).assign(more=lambda d: d["count"] * 2)
        result = doubled.to_pandas()
        for label in ("shop", "price", "day"):
            assert np.shares_memory(result[label].to_numpy(), df[label].to_numpy())
    assert not np.shares_memory(weld.frame(df, copy=True).to_pandas()["price"], df["price"])


def test_later_writes_through_pandas_do_not_show(compile_everything):
    df = sales()
    kept = weld.frame(df).dropna()
    pending, view = kept["price"] * 2, weld.frame(df)["count"].to_numpy()
    # Now only formulas and a view are left to hold the data.
    kept.to_pandas()
    stored = kept["price"] * 2
    result = kept.to_pandas()
    del kept
    gc.collect()
    df.loc[:, "price"], df.loc[:, "count"], result.loc[:, "price"] = 5.0, 0, 5.0
    want = sales().dropna()["price"] * 2
    assert_same(weld.evaluate(pending, stored, view), (want, want, sales()["count"].to_numpy()))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda numbers: pd.Series(numbers, copy=False),
        lambda numbers: pd.DataFrame({"a": numbers[:]}, copy=False)["a"],
        lambda numbers: pd.DataFrame(numbers.reshape(-1, 1), columns=["a"], copy=False)["a"],
        lambda numbers: pd.Series(pd.arrays.IntegerArray(numbers, numbers < 0), copy=False),
        lambda numbers: pd.Series(np.frombuffer(numbers.data, "i8"), copy=False),
    ],
)
def test_memory_that_an_array_shares_is_copied_unless_it_is_lent(wrap, compile_everything):
    numbers = np.ones(4, "i8")
    series = wrap(numbers)
    lent, own = weld.frame(series, copy=False), weld.frame(series)
    operand = weld.frame(pd.Series([0] * 4)) + series
    numbers[:] = 2
    assert weld.evaluate(own.sum(), operand.sum(), lent.sum()) == (4, 4, 8)


@pytest.mark.parametrize("min_elements", [None, 0])
def test_operands_may_change(min_elements):
    weld.configure(min_elements=min_elements)
    plain, lazy, members = np.ones(200), weld.array(np.ones(200)), {1}
    df = weld.frame(sales()).assign(a=plain, b=lazy, c=lambda d: d["shop"].isin(members))
    total = (df["a"] + df["b"] + df["c"]).sum()
    df.to_pandas()
    del df
    plain[0], lazy[0] = 50, 50
    members.add(2)
    assert float(total) == 400 + (sales()["shop"] == 1).sum()


def test_a_copy_and_a_column_keep_their_values():
    lazy = weld.frame(sales())
    copies = [copy.copy(lazy), copy.deepcopy(lazy), pickle.loads(pickle.dumps(lazy)), lazy[:]]
    lazy["size_"].values[0] = "m"
    lazy.iloc[0, 0] = 77
    for each in copies:
        assert_same(each.to_pandas(), sales())


def test_arrow_data_in_and_out(compile_everything):
    names = pa.array(["a", "b", "a"], pa.string_view())
    table = pa.table({"name": names, "rain": [1.0, None, 4.0], "kind": names.dictionary_encode()})
    lazy = weld.frame(table.to_reader())
    assert list(map(str, lazy.dtypes)) == ["large_string[pyarrow]", "double[pyarrow]", "category"]
    totals = lazy.groupby("name", as_index=False)["rain"].sum()
    assert pa.table(totals).to_pydict() == {"name": ["a", "b"], "rain": [5.0, 0.0]}
    address = pa.table(lazy)["rain"].chunk(0).buffers()[1].address
    assert address == table["rain"].chunk(0).buffers()[1].address
    assert weld.frame(table["rain"]).sum() == 5.0


@pytest.mark.parametrize(
    "function",
    [
        lambda df: df[df["price"] > 0.1],
        lambda df: df.dropna()["size_"],
        lambda df: df["price"] * df["count"],
        lambda df: df.merge(SHOPS, on="shop", how="left"),
    ],
)
def test_printing_and_types_store_nothing(function, compile_everything):
    lazy, want = function(weld.frame(sales(500))), function(sales(500))
    assert (repr(lazy), len(lazy), str(lazy.dtypes)) == (repr(want), len(want), str(want.dtypes))
    if want.ndim == 2:
        assert lazy._repr_html_() == want._repr_html_()
    assert lazy._native.is_pending


def test_a_notebook_probes_it_without_computing_it():
    lazy = weld.frame(sales()).dropna()
    assert not hasattr(lazy, "_ipython_display_")
    assert not isinstance(lazy, pd.DataFrame)
    assert {"price", "groupby", "to_pandas"} <= set(dir(lazy))
    assert lazy._native.is_pending


@pytest.mark.parametrize("min_elements", [None, 0])
def test_threads_evaluate_the_same_frames(min_elements):
    def work(df):
        kept = df.merge(SHOPS, on="shop").dropna()
        return [kept, kept["price"].sum(), kept.groupby("item")["area"].sum()]

    weld.configure(min_elements=min_elements)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            values = work(weld.frame(sales())) * 3
            assert_same(list(pool.map(weld.evaluate, values)), work(sales()) * 3, 1e-12)


def test_long_chains_stay_bounded():
    lazy, plain = weld.frame(sales(10)), sales(10)
    for df in (lazy, plain):
        for _ in range(1500):
            df["count"] = df["count"] + 1
    assert_same(lazy.to_pandas(), plain)


def test_a_fused_function_takes_lazy_frames(compile_everything):
    def work(df, other, numbers):
        numbers += 1
        least = 0.5  # noqa: F841
        df["sum"] = other["count"] * 2 + df["price"] + numbers
        return df.query("price > @least").groupby("item")["sum"].sum()

    got = weld.fuse(work)(weld.frame(sales()), sales(), np.arange(200))
    assert_same(got.to_pandas(), work(sales(), sales(), np.arange(200)), 1e-12)


def test_pandas_is_optional(run_python):
    script = """
import sys, weld
assert not {"pandas", "pyarrow"} & set(sys.modules)
for module in (None, type("pandas", (), {"__version__": "2.3.0"})):
    sys.modules["pandas"] = module
    try:
        weld.frame(None)
    except ImportError as error:
        print(error)
"""
    assert run_python(script).splitlines() == [
        "weld.frame needs pandas 3, which is not installed",
        "weld.frame needs pandas 3, not 2.3.0",
    ]


def on_lazy_frames(program):
    """pandas' functions take no lazy frames, but `pipe` takes them."""
    function = function_of(program)

    def piped(name):
        return lambda first, *args, **keywords: weld.frame(first).pipe(name, *args, **keywords)

    names = {name: piped(getattr(pd, name)) for name in ("cut", "isna", "merge", "notna")}
    function.__globals__["pd"] = types.SimpleNamespace(**vars(pd) | names | {"concat": weld.concat})

    def call(*plain):
        lazy = list(map(weld.frame, plain))
        try:
            return weld.evaluate(function(*lazy))
        finally:
            for frame, result in zip(plain, weld.evaluate(lazy), strict=True):
                frame._update_inplace(result)

    return call


def check_pipeline(seed):
    weld.configure(min_elements=0 if seed % 4 else None)
    program = pipeline(seed)
    try:
        with quietly():
            want, got = (outcome(it(program), program) for it in (function_of, on_lazy_frames))
            assert_same_outcome(got, want, program.tolerance)
    except AssertionError as error:
        error.add_note(f"seed {seed}\n{program.source}")
        raise


def test_random_pipelines_agree_with_pandas():
    for seed in range(40):
        check_pipeline(seed)


def test_a_dictionary_may_have_repeats_and_nulls():
    column = pa.DictionaryArray.from_arrays([3, 1, 2, None, 0], ["b", None, "a", "b"], ordered=True)
    want = pd.Categorical(["b", None, "a", None, "b"], ["b", "a"], ordered=True)
    for lazy in (weld.frame(pa.table({"k": column})).k, weld.frame(pa.chunked_array([column]))):
        pd.testing.assert_extension_array_equal(weld.evaluate(lazy).array, want)
