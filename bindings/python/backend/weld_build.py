"""What pip builds with: maturin, and a last word on what to install if that fails."""

import os
import sys
from collections.abc import Callable
from typing import Any

import maturin
from maturin import *  # noqa: F403

ADVICE = """
Weld did not build. If the error above names llvm-sys, Polly, zstd or zlib, it lacks LLVM 22 or its
static libraries. `make setup` in the repository installs them, or on Debian and Ubuntu:

    sudo apt-get install llvm-22-dev libpolly-22-dev libzstd-dev zlib1g-dev

For an LLVM elsewhere, set LLVM_SYS_221_PREFIX to the folder that holds bin/llvm-config.
For LLVM 19, run `make wheel LLVM=19` and install that wheel."""

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def _with_advice(build: Callable[..., str]) -> Callable[..., str]:
    def hook(*args: Any, **keywords: Any) -> str:
        try:
            return build(*args, **keywords)
        except SystemExit:
            sys.exit(ADVICE)

    return hook


build_wheel = _with_advice(maturin.build_wheel)
build_editable = _with_advice(maturin.build_editable)
