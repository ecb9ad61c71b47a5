"""The module `math`, where it is more than a function of the C library."""


def math_floor(x: float) -> int:
    return int(x) if isinstance(x, int) else int(math._floor(x))


def math_ceil(x: float) -> int:
    return int(x) if isinstance(x, int) else int(math._ceil(x))


def math_trunc(x: float) -> int:
    return _as_int(x)


def math_isnan(x: float) -> bool:
    return _as_float(x) != _as_float(x)


def math_isinf(x: float) -> bool:
    return math.fabs(x) == 1e999


def math_isfinite(x: float) -> bool:
    return math.fabs(x) < 1e999


def math_isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = _as_float(a), _as_float(b)
    gap = abs(a - b)
    return a == b or (gap < 1e999 and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def math_log(x: float, base: float | None = None) -> float:
    return math._log(x) if base is None else math._log(x) / math._log(base)


def math_pow(x: float, y: float) -> float:
    x, y = _as_float(x), _as_float(y)
    if math_isfinite(x) and math_isfinite(y):
        if (x == 0 and y < 0) or (x < 0 and math._floor(y) != y):
            raise ValueError("math domain error")
    return x**y


def math_fmod(x: float, y: float) -> float:
    if not math_isnan(x) and not math_isnan(y) and (y == 0 or math_isinf(x)):
        raise ValueError("math domain error")
    return math._fmod(x, y)


def _square_and_error(x: float) -> tuple:
    """Halves of 26 bits have exact products."""
    spread = x * 134217729.0
    high = spread - (spread - x)
    low = x - high
    return x * x, high * high - x * x + 2.0 * high * low + low * low


def _add_square(total: float, error: float, x: float, scale: float) -> tuple:
    square, lost = _square_and_error(_as_float(x) * scale)
    new = total + square
    return new, error + (lost + (min(total, square) - (new - max(total, square))))


def _length(coordinates: Callable) -> float:
    """In twice the precision, since CPython rounds once. Each call of the argument gives them."""
    largest = _fold(lambda most, x: max(most, math.fabs(x)), 0.0, coordinates())
    if largest == 1e999:
        return largest
    # Powers of two, which keep the squares and their errors within the range of floats.
    scale = 2.409919865102884e-181 if largest > 1e120 else 1.0
    scale = 4.149515568880993e180 if largest < 1e-120 else scale
    total, error = _fold(lambda sums, x: _add_square(*sums, x, scale), (0.0, 0.0), coordinates())
    root = math.sqrt(total)
    if root == 0:
        return root
    square, lost = _square_and_error(root)
    return (root + (total - square - lost + error) / (2.0 * root)) / scale


def math_hypot(*coordinates: float) -> float:
    return _length(lambda: coordinates)


def math_dist(p: Sequence, q: Sequence) -> float:
    return _length(lambda: (_as_float(a) - _as_float(b) for a, b in zip(p, q, strict=True)))


def math_fsum(iterable: Iterable) -> float:
    terms = [0.0]
    terms.extend(_as_float(term) for term in iterable)
    return _exact_sum(terms)


def math_modf(x: float) -> tuple:
    whole = math._floor(math.fabs(x))
    fraction = 0.0 if math_isinf(x) else math.fabs(x) - whole
    return math.copysign(fraction, x), math.copysign(whole, x)


def math_frexp(x: float) -> tuple:
    if x == 0 or not math_isfinite(x):
        return _as_float(x), 0
    # The logarithm is rounded, so this may be one too small.
    power = round(math.log2(math.fabs(x)))
    fraction = _as_float(x) * 2.0 ** -(power // 2) * 2.0 ** (power // 2 - power)
    return (fraction, power) if abs(fraction) < 1 else (fraction / 2, power + 1)


def math_lgamma(x: float) -> NoReturn:
    _refuse("CPython's `lgamma` has last digits of its own; pass a table of its values")


def math_radians(x: float) -> float:
    return _as_float(x) * 0.017453292519943295


def math_degrees(x: float) -> float:
    return _as_float(x) * 57.29577951308232


def math_gcd(*integers: int) -> int:
    divisor = 0
    for integer in integers:
        rest = _index(integer)
        while rest != 0:
            divisor, rest = rest, divisor % rest
    return abs(divisor)


def math_lcm(*integers: int) -> int:
    multiple = 1
    for integer in integers:
        n = abs(_index(integer))
        multiple = multiple // math_gcd(multiple, n) * n if n != 0 else 0
    return multiple


def math_isqrt(n: int) -> int:
    n = _index(n)
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n))
    return root - 1 if root * root > n else root


def math_factorial(n: int) -> int:
    return math_perm(n, n)


def math_perm(n: int, k: int | None = None) -> int:
    n, k = _index(n), _index(n if k is None else k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = int(k <= n)
    while k > 0 and ways > 0:
        ways, n, k = ways * n, n - 1, k - 1
    return ways


def math_comb(n: int, k: int) -> int:
    n, k = _index(n), _index(k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = int(k <= n)
    for taken in range(1, min(k, n - k) + 1):
        common = math_gcd(ways, taken)
        ways = ways // common * ((n - taken + 1) // (taken // common))
    return ways


def math_prod(iterable: Iterable, *, start: Number = 1) -> Number:
    product = start
    for factor in iterable:
        product = product * factor
    return product
