"""The module `itertools`."""


def itertools_product(first, second):
    seconds = list(second)
    return ((a, b) for a in first for b in seconds)


def itertools_pairwise(iterable):
    items = list(iterable)
    return zip(items, items[1:])
