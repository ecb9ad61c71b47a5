"""The programs and libraries that a run uses."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.process import Failure

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Tools:
    lib: Path
    weld_run: Path
    rust: Path
    duckdb: Path | None
    scratch: Path
    timeout_s: float

    @property
    def repeater(self) -> Path:
        return self.scratch / "repeat.so"

    def build_repeater(self) -> None:
        """Its calls are bound to whichever `libweld.so` is loaded before it."""
        include = HERE.parents[1] / "weld-capi" / "include"
        flags = ["-O2", "-shared", "-fPIC", f"-I{include}", f"-o{self.repeater}"]
        subprocess.run(["cc", *flags, str(HERE / "repeat.c")], check=True)

    def result_type(self, source: str) -> str:
        command = [str(self.weld_run), "--check", "-e", source]
        checked = subprocess.run(command, capture_output=True, text=True)
        if checked.returncode:
            raise Failure(checked.stderr)
        return checked.stdout.partition("->")[2]
