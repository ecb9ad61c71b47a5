"""Calls that Weld cannot compile, and runs in pieces."""

import numpy as np
from scipy import special

import weld
from annotated import programs
from cells.case import Case
from cells.columns import floats, floats32, long_texts, matrix, strided, then
from weld import split

running = weld.splittable(np.cumsum, takes=split.columns)
top = weld.splittable(np.max, takes=split.elements, gives=split.reduction(np.maximum))

# Products of these are exact, so a peer that fuses a multiply and an add gets the same count.
coarse = then(floats32, lambda x: np.floor(x * 1024) / 1024)

chain = Case(
    "chain", {"x": floats, "y": floats}, programs.arithmetic, python="splittable", numba=True
)

CASES = [
    chain,
    chain.but("chain_strided", {"x": strided(floats), "y": strided(floats)}),
    Case(
        "beside_compiled_float32",
        {"x": coarse, "y": coarse},
        programs.mixed,
        python="splittable",
        jax=lambda x, y: ((x * 3 - y) / (1 + np.abs(x * 3 - y)) > 0.25).sum(),
    ),
    Case("one_ufunc", {"x": floats}, lambda x: special.gammaln(x), python="splittable"),
    Case(
        "columns_fortran",
        {"x": matrix(floats, order="F")},
        lambda x: top(running(x, axis=0)),
        python="splittable",
        jax=lambda x: np.cumsum(x, axis=0).max(),
    ),
    Case(
        "replace_long",
        {"t": {"s": long_texts}},
        lambda t: t.s.str.replace("a[bc]d", "-", regex=True),
        python="splittable",
        polars=lambda pl, t: t.select(pl.col.s.str.replace_all("a[bc]d", "-")),
    ),
]
