"""Jitted functions that `weld.fuse` calls."""

import math

import numpy as np
import pytest

import weld

pytestmark = pytest.mark.usefixtures("compile_everything")

X = np.linspace(-3, 3, 1001)


@weld.jit
def softened(x, width):
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = x[i] * x[i] / (2 * width) if abs(x[i]) < width else abs(x[i]) - width / 2
    return out


@weld.jit
def positive_moments(x):
    count, total = 0, 0
    for value in x:
        if value > 0:
            count += 1
            total += value
    return count, total


@weld.jit
def smoothed(x):
    out = np.zeros(len(x))
    for i in range(1, len(x) - 1):
        out[i] = (x[i - 1] + x[i] + x[i + 1]) / 3
    return out


@weld.jit
def row_norms(table):
    if table.shape[1] == 0:
        raise ValueError("no columns")
    norms = np.zeros(len(table))
    for i, row in enumerate(table):
        for value in row:
            norms[i] += value * value
        norms[i] = math.sqrt(norms[i])
    return norms


@weld.jit
def logarithms(x):
    out = np.empty(len(x))
    for i, value in enumerate(x):
        out[i] = math.log(value)
    return out


@weld.jit
def accumulate(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]


def between(x):
    return (softened(x * 2 + 1, 0.5) * 3).sum()


def after_a_map(x):
    return positive_moments(x - 1)


def without_terms(x):
    return positive_moments(x - 100)


def with_edges(x):
    return smoothed(x * x) + 1


def of_rows(x):
    return row_norms(x[1:].reshape(-1, 8) + 1) * 2


def in_place(x):
    y = x * 2
    before = y + 1
    accumulate(y)
    return before, y * 3


@pytest.mark.parametrize(
    "function", [between, after_a_map, without_terms, with_edges, of_rows, in_place]
)
def test_the_result_is_that_without_fusing(function):
    got, wanted = weld.fuse(function)(X), function(X)
    pairs = zip(got, wanted, strict=True) if isinstance(wanted, tuple) else [(got, wanted)]
    for one, other in pairs:
        assert type(one) is type(other)
        np.testing.assert_allclose(one, other, rtol=1e-12)


@pytest.mark.parametrize("function", [between, after_a_map, with_edges, of_rows])
def test_it_runs_in_one_program_with_its_neighbours(function):
    fused = weld.fuse(function)
    fused(X)
    before = weld.stats()
    fused(X)
    after = weld.stats()
    assert {name: after[name] - before[name] for name in ("runs", "fallbacks")} == {
        "runs": 1,
        "fallbacks": 0,
    }


@pytest.mark.parametrize("function", [between, after_a_map])
def test_it_is_one_loop_with_its_neighbours(function):
    assert "in 1 loop" in str(weld.fuse(function).explain(X))


def test_it_raises_as_by_itself_even_if_its_result_is_unused():
    @weld.fuse
    def careless(x):
        logarithms(x + 1)
        return x * 2

    with pytest.raises(ValueError, match="math domain error"):
        careless(X)
