"""A fused function does with pandas' objects what the plain one does, and shows the same."""

import contextlib
import io
import re
import types

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from random_pipelines import quietly
from same_frames import assert_same
from test_lazy_frames import sales

import weld

SHARED = types.SimpleNamespace()
CASES = []


def outcome(function):
    """All that a caller can see: the result or the error, the argument, and attributes."""
    df = SHARED.df = sales()
    before = df.copy(deep=False)
    try:
        result = function(df)
    except Exception as error:
        result = type(error)
    return result, df, before, repr(df.attrs)


def check(function):
    with quietly():
        want = outcome(function)
        for min_elements in (1, 0):
            weld.configure(min_elements=min_elements)
            assert_same(outcome(weld.fuse(function)), want, 1e-12)
    return want[0]


def case(function):
    CASES.append(function)
    return function


@case
def second_names(df):
    alias, kept = df, df[df["count"] > 2]
    other = kept
    alias["a"] = df["count"] + 1
    other["b"] = kept["price"] * 2
    prices = same = kept["price"]
    prices += kept["count"]
    return df["a"].sum(), kept, same, same is prices, SHARED.df["a"] * 2


@case
def writes_before_an_error(df):
    df["a"] = df["count"] + 1
    df.loc[df["a"] > 3, "a"] = 0
    df["b"] = df["absent"]
    df["c"] = 1


@case
def writes_around_a_bad_index(df):
    df["a"] = df["count"] + 1
    picked = np.arange(3)[df["a"].to_numpy()]
    df["b"] = 1
    return picked


@case
def writes_within_try_and_with(df):
    try:
        df["a"] = df["count"] * 2
        df["b"] = df["price"].astype("int64")
    except ValueError:
        df["c"] = df["a"] + 1
    finally:
        df["d"] = 1
    with contextlib.suppress(KeyError):
        df["e"] = df["absent"]
    with pd.option_context("display.max_rows", 4):
        return str(df["c"] * 2)


@case
def copy_on_write_both_ways(df):
    part, column, shallow = df[["price", "count"]], df["count"], df.copy(deep=False)
    doubled = column * 2
    df.loc[0, "count"] = 100
    part.iloc[1, 0] = -1.0
    df["twice"] = doubled
    doubled.iloc[2] = 7
    shallow.loc[shallow["shop"] == 1, "price"] = 9.0
    column += 1
    return part, column, shallow, doubled


@case
def an_array_under_a_frame_is_written(df):
    numbers = np.arange(200.0) * 2
    shared = pd.DataFrame({"a": numbers}, copy=False)
    before, column, deep = shared["a"] + 1, shared["a"], shared.copy()
    numbers += 5
    between = shared["a"] + 1
    numbers[0] = -1
    np.negative(numbers, out=numbers)
    return before, column * 1, deep, between, shared.sum()


@case
def an_array_under_an_index_is_written(df):
    numbers = np.array(range(200))
    index = pd.Index(numbers, copy=False)
    numbers += 5
    return index[3]


@case
def an_assigned_array_is_written(df):
    pending, real = np.arange(200.0) * 2, np.array(range(200))
    df["a"], df["b"] = pending, real
    pending += 1
    df["c"] = pending
    pending[3], real[3] = -1, -1
    return pending, real


@case
def a_column_is_written_through_its_array(df):
    doubled = df["stock"] * 2
    df["stock"].array[0] = 50
    return doubled, df["stock"] * 2


@case
def a_grouping_is_kept(df):
    groups, counts = df.groupby("shop"), df.groupby("shop")["count"]
    df["twice"] = df["count"] * 2
    df["mean"] = groups["twice"].transform("mean")
    df["count"] = 0
    first = counts.sum(), groups["count"].sum()
    df["shop"] = 0
    return first, groups["twice"].max(), groups.ngroups, len(groups)


@case
def accessors_are_kept(df):
    kept, items = df[df["count"] > 2], df["item"]
    rows, places, text, windows = kept.loc, kept.iloc, items.str, kept["count"].rolling(2)
    kept["a"] = kept["count"] + 1
    first = rows[kept["a"] > 5, "a"], places[0, -1]
    kept["b"] = kept["a"] * 2
    rows[kept["b"] > 9, "b"] = 0
    items.iloc[0] = "changed"
    return first, places[:3], text.upper(), windows.sum(), kept


@case
def bound_methods_are_kept(df):
    kept = df[df["count"] > 2]
    total, methods = kept["count"].sum, [kept.head, kept.groupby("shop")["count"].sum]
    kept["count"] = kept["count"] * 2
    return total(), [method() for method in methods], list(map(kept.get, ["count"]))


@case
def frames_in_containers(df):
    parts, named = [df[df["shop"] == 1]], {"all": df}
    SHARED.kept = df.dropna()
    parts.append(SHARED.kept)
    named["twice"] = named["all"]["count"] * 2
    SHARED.kept["a"] = 1
    parts[0]["b"] = parts[0]["count"] + 1
    return [len(it.columns) for it in parts], pd.concat(parts), pd.DataFrame({"t": named["twice"]})


