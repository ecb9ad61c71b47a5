"""The peak memory of a process, beyond what it held at first."""

from __future__ import annotations

import ctypes
import re
from pathlib import Path

import pyarrow as pa


def release_unused() -> None:
    """Memory that an allocator keeps would be used again, and so would not be counted."""
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)


class Meter:
    def __init__(self, pid: int | str = "self") -> None:
        self._folder = Path(f"/proc/{pid}")
        self._start = self._without_files("VmRSS")
        self.peak_bytes = 0

    def _without_files(self, name: str) -> int:
        """A forked process maps the code of its libraries anew, which is no use of memory."""
        status = dict(re.findall(r"(\w+):\s+(\d+) kB", (self._folder / "status").read_text()))
        return 1024 * (int(status[name]) - int(status["RssFile"]))

    def start(self) -> None:
        (self._folder / "clear_refs").write_text("5")  # Lowers the high-water mark to the present.

    def stop(self) -> None:
        self.peak_bytes = max(self.peak_bytes, self._without_files("VmHWM") - self._start)
