"""Gives every contender the same CPUs."""

import os

AVAILABLE = len(os.sched_getaffinity(0))
_THREAD_VARIABLES = (
    "NUMBA_NUM_THREADS",
    "NUMEXPR_MAX_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


def configure_process(threads: int = AVAILABLE) -> None:
    """Must run before NumPy is imported."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    os.environ.update(JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
    # These override OpenBLAS's own choice of kernels, which would weaken NumPy.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
