"""Joins of a large table with a smaller one whose keys are unique."""

from typing import Any

import numpy as np
import pyarrow as pa
from numba import prange

from cells.case import Case
from cells.columns import (
    FEW_KEYS,
    ROWS_PER_KEY,
    few_keys,
    floats,
    many_keys,
    part,
    skewed_keys,
    then,
    unique_keys,
)
from cells.hashed import add, empty_tables, total_of

NAMES = pa.array([f"customer number {key}" for key in range(FEW_KEYS)], pa.large_string())


def hash_join(k: Any, x: Any, id: Any, y: Any) -> Any:
    rates, total = empty_tables(1, len(id))[0], 0.0
    for i in range(len(id)):
        add(rates, id[i], y[i])
    for i in prange(len(k)):
        total += x[i] * total_of(rates, k[i])
    return total


inner = Case(
    "inner",
    {
        "t": {"k": many_keys, "x": floats},
        "u": {"id": part(unique_keys, ROWS_PER_KEY), "y": part(floats, ROWS_PER_KEY)},
    },
    lambda t, u: t.merge(u, left_on="k", right_on="id").pipe(lambda j: (j.x * j.y).sum()),
    weld="""let rates = result(for(zip(id, y), dictmerger[i64, f64, +], |b, i, e| merge(b, e)));
        let matched = filter(zip(k, x), |e| keyexists(rates, e.$0));
        sum(map(matched, |e| e.$1 * lookup(rates, e.$0)))""",
    rust=True,
    files=("parquet", "parquet"),
    numba=hash_join,
    polars=lambda pl, t, u: t.join(u, left_on="k", right_on="id").select(
        (pl.col.x * pl.col.y).sum()
    ),
    sql="select sum(x * y) from t join u on k = id",
)

CASES = [
    inner,
    inner.but("inner_skewed", {"k": skewed_keys}, rust=True),
    inner.but(
        "inner_text",
        {
            "k": then(few_keys, NAMES.take),
            "id": lambda n, rng: NAMES,
            "y": lambda n, rng: floats(FEW_KEYS, rng),
        },
        weld=str(inner.weld).replace("[i64,", "[str,"),
        numba=False,
    ),
    Case(
        "left_stored",
        {
            "t": {"k": few_keys, "x": floats},
            "u": {"k": lambda n, rng: np.arange(40), "y": lambda n, rng: floats(40, rng)},
        },
        lambda t, u: t.merge(u, on="k", how="left"),
        polars=lambda pl, t, u: t.join(u, on="k", how="left", maintain_order="left"),
        reads_all=False,
    ),
    Case(
        "isin",
        {"t": {"k": many_keys}, "u": {"id": part(unique_keys, 1000)}},
        lambda t, u: t.k.isin(u.id).sum(),
        polars=lambda pl, t, u: t.join(u, left_on="k", right_on="id", how="semi").select(pl.len()),
        sql="select count(*) from t semi join u on k = id",
    ),
]