@case
def in_place(df):
    alias = df
    results = df.dropna(inplace=True), df.rename(columns={"count": "n"}, inplace=True)
    df.sort_values("price", inplace=True)
    counts = df["n"] * 2
    df.fillna({"stock": 0}, inplace=True)
    df.insert(0, "a", counts)
    df.update(counts.rename("shop"))
    df.eval("b = a + 1", inplace=True)
    del df["day"]
    return results, alias.pop("b") + 1, alias.shape


@case
def names_are_set(df):
    first, total = df[df["count"] > 2], df["count"] + df["shop"]
    df.index.name, total.name = "row", "total"
    second = df[df["count"] > 2]
    second.columns.name = "field"
    df.index = df.index + 1
    return first, second, second[["shop"]], total.reset_index(), df["count"] * 2


@case
def attrs_are_set(df):
    attrs, first = df.attrs, df[df["count"] > 2]
    attrs["unit"] = "kg"
    second = df[df["count"] > 2]
    return repr(first.attrs), repr(second.attrs)


@case
def attrs_are_set_with_a_write_pending(df):
    attrs = df.attrs
    df["a"] = df["count"] + 1
    attrs["unit"] = "kg"
    return repr(df[["a"]].attrs)


class Priced(pd.DataFrame):
    _constructor = property(lambda _: Priced)

    def total(self):
        return self["price"] * self["count"] + SHARED.df["a"]


@case
def a_subclass(df):
    df["a"] = df["count"] + 1
    own = Priced(df[df["count"] > 2])
    return own[own["a"] > 4].assign(b=lambda d: d.total()), df["a"] + own["a"]


def with_total(df, factor=1):
    df["total"] = df["price"] * df["count"] * factor
    return df


@case
def pipe_gives_a_copy(df):
    return df.pipe(with_total, 2), df.pipe((lambda factor, df: with_total(df, factor), "df"), 3)


@case
def functions_see_pending_writes(df):
    df["a"] = df["count"] + 1
    kept = df[df["a"] > 3]
    sums = df["shop"].apply(lambda shop: kept["a"].iloc[shop] + SHARED.df["a"].iloc[0])
    return sums, kept.groupby("shop").pipe(lambda groups: groups["a"].sum())


@case
def assign_takes_expressions(df):
    return df.assign(a=pd.col("count") + 1, b=lambda d: d["a"] * 2)[pd.col("b") > 6]


@case
def query_finds_variables(df):
    least, shops = df["count"].sum() / 200, df["shop"][df["shop"] > 2]  # noqa: F841
    return df.query("count > @least"), df.query("shop in @shops"), df.eval("count * @least")


@case
def python_looks_at_frames(df):
    kept, text = df[df["count"] > 6], io.StringIO()
    print(kept["count"] * 2, file=text)
    (kept["count"] + 1).to_csv(text)
    first, second = kept[["shop", "count"]]
    rows = [row.count for row in kept.head(2).itertuples()]
    sums = [part["count"].sum() for _, part in kept.groupby("shop")]
    return text.getvalue(), f"{kept.tail(1)}", first, second, rows, sums, sum(kept["count"] * 2)


@case
def a_write_to_a_frame_reaches_its_array(df):
    numbers = np.arange(200.0)
    shared = pd.DataFrame({"a": numbers}, copy=False)
    before = (shared["a"] * 2).sum(), numbers * 2
    shared.loc[shared["a"] > 100, "a"] = 0.0
    view = df["count"].to_numpy()
    df["more"] = df["count"] + 1
    df.loc[0, "count"] = 99
    return before, numbers + 1, view * 1


@case
def augmented_and_several_targets(df):
    df["a"] = df["count"] * 2
    df.loc[df["a"] > 8, "a"] += 1
    df.a *= 2
    df["a"], df["shop"] = df["shop"], df["a"]
    df["b"] = df["c"] = df["a"] + 1
    df.loc[df["b"] > 2, "b"] = 0
    df[["d", "e"]] = df[["b", "c"]] * 2
    numbers = df[["b", "c"]]
    numbers += 1
    return numbers


@case
def arguments_change_afterwards(df):
    keys, labels, names, members = ["shop"], ["count"], {1: 10}, [1, 2]
    how, keep = {"count": ["sum"]}, [3]
    groups = df.groupby(keys)
    results = [df[labels], df["shop"].map(names), df["shop"].isin(members), groups.agg(how)]
    results.append(df.query("shop in @keep"))
    keys[0], labels[0], names[1], members[0], how["count"][0], keep[0] = "item", "", 0, 0, "max", 4
    return results, groups["count"].sum()


