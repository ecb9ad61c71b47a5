"""NumPy's functions that make arrays."""


def numpy_empty(shape: Shape, dtype: DType = float, order: str = "C") -> Array:
    if order == "C":
        return _new_array(shape, dtype)
    if order == "F":
        return _new_array(_extents(shape)[::-1], dtype).T
    raise LimitError("the order must be 'C' or 'F'")


def numpy_full(
    shape: Shape, fill_value: ArrayLike, dtype: DType | None = None, order: str = "C"
) -> Array:
    array = numpy_empty(shape, _dtype_within(fill_value) if dtype is None else dtype, order)
    _broadcast_into(array, _cast(fill_value, array.dtype) if _is_float(fill_value) else fill_value)
    return array


def numpy_zeros(shape: Shape, dtype: DType = float, order: str = "C") -> Array:
    return numpy_full(shape, 0, dtype, order)


def numpy_ones(shape: Shape, dtype: DType = float, order: str = "C") -> Array:
    return numpy_full(shape, 1, dtype, order)


def numpy_empty_like(prototype: ArrayLike, dtype: DType | None = None) -> Array:
    like = numpy_asarray(prototype)
    return _new_array(like.shape, like.dtype if dtype is None else dtype)


def numpy_full_like(a: ArrayLike, fill_value: ArrayLike, dtype: DType | None = None) -> Array:
    like = numpy_asarray(a)
    return numpy_full(like.shape, fill_value, like.dtype if dtype is None else dtype)


def numpy_zeros_like(a: ArrayLike, dtype: DType | None = None) -> Array:
    return numpy_full_like(a, 0, dtype)


def numpy_ones_like(a: ArrayLike, dtype: DType | None = None) -> Array:
    return numpy_full_like(a, 1, dtype)


def numpy_eye(N: int, M: int | None = None, k: int = 0, dtype: DType = float) -> Array:
    array = numpy_zeros((N, N if M is None else M), dtype)
    for row in range(max(0, -k), min(N, array.shape[1] - k)):
        array[row, row + k] = 1
    return array


def numpy_identity(n: int, dtype: DType = float) -> Array:
    return numpy_eye(n, dtype=dtype)


def numpy_arange(
    start: Number, stop: Number | None = None, step: Number = 1, dtype: DType | None = None
) -> Array:
    first, end = (0, start) if stop is None else (start, stop)
    kind = _dtype_within((first, end, step, 0)) if dtype is None else dtype
    array = _new_array(max(math.ceil(float(end - first) / float(step)), 0), kind)
    origin = _cast(first, kind)
    stride = _cast(first + step, kind) - origin
    for number in range(len(array)):
        array[number] = origin + _cast(number, kind) * stride
    return array


def numpy_linspace(
    start: Number, stop: Number, num: int = 50, endpoint: bool = True, *, dtype: DType | None = None
) -> Array:
    array = numpy_empty(num)
    step = (float(stop) - float(start)) / max(num - bool(endpoint), 1)
    for number in range(num):
        array[number] = number * step + float(start)
    if endpoint and num > 1:
        array[-1] = stop
    if dtype is None:
        return array
    is_whole = isinstance(_cast(0, dtype), numpy.integer)
    return (numpy_floor(array) if is_whole else array).astype(dtype)


def _shape_within(data: ArrayLike) -> Shape:
    if isinstance(data, numpy.ndarray):
        return data.shape
    if _rank_within(data) == 1:
        return (len(data),)
    if len(data) == 0:
        raise LimitError("an array of no rows needs a shape; use np.empty")
    return (len(data), *_shape_within(data[0]))


def _copy_within(array: Array, data: ArrayLike) -> None:
    if len(data) != len(array):
        raise ValueError("the rows have different lengths")
    for number, part in enumerate(data):
        if array.ndim == 1:
            array[number] = part
        else:
            _copy_within(array[number], part)


def _has_float(data: ArrayLike) -> bool:
    if _rank_within(data) == 0:
        return isinstance(data, float)
    return any(_has_float(part) for part in data)


def numpy_array(object: ArrayLike, dtype: DType | None = None) -> Array:
    if isinstance(object, numpy.ndarray):
        return array_astype(object, object.dtype if dtype is None else dtype)
    if isinstance(object, range) and _is_constant(len(object)) and len(object) == 0:
        return numpy_array([], dtype)
    data = list(object) if isinstance(object, range) else object
    if dtype is None and _mixes_floats(data):
        array = numpy_array(data, float)
        if array.size > 0 and not _has_float(data):
            raise LimitError("these numbers may be floats, but none is; give the array a `dtype`")
        return array
    array = _new_array(_shape_within(data), _dtype_within(data) if dtype is None else dtype)
    _copy_within(array, data)
    return array


def numpy_asarray(a: ArrayLike, dtype: DType | None = None) -> Array:
    if isinstance(a, numpy.ndarray) and (dtype is None or _dtype(dtype) == a.dtype):
        return a
    return numpy_array(a, dtype)
