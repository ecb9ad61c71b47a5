"""Weld's own exceptions. A fused function raises NumPy's."""


class Error(Exception):
    """Any failure of Weld's."""


class CompileError(Error):
    """A mistake in a program's text."""


class RunError(Error):
    """A program has failed on its data."""


class UnsupportedError(Error, TypeError):
    """Weld cannot take a value of this kind."""


class NotFusedWarning(UserWarning):
    """A function runs as it is, because its source cannot be had."""


_BY_KIND: dict[str, type[Exception]] = {
    "Compile": CompileError,
    "Configuration": ValueError,
    "Internal": Error,
    "OutOfMemory": MemoryError,
    "Signature": TypeError,
}


def exception(kind: str, report: str) -> Exception:
    """The exception for one of the engine's kinds of error."""
    return _BY_KIND.get(kind, RunError)(report)
