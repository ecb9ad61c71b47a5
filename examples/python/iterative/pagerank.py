"""The ranks of pages, from the links between them."""

from typing import Any

import numpy as np
import pandas as pd

import weld

PAGES = 5_000
DAMPING = 0.85


def ranks_of(links: Any, pages: int, tolerance: float = 1e-6) -> np.ndarray:
    links = links.dropna().astype("int64")
    links = links.merge(links.groupby("source", as_index=False).size(), on="source")
    source, target = links["source"].to_numpy(), links["target"].to_numpy()
    share = 1 / links["size"].to_numpy()

    def spread(state: tuple[np.ndarray, float]) -> tuple[np.ndarray, float]:
        ranks, _ = state
        received = DAMPING * np.bincount(target, ranks[source] * share, minlength=pages)
        # The rest, with the ranks of pages that have no links, goes to all alike.
        updated = received + (1 - received.sum()) / pages
        return updated, np.abs(updated - ranks).sum()

    start = np.full(pages, 1 / pages), np.inf
    return weld.loop(start, lambda state: state[1] > tolerance, spread)[0]


def tables(rows: int = 100_000) -> list[pd.DataFrame]:
    rng = np.random.default_rng(0)
    target = np.floor(PAGES * rng.random(rows) ** 3)
    # Some links lead nowhere.
    target[rng.random(rows) < 0.02] = np.nan
    return [pd.DataFrame({"source": rng.integers(100, PAGES, rows), "target": target})]


def main(links: Any) -> None:
    ranks = ranks_of(links, PAGES)
    print({int(page): round(float(ranks[page]), 4) for page in np.argsort(-ranks)[:3]})


if __name__ == "__main__":
    main(*tables())
