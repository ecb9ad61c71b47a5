"""NumPy's functions on numbers, which also take arrays."""


def _universal(function, x):
    return (
        _each(function, x) if isinstance(x, numpy.ndarray) else function(_cast(x, _dtype_within(x)))
    )


def numpy_floor(x):
    return _universal(lambda x: numpy._floor(x) if _is_float(x) else x, x)


def numpy_ceil(x):
    return _universal(lambda x: numpy._ceil(x) if _is_float(x) else x, x)


def numpy_square(x):
    return _universal(lambda x: x * x, x)


def numpy_sign(x):
    return _universal(
        lambda x: x if x != x else _cast(int(x > 0) - int(x < 0), _dtype_within(x)), x
    )


def numpy_isnan(x):
    return _universal(lambda x: x != x, x)


def numpy_isinf(x):
    return _universal(lambda x: numpy.bool(math_isinf(x)), x)


def numpy_isfinite(x):
    return _universal(lambda x: numpy.bool(math_isfinite(x)), x)


def _either(beats, a, b):
    if isinstance(a, numpy.ndarray) or isinstance(b, numpy.ndarray):
        return _elementwise(lambda x, y: _either(beats, x, y), a, b)
    kind = _common_dtype(a, b)
    x, y = kind(a), kind(b)
    return x if beats(x, y) or x != x else y


def numpy_minimum(a, b):
    return _either(operator.lt, a, b)


def numpy_maximum(a, b):
    return _either(operator.gt, a, b)


def numpy_clip(a, a_min, a_max):
    if a_max is None:
        return numpy_maximum(a, a if a_min is None else a_min)
    return numpy_minimum(a if a_min is None else numpy_maximum(a, a_min), a_max)


def array_clip(array, min=None, max=None):
    return numpy_clip(array, min, max)
