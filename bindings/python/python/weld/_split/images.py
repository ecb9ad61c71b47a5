"""Annotations for Pillow's point operations and filters. An image is split into strips of rows."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from weld._split.annotations import Parameter, Rule, Splits
from weld._split.types import broadcast, rows
from weld._split.values import is_image, sample_in, shape_of

# A palette, and the dithering of one bit, depend on the whole image.
_MODES = frozenset({"L", "LA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV", "I", "F"})
# A Gaussian blur is this many blurs by a box, of which none reaches further than its radius.
_BOX_PASSES = 3

_POINT_OPERATIONS = {
    "PIL.Image": "Image.convert Image.getchannel Image.point alpha_composite blend composite eval",
    "PIL.ImageOps": "colorize grayscale invert mirror posterize solarize",
    "PIL.ImageChops": """add add_modulo blend composite darker difference hard_light invert lighter
        multiply overlay screen soft_light subtract subtract_modulo""",
}


def is_pillows(function: Any) -> bool:
    is_plain = inspect.isfunction(function) or isinstance(function, type)
    return is_plain and str(function.__module__).startswith("PIL.")


def is_filter(function: Any) -> bool:
    """Whether it is the class of one of Pillow's own."""
    return isinstance(function, type) and function.__module__ == "PIL.ImageFilter"


def rule_for(function: Any) -> Rule | None:
    if not is_pillows(function):
        return None
    module, name = function.__module__, function.__qualname__
    if (module, name) == ("PIL.Image", "Image.filter"):
        return functools.partial(_of_images, _reach)
    is_pointwise = name in _POINT_OPERATIONS.get(module, "").split()
    return functools.partial(_of_images, _no_reach) if is_pointwise else None


def _of_images(
    reach: Callable[[list[Any]], int | None], values: list[Any], _: list[Parameter]
) -> Splits | None:
    images = {at: it for at, it in enumerate(values) if is_image(sample_in(it))}
    settings = [it for at, it in enumerate(values) if at not in images]
    are_plain = all(sample_in(it).mode in _MODES for it in images.values())
    if not are_plain or len(set(map(shape_of, images.values()))) != 1:
        return None
    halo = reach(settings)
    takes = [rows if at in images else broadcast for at in range(len(values))]
    return None if halo is None else Splits(takes, halo=halo)


def _no_reach(settings: list[Any]) -> int | None:
    """Nothing if they ask for a palette, or for one bit."""
    return None if any(it in ("1", "P", "PA") for it in settings if type(it) is str) else 0


def _reach(settings: list[Any]) -> int | None:
    """How many rows on either side a filter reads. Nothing if it is none of Pillow's own."""
    kernel: Any = settings[0] if len(settings) == 1 else None
    kind = kernel if isinstance(kernel, type) else type(kernel)
    if not is_filter(kind):
        return None
    if hasattr(kernel, "radius"):
        radius = kernel.radius[1] if isinstance(kernel.radius, tuple | list) else kernel.radius
        passes = 1 if kind.__name__ == "BoxBlur" else _BOX_PASSES
        return passes * (math.ceil(abs(float(radius))) + 1)
    if hasattr(kernel, "filterargs"):
        return int(kernel.filterargs[0][1] // 2)
    if kind.__name__ == "Color3DLUT":
        return 0
    size = getattr(kernel, "size", None)
    return size // 2 if isinstance(size, int) else None
