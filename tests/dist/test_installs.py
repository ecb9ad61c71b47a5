"""Each way to install Weld, outside the checkout. The git URL holds what is committed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
URL = ROOT.as_uri()
LLVM = os.environ.get("LLVM", "22")
FEATURES = [] if LLVM == "22" else ["--no-default-features", "--features", f"llvm{LLVM}"]
PIP_FROM_GIT = [f"git+{URL}", f"--config-settings=build-args={' '.join(FEATURES)}"]
CARGO_INSTALL = ["cargo", "install", "--locked", "--git", URL, "--root", ".", "weld-run", *FEATURES]

FUSE_AND_JIT = """
import numpy as np
import weld

weld.configure(min_elements=0)


@weld.fuse
def length(x):
    return np.sqrt((x * x).sum())


@weld.jit
def counts(words):
    seen = {}
    for word in words:
        seen[word] = seen.get(word, 0) + 1
    return seen


print(length(np.full(4_000_000, 2.0)), weld.stats()["runs"], counts(["a", "b", "a"]))
"""

LIBRARIES = """
use std::sync::Arc;

use weld::arrow::array::{Float64Array, RecordBatch};
use weld_array::Array;
use weld_frame::{Comparison, Frame};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let values = vec![1.0, 8.0, 5.0, 3.0];
    let maxima = Array::from_vec(values.clone()).reshape(&[2, 2])?.max(&[1])?;
    let batch = RecordBatch::try_from_iter([("x", Arc::new(Float64Array::from(values)) as _)])?;
    let frame = Frame::from_batches(&[batch])?;
    let large = frame.filter(&frame.column("x")?.compare(Comparison::Greater, 2.0)?)?;
    println!("{:?} {}", maxima.to_vec::<f64>()?, large.to_batch()?.num_rows());
    Ok(())
}
"""


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # The builds share their dependencies, which saves about half of the time.
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "target/dist"))


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def blocks_of(page, language):
    text = (ROOT / page).read_text()
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def check_pip_installs(*arguments):
    output_of(sys.executable, "-m", "venv", "venv")
    output_of("venv/bin/pip", "install", *arguments)
    installed = output_of("venv/bin/pip", "list", "--format=freeze").splitlines()
    names = {line.partition("==")[0] for line in installed}
    assert names - {"pip", "setuptools"} == {"numpy", "weld-compiler"}
    Path("job.py").write_text(FUSE_AND_JIT)
    assert output_of("venv/bin/python", "job.py") == "4000.0 1 {'a': 2, 'b': 1}\n"


def test_the_wheel(tmp_path):
    output_of("make", "-C", ROOT, "wheel", f"WHEELS={tmp_path}")
    [wheel] = tmp_path.glob("*-manylinux*.whl")
    check_pip_installs(wheel)


def test_pip_from_git():
    check_pip_installs(*PIP_FROM_GIT)


def test_cargo_install_from_git():
    output_of(*CARGO_INSTALL)
    program, orders = ROOT / "examples/revenue.weld", ROOT / "examples/orders.csv"
    table = output_of("bin/weld-run", program, "since=2025-07-01", "--input", orders)
    assert table == blocks_of("README.md", "console").partition("\n")[2]


def test_a_new_rust_project():
    output_of("cargo", "init", "--name", "shops")
    for crate in ("weld", "weld-array", "weld-frame"):
        output_of("cargo", "add", "--git", URL, crate, *FEATURES)
    for source, last_line in [
        (blocks_of("docs/tutorial-rust.md", "rust"), '"north" made 30 of 57'),
        (LIBRARIES, "[8.0, 5.0] 3"),
    ]:
        Path("src/main.rs").write_text(source)
        assert output_of("cargo", "run", "--release").splitlines()[-1] == last_line


def test_a_c_host(tmp_path, monkeypatch):
    monkeypatch.delenv("CARGO_TARGET_DIR")
    output_of("make", "-C", ROOT, "install", f"PREFIX={tmp_path}")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path / "lib/pkgconfig"))
    page = "docs/tutorial-c.md"
    Path("host.c").write_text(blocks_of(page, "c"))
    assert output_of("sh", "-c", blocks_of(page, "sh")) == blocks_of(page, "text")


@pytest.mark.parametrize("installer", ["cargo", "pip"])
def test_a_missing_llvm_says_what_to_install(installer, tmp_path, monkeypatch):
    monkeypatch.setenv(f"LLVM_SYS_{LLVM}1_PREFIX", str(tmp_path))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "target"))
    if installer == "pip":
        output_of(sys.executable, "-m", "venv", "venv")
    command = ["venv/bin/pip", "install", *PIP_FROM_GIT] if installer == "pip" else CARGO_INSTALL
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode != 0
    assert f"Weld needs LLVM {LLVM}, but it has no llvm-config in {tmp_path}/bin" in done.stdout
    assert f"apt-get install llvm-{LLVM}-dev" in done.stdout
