"""The module `bisect`."""


def bisect_bisect_left(
    a: Sequence, x: Any, lo: int = 0, hi: int | None = None, *, key: Callable | None = None
) -> int:
    return _bisect(a, lo, hi, lambda item: (item if key is None else key(item)) < x)


def bisect_bisect_right(
    a: Sequence, x: Any, lo: int = 0, hi: int | None = None, *, key: Callable | None = None
) -> int:
    return _bisect(a, lo, hi, lambda item: not x < (item if key is None else key(item)))


def _bisect(items: Sequence, low: int, high: int | None, is_before: Callable) -> int:
    low, high = _index(low), len(items) if high is None else _index(high)
    if low < 0:
        raise ValueError("lo must be non-negative")
    while low < high:
        middle = (low + high) >> 1
        if is_before(items[middle]):
            low = middle + 1
        else:
            high = middle
    return low


def bisect_insort_left(a: list, x: Any) -> None:
    a.insert(bisect_bisect_left(a, x), x)


def bisect_insort_right(a: list, x: Any) -> None:
    a.insert(bisect_bisect_right(a, x), x)
