"""Runs a command on request, and answers with the milliseconds and the peak memory.

A child starts with its parent's peak memory, so this small process stands in between.
"""

import os
import sys
import time


def main(command: list[str]) -> None:
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    print(0, flush=True)
    for line in sys.stdin:
        start, peak_bytes = time.perf_counter(), 0
        for _ in range(max(1, int(line))):
            child = os.posix_spawn(command[0], command, os.environ, file_actions=quiet)
            _, status, usage = os.wait4(child, 0)
            if status:
                sys.exit(f"exit status {os.waitstatus_to_exitcode(status)}")
            peak_bytes = max(peak_bytes, 1024 * usage.ru_maxrss)
        print(1e3 * (time.perf_counter() - start), peak_bytes, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
