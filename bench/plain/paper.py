"""The programs of examples/python, each beside NAME.weld and its form in `paper_prange`."""

from __future__ import annotations

import importlib
import math
import operator
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from plain import paper_prange
from plain.program import Arguments, Function, Program, as_they_are

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples" / "python"
VOCABULARY = 10_000
WORDS_PER_LINE = 12


def _text(n: int, rng: np.random.Generator) -> str:
    """Words by Zipf's law, of which the frequent are the short."""
    ranks = np.arange(1, VOCABULARY + 1)
    lengths = 2 + rng.integers(0, 3 + np.log2(ranks) * 0.7)
    letters = rng.integers(ord("a"), ord("z") + 1, (VOCABULARY, lengths.max()), np.uint8)
    words = [row[:length].tobytes().decode() for row, length in zip(letters, lengths, strict=True)]
    draws = rng.choice(VOCABULARY, n, p=1 / ranks / np.sum(1 / ranks))
    return " ".join(words[draw] for draw in draws)


def _lines(n: int, rng: np.random.Generator) -> Arguments:
    words = _text(n, rng).split()
    return ([" ".join(words[at : at + WORDS_PER_LINE]) for at in range(0, n, WORDS_PER_LINE)],)


def _image(pixels: int, rng: np.random.Generator) -> Arguments:
    side = math.isqrt(pixels)
    return (rng.integers(0, 256, (side, side, 3), np.uint8),)


def _line_points(n: int, rng: np.random.Generator) -> Arguments:
    xs = rng.uniform(0, 10, max(2, n))
    return xs, 3 * xs + 2 + rng.normal(size=len(xs))


def _words_and_keys(n: int, rng: np.random.Generator) -> Arguments:
    words = _text(n, rng).split()
    return words, [*words[:3], "absent"]


def _matrices(products: int, rng: np.random.Generator) -> Arguments:
    side = round(math.cbrt(products))
    return rng.normal(size=(side, side)), rng.normal(size=(side, side))


def _table(rows: int, rng: np.random.Generator) -> Arguments:
    return (rng.normal(5, 2, (max(2, rows), 32)),)


def _clusters(n: int, rng: np.random.Generator) -> Arguments:
    return rng.random((n, 8)), rng.random((16, 8)), 5


def _as_bytes(*lists: list[str]) -> Arguments:
    """The words are known to be ASCII. Numba takes a list of `str` five times as slowly."""
    return tuple(np.array(words, np.bytes_) for words in lists)


def _pca_in_ir(ir: Function, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, covariance = ir(data)
    return means, covariance.reshape(len(means), -1)


def _example(
    name: str,
    make: Callable[[int, np.random.Generator], Arguments],
    size: int,
    call_ir: Function = operator.call,
    for_numba: Callable[..., Arguments] = as_they_are,
) -> Program:
    """`call_ir` takes NAME.weld and the example's arguments, and gives the example's result."""

    def in_ir() -> Function:
        text = (HERE / f"{name}.weld").read_text()
        return partial(call_ir, importlib.import_module("weld").compile(text))

    return Program(EXAMPLES / name, make, size, for_numba, getattr(paper_prange, name), in_ir)


PROGRAMS = [
    # Numba is slower still on a typed list of the lines, or an array.
    _example("word_count", _lines, 150_000),
    _example("histogram", _image, 24_000_000, lambda ir, image: ir(image.ravel())),
    _example("linear_regression", _line_points, 16_000_000),
    _example(
        "string_match", _words_and_keys, 250_000, lambda ir, *args: ir(*args).tolist(), _as_bytes
    ),
    _example("matrix_product", _matrices, 360**3, lambda ir, a, b: ir(a, b).reshape(len(a), -1)),
    _example("pca", _table, 40_000, _pca_in_ir),
    _example("kmeans", _clusters, 100_000, lambda ir, *args: ir(*args).reshape(args[1].shape)),
]
