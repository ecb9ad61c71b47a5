"""The driver's side of a loop's cache: it builds, lays out, repairs and removes it."""

from __future__ import annotations

import contextlib
import os
import time
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from weld import _native
from weld._cluster import costs, store, trees
from weld._cluster.iterations import Iterations
from weld._cluster.tasks import LostBlock, Program, Reduction, Tally
from weld._report import counted

# Moving the blocks costs a shuffle, so it must shorten an iteration by more than noise.
_WORTH_MOVING = 1.1
_PROJECTED_CORES = 256

Kept = Sequence[tuple[int, Program]]


class Cache:
    """One table, as it is after its preparation."""

    def __init__(
        self, loop: Iterations, frame: DataFrame, sample: pd.DataFrame, prepare: Program
    ) -> None:
        self._loop, self._spark = loop, frame.sparkSession
        self._context = self._spark.sparkContext
        self._cores = costs.cores_of(self._context)
        self._name = f"weld-cache-{uuid.uuid4().hex}"
        self.fan_in = loop.fan_in or trees.USUAL_FAN_IN
        # Every folder that a task has reported, and those of the last pass.
        self._seen: set[str] = set()
        self._last = Tally()
        self._kept: set[int] = set()
        self._stale: list[int] = []
        # The seconds of each pass of this iteration, and for each root its bytes and seconds.
        self._measures: list[tuple[float, float, float]] = []
        self._iterations = self._losses = 0
        self.costs: list[float] | None = None
        self.prepared = 0
        given = loop.partitions
        frame = frame.repartition(given) if given else frame.coalesce(self._cores)
        writing = partial(store.prepare, self._name, prepare, sample)
        self._hold(frame.mapInArrow(writing, "c0 binary").rdd)

    def taken_by(self, loop: Iterations) -> Cache:
        """Of what is kept beside it, only that stays which the next pass reads."""
        self._loop, self.fan_in = loop, loop.fan_in or self.fan_in
        self._stale, self._kept = [*self._stale, *self._kept], set()
        return self

    def _hold(self, maker: Any) -> None:
        """Running the maker's partitions again writes their files again."""
        self._maker, self._folders = maker, self._context.union([maker]).cache()
        self.partitions: int = maker.getNumPartitions()

    def reduce(self, reduction: Reduction, kept: Kept) -> Tally:
        work = partial(store.reduce, reduction, self._beside(kept))
        roots = trees.roots_of(self._folders.mapPartitionsWithIndex(work), reduction, self.fan_in)
        start = time.perf_counter()
        tally = reduction.of_tallies(roots)
        combining, size = time.perf_counter() - start, sum(len(it) for _, it in roots)
        self._losses = self._losses + 1 if tally.lost else 0
        if tally.lost:
            again = self._context.runJob(self._maker.mapPartitionsWithIndex(work), iter, tally.lost)
            tally = reduction.of_two(tally, reduction.of_tallies(again))
        self.prepared += len(set(tally.folders) - self._seen)
        self._seen.update(tally.folders)
        self._last = Tally(**{**vars(tally), "states": []})
        self._measures.append((tally.seconds, size / len(roots), combining / len(roots)))
        return tally

    def frame(self, program: Program, kept: Kept, schema: pa.Schema) -> DataFrame:
        """It raises `LostBlock` where files are missing."""
        work = partial(store.map_blocks, program, self._beside(kept), schema)
        batches = self._spark.createDataFrame(self._folders.mapPartitions(work), "batch binary")
        return batches.mapInArrow(
            partial(store.unwrap, schema), from_arrow_schema(schema, prefer_timestamp_ntz=True)
        )

    def _beside(self, kept: Kept) -> store.Kept:
        self._kept.update(id for id, _ in kept)
        stale, self._stale = [id for id in self._stale if id not in self._kept], []
        return kept, stale

    @property
    def is_broken(self) -> bool:
        """A task may stray once. If files stay away, making them in each pass is no repair."""
        return self._losses > 1

    def advance(self, replaced: Sequence[int]) -> None:
        self._stale += self._kept.intersection(replaced)
        self._kept.difference_update(replaced)
        self._iterations += bool(self._measures)
        # The first iteration compiles, and maps the files.
        if self._iterations > 1 and self._measures and self._last.rows:
            is_first, self.costs = self.costs is None, self._measured()
            if is_first:
                self._lay_out(_native.Costs(self.costs))
        self._measures = []

    def _measured(self) -> list[float]:
        """The fields of `weld_cluster::Costs`, for the mean pass."""
        fixed, rows = costs.overheads_of(self._spark), self._last.rows
        seconds, size, combining = (sum(it) / len(it) for it in zip(*self._measures, strict=True))
        return [
            *(rows, fixed.memory * rows / self._last.bytes),
            *(seconds / rows, self._last.saving / rows, combining + size * fixed.transfer),
            *(fixed.job, fixed.launch, fixed.level),
        ]

    def _lay_out(self, model: _native.Costs) -> None:
        loop, cores = self._loop, self._cores
        present = model.best(cores, loop.is_cost, self.partitions)
        best = model.best(cores, loop.is_cost, loop.partitions)
        now, then = (model.value(*layout, cores, loop.is_cost) for layout in (present, best))
        if now > then * _WORTH_MOVING:
            self._move(best[0])
        self.fan_in = loop.fan_in or model.best(cores, loop.is_cost, self.partitions)[1]

    def _move(self, partitions: int) -> None:
        earlier, name, seen = self._folders, self._name, self._seen
        dealing = partial(store.deal, frozenset(seen), self.partitions, partitions)
        shares = earlier.mapPartitionsWithIndex(dealing).partitionBy(partitions, int)
        self._name, self._seen = f"weld-cache-{uuid.uuid4().hex}", set()
        self._hold(shares.mapPartitions(partial(store.gather, self._name)))
        try:
            self._seen.update(self._folders.map(store.path_of).collect())
        except Exception as error:
            if not is_loss(error):
                raise
            self._losses = 2
        finally:
            self._clear(earlier, name, seen)

    def remove(self) -> None:
        self._clear(self._folders, self._name, self._seen)
        self._maker = self._folders = None

    def _clear(self, folders: Any, name: str, seen: set[str]) -> None:
        """Spark deals tasks out in turn, so each executor gets one."""
        roots = list({os.path.dirname(path) for path in seen})
        # If the application has ended, its folders are gone, and an error would hide the cause.
        with contextlib.suppress(Exception):
            folders.unpersist()
            everywhere = self._context.parallelize(range(self._cores), self._cores)
            everywhere.foreachPartition(partial(store.clear, [name], roots))

    def explain(self) -> str:
        rows, size = counted(self._last.rows, "row"), self._last.bytes / 1e6
        prepared = f"{counted(self.prepared, 'partition')} prepared"
        layout = f"{counted(self.partitions, 'partition')}, fan-in {self.fan_in}"
        lines = [f"cache of {rows}, {size:,.1f} MB, {prepared}", f"  {layout}"]
        if self.costs:
            loop, model = self._loop, _native.Costs(self.costs)
            _, _, work, load, combine, job, launch, level = self.costs
            objective = "cost" if loop.is_cost else "time"
            lines[1] += ", as given" if loop.partitions else f", for least {objective}"
            seconds = model.value(self.partitions, self.fan_in, self._cores, False)
            large = model.best(_PROJECTED_CORES, loop.is_cost, None)
            lines[1] += f": {seconds:.3f} s a pass by the model, on {counted(self._cores, 'core')}"
            lines += [
                f"  measured: {work * 1e9:.1f} ns to map a row, {load * 1e9:.1f} ns to load one, "
                f"{combine * 1e3:.3f} ms to combine a state, {job * 1e3:.1f} ms for a job, "
                f"{launch * 1e3:.1f} ms for a further task, {level * 1e3:.1f} ms for a level",
                f"  projection to {_PROJECTED_CORES} cores: {counted(large[0], 'partition')}, "
                f"fan-in {large[1]}, {model.value(*large, _PROJECTED_CORES, False):.3f} s a pass",
            ]
        return "\n".join(lines)


def is_loss(error: Exception) -> bool:
    """Spark passes on only the text of a task's error."""
    return f"{LostBlock.__module__}.{LostBlock.__name__}" in str(error)
