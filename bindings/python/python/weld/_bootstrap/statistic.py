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
from weld._bootstrap.data import Data, lent
from weld._bootstrap.shape import Shape, numbers_of
from weld._errors import RunError, UnsupportedError
from weld._fuse import fuse
from weld._jit import jit
from weld._split.freezing import Freezer
from weld.weighted import OnWeights, Prepared, Weights

Function = Callable[[Any, Weights], Any]

# From this many values in all resamples on, compiling repays: loops, and NumPy's code.
_WORTH_JIT, _WORTH_FUSING = 300_000, 100_000_000

_IN_TURN = "one call at a time, since it reaches something that it could change"

_kept_jit = functools.lru_cache(maxsize=32)(jit)


class Statistic:
    def __init__(self, data: Data, function: Function, values: float) -> None:
        """It will see this many values in all. No timing decides how it runs, since that would
        change last bits."""
        self._data, self._context = data, contextvars.copy_context()
        # That of its values in the run. A check may see others, since it leaves out rare groups.
        self.shape: Shape | None = None
        survey = _survey(function)
        self.is_thread_safe = not survey.has_state
        self._function = function
        self._jitted: Function | None = None
        self._fused: Function | None = None
        self._refusal: str | None = None
        if isinstance(function, types.FunctionType):
            if survey.has_loops and values >= _WORTH_JIT:
                self._jitted = jit(function) if function.__closure__ else _kept_jit(function)
            if values >= _WORTH_FUSING and _source.rewritten_code(function, is_fused=False):
                self._fused = fuse(function)

    def take(self, rows: NDArray[np.int64]) -> OnWeights:
        return self._on(self._data.take(rows))

    def estimate(self) -> Any:
        return self._value(self._on(self._data.whole()), np.ones(self._data.rows, np.int64))

    def numbers(self, sample: OnWeights, weights: Weights) -> list[float]:
        value = self._value(sample, weights)
        return self.shape.flatten(value) if self.shape else numbers_of(value)

    def explain(self) -> str:
        how = "under weld.jit" if self._jitted else "under weld.fuse" if self._fused else "as it is"
        turns = "on all threads" if self.is_thread_safe else _IN_TURN
        refusal = f"\nweld.jit has refused it: {self._refusal}" if self._refusal else ""
        return f"the statistic runs {how}, {turns}{refusal}"

    def _value(self, sample: OnWeights, weights: Weights) -> Any:
        return self._context.copy().run(_native.steadily, sample, weights)

    def _on(self, sample: Any) -> OnWeights:
        if isinstance(self._function, Prepared):
            return self._function.on(sample)
        return functools.partial(self._call, sample)

    def _call(self, sample: Any, weights: Weights) -> Any:
        if jitted := self._jitted:
            try:
                return jitted(sample, weights.copy())
            except UnsupportedError as error:
                self._jitted, self._refusal = None, str(error)
            except (OverflowError, RunError):
                # Python may go on where compiled code stops, and else raises its own error.
                pass
        return (self._fused or self._function)(lent(sample), weights)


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
