"""An iteration of logistic regression and of k-means."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector

import weld
from distributed.cluster import CLUSTERS, Timing, timed

ROUNDS = 20


def descend(x: Any, y: Any, rounds: int = ROUNDS, **layout: Any) -> Any:
    def step(state: Any) -> Any:
        weights, _, done = state
        margins = x @ weights
        errors = 1 / (1 + np.exp(-margins)) - y
        loss = np.mean(np.log(1 + np.exp(margins)) - y * margins)
        return weights - 4.0 * (errors @ x) / len(y), loss, done + 1

    start = np.zeros(x.shape[1]), np.inf, 0
    return weld.loop(start, lambda state: state[2] < rounds, step, **layout)


def move(x: Any, guesses: Any) -> Any:
    def step(state: Any) -> Any:
        centers, _, done = state
        distances = ((x[:, None, :] - centers) ** 2).sum(axis=2)
        nearest, cost = distances.argmin(axis=1), distances.min(axis=1).sum()
        sums = np.zeros_like(centers)
        np.add.at(sums, nearest, x)
        return sums / np.bincount(nearest, minlength=len(centers))[:, None], cost, done + 1

    return weld.loop((guesses, np.inf, 0), lambda state: state[2] < ROUNDS, step)


def _report(title: str, measure: str, ours: Timing, theirs: dict[str, Timing]) -> None:
    print(f"\n{title:<24}{'iteration, ms':>16}{'ratio':>8}{'all jobs, s':>14}{measure:>16}")
    for name, it in {"Weld": ours, **theirs}.items():
        ratio = it.iteration / ours.iteration
        print(f"{name:<24}{it.iteration * 1e3:16.0f}{ratio:8.2f}{it.whole:14.1f}{it.result:16.6g}")


def _explained() -> str:
    text = weld.loop.explain()
    assert f", {ROUNDS - 1} after it" in text.splitlines()[1], "an iteration is no longer one job"
    return text


def _vectors(data: Any) -> Any:
    return data.select(array_to_vector("features").alias("features"), "label")


def logistic(data: Any) -> None:
    spark, table = data.sparkSession, weld.spark.table(data)
    ours = timed(spark, lambda: descend(np.stack(table.features), table.label.to_numpy())[1])
    explained = _explained()
    model = LogisticRegression(maxIter=ROUNDS, tol=0, fitIntercept=False)
    theirs = timed(spark, lambda: model.fit(_vectors(data)).summary.objectiveHistory[-1])
    _report("logistic regression", "loss", ours, {"MLlib": theirs})
    print(explained, flush=True)


def kmeans(data: Any) -> None:
    spark, table = data.sparkSession, weld.spark.table(data)
    guesses = np.array([row.features for row in data.take(CLUSTERS)])
    ours = timed(spark, lambda: move(np.stack(table.features), guesses)[1])
    explained, theirs = _explained(), {}
    for solver in ("row", "block"):
        model = KMeans(k=CLUSTERS, maxIter=ROUNDS, tol=0, initMode="random", solver=solver)
        fit = model.fit
        theirs[f"MLlib, {solver}"] = timed(
            spark,
            lambda fit=fit: fit(_vectors(data)).summary.trainingCost,  # type: ignore[misc]
        )
    _report("k-means", "cost", ours, theirs)
    print(explained, flush=True)
