"""How a family of first names moves between the sexes, on generated counts of births."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from timing import compare

import weld


@weld.fuse
def share_by_sex(births: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """For each year, the share of each sex among the children whose name starts with `prefix`."""
    family = births[births["name"].str.lower().str.startswith(prefix)]
    counts = family.groupby(["year", "sex"])["births"].sum().unstack(fill_value=0)
    return counts.div(counts.sum(axis=1), axis=0)


def inputs(rows: int = 8_000_000) -> tuple[Any, ...]:
    rng = np.random.default_rng(0)
    syllables = ["les", "li", "e", "ley", "an", "na", "mar", "jo", "ka", "ren", "to", "bi"]
    names = ["".join(it).title() for it in itertools.product(syllables, repeat=3)]
    year = rng.integers(1880, 2021, rows)
    births = {
        "name": pd.array(names, dtype="str").take(rng.integers(len(names), size=rows)),
        "sex": pd.array(["M", "F"], dtype="str").take(1 * (rng.uniform(1860, 2040, rows) < year)),
        "year": year,
        "births": rng.zipf(2.0, rows) + 4,
    }
    return pd.DataFrame(births), "lesl"


if __name__ == "__main__":
    compare(share_by_sex, *inputs())
