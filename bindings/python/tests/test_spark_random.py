"""Random chains of operations give on Spark what they give in pandas."""

import os

import numpy as np
import pandas as pd
import pytest
from spark_tables import table

import weld

CHAINS = int(os.environ.get("WELD_SPARK_CHAINS", "8"))
ROWS = 80
LOOKUP = pd.DataFrame({"k": [0, 1, 1, 9], "w": [2, 3, 5, 7]})

# Each takes and gives the columns k, n, x and s.
STEPS = {
    "filter": lambda t: t[t.x > -0.5],
    "empty a partition": lambda t: t[t.n.isna() | (t.k > 90)],
    "query": lambda t: t.query("k != 1 or s == 'a'"),
    "dropna": lambda t: t.dropna(subset=["n", "s"]),
    "fillna": lambda t: t.fillna({"n": 0.5, "s": "z"}),
    "arithmetic": lambda t: t.assign(x=t.x * t.n - t.k, n=t.n + t.k),
    "where": lambda t: t.assign(k=t.k.where(t.x < 1), n=t.n.clip(0.5, 4)),
    "map": lambda t: t.assign(k=t.s.map({"a": 1, "bb": 2})),
    "text": lambda t: t.assign(s=t.s.str[:1], n=t.s.str.len()),
    "center": lambda t: t.assign(x=t.x.fillna(0) + t.x.count()),
    "local join": lambda t: t.merge(LOOKUP, how="left").pipe(lambda u: u.assign(n=u.pop("w"))),
    "outer join": lambda t: t[["k", "x", "s"]].merge(t[["k", "n"]].drop_duplicates(), how="outer"),
    "group": lambda t: t.groupby(["k", "s"], dropna=False, as_index=False).agg(
        n=("n", "sum"), x=("x", "mean")
    ),
    "whole groups": lambda t: t.groupby("n", as_index=False).agg(
        k=("k", "nunique"), x=("x", "median"), s=("s", "min")
    ),
    "concat": lambda t: pd.concat([t, t[t.k > 1]], ignore_index=True),
    "sort": lambda t: t.sort_values("x"),
    "distinct": lambda t: t.drop_duplicates(),
}


@pytest.fixture(scope="module")
def tables(spark):
    """Only the second partition has nulls, so that the blocks differ in their types."""
    rng = np.random.default_rng(3)
    k, n = rng.integers(0, 4, (2, ROWS))
    x, s = rng.integers(-64, 64, ROWS) / 32, rng.choice(["a", "bb", ""], ROWS)
    is_null = (rng.random((ROWS, 4)) < 0.2) & (np.arange(ROWS) >= ROWS // 2)[:, None]
    frame = pd.DataFrame({"k": k, "n": n, "x": x, "s": s}).mask(is_null)
    return frame, table(spark, frame.astype({"k": "Int64", "n": "Int64"}))


def arranged(frame):
    frame = frame[["k", "n", "x", "s"]].astype({"k": float, "n": float, "x": float, "s": "str"})
    return frame.round(9).sort_values(list(frame), ignore_index=True)


@pytest.mark.parametrize("seed", range(CHAINS))
def test_a_chain_gives_the_local_answer(seed, tables):
    names = np.random.default_rng(seed).choice(list(STEPS), 4).tolist()

    def chain(t):
        for name in names:
            t = STEPS[name](t)
        return t

    want, got = chain(tables[0]), weld.evaluate(weld.fuse(chain)(tables[1]))
    pd.testing.assert_frame_equal(arranged(got), arranged(want), obj=", ".join(names))
