"""The user's statistic, as the native code calls it."""

from __future__ import annotations

import contextvars
import functools
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from weld import _native, _source
from weld._bootstrap.data import Data, lent
from weld._bootstrap.prepared import OnWeights, Prepared, Weights
from weld._errors import RunError, UnsupportedError
from weld._fuse import fuse
from weld._jit import jit
from weld._split.freezing import Freezer

Function = Callable[[Any, Weights], Any]

# From this many values in all resamples on, compiling repays: loops, and NumPy's code.
_WORTH_JIT, _WORTH_FUSING = 200_000, 100_000_000
# With fewer values in a call, capturing its operations costs more than fusing them saves.
_FUSED_CALL = 150_000

_IN_TURN = "on one thread, since it reaches something that it could change"

_kept_jit = functools.lru_cache(maxsize=32)(jit)


class Statistic:
    def __init__(self, function: Function, calls: int, values: float) -> None:
        """Each call will see this many values. No timing decides how it runs, since that would
        change last bits."""
        self.function, self._work = function, (calls, values)
        self._context = contextvars.copy_context()
        survey = _survey(function)
        self._frozen, self._variables = survey.freeze(function), survey.settings
        self.is_parallel = not survey.has_state
        self._jitted: Function | None = None
        self._fused: Function | None = None
        self._refusal: str | None = None
        if isinstance(function, types.FunctionType):
            if survey.has_loops and calls * values >= _WORTH_JIT:
                self._jitted = jit(function) if function.__closure__ else _kept_jit(function)
            is_large = values >= _FUSED_CALL and calls * values >= _WORTH_FUSING
            if is_large and _source.rewritten_code(function, is_fused=False):
                self._fused = fuse(function)

    def __reduce__(self) -> tuple[Any, ...]:
        return Statistic, (self.function, *self._work)

    def on(self, sample: Any) -> OnWeights:
        if isinstance(self.function, Prepared):
            return self.function.on(sample)
        return functools.partial(self._call, sample)

    def value(self, sample: OnWeights, weights: Weights) -> Any:
        return self._context.copy().run(_native.steadily, sample, weights)

    def as_it_was(self) -> Statistic:
        """With the variables that it had at first, since the user's loop may have moved on."""
        now, then = _survey(self.function).settings, self._variables
        is_same = len(now) == len(then) and all(map(operator.is_, now, then))
        return self if is_same else Statistic(self._frozen, *self._work)

    def of_all(self, data: Data) -> Any:
        whole = data.whole()
        value = self.function.unweighted(whole) if isinstance(self.function, Prepared) else None
        return self.value(self.on(whole), np.ones(data.rows, np.int64)) if value is None else value

    def explain(self) -> str:
        how = "under weld.jit" if self._jitted else "under weld.fuse" if self._fused else "as it is"
        turns = "on all threads" if self.is_parallel else _IN_TURN
        refusal = f"\nweld.jit has refused it: {self._refusal}" if self._refusal else ""
        return f"the statistic runs {how}, {turns}{refusal}"

    def _call(self, sample: Any, weights: Weights) -> Any:
        if jitted := self._jitted:
            try:
                return jitted(sample, weights.copy())
            except UnsupportedError as error:
                self._jitted, self._refusal = None, str(error)
            except (OverflowError, RunError):
                # Python may go on where compiled code stops, and else raises its own error.
                pass
        return (self._fused or self.function)(lent(sample), weights)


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
