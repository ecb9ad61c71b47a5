import gc
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import weld


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell's background job ignores SIGINT, and the tests that send it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two real executors of one core each, which only this machine can reach."""
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.executorEnv.PYTHONPATH": str(Path(weld.__file__).parents[1]),
        "spark.local.dir": str(folder),
        "spark.master": "local-cluster[2,1,1024]",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        # So each file is a partition.
        "spark.sql.files.maxPartitionBytes": "4m",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(autouse=True, scope="module")
def no_distributed_values():
    """While one lives, fused functions capture every call, which other tests would see."""
    yield
    gc.collect()
