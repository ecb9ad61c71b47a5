"""Floats at pandas' edges: a NaN that is not missing, and products that nearly overflow."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from same_calls import load
from same_frames import assert_same

import weld

pytestmark = pytest.mark.usefixtures("compile_everything")

VALUES = np.array([1.5, 0, np.nan, 2, 7, np.nan, -1, 3])
WITH_NAN = {
    "arrow": pd.arrays.ArrowExtensionArray(pa.array(VALUES, mask=VALUES == 0)),
    "masked": pd.arrays.FloatingArray(VALUES, VALUES == 0),
}
OF_A_COLUMN = """median() quantile(0.25) quantile([0.25,0.5]) idxmax() idxmin() nlargest(2)
    nsmallest(7) clip(0,3) max() min() mean() sum() std() prod() nunique() cumsum() abs() round()
    sort_values() sort_values(ascending=False) sort_values(na_position='first') value_counts()
    drop_duplicates() fillna(0) diff() between(0,3) __neg__() add(1)"""
OF_GROUPS = "median() quantile(0.5) transform('median') first() last() sum() prod() min() max()"


@pytest.mark.parametrize("backing", WITH_NAN)
@pytest.mark.parametrize(
    "code",
    [
        *(f"d.v.{it}" for it in OF_A_COLUMN.split()),
        *(f"d.groupby('k').v.{it}" for it in OF_GROUPS.split()),
        *("d.median()", "d.nlargest(3, 'v')", "d.groupby('v').k.sum()", "d.merge(d, on='v')"),
    ],
)
def test_a_nan_beside_missing_values(code, backing, tmp_path):
    function = load(f"def f(d):\n    return {code}\n", tmp_path)
    d = pd.DataFrame({"k": [0, 0, 0, 0, 0, 1, 1, 1], "v": WITH_NAN[backing]})
    assert repr(weld.fuse(function)(d)) == repr(function(d))


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")
@pytest.mark.parametrize("dtype", ["f8", "f4", "Float64", "double[pyarrow]"])
@pytest.mark.parametrize(
    "factors",
    [np.tile([2, 0.5], 20_000), np.tile([1e30, 1e-30], 50), np.r_[1, 0, np.full(50_000, 1.5)]],
    ids=["halves", "large", "zero first"],
)
def test_a_product_overflows_only_where_pandas_does(factors, dtype):
    def products(d):
        return d.v.prod(), d.groupby("k").v.prod(), d.prod()

    d = pd.DataFrame({"k": np.arange(len(factors)) // 2 % 3, "v": pd.array(factors, dtype)})
    before = weld.stats()["fallbacks"]
    assert_same(weld.fuse(lambda d: products(d)[:2])(d), products(d)[:2], 1e-6)
    assert weld.stats()["fallbacks"] == before
    assert_same(weld.fuse(products)(d), products(d), 1e-6)
