import subprocess
import sys
from pathlib import Path

import pytest

import weld


@pytest.fixture(autouse=True)
def default_settings():
    yield
    weld.configure(threads=None, memory_limit=None, min_elements=None, cache_dir=None)


@pytest.fixture
def compile_everything():
    weld.configure(min_elements=0)


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a process of its own, and gives its output."""

    def run(script, python=sys.executable, package=Path(weld.__file__).parents[1]):
        path = tmp_path / "script.py"
        path.write_text(script)
        environment = {"PYTHONPATH": str(package)} if package else {}
        done = subprocess.run(
            [python, path],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
