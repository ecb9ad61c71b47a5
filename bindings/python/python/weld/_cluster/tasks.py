"""What an executor does in a task: it runs a program on blocks, and combines their states."""

from __future__ import annotations

import dataclasses
import functools
import gc
import os
import pickle
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import TaskContext

from weld._cluster import columns, helpers, shipping
from weld._errors import Error
from weld._fuse import FusedFunction, fuse
from weld._settings import configure, stats

Combine = Callable[[Any, Any], Any]
# The arguments of a program.
Block = Sequence[Any]

# What programs call by name.
MODULES = {"np": np, "pd": pd, "helpers": helpers}


def local_folder() -> str:
    """Spark removes it when the application ends."""
    return os.environ["SPARK_LOCAL_DIRS"].split(",")[0]


@functools.cache
def settle() -> None:
    """Sets up a worker. Those of one executor share what they compile."""
    if task := TaskContext.get():
        configure(threads=int(task.cpus()), cache_dir=os.path.join(local_folder(), "weld-programs"))
        # Spark has a full collection made after each task, which would visit all of pandas.
        gc.freeze()


@functools.lru_cache(maxsize=256)
def _function(text: str) -> FusedFunction[..., Any]:
    return fuse(shipping.define(text, "block.py", MODULES))


# A function that stays the same object keeps its compiled code.
load_function = functools.lru_cache(maxsize=64)(pickle.loads)


@dataclasses.dataclass
class Program:
    text: str
    # Each is pickled, and may be a function.
    constants: list[tuple[bytes, bool]]

    @functools.cached_property
    def _values(self) -> list[Any]:
        settle()
        return [(load_function if is_it else pickle.loads)(it) for it, is_it in self.constants]

    def __call__(self, *block: Any) -> tuple[Any, ...]:
        return tuple(_function(self.text)._sealed(self._values, *block))


class LostBlock(Error):
    """A task has not found its part of a cache."""


@dataclasses.dataclass
class Tally:
    """What some tasks give. Each field adds up over them."""

    # One for each output, or none without a block.
    states: list[Any] = dataclasses.field(default_factory=list)
    errors: list[Exception] = dataclasses.field(default_factory=list)
    # The partitions whose cache was not found, and the folders of the others.
    lost: list[int] = dataclasses.field(default_factory=list)
    folders: list[str] = dataclasses.field(default_factory=list)
    rows: int = 0
    bytes: int = 0
    # In programs, and in writing the folders.
    seconds: float = 0.0
    saving: float = 0.0
    compiles: int = 0


@dataclasses.dataclass
class Reduction:
    """A program whose outputs are states. `None` is the state of no rows."""

    program: Program
    combines: list[Combine]

    def of_blocks(self, blocks: Iterable[Block]) -> Tally:
        tally, compiles = Tally(), stats()["compiles"]
        try:
            for block in blocks:
                start = time.perf_counter()
                tally.states = self._combined(tally.states, self.program(*block))
                tally.seconds += time.perf_counter() - start
                tally.rows += len(block[0])
        except (OSError, EOFError, MemoryError):
            raise
        except Exception as error:
            # Spark would try again in vain, and then raise a type of its own.
            tally.errors.append(portable(error))
        tally.compiles = stats()["compiles"] - compiles
        return tally

    def of_tallies(self, numbered: Iterable[tuple[int, bytes]]) -> Tally:
        """In the order of the partitions, so that floats add up alike in each run."""
        total = Tally()
        for _, pickled in sorted(numbered):
            total = self.of_two(total, pickle.loads(pickled))
        return total

    def of_two(self, a: Tally, b: Tally) -> Tally:
        sums = {name: it + getattr(b, name) for name, it in vars(a).items() if name != "states"}
        return Tally(self._combined(a.states, b.states), **sums)

    def _combined(self, a: list[Any], b: Sequence[Any]) -> list[Any]:
        if not a or not b:
            return a or list(b)
        with np.errstate(all="ignore"):
            triples = zip(self.combines, a, b, strict=True)
            return [y if x is None else x if y is None else of(x, y) for of, x, y in triples]


def portable(error: Exception) -> Exception:
    error.add_note("On an executor:\n" + "".join(traceback.format_tb(error.__traceback__, -3)))
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return Error("".join(traceback.format_exception_only(error)))
    return error


def partition() -> int:
    task = TaskContext.get()
    assert task
    return int(task.partitionId())


def record(*fields: Any) -> pa.RecordBatch:
    """One row for Spark, whose columns go by position."""
    return pa.record_batch({columns.name_at(at): [field] for at, field in enumerate(fields)})


def reduce_batches(
    reduction: Reduction, sample: pd.DataFrame, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    tally = reduction.of_blocks([block] for block in columns.blocks_of(batches, sample))
    yield record(partition(), pickle.dumps(tally, 5))


def pickle_batches(
    program: Program, sample: pd.DataFrame, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for block in columns.blocks_of(batches, sample):
        parts = program(block)
        yield record(len(parts[0]), pickle.dumps(parts, 5))


def reduce_tallies(
    reduction: Reduction, groups: Iterable[tuple[int, tuple[int, bytes]]]
) -> Iterator[tuple[int, bytes]]:
    yield partition(), pickle.dumps(reduction.of_tallies(it for _, it in groups), 5)


def map_batches(
    program: Callable[[pd.DataFrame], Sequence[pd.DataFrame]],
    sample: pd.DataFrame,
    schema: pa.Schema,
    most_bytes: float,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    settle()
    for block in columns.blocks_of(batches, sample, most_bytes):
        yield from columns.to_table(program(block)[0], schema).to_batches()
