"""The programs of examples/python/papers agree with their plain functions, and are compiled."""

import copy
import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[3] / "examples" / "python" / "papers"

# The function, the sizes of its inputs, and the calls on small results that are left to a library.
CASES = {
    "word2vec": ("step", (500, 90, 24), []),
    "shallow_water": ("simulate", (37, 2), []),
    "births": ("share_by_sex", (20_000,), ["unstack", "sum", "truediv"]),
    "tensors": ("train", (3_000, 5, 2), ["from_dlpack"]),
}


# In a process of its own, since other tests fork, and JAX does not allow that.
PREAMBLE = f"""
import sys
sys.path += {[str(EXAMPLES), str(Path(__file__).parent)]}
import weld
weld.configure(min_elements=0)
"""


def assert_close(got, want):
    assert type(got) is type(want)
    if isinstance(want, tuple):
        for pair in zip(got, want, strict=True):
            assert_close(*pair)
    elif isinstance(want, pd.DataFrame):
        pd.testing.assert_frame_equal(got, want, check_exact=True)
    elif isinstance(want, str):
        assert got == want
    else:
        is_exact = isinstance(want, np.ndarray) and want.dtype == np.float64
        tolerance = {"rtol": 1e-12, "atol": 1e-15} if is_exact else {"rtol": 1e-5, "atol": 1e-6}
        np.testing.assert_allclose(got, want, **tolerance, strict=True)


def test_every_example_is_tested():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {*CASES, "timing"}


def check(name):
    example, (function, sizes, uncompiled) = importlib.import_module(name), CASES[name]
    fused, arguments = getattr(example, function), example.inputs(*sizes)
    copies = copy.deepcopy(arguments)
    assert_close(fused(*arguments), fused.__wrapped__(*copies))
    assert_close(arguments, copies)

    fallbacks = str(fused.explain(*arguments)).split("fallback: ")[1:]
    assert [it.split("# ")[1].split()[0] for it in fallbacks] == uncompiled
    example.compare(fused, *arguments)


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_plain_function(name, run_python):
    assert "times as fast" in run_python(f"{PREAMBLE}from {__name__} import check\ncheck({name!r})")


def test_tensors_go_in_and_out_without_a_copy(run_python):
    script = """
import jax, numpy as np

@weld.fuse
def doubled(tensor):
    values = np.from_dlpack(tensor)
    return values, values * 2

tensor = jax.numpy.arange(100_000.0)
values, result = doubled(tensor)
print(values.ctypes.data == tensor.unsafe_buffer_pointer(), weld.stats()["runs"])
print(jax.dlpack.from_dlpack(result).unsafe_buffer_pointer() == result.ctypes.data)
"""
    assert run_python(PREAMBLE + script).split() == ["True", "1", "True"]
