"""No input is read or written beyond its ends: neither NumPy nor Arrow promises any padding.

Each buffer touches a page that cannot be accessed, so a stray access crashes the test. What lies
under nulls is arbitrary too.
"""

import ctypes
import itertools
import mmap

import loop_runs
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import random_frames
import random_programs
import test_random_loops
import test_random_pipelines
import test_random_programs
from fusing import assert_alike
from numpy.lib.array_utils import byte_bounds
from same_frames import assert_same

import weld

pytestmark = pytest.mark.usefixtures("compile_everything")

LENGTHS = sorted({width + more for width in (2, 4, 8, 16, 32, 64, 256) for more in (-1, 0, 1)})
SIDES = ["start", "end"]
PROT_NONE = 0
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def fenced_bytes(data, side):
    """A copy between two pages that cannot be accessed, which touches one of them."""
    room = -(-len(data) // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, room + 2 * mmap.PAGESIZE)
    address = np.frombuffer(memory, "u1").ctypes.data
    for page in (address, address + mmap.PAGESIZE + room):
        assert mprotect(page, mmap.PAGESIZE, PROT_NONE) == 0
    start = mmap.PAGESIZE + (room - len(data) if side == "end" else 0)
    memory[start : start + len(data)] = data
    return memoryview(memory)[start : start + len(data)]


def fenced(values, side):
    """The arrays among them have the same strides and overlaps, in just the bytes they span."""
    groups, moved = {}, {}
    for value in values:
        if isinstance(value, np.ndarray) and value.size:
            groups.setdefault(id(value if value.base is None else value.base), []).append(value)
    for views in groups.values():
        starts, ends = zip(*map(byte_bounds, views), strict=True)
        start = min(starts)
        data = fenced_bytes(ctypes.string_at(start, max(ends) - start), side)
        flat = np.frombuffer(data, views[0].dtype)
        for view in views:
            offset = view.ctypes.data - start
            moved[id(view)] = np.ndarray(view.shape, view.dtype, flat, offset, view.strides)
    return [moved.get(id(value), value) for value in values]


def littered(values, is_null):
    values = values.copy()
    if values.dtype.kind == "f":
        litter = [np.nan, np.inf, 0, -1e30]
    else:
        litter = [1] if values.dtype == bool else [np.iinfo(values.dtype).min, 0, 77]
    values[is_null] = np.resize(np.array(litter, values.dtype), is_null.sum())
    return values


def fenced_arrow(array, side):
    def bits(flags):
        return np.packbits(flags, bitorder="little")

    is_null = np.asarray(array.is_null())
    if array.type in (pa.string(), pa.large_string()):
        rows = [b"a\xff\xf0" if it is None else it.encode() for it in array.to_pylist()]
        offset = "i4" if array.type == pa.string() else "i8"
        parts = [np.cumsum([0, *map(len, rows)], dtype=offset), b"".join(rows)]
    elif array.type == pa.bool_():
        parts = [bits(np.asarray(array.fill_null(True)))]
    else:
        numbers = array.view(pa.int64()) if pa.types.is_timestamp(array.type) else array
        parts = [littered(np.asarray(numbers.fill_null(0)), is_null)]
    buffers = [pa.py_buffer(fenced_bytes(bytes(it), side)) for it in (bits(~is_null), *parts)]
    return pa.Array.from_buffers(array.type, len(array), buffers)


def fenced_column(column, side):
    values = column.array
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        chunks = pa.chunked_array(pa.array(values))
        chunks = pa.chunked_array([fenced_arrow(it, side) for it in chunks.chunks], chunks.type)
        return column.dtype.__from_arrow__(chunks)
    if isinstance(values, pd.Categorical):
        [codes] = fenced([values.codes], side)
        return pd.Categorical.from_codes(codes, dtype=column.dtype)
    if isinstance(column.dtype, np.dtype):
        return fenced([column.to_numpy()], side)[0]
    return type(values)(*fenced([littered(values._data, values._mask), values._mask], side))


def fenced_frame(frame, side):
    columns = {label: fenced_column(column, side) for label, column in frame.items()}
    return pd.DataFrame(columns, frame.index, copy=False)


def in_numpy(x, y, out):
    np.maximum(x, y, out=out)
    return x.sum(), x[y > 0], np.where(x[1:] > x[:-1], y[1:], x[:-1]), x[np.argmax(y)]


def in_loops(x, y, out):
    total = 0.0
    for i in range(len(x)):
        out[i] = x[i] if x[i] > y[i] else y[i]
    for value in x:
        total += float(value)
    return total


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4", "i8"])
@pytest.mark.parametrize(("function", "through"), [(in_numpy, weld.fuse), (in_loops, weld.jit)])
def test_arrays(function, through, dtype):
    compiled, rng = through(function), np.random.default_rng(0)
    before = weld.stats()["fallbacks"]
    for step, length, side in itertools.product([1, 2, -1], LENGTHS[1:], SIDES):
        args = [rng.integers(0, 3, length * abs(step)).astype(dtype)[::step] for _ in range(3)]
        own = fenced(args, side)
        assert_alike((compiled(*own), own), (function(*args), args))
    assert weld.stats()["fallbacks"] == before


def in_pandas(t):
    kept = t[t.flag.fillna(False) | t.text.str.endswith("b") | (t.text == "a")]
    return kept.text.str.upper(), t.groupby("text").number.sum(), t.text.str.len() + t.number


@pytest.mark.parametrize("text", ["str", pd.ArrowDtype(pa.string())])
def test_arrow_text_and_validity(text):
    fused, rng = weld.fuse(in_pandas), np.random.default_rng(0)
    before = weld.stats()["fallbacks"]
    for length, side in itertools.product(LENGTHS, SIDES):
        # The rows at both ends get sizes around those of words and vectors.
        edge = "b" * (length % 67)
        words = [*rng.choice(random_frames.WORDS if length % 2 else ["a", "ab"], length)]
        columns = {
            "text": pd.array([edge, None, *words[3:], edge], text),
            "flag": pd.array([None, *(rng.random(len(words[3:]) + 2) < 0.5)], "bool[pyarrow]"),
            "number": pd.array([*range(len(words[3:]) + 2), None], "int16[pyarrow]"),
        }
        frame = pd.DataFrame(columns)
        assert_same(fused(fenced_frame(frame, side)), in_pandas(frame))
    assert weld.stats()["fallbacks"] == before


@pytest.mark.parametrize("seed", range(10))
def test_random_numpy_programs(seed, monkeypatch):
    plain = random_programs.arguments
    shapes = [(length,) for length in LENGTHS[1:]] + [(65, 3), (7, 17), (67, 65)]
    monkeypatch.setattr(random_programs, "SHAPES", shapes)
    monkeypatch.setattr(random_programs, "arguments", lambda it: fenced(plain(it), SIDES[it % 2]))
    test_random_programs.check(seed)


@pytest.mark.parametrize("seed", range(10))
def test_random_loops_on_arrays(seed, monkeypatch):
    def fresh_inputs(text, plain=loop_runs.fresh_inputs):
        inputs = plain(text)
        return dict(zip(inputs, fenced(list(inputs.values()), SIDES[seed % 2]), strict=True))

    monkeypatch.setattr(loop_runs, "fresh_inputs", fresh_inputs)
    test_random_loops.check(seed)


@pytest.mark.parametrize("seed", range(10))
def test_random_pandas_pipelines(seed, monkeypatch):
    def arguments(seed, plain=random_frames.arguments):
        return [fenced_frame(frame, SIDES[seed % 2]) for frame in plain(seed)]

    monkeypatch.setattr(random_frames, "ROWS", dict.fromkeys(LENGTHS, 1))
    monkeypatch.setattr(random_frames, "arguments", arguments)
    test_random_pipelines.check(seed)
