"""Loops as CPython runs them, over arrays and containers."""

from typing import Any

import numpy as np
from numba import prange

from cells.case import Case
from cells.columns import floats, integers, matrix, part, then, words


def digits(x: Any) -> Any:
    total = 0
    for i in prange(len(x)):
        rest, digit_sum = int(x[i]), 0
        while rest:
            digit_sum += rest % 10
            rest //= 10
        total += digit_sum
    return total


def smooth(x: Any) -> Any:
    level = 0.0
    for value in x:
        level = 0.9 * level + 0.1 * value
    return level


def neighbours(x: Any) -> Any:
    out = np.zeros(x.shape)
    for i in prange(1, x.shape[0] - 1):
        for j in range(1, x.shape[1] - 1):
            out[i, j] = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]
    return out


def count_words(s: Any) -> Any:
    counts: dict[str, int] = {}
    for word in s:
        counts[word] = counts.get(word, 0) + 1
    return counts


def squares(x: Any) -> Any:
    return [value * value for value in x if value < 0.5]


def shared_strings(texts: Any) -> list[str]:
    """Equal words are one object, so that the longest list fits in memory."""
    encoded = texts.dictionary_encode()
    return encoded.dictionary.to_numpy(zero_copy_only=False)[encoded.indices.to_numpy()].tolist()


# In CPython a round of an inner loop, or a read of a matrix, costs as much as an element elsewhere.
CASES = [
    Case(
        "digits",
        {"x": part(integers(0, 10**5), 5)},
        digits,
        python="jit",
        weld="""sum(map(x, |first|
            iterate({first, 0L}, |s| {{s.$0 / 10L, s.$1 + s.$0 % 10L}, s.$0 >= 10L}).$1))""",
        rust=True,
        numba=True,
    ),
    Case("recurrence", {"x": floats}, smooth, python="jit", numba=True),
    Case(
        "stencil_fortran",
        {"x": part(matrix(floats, order="F"), 4)},
        neighbours,
        python="jit",
        numba=True,
    ),
    Case(
        "dict_of_words",
        {"s": then(words, shared_strings)},
        count_words,
        python="jit",
        reads_all=False,
    ),
    Case(
        "list_of_floats",
        {"x": then(floats, np.ndarray.tolist)},
        squares,
        python="jit",
        reads_all=False,
    ),
]
