"""Reductions that wait, so that all that are pending share a pass."""

from __future__ import annotations

import contextvars
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from weld._cluster import iterations, jobs
from weld._errors import UnsupportedError

_pending: contextvars.ContextVar[list[weakref.ref[Promise]]] = contextvars.ContextVar("pending")


class Promise:
    def __init__(
        self, states: Sequence[jobs.State], finish: Callable[..., Any], like: Any = None
    ) -> None:
        """`finish` gets the states' values. If its result will be `like` an array or a number of
        NumPy's, `weld.fuse` can go on without it."""
        self.states, self.finish = states, finish
        self.may_wait = isinstance(like, np.ndarray | np.generic) and like.dtype.kind in "biuf"
        self.may_wait = self.may_wait and like.size > 0 and like.dtype != np.float16
        self.dtype: Any = getattr(like, "dtype", None)
        self.shape, self._has_waited = getattr(like, "shape", None), False
        # A ufunc, and the array into which that folds the result.
        self.target: list[Any] | None = None
        self._values: list[Any] | BaseException | None = None
        # Another thread may be the one to ask for it.
        self._loop, self._others = iterations.running.get(), _pending.get([])
        _pending.set(self._others)

    @classmethod
    def of_all(
        cls, parts: Sequence[Promise], finish: Callable[..., Any], like: Any = None
    ) -> Promise:
        def of_values(*values: Any) -> Any:
            rest = iter(values)
            return finish(*(it.finish(*(next(rest) for _ in it.states)) for it in parts))

        return cls([state for part in parts for state in part.states], of_values, like)

    def wait(self) -> None:
        """From now on the next pass computes it too."""
        self._has_waited = True
        self._others[:] = [*(it for it in self._others if it()), weakref.ref(self)]

    def __call__(self) -> Any:
        if self._values is None:
            others = [own for it in self._others if (own := it()) and own._loop is self._loop]
            self._compute([it for it in dict.fromkeys([*others, self]) if it._values is None])
        if isinstance(self._values, BaseException):
            raise self._values
        with np.errstate(all="ignore"):
            value = self.finish(*self._values or ())
            return self._as_promised(value) if self.may_wait and self.dtype.kind != "f" else value

    def _as_promised(self, value: Any) -> Any:
        """The blocks of a column of integers hold floats where they have a null."""
        exact = np.asarray(value).astype(self.dtype) if value is not pd.NA else None
        if exact is not None and np.array_equal(exact, value):
            return exact[()]
        if self._has_waited:
            raise UnsupportedError(
                f"a null has made {value} of a result that should be of {self.dtype}: "
                "use `fillna`, `dropna` or `astype(float)` on its column"
            )
        return value

    def _compute(self, promises: list[Promise]) -> None:
        try:
            values = iter(jobs.compute([it for own in promises for it in own.states], self._loop))
            for own in promises:
                own._values = [next(values) for _ in own.states]
        except BaseException as error:
            for own in promises:
                own._values = error

    def flat(self) -> NDArray[Any]:
        return np.array(self(), self.dtype).ravel()


def now(result: Any) -> Any:
    """What an operation gives outside `weld.fuse`."""
    if not isinstance(result, Promise):
        return result
    if not result.target:
        return result()
    ufunc, array = result.target
    ufunc(array, result(), out=array)
    return None
