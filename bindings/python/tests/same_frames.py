"""Compares pandas' values strictly, but for a tolerance on floats."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray


@contextmanager
def within(place):
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{place}: {str(error).strip()}") from None


def assert_equal(got, want, what):
    if got != want:
        raise AssertionError(f"{what} {got!r}, expected {want!r}")


def assert_same_floats(got, want, tolerance):
    """An error is measured against the largest value, as a sum's comes from its terms."""
    scale = np.abs(want[np.isfinite(want)]).max(initial=1)
    np.testing.assert_allclose(got, want, tolerance, tolerance * float(scale))


def recoded(index):
    """Where a grouping observes no category, pandas leaves the codes in whichever width its last
    step had. This gives them the usual one. It also spells Arrow's NaN, which equals nothing."""
    if isinstance(index.dtype, pd.ArrowDtype) and any(it != it for it in index.dropna()):
        return pd.Index([f"{index.dtype} {it!r}" for it in index], object, name=index.name)
    if isinstance(index, pd.MultiIndex):
        return index.set_levels([*map(recoded, index.levels)], verify_integrity=False)
    if isinstance(index, pd.CategoricalIndex):
        return pd.Index(pd.Categorical.from_codes(index.codes, dtype=index.dtype), name=index.name)
    return index


def assert_same_index(got, want):
    got, want = recoded(got), recoded(want)
    pd.testing.assert_index_equal(got, want, exact="equiv", check_exact=True)
    assert_equal(getattr(got, "freq", None), getattr(want, "freq", None), "frequency")


def assert_same_values(got, want, tolerance):
    """Of two series, whatever their indexes."""
    assert_equal(got.dtype, want.dtype, "dtype")
    with within("missing values"):
        np.testing.assert_array_equal(got.isna().to_numpy(), want.isna().to_numpy())
    if want.dtype.kind == "f":
        floats = [series.to_numpy("f8", na_value=np.nan) for series in (got, want)]
        assert_same_floats(*floats, tolerance)
    elif want.dtype == object:
        assert_same(got.tolist(), want.tolist(), tolerance)
    elif isinstance(want.dtype, pd.CategoricalDtype):
        assert_same_index(pd.Index(got.array), pd.Index(want.array))
    else:
        pd.testing.assert_series_equal(
            got, want, check_index=False, check_names=False, check_exact=True
        )


def assert_same(got, want, tolerance=0):
    assert_equal(type(got), type(want), "type")
    if isinstance(want, list | tuple):
        assert_equal(len(got), len(want), "length")
        for position, (ours, theirs) in enumerate(zip(got, want, strict=True)):
            with within(f"[{position}]"):
                assert_same(ours, theirs, tolerance)
    elif isinstance(want, pd.DataFrame):
        with within("columns"):
            assert_same_index(got.columns, want.columns)
        with within("index"):
            assert_same_index(got.index, want.index)
        for position, label in enumerate(want.columns):
            with within(f"column {label!r}"):
                assert_same_values(got.iloc[:, position], want.iloc[:, position], tolerance)
    elif isinstance(want, pd.Series):
        assert_equal(got.name, want.name, "name")
        with within("index"):
            assert_same_index(got.index, want.index)
        assert_same_values(got, want, tolerance)
    elif isinstance(want, ExtensionArray):
        assert_same_values(pd.Series(got), pd.Series(want), tolerance)
    elif isinstance(want, np.ndarray | np.generic | float):
        got, want = np.asarray(got), np.asarray(want)
        assert_equal((got.dtype, got.shape), (want.dtype, want.shape), "dtype and shape")
        if want.dtype.kind == "f":
            assert_same_floats(got, want, tolerance)
        elif want.dtype == object:
            assert_same(got.tolist(), want.tolist(), tolerance)
        else:
            np.testing.assert_array_equal(got, want)
    elif got is not want:
        assert_equal(got, want, "value")
        assert_equal(getattr(got, "unit", None), getattr(want, "unit", None), "unit")
