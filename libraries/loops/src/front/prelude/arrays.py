"""Copying, reshaping, combining and reducing whole arrays."""


def array_copy(array: Array) -> Array:
    copy = _new_array(array.shape, array.dtype)
    _assign(copy, array)
    return copy


def _flat(array: Array) -> Array:
    """Its elements in order, which are only read."""
    if array.ndim == 1:
        return array
    return _reshape(array if _is_always_dense(array) else array.copy(), array.size)


def _is_always_dense(array: Array) -> bool:
    return _is_constant(_is_dense(array))


def array_astype(array: Array, dtype: DType) -> Array:
    if _dtype(dtype) == array.dtype:
        return array.copy()
    return _each(lambda x: _cast(x, dtype), array)


def array_flatten(array: Array) -> Array:
    return _reshape(array.copy(), array.size)


def array_reshape(array: Array, *shape: Shape) -> Array:
    if not _is_always_dense(array):
        _refuse("only an array in C order is reshaped here; reshape its `copy()`")
    extents = _extents(shape)
    known = math.prod(extent for extent in extents if extent != -1)
    inferred = array.size // known if known > 0 else -1
    view = _reshape(array, _replacing(extents, inferred))
    if view.size != array.size or min(view.shape) < 0 or extents.count(-1) > 1:
        raise ValueError("cannot reshape the array into this shape")
    return view


def _replacing(extents: tuple, inferred: int) -> tuple:
    if len(extents) == 0:
        return ()
    return (inferred if extents[0] == -1 else extents[0], *_replacing(extents[1:], inferred))


def array_ravel(array: Array) -> Array:
    return _reshape(array, array.size) if _is_dense(array) else array.flatten()


def array_transpose(array: Array) -> Array:
    return array.T


def array_fill(array: Array, value: Number) -> None:
    _fill(array, value)


def array_tolist(array: Array) -> list:
    return [part.item() if array.ndim == 1 else part.tolist() for part in array]


def array__contains(array: Array, wanted: Number) -> bool:
    return _among(_flat(array), wanted)


def _broadcast_into(array: Array, source: ArrayLike) -> None:
    if _rank_within(source) == 0:
        _fill(array, source)
    elif _rank_within(source) < array.ndim:
        rows = numpy_array(source, array.dtype)
        for row in array:
            _broadcast_into(row, rows)
    elif _rank_within(source) > array.ndim:
        _refuse("this has more axes than its target; index it first")
    else:
        values = numpy_asarray(source, array.dtype)
        if values.size == 1:
            _fill(array, _flat(values)[0])
        else:
            _check_shape(array, values)
            _assign(array, values)


def _check_shape(array: Array, operand: ArrayLike) -> None:
    """The operand must have the array's last axes."""
    if operand.shape != array.shape[array.ndim - operand.ndim :]:
        for own, other in zip(array.shape[::-1], operand.shape[::-1]):
            if own != other and own != 1 and other != 1:
                raise ValueError("the arrays could not be broadcast together")
        raise LimitError("an axis of length 1 is not broadcast here; write a loop")


def _category(number: Number) -> int:
    """NumPy casts a result only within its category, or to a later one."""
    if isinstance(number, numpy.integer):
        return 1 if _is_unsigned(number) else 2
    return 3 if _is_float(number) else 0


def _is_unsigned(number: Number) -> bool:
    return isinstance(number, (numpy.uint8, numpy.uint16, numpy.uint32, numpy.uint64))


def _update_array(function: Callable, array: Array, operand: ArrayLike) -> None:
    """`array += operand` and the like."""
    if _rank_within(operand) > array.ndim:
        _refuse("this has more axes than its target; index it first")
    one, is_number = _cast(1, array.dtype), _rank_within(operand) == 0
    source = _present(operand) if is_number else numpy_asarray(operand)
    if _category(function(one, source if is_number else _cast(1, source.dtype))) > _category(one):
        raise TypeError("cannot cast the result to the array's type")
    if not is_number:
        _check_shape(array, source)
    _update_elements(function, array, source.copy() if _may_overlap(array, source) else source)


