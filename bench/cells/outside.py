"""Contenders in other processes: the Rust program, and commands that go from files to a file."""

from __future__ import annotations

import marshal
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cells import files, program
from cells.answers import Answer
from cells.case import Case, Function
from cells.data import Data
from cells.memory import Meter
from cells.tools import HERE, Tools
from cells.turns import Contender
from harness import peers
from harness.measure import LIBRARY
from harness.process import Failure, isolated

Arguments = Sequence[str | Path]


class Server:
    """A process that reads a number of calls, and answers with the milliseconds that they took."""

    adapts = False

    def __init__(self, command: Arguments, check: Callable[[], None], tools: Tools) -> None:
        # One that loops for ever would otherwise outlive its worker, and slow the later cells.
        seconds = int(4 * tools.timeout_s * peers.THREADS) + 1
        self._check = check
        self._errors = tempfile.TemporaryFile("w+", dir=tools.scratch)
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            bufsize=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds)),
        )
        self._read()

    def _read(self) -> list[str]:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            status = self._process.wait()
            self._errors.seek(0)
            raise Failure(self._errors.read().strip() or f"crashed (exit status {status})")
        return line.split()

    def total_ms(self, calls: int) -> float:
        print(calls, file=self._process.stdin)
        self._reply = self._read()
        return float(self._reply[0])

    def checked_ms(self) -> float:
        ms = self.total_ms(0)
        self._check()
        return ms

    def note(self) -> str:
        return ""


class Rust(Server):
    def __init__(self, case: Case, data: Data, answer: Answer, folder: Path, tools: Tools) -> None:
        files.write_raw(data, folder)
        command: Arguments = [tools.rust, case.label, folder]
        super().__init__(command, lambda: answer.check(files.read_raw_result(folder)), tools)
        self._meter = Meter(self._process.pid)
        self._meter.start()

    def peak_bytes(self) -> int:
        self._meter.stop()
        return self._meter.peak_bytes


class Command(Server):
    def __init__(self, command: Arguments, output: Path, answer: Answer, tools: Tools) -> None:
        launch: Arguments = [sys.executable, "-IS", HERE / "launcher.py", *command]
        super().__init__(launch, lambda: answer.check(files.read_result(output)), tools)

    def peak_bytes(self) -> int:
        return int(self._reply[1])


def commands(
    case: Case, data: Data, answer: Answer, folder: Path, tools: Tools
) -> dict[str, Callable[[], Contender]]:
    assert case.files and case.weld
    reads, writes = case.files
    paths = isolated(files.write_inputs, data, folder, reads)
    output = folder / f"output.{writes}"

    def script(library: str, function: Function) -> Arguments:
        groups: Any = [{}] * len(paths) if reads == "npy" else data.groups.values()
        needed = [program.named(str(case.weld), group) for group in groups]
        inputs = dict(zip(map(str, paths), needed, strict=True))
        job = folder / f"{library}.job"
        job.write_bytes(marshal.dumps((library, function.__code__, inputs, str(output))))
        return [sys.executable, "-I", HERE / "script.py", job]

    source = program.source(case.weld, data.native_columns(), "str")
    lines: dict[str, Arguments] = {
        LIBRARY: script("numpy" if reads == "npy" else "pandas", case.plain),
        "weld-run": [tools.weld_run, "-e", source, *(f"--input={p}" for p in paths), "-o", output],
    }
    if case.polars and reads != "npy":
        lines["polars"] = script("polars", case.polars)
    # The shell reads neither of these without an extension.
    if case.sql and tools.duckdb and reads not in ("npy", "arrow"):
        tables = zip(data.groups, paths, strict=True)
        views = ", ".join(f"{name} as not materialized (from '{path}')" for name, path in tables)
        query = f"set threads = {peers.THREADS}; copy (with {views} {case.sql}) to '{output}'"
        lines["duckdb"] = [tools.duckdb, "-c", query]
    return {name: partial(Command, line, output, answer, tools) for name, line in lines.items()}
