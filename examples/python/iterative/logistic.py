"""Logistic regression by gradient descent, after a join of features and labels."""

from typing import Any

import numpy as np
import pandas as pd

import weld


def train(visits: Any, outcomes: Any, rounds: int = 30) -> tuple[np.ndarray, float]:
    """The weights, and the mean loss before the last step."""
    known = visits.merge(outcomes.dropna(), on="visit").dropna(subset=["features"])
    x, y = np.stack(known["features"]), known["bought"].to_numpy(dtype=float)

    def descend(state: tuple[np.ndarray, float, int]) -> tuple[np.ndarray, float, int]:
        weights, _, done = state
        margins = x @ weights
        errors = 1 / (1 + np.exp(-margins)) - y
        loss = np.mean(np.logaddexp(0, margins) - y * margins)
        return weights - 2.0 * (errors @ x) / len(y), loss, done + 1

    start = np.zeros(x.shape[1]), np.inf, 0
    weights, loss, _ = weld.loop(start, lambda state: state[2] < rounds, descend)
    return weights, float(loss)


def tables(rows: int = 50_000) -> list[pd.DataFrame]:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(rows, 4))
    bought = rng.random(rows) < 1 / (1 + np.exp(-features @ [2.0, -1.0, 0.5, 0.0]))
    # Some outcomes are not known yet.
    outcomes = pd.DataFrame({"visit": np.arange(rows), "bought": bought * 1.0})
    outcomes.loc[rng.random(rows) < 0.1, "bought"] = np.nan
    visits = pd.DataFrame({"visit": np.arange(rows), "features": list(features)})
    return [visits, outcomes.sample(frac=1, random_state=0)]


def main(visits: Any, outcomes: Any) -> None:
    weights, loss = train(visits, outcomes)
    print(f"weights {weights.round(2)}, loss {loss:.4f}")


if __name__ == "__main__":
    main(*tables())
