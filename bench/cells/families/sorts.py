"""Sorts, ranks and distinct values."""

import numpy as np

from cells.case import Case
from cells.columns import floats, floats32, int16, long_texts, matrix, skewed_keys, then

ascending = Case(
    "floats",
    {"x": floats},
    lambda x: np.sort(x),
    weld="sort(x, |a, b| compare(a, b))",
    rust=True,
    files=("npy", "npy"),
    polars=lambda pl, t: t.sort("x"),
)

CASES = [
    ascending,
    ascending.but("int16", {"x": int16}),
    ascending.but("already_sorted", {"x": then(floats, np.cumsum)}),
    Case("rows_float32", {"x": matrix(floats32, 20)}, lambda x: np.sort(x, axis=1)),
    Case(
        "argsort",
        {"x": floats},
        lambda x: x[np.argsort(x)],
        polars=lambda pl, t: t.select(pl.col.x.gather(pl.col.x.arg_sort())),
    ),
    Case(
        "unique_skewed",
        {"k": skewed_keys},
        lambda k: np.unique(k, return_counts=True),
        polars=lambda pl, t: t.group_by("k").len().sort("k"),
        sql="select k, count(*) from t group by k order by k",
    ),
    Case(
        "long_texts",
        {"t": {"s": long_texts}},
        lambda t: t.sort_values("s"),
        polars=lambda pl, t: t.sort("s"),
        sql="select s from t order by s",
    ),
    Case(
        "top_ten",
        {"t": {"x": floats, "y": floats}},
        lambda t: t.nlargest(10, "x"),
        polars=lambda pl, t: t.sort("x", descending=True).head(10),
        sql="select * from t order by x desc limit 10",
        reads_all=False,
    ),
]
