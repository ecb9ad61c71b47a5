"""Copying, reshaping, combining and reducing whole arrays."""


def array_copy(array):
    copy = _new_array(array.shape, array.dtype)
    _assign(copy, array)
    return copy


def _flat(array):
    """Its elements in order, which are only read."""
    if array.ndim == 1:
        return array
    return _reshape(array if _is_dense(array) else array.copy(), array.size)


def array_astype(array, dtype):
    if _dtype(dtype) == array.dtype:
        return array.copy()
    return _each(lambda x: _cast(x, dtype), array)


def array_flatten(array):
    return _reshape(array.copy(), array.size)


def array_reshape(array, *shape):
    if not _is_dense(array):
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
    return array.reshape(array.size)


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
        if values.shape == array.shape:
            _assign(array, values)
        elif values.size == 1:
            _fill(array, _flat(values)[0])
        else:
            _reject_shapes(array, values)


def _reject_shapes(a, b):
    for one, other in zip(a.shape, b.shape):
        if one != other and one != 1 and other != 1:
            raise ValueError("the arrays could not be broadcast together")
    raise LimitError("an axis of length 1 is not broadcast here; write a loop")


def _write_back(array, result):
    if _is_float(_cast(0, result.dtype)) and not _is_float(_cast(0, array.dtype)):
        raise TypeError("cannot cast the result to the array's type")
    _broadcast_into(array, result)


def _each(function, array):
    flat = _flat(array)
    return _tabulate(array.shape, lambda number: function(flat[number]))


def _tabulate(shape, element_at):
    array = _new_array(shape, _dtype_within([element_at(number) for number in range(0)]))
    flat = _flat(array)
    for number in range(len(flat)):
        flat[number] = element_at(number)
    return array


def _elementwise(function, a, b):
    if _rank_within(b) == 0:
        return _each(lambda x: function(x, b), a)
    if _rank_within(a) == 0:
        return _each(lambda y: function(a, y), b)
    left, right = numpy_asarray(a), numpy_asarray(b)
    if left.ndim != right.ndim:
        _refuse("arrays with different numbers of axes are not combined here; loop over the rows")
    if left.shape != right.shape:
        _reject_shapes(left, right)
    xs, ys = _flat(left), _flat(right)
    return _tabulate(left.shape, lambda number: function(xs[number], ys[number]))


def _sum_type(array):
    zero = _cast(0, array.dtype)
    if isinstance(zero, numpy.float32):
        _refuse("NumPy sums float32 in an order of its own; write a loop, or use float64")
    if _is_float(zero):
        return float
    return (
        numpy.uint64
        if isinstance(zero, (numpy.uint8, numpy.uint16, numpy.uint32, numpy.uint64))
        else int
    )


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
