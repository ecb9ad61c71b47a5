"""Has Spark run the passes that the planner has cut."""

from __future__ import annotations

import contextlib
import copy
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from pyspark import SparkContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from weld import _native
from weld._cluster import columns, costs, tasks, trees
from weld._cluster.cache import Cache, Kept, is_loss
from weld._cluster.iterations import Iterations
from weld._cluster.tasks import Combine, Program, Reduction, Tally
from weld._errors import Error

Text = tuple[str, list[_native.Node]]


class State(NamedTuple):
    """What each block gives for a reduction."""

    node: _native.Node
    combine: Combine
    # States with the same key have the same value.
    key: Any


@contextlib.contextmanager
def _cancelled_on_interrupt() -> Iterator[None]:
    """PySpark's own handler of Ctrl-C leaves the job running."""
    context, tag = SparkContext._active_spark_context, f"weld-{uuid.uuid4().hex}"
    if not context:
        raise Error("the Spark session of this table has been stopped")
    context.addJobTag(tag)
    try:
        yield
    except KeyboardInterrupt:
        context.cancelJobsWithTag(tag)
        raise
    finally:
        context.removeJobTag(tag)


class _Pass:
    def __init__(self, fields: tuple[Any, ...], loop: Iterations | None) -> None:
        self.outputs, source, self._columns, self._preparation, work = fields
        self._source, self._loop, self.work = source.host, loop, _program(work)

    def _cache(self) -> tuple[Cache, Kept] | None:
        if not self._loop or not self._preparation:
            return None
        (base, prepare, kept), caches = self._preparation, self._loop.caches
        if base in caches and caches[base].is_broken:
            self._loop.drop(base)
        if base not in caches and (cache := self._loop.inherited(base)):
            caches[base] = cache.taken_by(self._loop)
        if base not in caches:
            # What it is made of runs only once, and so needs no cache of its own.
            frame, sample = self._source.read(self._columns, None)
            caches[base] = Cache(self._loop, frame, sample, _program(prepare))
        return caches[base], [(id, _program(text)) for id, text in kept]

    @_cancelled_on_interrupt()
    def reduce(self, combines: list[Combine]) -> Tally:
        reduction = Reduction(self.work, combines)
        if cached := self._cache():
            return cached[0].reduce(reduction, cached[1])
        frame, sample = self._source.read(self._columns, self._loop)
        work = partial(tasks.reduce_batches, reduction, sample)
        tallies = frame.mapInArrow(work, "c0 long, c1 binary").rdd
        return reduction.of_tallies(trees.roots_of(tallies, reduction, trees.USUAL_FAN_IN))

    def frame(self, result: pd.DataFrame) -> DataFrame:
        if cached := self._cache():
            return cached[0].frame(self.work, cached[1], columns.schema_of(result))
        frame, sample = self._source.read(self._columns, self._loop)
        return mapped(frame, sample, self.work, result)

    def blocks(self) -> Any:
        frame, sample = self._source.read(self._columns, None)
        frame = frame.coalesce(costs.cores_of(frame.sparkSession.sparkContext))
        work = partial(tasks.pickle_batches, self.work, sample)
        return frame.mapInArrow(work, "c0 long, c1 binary").rdd

    def explain(self) -> str:
        read = f"{self._source.explain(self._columns)}".replace("\n", "\n  ")
        steps = "".join(f"\n{line}" for line in self.work.text.splitlines()[1:])
        return f"pass over {read}{steps}"


def _program(text: Text) -> Program:
    return Program(text[0], [constant.host for constant in text[1]])


def _passes(nodes: Sequence[_native.Node], loop: Iterations | None) -> list[_Pass]:
    return [_Pass(it, loop) for it in _native.passes(nodes, loop.history if loop else None)]


def mapped(
    frame: DataFrame,
    sample: pd.DataFrame,
    program: Callable[[pd.DataFrame], Sequence[pd.DataFrame]],
    result: pd.DataFrame,
    is_whole: bool = False,
) -> DataFrame:
    """The program gets blocks, or else each partition whole."""
    schema, most_bytes = columns.schema_of(result), math.inf if is_whole else columns.BLOCK_BYTES
    work = partial(tasks.map_batches, program, sample, schema, most_bytes)
    return frame.mapInArrow(work, from_arrow_schema(schema, prefer_timestamp_ntz=True))


def frame_of(node: _native.Node, sample: pd.DataFrame, loop: Iterations | None) -> DataFrame:
    """The rows of a node that is a frame, in columns that go by position."""
    return _passes([node], loop)[0].frame(sample)


def blocks_of(nodes: Sequence[_native.Node]) -> Any:
    """An RDD with a partition for each core. It has each block's size and pickled nodes."""
    return _passes(nodes, None)[0].blocks()


def explain(nodes: Sequence[_native.Node]) -> list[str]:
    return [each.explain() for each in _passes(nodes, None)]


def compute(states: Sequence[State], loop: Iterations | None) -> list[Any]:
    """Each state's value over all rows. A loop remembers them for an iteration."""
    known = loop.earlier | loop.present if loop else {}
    wanted = list({state.key: state for state in states if state.key not in known}.values())
    for own in _passes([state.node for state in wanted], loop):
        outputs = [wanted[at] for at in own.outputs]
        try:
            tally = own.reduce([state.combine for state in outputs])
        except Exception as error:
            if not loop or not is_loss(error):
                raise
            loop.drop_caches()
            [own] = _passes([state.node for state in outputs], None)
            tally = own.reduce([state.combine for state in outputs])
        if loop:
            loop.passes[-1] += 1
            loop.compiles[-1] += tally.compiles
        if tally.errors:
            raise tally.errors[0]
        values = tally.states or [None] * len(outputs)
        known.update(zip([state.key for state in outputs], values, strict=True))
    if loop:
        loop.present.update((state.key, known[state.key]) for state in states)
    return [copy.deepcopy(known[state.key]) if loop else known[state.key] for state in states]
