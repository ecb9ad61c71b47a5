"""Counters. They also have the methods of `dict`."""


def collections_Counter(iterable: Iterable = ()) -> Counter:
    counts = _new("Counter")
    counter_update(counts, iterable)
    return counts


def counter_update(counts: Counter, iterable: Iterable) -> None:
    if isinstance(iterable, dict):
        for key, count in iterable.items():
            counts[key] = count + counts[key] if key in counts else count
    else:
        for key in iterable:
            counts[key] += 1


def counter__delete(counts: Counter, key: Any) -> None:
    _discard(counts, key)


def counter_total(counts: Counter) -> Number:
    return sum(counts.values())


def counter_most_common(counts: Counter, n: int | None = None) -> list:
    ranked = sorted(counts.items(), key=lambda item: item[1], reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]


def counter_subtract(counts: Counter, iterable: Iterable) -> None:
    if isinstance(iterable, dict):
        for key, count in iterable.items():
            counts[key] -= count
    else:
        for key in iterable:
            counts[key] -= 1


def _combined(combine: Callable, counts: Counter, other: dict) -> Counter:
    """Only positive counts are kept."""
    if not isinstance(other, collections.Counter):
        raise TypeError("a Counter combines only with a Counter")
    combined = _new("Counter")
    for key in list(counts) + [key for key in other if key not in counts]:
        count = combine(counts[key], other[key])
        if count > 0:
            combined[key] = count
    return combined


def counter__add(counts: Counter, other: dict) -> Counter:
    return _combined(operator.add, counts, other)


def counter__sub(counts: Counter, other: dict) -> Counter:
    return _combined(operator.sub, counts, other)


def counter__and(counts: Counter, other: dict) -> Counter:
    return _combined(lambda own, other: min(other, own), counts, other)


def counter__or(counts: Counter, other: dict) -> dict:
    if isinstance(other, collections.Counter):
        return _combined(max, counts, other)
    return dict(counts) | other


def _combine_in_place(operate: Callable, counts: Counter, other: dict) -> None:
    combined = operate(counts, collections.Counter(other))
    _clear(counts)
    dict_update(counts, combined)


def counter__iadd(counts: Counter, other: dict) -> None:
    _combine_in_place(counter__add, counts, other)


def counter__isub(counts: Counter, other: dict) -> None:
    _combine_in_place(counter__sub, counts, other)


def counter__iand(counts: Counter, other: dict) -> None:
    _combine_in_place(counter__and, counts, other)


def counter__ior(counts: Counter, other: dict) -> None:
    _combine_in_place(counter__or, counts, other)
