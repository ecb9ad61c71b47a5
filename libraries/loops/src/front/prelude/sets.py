"""Sets. A `set` also has the methods of `frozenset`."""


def _set_of(like: str | set, iterable: Iterable) -> set:
    members = _new(like)
    set_update(members, iterable)
    return members


def _as_set(iterable: Iterable) -> set:
    return iterable if isinstance(iterable, (set, frozenset)) else set(iterable)


def py_set(iterable: Iterable = ()) -> set:
    return _set_of("set", iterable)


def py_frozenset(iterable: Iterable = ()) -> frozenset:
    return _set_of("frozenset", iterable)


def set_add(members: set, item: Any) -> None:
    _put(members, item, None)


def set_update(members: set, iterable: Iterable) -> None:
    for item in iterable:
        _put(members, item, None)


def set_discard(members: set, item: Any) -> None:
    _discard(members, item)


def set_remove(members: set, item: Any) -> None:
    dict_pop(members, item)


def set_pop(members: set) -> Any:
    return dict_popitem(members)[0]


def set_clear(members: set) -> None:
    _clear(members)


def set_difference_update(members: set, iterable: Iterable) -> None:
    for item in list(iterable):
        _discard(members, item)


def set_intersection_update(members: set, iterable: Iterable) -> None:
    set_difference_update(members, members.difference(iterable))


def set__ior(members: set, other: set) -> None:
    set_update(members, other)


def set__iand(members: set, other: set) -> None:
    set_intersection_update(members, other)


def set__isub(members: set, other: set) -> None:
    set_difference_update(members, other)


def set__ixor(members: set, other: set) -> None:
    added = other - members
    set_difference_update(members, other)
    set_update(members, added)


def frozenset__contains(members: set, item: Any) -> bool:
    return _has(members, item)


def frozenset_copy(members: set) -> set:
    return _set_of(members, members)


def frozenset_union(members: set, iterable: Iterable) -> set:
    union = members.copy()
    set_update(union, iterable)
    return union


def frozenset_intersection(members: set, iterable: Iterable) -> set:
    other = _as_set(iterable)
    if len(other) > len(members):
        return _set_of(members, (item for item in members if item in other))
    return _set_of(members, (item for item in other if item in members))


def frozenset_difference(members: set, iterable: Iterable) -> set:
    other = _as_set(iterable)
    return _set_of(members, (item for item in members if item not in other))


def frozenset_symmetric_difference(members: set, iterable: Iterable) -> set:
    other = _as_set(iterable)
    return (members - other) | (other - members)


def frozenset__or(members: set, other: set) -> set:
    return members.union(other)


def frozenset__and(members: set, other: set) -> set:
    return members.intersection(other)


def frozenset__sub(members: set, other: set) -> set:
    return members.difference(other)


def frozenset__xor(members: set, other: set) -> set:
    return members.symmetric_difference(other)


def frozenset_isdisjoint(members: set, iterable: Iterable) -> bool:
    return not any(item in members for item in iterable)


def frozenset_issuperset(members: set, iterable: Iterable) -> bool:
    return all(item in members for item in iterable)


def frozenset_issubset(members: set, iterable: Iterable) -> bool:
    return _as_set(iterable).issuperset(members)


def _set_le(a: set, b: set) -> bool:
    return b.issuperset(a)


def _set_lt(a: set, b: set) -> bool:
    return len(a) < len(b) and b.issuperset(a)


def _set_ge(a: set, b: set) -> bool:
    return b <= a


def _set_gt(a: set, b: set) -> bool:
    return b < a
