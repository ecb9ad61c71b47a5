"""Sets. A `set` also has the methods of `frozenset`."""


def _set_of(like, iterable):
    members = _new(like)
    set_update(members, iterable)
    return members


def _as_set(iterable):
    return iterable if isinstance(iterable, (set, frozenset)) else set(iterable)


def py_set(iterable=()):
    return _set_of("set", iterable)


def py_frozenset(iterable=()):
    return _set_of("frozenset", iterable)


def set_add(members, item):
    _put(members, item, None)


def set_update(members, iterable):
    for item in iterable:
        _put(members, item, None)


def set_discard(members, item):
    _discard(members, item)


def set_remove(members, item):
    dict_pop(members, item)


def set_pop(members):
    return dict_popitem(members)[0]


def set_clear(members):
    _clear(members)


def set_difference_update(members, iterable):
    for item in list(iterable):
        _discard(members, item)


def set_intersection_update(members, iterable):
    set_difference_update(members, members.difference(iterable))


def set__ior(members, other):
    set_update(members, other)


def set__iand(members, other):
    set_intersection_update(members, other)


def set__isub(members, other):
    set_difference_update(members, other)


def set__ixor(members, other):
    added = other - members
    set_difference_update(members, other)
    set_update(members, added)


def frozenset__contains(members, item):
    return _has(members, item)


def frozenset_copy(members):
    return _set_of(members, members)


def frozenset_union(members, iterable):
    union = members.copy()
    set_update(union, iterable)
    return union


def frozenset_intersection(members, iterable):
    other = _as_set(iterable)
    if len(other) > len(members):
        return _set_of(members, (item for item in members if item in other))
    return _set_of(members, (item for item in other if item in members))


def frozenset_difference(members, iterable):
    other = _as_set(iterable)
    return _set_of(members, (item for item in members if item not in other))


def frozenset_symmetric_difference(members, iterable):
    other = _as_set(iterable)
    return (members - other) | (other - members)


def frozenset__or(members, other):
    return members.union(other)


def frozenset__and(members, other):
    return members.intersection(other)


def frozenset__sub(members, other):
    return members.difference(other)


def frozenset__xor(members, other):
    return members.symmetric_difference(other)


def frozenset_isdisjoint(members, iterable):
    return not any(item in members for item in iterable)


def frozenset_issuperset(members, iterable):
    return all(item in members for item in iterable)


def frozenset_issubset(members, iterable):
    return _as_set(iterable).issuperset(members)


def _set_le(a, b):
    return b.issuperset(a)


def _set_lt(a, b):
    return len(a) < len(b) and b.issuperset(a)


def _set_ge(a, b):
    return b <= a


def _set_gt(a, b):
    return b < a
