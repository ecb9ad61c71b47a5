"""Waves on shallow water in a square basin that wraps around, by finite differences."""

from typing import Any

import numpy as np
from timing import compare

import weld

GRAVITY = 9.81
DRAG = 0.05


def slope(field: np.ndarray, axis: int, spacing: float) -> np.ndarray:
    return (np.roll(field, -1, axis) - np.roll(field, 1, axis)) / (2 * spacing)


@weld.fuse
def simulate(
    height: np.ndarray, east: np.ndarray, north: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    spacing = 1 / len(height)
    tick = spacing / 10
    for _ in range(steps):
        east = east - tick * (GRAVITY * slope(height, 1, spacing) + DRAG * east)
        north = north - tick * (GRAVITY * slope(height, 0, spacing) + DRAG * north)
        outflow = slope(east * height, 1, spacing) + slope(north * height, 0, spacing)
        height = height - tick * outflow
    return height, east, north


def inputs(side: int = 2048, steps: int = 10) -> tuple[Any, ...]:
    """Still water with a bump."""
    x = np.linspace(-1, 1, side)
    height = 1 + 0.1 * np.exp(-50 * (x**2 + x[:, None] ** 2))
    return height, np.zeros_like(height), np.zeros_like(height), steps


if __name__ == "__main__":
    compare(simulate, *inputs())
