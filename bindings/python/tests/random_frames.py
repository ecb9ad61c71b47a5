"""Seeded random frames, with every type of column that compiles."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# The last spans several chunks of work, and is rare because it is slow.
ROWS = {0: 2, 1: 1, 2: 1, 9: 5, 64: 5, 333: 10, 2_500: 6, 70_001: 2}

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NULLABLE_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
# pandas' defaults are listed more than once, as most frames have them.
DTYPES = {
    "integer": [*INTEGERS, *NULLABLE_INTEGERS, *["int64"] * 8, "Int64"]
    + [f"{name}[pyarrow]" for name in ("int8", "int32", "int64", "uint16")],
    "float": [*["float64"] * 5, "float32", "Float32", "Float64"]
    + ["float[pyarrow]", "double[pyarrow]"],
    "boolean": ["bool", "bool", "boolean", "bool[pyarrow]"],
    "text": [*["str"] * 5, "string", pd.ArrowDtype(pa.string()), "large_string[pyarrow]"],
    "category": ["category"],
    "time": [f"datetime64[{unit}]" for unit in ("s", "ms", "us", "us", "ns")]
    + ["timestamp[us][pyarrow]"],
}
WORDS = [
    *"apple Apple apricot banana BANANA cherry a ab a.b 10 9".split(),
    *["", " ", " padded ", "\ttab\n", "two words", "longer than sixteen bytes, by far"],
    *["longer than sixteen bytes, too", "café", "École", "straße", "İstanbul", "ΟΔΟΣ"],
    *["東京", "\u3000wide\u00a0", "🙂 ok"],
]


class Column:
    """A type and a set of values, from which the frames that share the column each draw theirs."""

    def __init__(self, kind, seed):
        self.kind, self.random, self.rng = kind, random.Random(seed), np.random.default_rng(seed)
        self.dtype = pd.api.types.pandas_dtype(self.random.choice(DTYPES[kind]))
        self.values = getattr(self, f"{kind}_values")(self.random.choice([3, 3, 8, 8, 40, 5_000]))

    @property
    def numpy_dtype(self):
        return getattr(self.dtype, "numpy_dtype", self.dtype)

    def integer_values(self, count):
        limits = np.iinfo(self.numpy_dtype)
        if self.random.random() < 0.12:
            values = self.rng.integers(limits.min, limits.max, count, self.numpy_dtype)
            values[:2] = limits.min, limits.max
            return values
        low = max(limits.min, self.random.choice([0, 0, 1, -count // 2]))
        return self.rng.integers(low, min(low + count, limits.max), count, self.numpy_dtype)

    def float_values(self, count):
        # Sums of quarters are exact in any order, so later steps may sort or group by them.
        values = self.rng.integers(-200, 400, count) / self.random.choice([4, 4, 100])
        if self.random.random() < 0.12:
            values = np.append(values, self.random.sample([np.inf, -np.inf, 0.0, -0.0], 2))
        return values.astype(self.numpy_dtype)

    def boolean_values(self, count):
        return np.array([False, True, *(self.rng.random(count) < self.random.random())])

    def text_values(self, count):
        words = WORDS if self.random.random() < 0.6 else [w for w in WORDS if w.isascii()]
        numbered = [f"{self.random.choice(words)}{n}" for n in range(count - len(words))]
        return np.array(self.random.sample(words, min(count, len(words))) + numbered, object)

    def category_values(self, count):
        make = self.random.choice([self.text_values, self.text_values, self.rng.permutation])
        categories = pd.unique(make(min(count, 300) + 1)).tolist()
        self.dtype = pd.CategoricalDtype(categories, ordered=self.random.random() < 0.5)
        return np.array(categories[1:], object)  # The first is never observed.

    def time_values(self, count):
        start = np.datetime64(self.random.choice(["2023-12-25", "1969-11-20", "1999-12-31"]), "ns")
        days = self.rng.integers(0, self.random.choice([10, 90, 4_000]), count).astype("m8[D]")
        within = self.rng.integers(0, self.random.choice([1, 86_400 * 10**9]), count)
        return (start + days + within.astype("m8[ns]")).astype(self.numpy_dtype)

    def draw(self, rows, is_distinct=False):
        if is_distinct:
            values = np.resize(self.rng.permutation(pd.unique(self.values)), rows)
        else:
            values = self.rng.choice(self.values, rows)
        column = pd.Series(values, dtype=self.dtype)
        if not (isinstance(self.dtype, np.dtype) and self.dtype.kind in "iub"):
            share = self.random.choices([0, 0.05, 0.4, 1], [8, 8, 3, 1])[0]
            column = column.mask(self.rng.random(rows) < share)
        if self.kind == "float" and isinstance(self.dtype, pd.ArrowDtype) and rows % 5 == 0:
            # Files hold NaNs beside nulls, which pandas itself would make missing.
            nans = pc.if_else(self.rng.random(rows) < 0.2, np.nan, pa.array(column))
            column = pd.Series(pd.arrays.ArrowExtensionArray(nans.cast(self.dtype.pyarrow_dtype)))
        if isinstance(column.array, pd.arrays.ArrowExtensionArray) and self.random.random() < 0.5:
            first, second = sorted(self.rng.integers(0, rows + 1, 2))
            column = pd.concat([column[:first], column[first:second], column[second:]])
        return column.array


def random_index(rows, choose, rng):
    makers = [
        *[lambda: pd.RangeIndex(rows)] * 8,
        lambda: pd.RangeIndex(5, 5 + 3 * rows, 3, name="row"),
        lambda: pd.Index(rng.permutation(rows)),
        lambda: pd.Index(np.cumsum(rng.integers(1, 4, rows)), name="id"),
        lambda: pd.Index(rng.integers(0, rows // 2 + 1, rows)),
        lambda: pd.Index([f"r{n}" for n in rng.permutation(rows)], dtype="str", name="label"),
        lambda: pd.date_range("2024-02-27", periods=rows, freq="h", name="when"),
        lambda: pd.MultiIndex.from_arrays(np.divmod(np.arange(rows), 3), names=["outer", None]),
    ]
    return choose.choice(makers)()


def arguments(seed):
    """New frames each time: the main one, a table to join with it, and more rows of its kind."""
    choose, rng = random.Random(seed), np.random.default_rng(seed)

    def columns(names, kinds):
        return {n: Column(k, choose.getrandbits(32)) for n, k in zip(names, kinds, strict=False)}

    def frame(columns, rows, is_distinct=False):
        # Rows to cut off, so that columns start within their buffers or have a stride.
        start, step = choose.choice([(0, 1)] * 6 + [(3, 1), (0, 2)])
        total = start + rows * step
        whole = pd.DataFrame({name: c.draw(total, is_distinct) for name, c in columns.items()})
        if total != rows:
            whole = whole.iloc[start::step]
        whole.index = random_index(rows, choose, rng)
        return whole

    kinds = ["integer", "float", "float", "text", *choose.sample(list(DTYPES), 4)]
    main = columns("abcdefgh", choose.sample(kinds, len(kinds)))
    keys = {name: main[name] for name in choose.sample(list(main), 3)}
    lookup = keys | columns("xyz", ["float", *choose.sample(list(DTYPES), 2)])
    return [
        frame(main, choose.choices(list(ROWS), ROWS.values())[0]),
        frame(lookup, choose.choice([0, 3, 3, 8, 8, 40, 40, 900]), choose.random() < 0.6),
        frame(main, choose.choice([0, 1, 30, 30, 700])),
    ]
