"""The module `itertools`."""


def itertools_product(*iterables: Iterable, repeat: int = 1) -> Iterator:
    """Its tuples have a fixed length if the arguments tell it."""
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    if _is_fixed(iterables) and _is_constant(repeat):
        pools = _fold(lambda made, it: (*made, list(it)), (), iterables)
        return _product(pools, len(pools) * repeat)
    pools = _fold(lambda made, it: made + [list(it)], [], iterables) * repeat
    count = math.prod(len(pool) for pool in pools)
    return (_product_at(pools, number) for number in range(count))


def _product(pools: Sequence, length: int) -> Iterator:
    if length == 0:
        return iter(((),))
    last = pools[(length - 1) % len(pools)]
    return ((*picks, item) for picks in _product(pools, length - 1) for item in last)


def _product_at(pools: Sequence, number: int) -> tuple:
    picks = []
    for pool in reversed(pools):
        number, place = divmod(number, len(pool))
        picks.append(pool[place])
    return tuple(reversed(picks))


def itertools_combinations(iterable: Iterable, r: int) -> Iterator:
    """Its tuples have a fixed length if `r` is a constant."""
    if r < 0:
        raise ValueError("r must be non-negative")
    items = list(iterable)
    if _is_constant(r):
        return (chosen for _, chosen in _choices(items, r, 0))
    choices = [(0, tuple([]))]
    for left in reversed(range(min(r, len(items) + 1))):
        choices = list(_longer_choices(choices, items, left))
    return (chosen for _, chosen in choices)


def _choices(items: Sequence, count: int, left: int) -> Iterable:
    if count == 0:
        return ((0, ()),)
    return _longer_choices(_choices(items, count - 1, left + 1), items, left)


def _longer_choices(choices: Iterable, items: Sequence, left: int) -> Iterator:
    """A choice comes after the place of its next item. Room stays for `left` more."""
    return (
        (place + 1, chosen + (items[place],))
        for start, chosen in choices
        for place in range(start, len(items) - left)
    )


def itertools_pairwise(iterable: Iterable) -> Iterator:
    items = list(iterable)
    return zip(items, items[1:])
