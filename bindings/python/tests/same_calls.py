"""Compares a call of a jitted function with the plain one."""

import copy
import itertools
import os
import textwrap
import warnings
from collections import deque

import numpy as np

import weld

IMPORTS = """\
import bisect, heapq, itertools, math, operator
from collections import Counter, defaultdict, deque
import numpy as np
"""
NUMBERS = itertools.count()


def load(source, folder):
    """The function `f` of a source, from a file of its own."""
    path = folder / f"program_{next(NUMBERS)}.py"
    source = IMPORTS + textwrap.dedent(source)
    path.write_text(source, encoding="utf-8")
    names = {}
    exec(compile(source, str(path), "exec"), names)
    return names["f"]


def spelled(value):
    """Text that differs if a type, a value or the order of a dictionary does."""
    if isinstance(value, np.ndarray):
        return f"array({value.tolist()}, {value.dtype}, {value.shape})"
    # These come back as Python's own numbers.
    if isinstance(value, np.float64 | np.int64 | np.bool):
        return repr(value.item())
    if isinstance(value, dict):
        parts = [f"{spelled(key)}: {spelled(item)}" for key, item in value.items()]
    elif isinstance(value, list | tuple | deque):
        parts = map(spelled, value)
    elif isinstance(value, set | frozenset):
        parts = sorted(map(spelled, value))
    else:
        return repr(value)
    return f"{type(value).__name__}({', '.join(parts)})"


def outcome(function, args):
    """What a call gives or raises, and what it leaves of a copy of its arguments."""
    args = args() if callable(args) else copy.deepcopy(args)
    try:
        with warnings.catch_warnings(action="ignore"):
            result = spelled(function(*args))
    except weld.UnsupportedError:
        raise
    except Exception as error:
        # NumPy raises classes of its own, which stand for these.
        result = next(it for it in type(error).__mro__ if "numpy" not in it.__module__).__name__
    return f"{result} leaving {spelled(args)}"


def difference(plain, jitted, args):
    expected, got = outcome(plain, args), outcome(jitted, args)
    if expected == got:
        return None
    start = max(len(os.path.commonprefix([expected, got])) - 60, 0)
    return f"CPython {expected[start:][:160]}, Weld {got[start:][:160]}"


def assert_agrees(plain, args):
    jitted = weld.jit(plain)
    for least in (None, 0):
        weld.configure(min_elements=least)
        found = difference(plain, jitted, args)
        assert not found, f"with min_elements={least}: {found}"
    return jitted
