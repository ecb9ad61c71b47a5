"""A loop's cache on an executor: blocks in files, which every worker maps.

    <local folder>/<name of the cache>/<partition>-<attempt>/<block>[-<id of a kept node>]

Two attempts at a partition may have its rows in different orders, so they share no file.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import pickle
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from weld._cluster import columns, tasks
from weld._cluster.tasks import Block, LostBlock, Program, Reduction, Tally

_ALIGNMENT = 64
# What this worker has mapped, with its size and its inode.
_loaded: dict[Path, tuple[Any, int, int]] = {}


def _save(path: Path, value: Any) -> None:
    """The arrays, then the pickle with their places, and then where that begins."""
    buffers: list[pickle.PickleBuffer] = []
    pickled, places = pickle.dumps(value, 5, buffer_callback=buffers.append), []
    unfinished = path.with_name(f".{uuid.uuid4().hex}")
    with unfinished.open("wb") as file:
        for buffer in buffers:
            places.append((file.tell(), file.write(buffer.raw())))
            file.write(bytes(-file.tell() % _ALIGNMENT))
        start = file.tell()
        file.write(pickle.dumps((pickled, places)) + start.to_bytes(8))
    unfinished.rename(path)


def _load(path: Path) -> Any:
    if path not in _loaded:
        with path.open("rb") as file:
            memory = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
            inode = os.fstat(file.fileno()).st_ino
        pickled, places = pickle.loads(memory[int.from_bytes(memory[-8:]) :])
        buffers = [memory[start : start + size] for start, size in places]
        _loaded[path] = pickle.loads(pickled, buffers=buffers), len(memory), inode
    return _loaded[path][0]


def _remove(path: Path) -> None:
    """An idle worker may still have it mapped, and would keep its pages."""
    with contextlib.suppress(FileNotFoundError):
        os.truncate(path, 0)
        path.unlink()


def _forget_removed() -> None:
    """Another worker may have made a file anew, and reading the removed one would be fatal."""
    for path, (_, _, inode) in list(_loaded.items()):
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_ino == inode:
                continue
        del _loaded[path]


class Folder(NamedTuple):
    """One partition. Spark caches this in its place, and so sends each task to its files."""

    path: str
    blocks: int
    # The time that its files took to write.
    seconds: float
    errors: list[Exception]

    @classmethod
    def of(cls, cache: str, blocks: Iterable[Any]) -> Folder:
        name = f"{tasks.partition()}-{uuid.uuid4().hex}"
        path, count, seconds = Path(tasks.local_folder(), cache, name), 0, 0.0
        path.mkdir(parents=True)
        try:
            for block in blocks:
                start = time.perf_counter()
                if len(block):
                    _save(path / str(count), block)
                    count += 1
                seconds += time.perf_counter() - start
        except (OSError, EOFError, MemoryError):
            raise
        except Exception as error:
            return cls(str(path), 0, 0.0, [tasks.portable(error)])
        return cls(str(path), count, seconds, [])

    def read(self, kept: Sequence[tuple[int, Program]], stale: Sequence[int]) -> Iterator[Block]:
        """Each base, with what is kept beside it. The first reader computes that."""
        _forget_removed()
        for error in self.errors:
            raise error
        paths = [Path(self.path, str(number)) for number in range(self.blocks)]
        if not all(map(Path.exists, paths)):
            raise LostBlock(f"{self.path} is gone")
        for path in paths:
            block = [_load(path)]
            for id in stale:
                _remove(Path(f"{path}-{id:x}"))
            for id, program in kept:
                if not (own := Path(f"{path}-{id:x}")).exists():
                    _save(own, program(block[0])[0])
                block.append(_load(own))
            yield block


Kept = tuple[Sequence[tuple[int, Program]], Sequence[int]]


def prepare(
    cache: str, program: Program, sample: pd.DataFrame, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    blocks = (program(block)[0] for block in columns.blocks_of(batches, sample))
    yield tasks.record(pickle.dumps(Folder.of(cache, blocks)))


def reduce(
    reduction: Reduction, kept: Kept, number: int, rows: Iterable[Sequence[bytes]]
) -> Iterator[tuple[int, bytes]]:
    total = Tally()
    for [pickled] in rows:
        folder = pickle.loads(pickled)
        tally = reduction.of_blocks(folder.read(*kept))
        if any(isinstance(error, LostBlock) for error in tally.errors):
            tally = Tally(lost=[number])
        else:
            tally.folders, tally.saving = [folder.path], folder.seconds
            tally.bytes = sum(it[1] for at, it in _loaded.items() if str(at.parent) == folder.path)
        total = reduction.of_two(total, tally)
    yield number, pickle.dumps(total, 5)


def map_blocks(
    program: Program, kept: Kept, schema: pa.Schema, rows: Iterable[Sequence[bytes]]
) -> Iterator[tuple[bytes]]:
    """Arrow's batches as bytes, since an RDD has no other way to carry them."""
    for [pickled] in rows:
        for block in pickle.loads(pickled).read(*kept):
            for batch in columns.to_table(program(*block)[0], schema).to_batches():
                yield (batch.serialize().to_pybytes(),)


def unwrap(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield from (pa.ipc.read_record_batch(it.as_buffer(), schema) for it in batch.column(0))


def deal(
    known: frozenset[str], before: int, after: int, number: int, rows: Iterable[Sequence[bytes]]
) -> Iterator[tuple[int, bytes]]:
    """Cuts a partition's blocks into their shares of a new number of partitions."""
    for [pickled] in rows:
        folder = pickle.loads(pickled)
        # Another attempt would be cut elsewhere than the one whose other shares have arrived.
        if folder.path not in known:
            raise LostBlock(f"partition {number} has been prepared anew")
        for [block] in folder.read([], []):
            for target in range(number * after // before, -(-(number + 1) * after // before)):
                start, end = (
                    len(block) * min(max(edge * before - number * after, 0), after) // after
                    for edge in (target, target + 1)
                )
                share = block.iloc[start:end].copy().reset_index(drop=True)
                yield target, pickle.dumps(share, 5)


def gather(cache: str, shares: Iterable[tuple[int, bytes]]) -> Iterator[tuple[bytes]]:
    yield (pickle.dumps(Folder.of(cache, (pickle.loads(it) for _, it in shares))),)


def clear(caches: Sequence[str], folders: Sequence[str], _: object) -> None:
    """Removes them from this executor, and from any other whose files it can reach."""
    for root in {*(Path(tasks.local_folder(), it) for it in caches), *map(Path, folders)}:
        for parent, _folders, names in os.walk(root):
            for name in names:
                _remove(Path(parent, name))
        shutil.rmtree(root, ignore_errors=True)
    _forget_removed()


def path_of(row: Sequence[bytes]) -> str:
    return str(pickle.loads(row[0]).path)
