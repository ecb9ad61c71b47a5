"""NumPy's functions on numbers, which also take arrays."""


def _universal(function: Callable, x: ArrayLike) -> ArrayLike:
    return (
        _each(function, x) if isinstance(x, numpy.ndarray) else function(_cast(x, _dtype_within(x)))
    )


def numpy_floor(x: ArrayLike) -> ArrayLike:
    return _universal(lambda x: numpy._floor(x) if _is_float(x) else x, x)


def numpy_ceil(x: ArrayLike) -> ArrayLike:
    return _universal(lambda x: numpy._ceil(x) if _is_float(x) else x, x)


def numpy_square(x: ArrayLike) -> ArrayLike:
    return _universal(lambda x: x * x, x)


def numpy_sign(x: ArrayLike) -> ArrayLike:
    return _universal(
        lambda x: x if x != x else _cast(int(x > 0) - int(x < 0), _dtype_within(x)), x
    )


def numpy_isnan(x: ArrayLike) -> ArrayLike:
    return _universal(lambda x: x != x, x)


def numpy_isinf(x: ArrayLike) -> ArrayLike:
    return _universal(lambda x: numpy.bool(math_isinf(x)), x)


def numpy_isfinite(x: ArrayLike) -> ArrayLike:
    return _universal(lambda x: numpy.bool(math_isfinite(x)), x)


def _either(beats: Callable, a: ArrayLike, b: ArrayLike) -> ArrayLike:
    if isinstance(a, numpy.ndarray) or isinstance(b, numpy.ndarray):
        return _elementwise(lambda x, y: _either(beats, x, y), a, b)
    kind = _common_dtype(a, b)
    x, y = kind(a), kind(b)
    return x if beats(x, y) or x != x else y


def numpy_minimum(a: ArrayLike, b: ArrayLike) -> ArrayLike:
    return _either(operator.lt, a, b)


def numpy_maximum(a: ArrayLike, b: ArrayLike) -> ArrayLike:
    return _either(operator.gt, a, b)


def numpy_clip(a: ArrayLike, a_min: ArrayLike | None, a_max: ArrayLike | None) -> ArrayLike:
    if a_max is None:
        return numpy_maximum(a, a if a_min is None else a_min)
    return numpy_minimum(a if a_min is None else numpy_maximum(a, a_min), a_max)


def array_clip(
    array: Array, min: ArrayLike | None = None, max: ArrayLike | None = None
) -> ArrayLike:
    return numpy_clip(array, min, max)
