"""Weld's own exceptions. A fused function raises NumPy's."""


class Error(Exception):
    """Any failure of Weld's."""


class CompileError(Error):
    """A mistake in a program's text."""


class RunError(Error):
    """A program has failed on its data."""


class OutOfBoundsError(RunError, IndexError):
    """A program has used an index outside its vector."""


class MissingKeyError(RunError, KeyError):
    """A program has looked up a key that its dictionary lacks."""

    # That of `KeyError` would quote the report, and escape its line ends.
    __str__ = Exception.__str__


class DivisionError(RunError, ZeroDivisionError):
    """A program has divided an integer by zero."""


class AnnotationError(Error, ValueError):
    """A `weld.splittable` function does not give in pieces what its annotation says."""


class UnsupportedError(Error, TypeError):
    """Weld cannot take a value of this kind, or `weld.jit` cannot compile this code."""


class NotFusedWarning(UserWarning):
    """A function runs as it is, because its source cannot be had."""


_BY_KIND: dict[str, type[Exception]] = {
    "Annotation": AnnotationError,
    "Compile": CompileError,
    "Configuration": ValueError,
    "DivisionByZero": DivisionError,
    "Internal": Error,
    "MissingKey": MissingKeyError,
    "OutOfBounds": OutOfBoundsError,
    "OutOfMemory": MemoryError,
    "Signature": TypeError,
    "Unsupported": UnsupportedError,
}


def exception(kind: str, report: str) -> Exception:
    """The exception for one of the engine's kinds of error."""
    return _BY_KIND.get(kind, RunError)(report)


def broken(name: str, flaw: str) -> AnnotationError:
    return AnnotationError(f"the annotation of `{name}` does not hold: {flaw}")
