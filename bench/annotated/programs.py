"""Functions whose calls Weld cannot compile. Each runs as it is, and under `weld.fuse`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage, special

import weld
from weld import split

# They are annotated, and so are not compiled.
add, subtract, multiply, divide, sqrt, absolute, maximum, sin, cos, arcsin = map(
    weld.splittable,
    [
        np.add,
        np.subtract,
        np.multiply,
        np.divide,
        np.sqrt,
        np.abs,
        np.maximum,
        np.sin,
        np.cos,
        np.arcsin,
    ],
)


def arithmetic(x: Any, y: Any) -> Any:
    """Twelve cheap calls."""
    length = sqrt(add(multiply(x, x), multiply(y, y)))
    gap = absolute(subtract(x, y))
    score = subtract(multiply(add(divide(gap, length), 1.0), 0.5), 0.6)
    return multiply(maximum(score, 0.0), x)


def in_place(x: Any, y: Any) -> Any:
    """The same twelve, with two buffers."""
    a, b = multiply(x, x), multiply(y, y)
    sqrt(add(a, b, out=a), out=a)
    absolute(subtract(x, y, out=b), out=b)
    add(divide(b, a, out=a), 1.0, out=a)
    subtract(multiply(a, 0.5, out=a), 0.6, out=a)
    return multiply(maximum(a, 0.0, out=a), x, out=a)


def haversine(x: Any, y: Any) -> Any:
    """Twelve calls, of which four are costly."""
    north, east = sin(multiply(x, 0.5)), sin(multiply(y, 0.5))
    part = add(multiply(north, north), multiply(cos(x), multiply(east, east)))
    return multiply(arcsin(sqrt(part)), 12742.0)


@weld.splittable
def soften(x: Any) -> Any:
    return x / (1 + np.abs(x))


def mixed(x: Any, y: Any) -> Any:
    """A compiled map, a function of the user's, and a compiled count."""
    return (soften(x * 3 - y) > 0.25).sum()


def bessel(x: Any, y: Any) -> Any:
    return special.i0e(x * 4) * special.gammaln(y + 1)


median = weld.splittable(ndimage.median_filter, halo=lambda _, size: size // 2)
dilate = weld.splittable(ndimage.maximum_filter, halo=lambda _, size: size // 2)


def neighbours(plane: Any) -> Any:
    return dilate(median(plane, 3), 5) - plane


def tidy(names: Any) -> Any:
    return names.str.replace("[ ,.-]+", " ", regex=True).str.title().str.pad(24)


@weld.splittable(takes=split.by_key("key"))
def quartiles(frame: Any) -> Any:
    return frame.groupby("key").value.quantile(0.25)


def grouped(frame: Any) -> Any:
    return quartiles(frame)


def retouch(image: Any) -> Any:
    image = image.filter(ImageFilter.GaussianBlur(2)).filter(ImageFilter.SHARPEN)
    image = ImageOps.solarize(image.point(lambda level: level * 1.2), 200)
    return image.convert("L").filter(ImageFilter.FIND_EDGES)


def _two(size: int, rng: np.random.Generator) -> list[Any]:
    return [*rng.random((2, size))]


def _plane(size: int, rng: np.random.Generator) -> list[Any]:
    return [rng.random((round(size**0.5),) * 2, np.float32)]


def _names(size: int, rng: np.random.Generator) -> list[Any]:
    words = np.array(["ann", "lee-smith", "o'neil", "de la cruz", "bob  jr.", "zoë"])
    return [pd.Series(rng.choice(words, size)) + ", " + pd.Series(rng.choice(words, size))]


def _keyed(size: int, rng: np.random.Generator) -> list[Any]:
    return [
        pd.DataFrame({"key": rng.integers(size // 40 + 1, size=size), "value": rng.random(size)})
    ]


def _image(size: int, rng: np.random.Generator) -> list[Any]:
    height = round((size / 1.5) ** 0.5)
    return [Image.fromarray(rng.integers(256, size=(height, size // height, 3), dtype=np.uint8))]


@dataclass(frozen=True)
class Program:
    function: Callable[..., Any]
    make: Callable[[int, np.random.Generator], list[Any]]
    # Elements, rows or pixels.
    size: int


PROGRAMS = {
    program.function.__name__: program
    for program in [
        *(Program(it, _two, 16_000_000) for it in (arithmetic, in_place, haversine, mixed, bessel)),
        Program(neighbours, _plane, 4_000_000),
        Program(tidy, _names, 1_000_000),
        Program(grouped, _keyed, 8_000_000),
        Program(retouch, _image, 24_000_000),
    ]
}
