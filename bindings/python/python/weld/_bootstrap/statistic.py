"""The user's statistic, as the native code calls it."""

from __future__ import annotations

import contextvars
import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weld import _native, _source
from weld._bootstrap.data import Data
from weld._errors import UnsupportedError
from weld._fuse import fuse
from weld._jit import jit
from weld._owning import is_table
from weld._split.freezing import Freezer
from weld.weighted import OnWeights, Prepared, Weights

Function = Callable[[Any, Weights], Any]

# From this many values in all resamples on, compiling repays: loops, and NumPy's code.
_WORTH_JIT, _WORTH_FUSING = 300_000, 100_000_000

_kept_jit = functools.lru_cache(maxsize=32)(jit)


class Statistic:
    def __init__(self, data: Data, function: Function, values: float) -> None:
        """It will see this many values in all. No timing decides how it runs, since that would
        change last bits."""
        self._data, self._function, self._context = data, function, contextvars.copy_context()
        self.shape: tuple[int, ...] | None = None
        survey = _survey(function)
        self.is_thread_safe = not survey.has_state
        # The ways to call it. The first that takes the code stays.
        self._forms: list[Function] = []
        if isinstance(function, types.FunctionType):
            if survey.has_loops and values >= _WORTH_JIT:
                self._forms.append(jit(function) if function.__closure__ else _kept_jit(function))
            if values >= _WORTH_FUSING and _source.rewritten_code(function, is_fused=False):
                self._forms.append(fuse(function))
        self._forms.append(function)

    def take(self, rows: NDArray[np.int64]) -> OnWeights:
        return self._on(self._data.take(rows))

    def estimate(self) -> Any:
        weights = np.ones(self._data.rows, np.int64)
        return self._context.copy().run(_native.steadily, self._on(self._data.whole()), weights)

    def numbers(self, sample: OnWeights, weights: Weights) -> list[float]:
        value = self._context.copy().run(_native.steadily, sample, weights)
        if type(value) in (float, np.float64) and self.shape == ():
            return [value]
        array = np.asarray(value)
        if array.dtype.kind not in "biuf" or not array.size:
            raise TypeError(f"a statistic gives a number or an array of them, not {value!r}")
        if self.shape is None:
            self.shape = array.shape
        if array.shape != self.shape:
            raise ValueError(f"the statistic has given the shapes {self.shape} and {array.shape}")
        return list(map(float, array.flat))

    def _on(self, sample: Any) -> OnWeights:
        if isinstance(self._function, Prepared):
            return self._function.on(sample)
        return functools.partial(self._call, sample)

    def _call(self, sample: Any, weights: Weights) -> Any:
        while self.shape is None and len(self._forms) > 1:
            try:
                return self._forms[0](_own(sample), weights)
            except UnsupportedError:
                del self._forms[0]
        return self._forms[0](_own(sample), weights)


def _own(sample: Any) -> Any:
    """What a statistic does to a frame does not reach its next call."""
    if type(sample) is tuple:
        return tuple(map(_own, sample))
    return sample.copy(deep=False) if is_table(sample) else sample


def _survey(function: Function) -> Freezer:
    """Of all that it reaches, also through Weld's decorators."""
    survey = Freezer()
    survey.freeze(function)
    for value in survey.reached:
        if type(value).__module__.startswith("weld.") and hasattr(value, "__wrapped__"):
            survey.freeze(value.__wrapped__)
        elif not isinstance(value, Prepared | np.generic):
            survey.has_state |= not isinstance(value, np.ndarray) or value.flags.writeable
    return survey
