"""Weld's own exceptions. A fused function raises NumPy's."""

import operator
from typing import SupportsIndex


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


def broken(name: str, flaw: str) -> AnnotationError:
    return AnnotationError(f"the annotation of `{name}` does not hold: {flaw}")


def checked_count(name: str, count: object, least: int) -> int:
    if not isinstance(count, SupportsIndex):
        raise TypeError(f"{name} must be an integer, not {type(count).__name__}")
    if (number := operator.index(count)) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number
