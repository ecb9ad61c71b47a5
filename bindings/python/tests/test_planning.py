"""What the planner reuses or reads beside a row does not show in a result."""

import numpy as np
import pandas as pd
import pytest
from same_frames import assert_same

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
