"""Seeded tables that are large enough for sieves, key bitmaps and joins from the other side."""

import numpy as np
import pandas as pd
import pyarrow as pa

# The number of values that each key can have.
DOMAINS = {"few": 40, "some": 3_000, "many": 250_000}
# Each table's rows, and the key that tells them apart, or nearly.
TABLES = {
    "facts": (300_000, None),
    "large": (220_000, "many"),
    "medium": (2_500, "some"),
    "small": (32, "few"),
}
BLOCK = 4096
CHUNK_SIZES = [0, 1, 7, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK - 1, 2 * BLOCK, 50_001]
WORDS = ["", "\0", "a", "a\0", "seven_7", "seven_7\0", "eight__8", "eight__9", "größer", "x" * 40]


def extreme_integers(count):
    values = (np.arange(count) - count // 2) * (2**62 // count)
    values[:2] = np.iinfo("i8").min, np.iinfo("i8").max
    return values


def texts(width):
    def values(count):
        padded = [f"{at // 2:x}".rjust(width - 1, "_") + "\0" * (at % 2) for at in range(count - 2)]
        return pd.array([None, "", *padded], "str")

    return values


KEY_VALUES = [
    lambda count: np.arange(count) - count // 2,
    lambda count: np.arange(count, dtype="i4") * -4096,
    extreme_integers,
    lambda count: extreme_integers(count).view("u8"),
    lambda count: extreme_integers(count).view("M8[ns]"),
    lambda count: np.r_[np.nan, np.inf, np.arange(count - 2) / -2],
    lambda count: pd.array([None, *range(count - 1)], "Int64"),
    lambda count: pd.array(np.arange(count) - 5, "int64[pyarrow]"),
    lambda count: pd.array(np.arange(count).astype(str), "str"),
    texts(7),
    texts(8),
]


def chunked(rng, values):
    """Arrow's data as slices that begin within their buffers. Any other is left as it is."""
    if not isinstance(values, pd.arrays.ArrowExtensionArray):
        return values
    whole = pa.chunked_array(pa.array(values)).combine_chunks()
    whole = pa.concat_arrays([whole[:3], whole])[3:]
    chunks, start, is_cut = [], 0, rng.random() < 0.7
    while start < len(whole):
        size = rng.choice(CHUNK_SIZES) if is_cut else len(whole)
        chunks.append(whole[start : start + size])
        start += size
    return values.dtype.__from_arrow__(pa.chunked_array(chunks))


def table(rng, keys, rows, own_key):
    picks = {name: rng.integers(count, size=rows) for name, count in DOMAINS.items()}
    if own_key:
        picks[own_key] = rng.permutation(DOMAINS[own_key])[:rows]
        if rng.random() < 0.4:
            picks[own_key][: rows // 8] = picks[own_key][-(rows // 8) :]

    def with_gaps(values, dtype):
        positions = rng.integers(len(values), size=rows)
        positions[rng.random(rows) < 0.1] = -1
        return pd.array(values, dtype).take(positions, allow_fill=True)

    columns = {name: keys[name][at] for name, at in picks.items()} | {
        # Sums of quarters are exact in any order.
        "real": with_gaps(np.arange(400) / 4, "f8").to_numpy(),
        "strided": rng.integers(100, size=(rows, 3))[:: rng.choice([1, -1]), 1],
        "masked": with_gaps(range(100), "Int32"),
        "arrow": with_gaps(range(100), "int64[pyarrow]"),
        "flag": with_gaps([False, True], "bool[pyarrow]"),
        "word": with_gaps(WORDS, "str"),
    }
    return pd.DataFrame({name: chunked(rng, it) for name, it in columns.items()}, copy=False)


def tables(rng):
    keys = {name: rng.choice(KEY_VALUES)(count) for name, count in DOMAINS.items()}
    return {name: table(rng, keys, *shape) for name, shape in TABLES.items()}
