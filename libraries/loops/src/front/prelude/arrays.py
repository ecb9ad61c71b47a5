"""Copying, reshaping, combining and reducing whole arrays."""


def array_copy(array):
    copy = _new_array(array.shape, array.dtype)
    _assign(copy, array)
    return copy


def _flat(array):
    """Its elements in order, which are only read."""
    if array.ndim == 1:
        return array
    return _reshape(array if _is_always_dense(array) else array.copy(), array.size)


def _is_always_dense(array):
    return _is_constant(_is_dense(array))


def array_astype(array, dtype):
    if _dtype(dtype) == array.dtype:
        return array.copy()
    return _each(lambda x: _cast(x, dtype), array)


def array_flatten(array):
    return _reshape(array.copy(), array.size)


def array_reshape(array, *shape):
    if not _is_always_dense(array):
        _refuse("only an array in C order is reshaped here; reshape its `copy()`")
    extents = _extents(shape)
    known = math.prod(extent for extent in extents if extent != -1)
    inferred = array.size // known if known > 0 else -1
    view = _reshape(array, _replacing(extents, inferred))
    if view.size != array.size or min(view.shape) < 0 or extents.count(-1) > 1:
        raise ValueError("cannot reshape the array into this shape")
    return view


def _replacing(extents, inferred):
    if len(extents) == 0:
        return ()
    return (inferred if extents[0] == -1 else extents[0], *_replacing(extents[1:], inferred))


def array_ravel(array):
    return _reshape(array, array.size) if _is_dense(array) else array.flatten()


def array_transpose(array):
    return array.T


def array_fill(array, value):
    _fill(array, value)


def array_tolist(array):
    return [part.item() if array.ndim == 1 else part.tolist() for part in array]


def array__contains(array, wanted):
    return _among(_flat(array), wanted)


def _broadcast_into(array, source):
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


def _check_shape(array, operand):
    """The operand must have the array's last axes."""
    if operand.shape != array.shape[array.ndim - operand.ndim :]:
        for own, other in zip(array.shape[::-1], operand.shape[::-1]):
            if own != other and own != 1 and other != 1:
                raise ValueError("the arrays could not be broadcast together")
        raise LimitError("an axis of length 1 is not broadcast here; write a loop")


def _category(number):
    """NumPy casts a result only within its category, or to a later one."""
    if isinstance(number, numpy.integer):
        return 1 if _is_unsigned(number) else 2
    return 3 if _is_float(number) else 0


def _is_unsigned(number):
    return isinstance(number, (numpy.uint8, numpy.uint16, numpy.uint32, numpy.uint64))


def _update_array(function, array, operand):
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


def _update_elements(function, array, source):
    for number in range(len(array)):
        part = source[number] if _rank_within(source) == array.ndim else source
        if array.ndim == 1:
            array[number] = _cast(function(array[number], part), array.dtype)
        else:
            _update_elements(function, array[number], part)


def _each(function, array):
    flat = _flat(array)
    return _tabulate(array.shape, lambda number: function(flat[number]))


def _tabulate(shape, element_at):
    array = _new_array(shape, _dtype_within([element_at(number) for number in range(0)]))
    flat = _flat(array)
    for number in range(len(flat)):
        flat[number] = element_at(number)
    return array


def _reader(operand, like):
    """A function from the number of an element of `like` to the operand's element there."""
    if _rank_within(operand) == 0:
        return lambda number: operand
    array = numpy_asarray(operand)
    if array.ndim != like.ndim:
        _refuse("arrays with different numbers of axes are not combined here; loop over the rows")
    _check_shape(like, array)
    flat = _flat(array)
    return lambda number: flat[number]


def _elementwise(function, a, b):
    if _rank_within(a) == 0:
        return _each(lambda y: function(a, y), b)
    left = numpy_asarray(a)
    xs, y_at = _flat(left), _reader(b, left)
    return _tabulate(left.shape, lambda number: function(xs[number], y_at(number)))


def numpy_where(condition, x, y):
    if _rank_within(condition) == 0:
        _refuse("the condition of `where` must be an array here; write `x if condition else y`")
    mask = numpy_asarray(condition)
    flags = _flat(mask)
    x_at = _reader(x, mask)
    y_at = _reader(y, mask)
    return _tabulate(mask.shape, lambda number: _chosen(flags[number], x_at(number), y_at(number)))


def _chosen(holds, x, y):
    return _cast(x, _common_dtype(x, y)) if holds else _cast(y, _common_dtype(x, y))


def _sum_type(array):
    zero = _cast(0, array.dtype)
    if isinstance(zero, numpy.float32):
        _refuse("NumPy sums float32 in an order of its own; write a loop, or use float64")
    if _is_float(zero):
        return float
    return numpy.uint64 if _is_unsigned(zero) else int


def array_sum(array):
    return sum(_flat(array), _cast(0, _sum_type(array)))


def array_mean(array):
    _sum_type(array)
    return sum(_flat(array), numpy.float64(0)) / array.size


def array_any(array):
    return numpy.bool(any(_flat(array)))


def array_all(array):
    return numpy.bool(all(_flat(array)))


def _arg_extreme(beats, array):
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


def array_argmin(array):
    return _arg_extreme(operator.lt, array)


def array_argmax(array):
    return _arg_extreme(operator.gt, array)


def array_min(array):
    return _flat(array)[array.argmin()]


def array_max(array):
    return _flat(array)[array.argmax()]


def numpy_dot(a, b):
    if _rank_within(a) != 1 or _rank_within(b) != 1:
        _refuse("only the product of two vectors is compiled; write loops, or multiply outside")
    if len(a) != len(b):
        raise ValueError("the shapes are not aligned")
    products = _elementwise(operator.mul, a, b)
    return _cast(products.sum(), products.dtype)


def array_dot(a, b):
    return numpy_dot(a, b)


def numpy_linalg_norm(x):
    array = numpy_asarray(x)
    _sum_type(array)
    return numpy.sqrt(sum((float(it) * float(it) for it in _flat(array)), numpy.float64(0)))
