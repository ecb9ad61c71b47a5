"""Conversions, powers, rounding, and the methods of numbers."""


def py_int(x: Number | str = 0, base: int | None = None) -> int:
    x = _present(x)
    if isinstance(x, str):
        return _parse_int(x, 10 if base is None else base)
    return _as_int(x)


def py_float(x: Number | str = 0.0) -> float:
    x = _present(x)
    return _parse_float(x) if isinstance(x, str) else _as_float(x)


def py_bool() -> bool:
    return False


def _is_float(x: Number) -> bool:
    return isinstance(x, (float, numpy.floating))


def _power(base: Number, exponent: Number) -> Number:
    if _is_float(base) or _is_float(exponent):
        return _float_power(base, exponent)
    power = (base - base) * (exponent - exponent) + 1
    if exponent < 0:
        if isinstance(power, numpy.generic):
            raise ValueError("Integers to negative integer powers are not allowed.")
        return _float_power(float(base), exponent)
    square, bits = base * power, int(exponent)
    while bits > 0:
        if bits & 1:
            power *= square
        bits >>= 1
        if bits > 0:
            square *= square
    return power


def py_pow(base: Number, exp: Number, mod: int | None = None) -> Number:
    return base**exp if mod is None else _modular_power(base, exp, mod)


def py_divmod(a: Number, b: Number) -> tuple:
    return a // b, a % b


def py_round(number: Number, ndigits: int | None = None) -> Number:
    if ndigits is None:
        return int(math._rint(number)) if _is_float(number) else int(number)
    if isinstance(number, numpy.floating):
        if ndigits < 0:
            return numpy.rint(number / 10.0**-ndigits) * 10.0**-ndigits
        return numpy.rint(number * 10.0**ndigits) / 10.0**ndigits
    if _is_float(number):
        return _round_digits(number, ndigits)
    if ndigits >= 0:
        return +number
    unit = _index(10**-ndigits)
    units, rest = divmod(number, unit)
    return (units + (2 * rest + units % 2 > unit)) * unit


def _lesser(best: Any, other: Any) -> Any:
    return other if other < best else best


def _greater(best: Any, other: Any) -> Any:
    return other if other > best else best


def number_bit_length(n: int) -> int:
    length, rest = 0, abs(_index(n))
    while rest > 0:
        length, rest = length + 1, rest >> 1
    return length


def number_bit_count(n: int) -> int:
    count, rest = 0, abs(_index(n))
    while rest > 0:
        count, rest = count + 1, rest & (rest - 1)
    return count


def number_is_integer(x: Number) -> bool:
    return not _is_float(x) or (math_isfinite(x) and math._floor(x) == float(x))


def number_item(x: Number) -> Number:
    if _is_float(x):
        return float(x)
    return bool(x) if isinstance(x, numpy.bool) else int(x)
