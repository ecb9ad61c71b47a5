"""A statistic's values as flat numbers, and back."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weld._bootstrap.data import is_pandas

# No shape has a lock of its own, since it must pickle.
_FIRST = threading.Lock()


def _array_of(value: Any) -> NDArray[np.float64]:
    array = np.asanyarray(value)
    if array.dtype.kind not in "biuf" or not array.size:
        raise TypeError(f"a statistic gives a number or an array of them, not {value!r}")
    return np.ma.filled(array.astype(np.float64), np.nan)


def numbers_of(value: Any) -> list[float]:
    return list(_array_of(value).ravel().tolist())


class Shape:
    """The axes and any labels of the first value. All others must have the same."""

    def __init__(self) -> None:
        self.axes: tuple[int, ...] | None = None
        self._labelled: Any = None

    def flatten(self, value: Any) -> list[float]:
        if isinstance(value, float) and self.axes == ():
            return [value]
        array = _array_of(value)
        self._admit(array.shape, value if is_pandas(value) else None)
        return list(array.ravel().tolist())

    def join(self, other: Shape) -> None:
        self._admit(other.axes, other._labelled)

    def _admit(self, axes: tuple[int, ...] | None, labelled: Any) -> None:
        with _FIRST:
            if self.axes is None:
                self.axes, self._labelled = axes, labelled
        if axes != self.axes:
            raise ValueError(f"the statistic has given the shapes {self.axes} and {axes}")
        if labelled is not None and self._labelled is not None:
            for first, own in zip(self._labelled.axes, labelled.axes, strict=True):
                if not first.equals(own):
                    labels = f"{first.tolist()} and {own.tolist()}"
                    raise ValueError(f"the statistic has given the labels {labels}")

    def restore(self, numbers: list[float]) -> Any:
        array = np.reshape(numbers, self.axes or ())
        if self._labelled is None:
            return array[()]
        return type(self._labelled)(array, *self._labelled.axes)
