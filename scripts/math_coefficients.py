"""Derives the constants of the runtime's math functions. It needs mpmath.

python3 scripts/math_coefficients.py > weld-runtime/src/math/coefficients.rs && cargo fmt
"""

import mpmath as mp

mp.mp.prec = 400
NODES = 120
ERF_PIECES = 8

HEADER = """//! Written by `scripts/math_coefficients.py`. Above each polynomial is the greatest
//! relative error that it causes, in units of the precision's rounding error.

#![allow(clippy::approx_constant)]

use super::precision::Coefficients;"""


def rounded(value, bits):
    with mp.workprec(bits):
        return +value


def parts(value, count, bits):
    """Floats that add up to `value`, the greatest first."""
    found = []
    for _ in range(count):
        found.append(rounded(value - sum(found), bits))
    return found


def fit(function, form, low, high, terms, bits):
    """The P for which `head + factor * P(t)` is nearest to `function(x)`, and its error.

    `form(x)` gives head, factor and t. Least squares at Chebyshev's nodes come close to the least
    greatest error. Each coefficient is rounded before the later ones are fitted, so that they
    make up for it.
    """
    rows, goals = [], []
    for node in range(NODES):
        x = low + (high - low) * (1 + mp.cospi((node + mp.mpf(0.5)) / NODES)) / 2
        (head, factor, t), exact = form(x), function(x)
        rows.append([factor * t**power / exact for power in range(terms)])
        goals.append(1 - head / exact)
    rows, goals = mp.matrix(rows), mp.matrix(goals)
    gram, found = rows.T * rows, []
    for first in range(terms):
        rest = mp.lu_solve(gram[first:, first:], rows[:, first:].T * goals)
        found.append(rounded(rest[0], bits))
        goals -= rows[:, first] * found[-1]
    return found, mp.norm(goals, mp.inf) * 2**bits


def odd(x):
    return x, x**3, x**2


def log_by_quotient(s):
    return mp.log((1 + s) / (1 - s))


# Ranges have room for a reduction that rounds the wrong way.
EXP_REACH, TRIG_REACH, LOG_REACH = mp.ln2 / 2 * 1.001, mp.pi / 4 * 1.01, 3 - mp.sqrt(8)
# The function, its form, its range, and the terms for f32 and for f64.
POLYNOMIALS = {
    "exp": (mp.exp, lambda x: (1 + x, x**2, x), -EXP_REACH, EXP_REACH, (5, 10)),
    "log": (log_by_quotient, lambda s: (2 * s, s**3, s**2), 0, LOG_REACH, (3, 7)),
    "sin": (mp.sin, odd, 0, TRIG_REACH, (3, 6)),
    "cos": (mp.cos, lambda x: (1, x**2, x**2), 0, TRIG_REACH, (4, 7)),
    "asin": (mp.asin, odd, 0, 0.5, (5, 12)),
    "atan": (mp.atan, odd, 0, 0.5, (5, 12)),
    "sinh": (mp.sinh, odd, 0, 1, (4, 7)),
    "tanh": (mp.tanh, odd, 0, 0.875, (6, 14)),
}


def erf_piece(number, width, terms, bits):
    """Near its center erf is `value + t * P(t)`; near 0 it is `t + t * P(t)`."""
    low, high = number * width, (number + 1) * width
    center = value = mp.mpf(0)
    if number > 0:
        # Of the centers near the middle, the one where erf is most nearly a float.
        centers = [(low + high) / 2 + mp.mpf(step) / 4096 for step in range(-64, 64)]
        center = min(centers, key=lambda x: abs(mp.erf(x) - rounded(mp.erf(x), bits)))
        value = rounded(mp.erf(center), bits)

    def form(x):
        return max(value, x - center), x - center, x - center

    return center, value, *fit(mp.erf, form, low, high, terms, bits)


def listed(values):
    return f"[{', '.join(repr(float(value)) for value in values)}]"


def write(name, column, bits, erf_width, erf_terms):
    print(f"\npub const {name}: Coefficients = Coefficients {{")
    print(f"ln_2: {listed(parts(mp.ln2, 2, bits))},")
    print(f"half_pi: {listed(parts(mp.pi / 2, 3, bits))},")
    for field, (function, form, low, high, terms) in POLYNOMIALS.items():
        found, error = fit(function, form, low, high, terms[column], bits)
        print(f"// {float(error):.2f}\n{field}: &{listed(found)},")
    pieces = [erf_piece(number, erf_width, erf_terms, bits) for number in range(ERF_PIECES)]
    centers, values, slopes, errors = zip(*pieces)
    print(f"erf_width: {erf_width},")
    print(f"erf_centers: {listed(centers)},\nerf_values: {listed(values)},")
    print(f"// {float(max(errors)):.2f}")
    print(f"erf_slopes: &[{', '.join(map(listed, zip(*slopes)))}],\n}};")


if __name__ == "__main__":
    print(HEADER)
    write("SINGLE", 0, 24, erf_width=0.5, erf_terms=7)
    write("DOUBLE", 1, 53, erf_width=0.75, erf_terms=16)
