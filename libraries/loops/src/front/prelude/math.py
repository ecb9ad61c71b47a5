"""The module `math`, where it is more than a function of the C library."""


def math_floor(x):
    return int(x) if isinstance(x, int) else int(math._floor(x))


def math_ceil(x):
    return int(x) if isinstance(x, int) else int(math._ceil(x))


def math_trunc(x):
    return _as_int(x)


def math_isnan(x):
    return _as_float(x) != _as_float(x)


def math_isinf(x):
    return math.fabs(x) == 1e999


def math_isfinite(x):
    return math.fabs(x) < 1e999


def math_isclose(a, b, *, rel_tol=1e-9, abs_tol=0.0):
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = _as_float(a), _as_float(b)
    gap = abs(a - b)
    return a == b or (gap < 1e999 and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def math_log(x, base=None):
    return math._log(x) if base is None else math._log(x) / math._log(base)


def math_pow(x, y):
    x, y = _as_float(x), _as_float(y)
    if math_isfinite(x) and math_isfinite(y):
        if (x == 0 and y < 0) or (x < 0 and math._floor(y) != y):
            raise ValueError("math domain error")
    return x**y


def math_fmod(x, y):
    if not math_isnan(x) and not math_isnan(y) and (y == 0 or math_isinf(x)):
        raise ValueError("math domain error")
    return math._fmod(x, y)


def math_hypot(*coordinates):
    if len(coordinates) == 2:
        return math._hypot(coordinates[0], coordinates[1])
    length = 0.0
    for coordinate in coordinates:
        length = math._hypot(length, coordinate)
    return length


def math_dist(p, q):
    length = 0.0
    for a, b in zip(p, q, strict=True):
        length = math._hypot(length, float(a) - float(b))
    return length


def math_radians(x):
    return _as_float(x) * 0.017453292519943295


def math_degrees(x):
    return _as_float(x) * 57.29577951308232


def math_gcd(*integers):
    divisor = 0
    for integer in integers:
        rest = _index(integer)
        while rest != 0:
            divisor, rest = rest, divisor % rest
    return abs(divisor)


def math_lcm(*integers):
    multiple = 1
    for integer in integers:
        n = abs(_index(integer))
        multiple = multiple // math_gcd(multiple, n) * n if n != 0 else 0
    return multiple


def math_isqrt(n):
    n = _index(n)
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n))
    return root - 1 if root * root > n else root


def math_factorial(n):
    return math_perm(n, n)


def math_perm(n, k=None):
    n, k = _index(n), _index(n if k is None else k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = int(k <= n)
    while k > 0 and ways > 0:
        ways, n, k = ways * n, n - 1, k - 1
    return ways


def math_comb(n, k):
    n, k = _index(n), _index(k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = int(k <= n)
    for taken in range(1, min(k, n - k) + 1):
        common = math_gcd(ways, taken)
        ways = ways // common * ((n - taken + 1) // (taken // common))
    return ways


def math_prod(iterable, *, start=1):
    product = start
    for factor in iterable:
        product = product * factor
    return product
