"""Finds the 2% of n lines, of 3 to 15 words each, that contain a word of seven letters."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numba import prange

from harness import Inputs, peers
from harness.peers import THREADS, share

SIZE = 3_000_000
RESULT = "vec[i64]"
NEEDLE = "timeout"
VOCABULARY = 20_000
LETTERS = np.frombuffer(b"etaoinshrdlcumwfgypbvkjxqz", np.uint8)  # By frequency in English.
BLOCK = 4096


def make(n: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    letters = LETTERS[(26 * rng.random((VOCABULARY, 10)) ** 1.7).astype(int)]
    words = [row[: rng.integers(2, 11)].tobytes().decode() for row in letters]
    words[40:44] = NEEDLE, "time", "timer", "out"
    offsets = np.concatenate(([0], rng.integers(3, 16, n).cumsum()))
    draws = (VOCABULARY ** rng.random(offsets[-1])).astype(np.int32) - 1  # Zipf's law.
    lines = pa.LargeListArray.from_arrays(offsets, pa.array(words, pa.large_string()).take(draws))
    return {
        "line": pc.binary_join(lines, pa.scalar(" ", pa.large_string())),
        "needle": np.frombuffer(NEEDLE.encode(), np.int8),
    }


def arguments(inputs: Inputs) -> tuple:
    return pd.Series(inputs["line"], dtype="str"), NEEDLE


def library(lines, needle):
    return np.flatnonzero(lines.str.contains(needle, regex=False))


@peers.serial_kernel
def scan(text, offsets, needle, rows, found):
    """Tests three bytes at every position with SIMD, across lines, then looks at the few hits."""
    middle, last = len(needle) // 2, len(needle) - 1
    x, y, z = needle[0], needle[middle], needle[last]
    hits = np.zeros(BLOCK, np.uint8)
    groups, row, end = hits.view(np.uint64), rows.start, offsets[rows.stop] - last
    for start in range(offsets[row], end, BLOCK):
        a, b, c = text[start:], text[start + middle :], text[start + last :]
        size = min(BLOCK, end - start)
        for i in range(size):
            hits[i] = (a[i] == x) & (b[i] == y) & (c[i] == z)
        for g in range(BLOCK // 32):
            if not groups[4 * g] | groups[4 * g + 1] | groups[4 * g + 2] | groups[4 * g + 3]:
                continue
            for i in range(32 * g, min(32 * g + 32, size)):
                if hits[i]:
                    same = 1
                    while same <= last and a[i + same] == needle[same]:
                        same += 1
                    while offsets[row + 1] <= start + i:
                        row += 1
                    found[row] |= same > last and start + i + last < offsets[row + 1]


@peers.kernel
def search(text, offsets, needle, found):
    for t in prange(THREADS):
        scan(text, offsets, needle, share(len(found), t), found)


def with_numba(line, needle):
    _, offset_buffer, text = line.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(line) + 1)
    found = np.zeros(len(line), np.bool_)
    search(np.frombuffer(text, np.int8), offsets, needle, found)
    return np.flatnonzero(found)


def with_polars(pl, inputs):
    lines = pl.LazyFrame({"line": inputs["line"]})
    return lines.select(pl.col("line").str.contains(NEEDLE, literal=True).arg_true())


PEERS = {
    "numba": peers.direct(with_numba),
    "polars": peers.polars(with_polars),
    "duckdb": peers.duckdb(f"SELECT rowid FROM t WHERE contains(line, '{NEEDLE}')", t=("line",)),
}
