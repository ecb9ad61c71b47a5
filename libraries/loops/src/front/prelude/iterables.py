"""Ranges, and the functions that take any iterable."""


def _range_length(start: int, stop: int, step: int) -> int:
    if step == 1:
        return max(stop - start, 0)
    if step > 0:
        return max((stop - start - 1) // step + 1, 0)
    return max((start - stop - 1) // -step + 1, 0)


def _in_range(x: int, start: int, stop: int, step: int) -> bool:
    if step > 0:
        return start <= x < stop and (x - start) % step == 0
    return stop < x <= start and (x - start) % step == 0


def _within(bound: int, length: int, least: int, most: int) -> int:
    bound = _index(bound)
    return max(bound + length, least) if bound < 0 else min(bound, most)


def _bounds(start: int | None, stop: int | None, step: int | None, length: int) -> tuple:
    step = 1 if step is None else _index(step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if step > 0:
        first = 0 if start is None else _within(start, length, 0, length)
        end = length if stop is None else _within(stop, length, 0, length)
    else:
        first = length - 1 if start is None else _within(start, length, -1, length - 1)
        end = -1 if stop is None else _within(stop, length, -1, length - 1)
    return first, step, _range_length(first, end, step)


def _among(iterable: Iterable, wanted: Any) -> bool:
    for item in iterable:
        if item == wanted:
            return True
    return False


def _is_fixed(items: Iterable) -> bool:
    return isinstance(items, tuple) and not _is_list(items)


def _fold(step: Callable, state: Any, items: Iterable) -> Any:
    """A tuple of a fixed length needs no loop, and no one type."""
    if _is_fixed(items):
        return state if len(items) == 0 else _fold(step, step(state, items[0]), items[1:])
    for item in items:
        state = step(state, item)
    return state


def py_sum(iterable: Iterable, start: Any = 0) -> Any:
    total = start
    for term in iterable:
        total = total + term
    return total


def py_any(iterable: Iterable) -> bool:
    for item in iterable:
        if item:
            return True
    return False


def py_all(iterable: Iterable) -> bool:
    for item in iterable:
        if not item:
            return False
    return True


def _extreme(beats: Callable, iterable: Iterable, key: Callable | None, default: Any) -> Any:
    best = best_rank = None
    for item in iterable:
        rank = _present(item if key is None else key(item))
        if best_rank is None or beats(rank, best_rank):
            best, best_rank = item, rank
    if best_rank is not None:
        return _present(best_rank if key is None else best)
    if isinstance(default, range):
        raise ValueError("the iterable is empty")
    return default


# No default can be a range, so that stands for none.
def py_min(iterable: Iterable, *, key: Callable | None = None, default: Any = range(0)) -> Any:
    return _extreme(operator.lt, iterable, key, default)


def py_max(iterable: Iterable, *, key: Callable | None = None, default: Any = range(0)) -> Any:
    return _extreme(operator.gt, iterable, key, default)


def py_next(iterator: Iterator, default: Any = range(0)) -> Any:
    for item in iterator:
        return item
    if isinstance(default, range):
        raise StopIteration
    return default


def py_iter(iterable: Iterable) -> Iterator:
    return (item for item in iterable)


def py_map(function: Callable, iterable: Iterable, other: Iterable | None = None) -> Iterator:
    if other is None:
        return (function(item) for item in iterable)
    return (function(a, b) for a, b in zip(iterable, other))


def py_filter(function: Callable | None, iterable: Iterable) -> Iterator:
    return (item for item in iterable if (item if function is None else function(item)))


def _rows(iterables: Iterable) -> list:
    """The arguments of `zip(*iterables)`, as things that can be indexed."""
    return [it if isinstance(it, (list, tuple, numpy.ndarray)) else list(it) for it in iterables]


def _width(rows: list) -> int:
    return min((len(row) for row in rows), default=0)


def _columns(rows: list) -> Iterator:
    return (tuple(row[place] for row in rows) for place in range(_width(rows)))


def _unzipped(rows: list, count: int) -> tuple:
    if _width(rows) != count:
        raise ValueError("the number of columns is not that of the names")
    return _first_columns(rows, count)


def _first_columns(rows: list, count: int) -> tuple:
    if count == 0:
        return ()
    return (*_first_columns(rows, count - 1), tuple(row[count - 1] for row in rows))


def py_sorted(iterable: Iterable, *, key: Callable | None = None, reverse: bool = False) -> list:
    items = list(iterable)
    items.sort(key=key, reverse=reverse)
    return items


def operator_itemgetter(key: Any) -> Callable:
    return lambda container: container[key]