@case
def labels_are_looped_over(df):
    numbers = df[["price", "count"]] * 2
    for label in numbers.columns:
        numbers[label + "2"] = numbers[label] + 1
    for label in numbers:
        numbers[label] -= 1
    later = (numbers[label].sum() for label in ["count", "last"])
    sums = {label: column.sum() for label, column in numbers.items()}
    numbers["last"] = numbers["count"] + 1
    return list(later), list(sums.values()), numbers


@case
def a_grouping_outlives_changes_in_place(df):
    keys = df["shop"] * 2
    by_keys, by_label = df["count"].groupby(keys), df.groupby("shop")
    made = df.groupby(lambda at: at % 2)
    keys += 1
    df["more"] = df["count"] + 1
    first = made["more"].sum()
    df.rename(columns={"more": "most"}, inplace=True)
    return by_keys.sum(), by_label["most"].sum(), first


@case
def a_property_that_was_added(df):
    df["a"] = df["count"] + 1
    return df[df["count"] > 2].shared_labels


@case
def results_share_no_labels(df):
    first, second = df[["count"]] * 2, df[["count"]] * 2
    labels = first.columns
    same = first.copy(deep=False)
    first.index.name, labels.name = "row", "field"
    return first, second, same, df.index.name


@case
def parts_are_concatenated(df):
    parts, grown = [], df.head(1)
    for shop in range(100):
        parts.append(df[df["shop"] == shop % 5].assign(round=shop))
    for shop in range(12):
        grown = pd.concat([grown, df[df["shop"] == shop][["shop", "count"]]])
    return pd.concat(parts, ignore_index=True), grown


@case
def thousands_of_rounds(df):
    for _ in range(2000):
        df["count"] = df["count"] + 1
    return df["count"].sum()


@case
def a_long_chain_of_filters(df):
    for least in range(300):
        df = df[df["price"] != least]
    return df[["shop"]]


@pytest.mark.parametrize("function", CASES)
def test_same_as_plain(function, monkeypatch):
    added = property(lambda _: list(SHARED.df.columns))
    monkeypatch.setattr(pd.DataFrame, "shared_labels", added, raising=False)
    is_raising = function in (writes_before_an_error, writes_around_a_bad_index)
    assert isinstance(check(function), type) == is_raising


def test_unfinished_objects_are_returned(compile_everything):
    def make(df):
        kept = df[df["count"] > 2]
        text, times = kept["item"].str, kept["day"].dt
        return kept.groupby("shop")["count"], kept.loc, text, times, kept["count"].rolling(2).sum

    def use(groups, rows, text, times, method):
        return groups.median(), rows[:, "shop"], text.title(), times.month_name(), method()

    assert_same(use(*weld.fuse(make)(sales())), use(*make(sales())))


def test_a_fallback_copies_no_unchanged_column(compile_everything):
    @weld.fuse
    def work(df):
        ranked = df.assign(total=df["price"] * df["count"]).rename(columns=str.upper)
        return ranked.assign(more=ranked["TOTAL"] + 1)

    df = sales()
    assert re.findall("^fused|^fallback", work.explain(df), re.M) == ["fused", "fallback", "fused"]
    result = work(df)
    for label in ("shop", "price", "count", "day"):
        assert np.shares_memory(result[label.upper()].to_numpy(), df[label].to_numpy())


@pytest.mark.parametrize(
    ("keys", "how"), [([0, 1, 2], "inner"), ([0, 1], "left"), ([0, 1], "inner"), ([0, 0], "inner")]
)
def test_a_merge_shares_the_left_columns_that_pandas_shares(compile_everything, keys, how):
    def work(df, other):
        merged = df.merge(other, how=how).merge(other[:1], on="k", how="left")
        return merged.assign(changed=merged["changed"].where(merged["k"] > 0), copy=merged.a.copy())

    df = pd.DataFrame({"k": [0, 1, 2, 0], "a": np.arange(4.0), "changed": 1.0, "t": list("wxyz")})
    other, before = pd.DataFrame({"k": keys, "b": np.arange(len(keys))}), df.copy()
    got, want = weld.fuse(work)(df, other), work(df, other)
    pd.testing.assert_frame_equal(got, want)
    for label in ("a", "copy"):
        ours, theirs = (np.shares_memory(it[label].values, df.a.values) for it in (got, want))
        assert ours == theirs
    got.loc[0, ["a", "t"]] = [9.0, "new"]
    pd.testing.assert_frame_equal(df, before)


@pytest.mark.parametrize(("kind", "values"), [(pa.json_(), ["1", "2"]), (pa.bool8(), [0, 5])])
def test_an_extension_type_of_arrows_is_carried_along(kind, values, compile_everything):
    def later_rows(df):
        return df[df.n > 0]

    column = pa.ExtensionArray.from_storage(kind, pa.array(values, kind.storage_type))
    df = pd.DataFrame({"n": [0, 1], "own": pd.arrays.ArrowExtensionArray(column)})
    assert pa.array(weld.fuse(later_rows)(df).own).equals(column[1:])
