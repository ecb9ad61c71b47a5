"""The slope and the intercept of the least-squares line through some points."""

import numpy as np

import weld


@weld.jit
def linear_regression(xs: np.ndarray, ys: np.ndarray) -> tuple[float, float]:
    sum_x = sum_y = sum_xx = sum_xy = 0.0
    for x, y in zip(xs, ys):
        sum_x += x
        sum_y += y
        sum_xx += x * x
        sum_xy += x * y
    n = len(xs)
    slope = (n * sum_xy - sum_x * sum_y) / (n * sum_xx - sum_x * sum_x)
    return slope, (sum_y - slope * sum_x) / n


def main() -> None:
    rng = np.random.default_rng(0)
    xs = rng.uniform(0, 10, 1_000_000)
    ys = 3 * xs + 2 + rng.normal(size=len(xs))
    slope, intercept = linear_regression(xs, ys)
    print(f"y = {slope:.2f} x + {intercept:.2f}")
    print(linear_regression.explain(xs, ys))


if __name__ == "__main__":
    main()
