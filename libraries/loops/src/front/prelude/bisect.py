"""The module `bisect`."""


def bisect_bisect_left(a, x, lo=0, hi=None, *, key=None):
    return _bisect(a, lo, hi, lambda item: (item if key is None else key(item)) < x)


def bisect_bisect_right(a, x, lo=0, hi=None, *, key=None):
    return _bisect(a, lo, hi, lambda item: not x < (item if key is None else key(item)))


def _bisect(items, low, high, is_before):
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


def bisect_insort_left(a, x):
    a.insert(bisect_bisect_left(a, x), x)


def bisect_insort_right(a, x):
    a.insert(bisect_bisect_right(a, x), x)