def _update_elements(function: Callable, array: Array, source: ArrayLike) -> None:
    for number in range(len(array)):
        part = source[number] if _rank_within(source) == array.ndim else source
        if array.ndim == 1:
            array[number] = _cast(function(array[number], part), array.dtype)
        else:
            _update_elements(function, array[number], part)


def _each(function: Callable, array: Array) -> Array:
    flat = _flat(array)
    return _tabulate(array.shape, lambda number: function(flat[number]))


def _tabulate(shape: Shape, element_at: Callable) -> Array:
    array = _new_array(shape, _dtype_within([element_at(number) for number in range(0)]))
    flat = _flat(array)
    for number in range(len(flat)):
        flat[number] = element_at(number)
    return array


def _reader(operand: ArrayLike, like: Array) -> Callable:
    """A function from the number of an element of `like` to the operand's element there."""
    if _rank_within(operand) == 0:
        return lambda number: operand
    array = numpy_asarray(operand)
    if array.ndim != like.ndim:
        _refuse("arrays with different numbers of axes are not combined here; loop over the rows")
    _check_shape(like, array)
    flat = _flat(array)
    return lambda number: flat[number]


def _elementwise(function: Callable, a: ArrayLike, b: ArrayLike) -> Array:
    if _rank_within(a) == 0:
        return _each(lambda y: function(a, y), b)
    left = numpy_asarray(a)
    xs, y_at = _flat(left), _reader(b, left)
    return _tabulate(left.shape, lambda number: function(xs[number], y_at(number)))


def numpy_where(condition: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
    if _rank_within(condition) == 0:
        _refuse("the condition of `where` must be an array here; write `x if condition else y`")
    mask = numpy_asarray(condition)
    flags = _flat(mask)
    x_at = _reader(x, mask)
    y_at = _reader(y, mask)
    return _tabulate(mask.shape, lambda number: _chosen(flags[number], x_at(number), y_at(number)))


def _chosen(holds: Number, x: Number, y: Number) -> Number:
    return _cast(x, _common_dtype(x, y)) if holds else _cast(y, _common_dtype(x, y))


def _sum_type(array: Array) -> DType:
    zero = _cast(0, array.dtype)
    if isinstance(zero, numpy.float32):
        _refuse("NumPy sums float32 in an order of its own; write a loop, or use float64")
    if _is_float(zero):
        return float
    return numpy.uint64 if _is_unsigned(zero) else int


def array_sum(array: Array) -> Number:
    return sum(_flat(array), _cast(0, _sum_type(array)))


def array_mean(array: Array) -> Number:
    _sum_type(array)
    return sum(_flat(array), numpy.float64(0)) / array.size


def array_any(array: Array) -> Number:
    return numpy.bool(any(_flat(array)))


def array_all(array: Array) -> Number:
    return numpy.bool(all(_flat(array)))


def _arg_extreme(beats: Callable, array: Array) -> Number:
    flat = _flat(array)
    if len(flat) == 0:
        raise ValueError("the array is empty")
    place, best = 0, flat[0]
    for number, x in enumerate(flat):
        if x != x:
            return numpy.int64(number)
        if beats(x, best):
            place, best = number, x
    return numpy.int64(place)


def array_argmin(array: Array) -> Number:
    return _arg_extreme(operator.lt, array)


def array_argmax(array: Array) -> Number:
    return _arg_extreme(operator.gt, array)


def array_min(array: Array) -> Number:
    return _flat(array)[array.argmin()]


def array_max(array: Array) -> Number:
    return _flat(array)[array.argmax()]


def numpy_dot(a: ArrayLike, b: ArrayLike) -> Number:
    if _rank_within(a) != 1 or _rank_within(b) != 1:
        _refuse("only the product of two vectors is compiled; write loops, or multiply outside")
    if len(a) != len(b):
        raise ValueError("the shapes are not aligned")
    products = _elementwise(operator.mul, a, b)
    return _cast(products.sum(), products.dtype)


def array_dot(a: ArrayLike, b: ArrayLike) -> Number:
    return numpy_dot(a, b)


def numpy_linalg_norm(x: ArrayLike) -> Number:
    array = numpy_asarray(x)
    _sum_type(array)
    return numpy.sqrt(sum((float(it) * float(it) for it in _flat(array)), numpy.float64(0)))
