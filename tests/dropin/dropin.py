"""The `case` decorator and the seeded inputs that the cases are built on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

N = 10_007  # A prime, so that vector loops and chunked loops have a remainder.
BIG = 200_003  # Enough to be worth several threads.

Via = Literal["direct", "threads", "fork", "interrupt"]
Shape = int | tuple[int, ...]

_rng = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    """A user function, the calls to make to it, and what is demanded of them."""

    function: Callable[..., Any]
    calls: tuple[Callable[[], Any], ...]
    compiled: bool = False
    raises: type[BaseException] | None = None
    exact: bool = False
    compiles_once: bool = False
    via: Via = "direct"
    report: str = ""

    def arguments(self, call: int, variant: int = 0) -> tuple[Any, ...]:
        """Build the arguments of one call: new objects each time, with the same contents."""
        global _rng
        _rng = np.random.default_rng([call, variant])
        made = self.calls[call]()
        return made if isinstance(made, tuple) else (made,)


def case(*calls: Callable[[], Any], **options: Any) -> Callable[[Callable[..., Any]], Case]:
    """Declare a case; each of `calls` makes the arguments of one call. See README.md."""
    return lambda function: Case(function, calls, **options)


def floats(shape: Shape = N, low: float = -1, high: float = 1, dtype: Any = "f8") -> np.ndarray:
    """Uniform floats in [low, high)."""
    return _rng.uniform(low, high, shape).astype(dtype)


def ints(shape: Shape = N, low: int = -100, high: int = 100, dtype: Any = "i8") -> np.ndarray:
    """Uniform integers in [low, high)."""
    return _rng.integers(low, high, shape).astype(dtype)


def holes(values: np.ndarray, missing: Any = np.nan) -> np.ndarray:
    """`values` with about a tenth of them replaced by `missing`."""
    return np.where(_rng.random(values.shape) < 0.1, missing, values)


def pick(choices: list[Any], n: int = N) -> list[Any]:
    """A list of `n` draws from `choices`."""
    return [choices[i] for i in _rng.integers(0, len(choices), n)]


def orders(n: int = N) -> pd.DataFrame:
    """A fact table; `city` and `discount` have missing values."""
    return pd.DataFrame(
        {
            "store": ints(n, 0, 40),
            "item": ints(n, 0, 300),
            "city": pd.array(pick(["Oslo", "Lima", "Zürich", "東京", "lima", None], n), "str"),
            "qty": ints(n, 1, 20),
            "price": floats(n, 1, 200).round(2),
            "discount": holes(floats(n, 0, 0.3)),
            "when": np.datetime64("2023-11-01", "us") + ints(n, 0, 200 * 86_400, "m8[s]"),
        }
    )


def stores() -> pd.DataFrame:
    """A shuffled dimension table for `orders`; each side has stores that the other lacks."""
    return pd.DataFrame(
        {
            "store": _rng.permutation(np.arange(5, 45)),
            "region": pick(["north", "south", "east", "west"], 40),
            "staff": ints(40, 2, 30),
        }
    )
