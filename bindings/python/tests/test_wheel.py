"""The package as it is shipped, and beside others that hold an LLVM."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from weld import _native

ROOT = Path(__file__).parents[3]

RUN_WELD = """
import numpy as np
import weld

weld.configure(min_elements=0)
runs = weld.stats()["runs"]
squares = weld.fuse(lambda x: (x * x).sum())
assert squares(np.arange(4.0)) == 14 and weld.stats()["runs"] == runs + 1
"""
RUN_OTHERS = """
import jax
import numba
import numpy as np

assert numba.njit(lambda x: (x * x).sum())(np.arange(4.0)) == 14
assert jax.jit(lambda x: (x * x).sum())(np.arange(4.0)) == 14
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    output_of("make", "-C", ROOT, "wheel", "PROFILE=dev", f"WHEELS={folder}")
    [only] = folder.iterdir()
    return only


def test_wheel_has_types_and_notices(wheel):
    assert "-cp311-abi3-manylinux" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        [notices] = [archive.read(name).decode() for name in names if name.endswith("THIRD-PARTY")]
    assert {"weld/py.typed", "weld/_native.pyi", "weld/_native.abi3.so"} <= set(names)
    for words in ("buildid", "Mozilla Public License", "Apache-2.0 WITH LLVM-exception"):
        assert words in notices


def test_wheel_runs_with_numpy_alone(wheel, tmp_path, run_python):
    python = tmp_path / "venv/bin/python"
    output_of(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = (sys.executable, "-m", "pip", "--python", python)
    output_of(*pip, "install", "--no-compile", wheel, f"numpy=={np.__version__}")
    assert len(output_of(*pip, "freeze").splitlines()) == 2

    maps = run_python(RUN_WELD + "print(open('/proc/self/maps').read())", python, package=None)
    files = {Path(line.split()[-1]) for line in maps.splitlines() if "/" in line}
    [extension] = [file for file in files if file.name == "_native.abi3.so"]
    assert extension.is_relative_to(tmp_path)
    assert not [file for file in files if "llvm" in file.name.lower()]


def test_extension_exports_only_its_entry():
    symbols = output_of("nm", "--dynamic", "--defined-only", _native.__file__).splitlines()
    assert [line.split()[-1] for line in symbols] == ["PyInit__native"]


@pytest.mark.parametrize(
    "order", [(RUN_WELD, RUN_OTHERS), (RUN_OTHERS, RUN_WELD)], ids=["first", "last"]
)
def test_lives_beside_numba_and_jax(order, run_python):
    # Once all are loaded, the first must still be able to compile.
    again = order[0].replace("x * x", "x * x + x - x")
    assert run_python("".join(order) + again + "print('done')") == "done\n"
