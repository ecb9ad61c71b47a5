"""The programs of examples/python run, agree with their plain functions, and are parallel."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[3] / "examples" / "python"


def words(rng, count):
    return [f"wörd{k}" for k in rng.zipf(1.5, count) % 500]


def text_lines(rng):
    return ["", " \t", *(" ".join(words(rng, k % 9)) + "\n" for k in range(10_000))]


# Large enough to be worth several threads.
ARGUMENTS = {
    "word_count": lambda rng: [text_lines(rng)],
    "histogram": lambda rng: [rng.integers(0, 256, (300, 211, 3), np.uint8)],
    "linear_regression": lambda rng: [rng.random(100_003), rng.random(100_003) + 1],
    "string_match": lambda rng: [words(rng, 50_000), ["wörd1", "absent", "wörd17", "wörd1"]],
    "matrix_product": lambda rng: [rng.random((67, 45)), rng.random((45, 53))],
    "pca": lambda rng: [rng.random((5_003, 7))],
    "kmeans": lambda rng: [rng.random((5_003, 3)), np.array([[0.2] * 3, [0.7] * 3, [9.0] * 3]), 3],
}

# How the loops over the data start. Each must be parallel, or lie in a loop that is.
DATA_LOOPS = {
    "word_count": "for line in",
    "histogram": "for y in",
    "linear_regression": "for x, y in",
    "string_match": "for word in",
    "matrix_product": "for i in",
    "pca": "for i in",
    "kmeans": "for i in",
}

each_example = pytest.mark.parametrize("name", ARGUMENTS)


def run(name, module="example"):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=module)


def load(name):
    function = run(name)[name]
    return function, ARGUMENTS[name](np.random.default_rng(0))


def lines_that_start(name, start):
    text = (EXAMPLES / f"{name}.py").read_text().splitlines()
    return [number for number, line in enumerate(text, 1) if line.lstrip().startswith(start)]


def nest_of(loops, line):
    """The loop at a line, after those around it."""
    nest = []
    for loop in sorted(loops, key=lambda loop: loop.line):
        nest[loop.depth :] = [loop]
        if loop.line == line:
            return nest
    pytest.fail(f"the report has no loop at line {line}")


def assert_same(got, want):
    if isinstance(want, float):
        assert got == pytest.approx(want, rel=1e-9, abs=1e-12)
        return
    assert type(got) is type(want)
    if isinstance(want, tuple):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, np.ndarray):
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12, strict=True)
    elif isinstance(want, dict):
        assert list(got.items()) == list(want.items())
    else:
        assert got == want


def test_every_example_is_tested():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == ARGUMENTS.keys()


@each_example
def test_prints_its_result_and_its_loops(name, capsys):
    run(name, "__main__")
    assert "parallel" in capsys.readouterr().out


@each_example
def test_agrees_with_the_plain_function(name):
    function, args = load(name)
    want = function.__wrapped__(*args)
    assert_same(function(*args), want)


@each_example
def test_data_loops_are_parallel(name):
    function, args = load(name)
    report = function.explain(*args)
    lines = lines_that_start(name, DATA_LOOPS[name])
    assert lines
    for line in lines:
        assert any(loop.is_parallel for loop in nest_of(report.loops, line)), f"{line}:\n{report}"


def test_the_rounds_of_kmeans_wait_for_their_centers():
    function, args = load("kmeans")
    (rounds,) = (loop for loop in function.explain(*args).loops if loop.depth == 0)
    assert not rounds.is_parallel
    assert "centers" in rounds.reason
