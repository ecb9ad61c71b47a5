"""The shape of plans, and that what they reuse or read beside a row does not show in a result."""

import re

import numpy as np
import pandas as pd
import pytest
from same_frames import assert_same
from test_lazy_frames import SHOPS, sales

import weld

pytestmark = pytest.mark.usefixtures("compile_everything")


def check(function, *args):
    assert_same(weld.fuse(function)(*args), function(*args))
    assert "fallback" not in weld.fuse(function).explain(*args)


def test_groups_that_two_plans_meet_in_different_orders_are_aligned():
    def twice(shops, sales):
        first = shops.merge(sales, on="shop").groupby("item").units.sum()
        mean = float(first.mean())
        # These rows are stored, and so are met in their own order.
        sold = shops.merge(sales, on="shop")
        means = float(sold.units.shift().mean()), mean
        second = sold.groupby("item").units.sum()
        return first[second > float(second.mean())], means

    rng = np.random.default_rng(0)
    sales = pd.DataFrame(rng.integers(20, size=(500, 3)), columns=["shop", "item", "units"])
    check(twice, pd.DataFrame({"shop": np.arange(20)}), sales)


def test_an_unmatched_row_reads_no_text_from_before_a_slice():
    def shouted(left, right):
        return left.merge(right, on="key", how="left").text.str.upper()

    right = pd.DataFrame({"key": [0, 1], "text": ["x" * 20_000_000, "y"]}).iloc[1:]
    weld.configure(memory_limit=10_000_000)
    check(shouted, pd.DataFrame({"key": [1, 2]}), right)


def test_numpy_text_is_read_for_a_group_that_has_none():
    def firsts(df, names):
        return df.assign(name=names).name.where(df.key > 0).groupby(df.key).first()

    check(firsts, pd.DataFrame({"key": [0, 1, 1]}), np.array(["ab", "cd", "ef"]))


def programs_of(function, *args):
    report = weld.fuse(function).explain(*args)
    assert "fallback" not in report
    return report.programs


def test_dropna_and_mean_are_one_loop_that_stores_nothing():
    def mean_count(df):
        return np.mean(df.dropna(subset=["price"])["count"].to_numpy())

    def mean_price(df):
        return np.mean(df["price"].dropna())

    [program] = programs_of(mean_count, sales())
    assert re.findall(r"^loop \d+.*", program, re.M) == ["loop 1, fused from 3"]
    assert program.count("stored") == 1
    [program] = programs_of(mean_price, sales())
    assert re.findall(r"^ *loop \d+.*", program, re.M) == ["loop 1"]
    assert "stored vector" not in program


def test_a_filter_after_a_merge_runs_before_it():
    def large_area(df, shops):
        joined = df.merge(shops, on="shop")
        return joined[joined["count"] > 7]["area"].sum()

    probe = programs_of(large_area, sales(), SHOPS)[-1]
    assert re.search(r"(?s)let (v\d+) = \(v\d+ > p\d+\);\s*if\(\1,.*optlookup", probe)


def test_unused_columns_are_never_read():
    def total(df):
        kept = df.assign(unused=df["narrow"] * 2).sort_values("count", kind="stable")
        return kept[kept["count"] > 2]["price"].sum()

    text = "".join(programs_of(total, sales().assign(narrow=np.int16(1))))
    assert set(re.findall(r"data: (vec.*)", text)) == {"vec[f64]", "vec[i64]"}


def test_many_calls_that_force_their_results_stay_fused(compile_everything):
    length, x = weld.fuse(lambda x: float((x * x).sum())), np.arange(9.0)
    before = weld.stats()["runs"]
    assert {length(x) for _ in range(300)} == {204.0}
    assert weld.stats()["runs"] - before == 300
