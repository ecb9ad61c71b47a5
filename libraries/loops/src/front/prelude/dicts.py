"""Dictionaries."""


def py_dict(pairs: Iterable = ()) -> dict:
    table = {}
    dict_update(table, pairs)
    return table


def dict_fromkeys(keys: Iterable, value: Any = None) -> dict:
    return {key: value for key in keys}


def dict_update(table: dict, pairs: Iterable) -> None:
    for key, value in _view(pairs, None) if isinstance(pairs, dict) else pairs:
        _put(table, key, value)


def dict__contains(table: dict, key: Any) -> bool:
    return _has(table, key)


def dict_get(table: dict, key: Any, default: Any = None) -> Any:
    return _get_or(table, key, default)


def _item_or_new(table: dict, key: Any, make: Callable) -> Any:
    if not _has(table, key):
        _put(table, key, make())
    return _get(table, key)


def dict_setdefault(table: dict, key: Any, default: Any = None) -> Any:
    return _item_or_new(table, key, lambda: default)


def dict_pop(table: dict, key: Any, default: Any = range(0)) -> Any:
    value = _get(table, key) if isinstance(default, range) else _get_or(table, key, default)
    _discard(table, key)
    return value


def dict_popitem(table: dict) -> tuple:
    if not table:
        raise KeyError("there is nothing to pop")
    key, value = _last_entry(table)
    _discard(table, key)
    return key, value


def dict__delete(table: dict, key: Any) -> None:
    dict_pop(table, key)


def dict_keys(table: dict) -> Iterable:
    return _view(table, 0)


def dict_values(table: dict) -> Iterable:
    return _view(table, 1)


def dict_items(table: dict) -> Iterable:
    return _view(table, None)


def dict_clear(table: dict) -> None:
    _clear(table)


def dict_copy(table: dict) -> dict:
    copy = _new(table)
    dict_update(copy, table)
    return copy


def dict__or(table: dict, other: dict) -> dict:
    has_factory = isinstance(table, collections.defaultdict)
    merged = _new(
        other if isinstance(other, collections.defaultdict) and not has_factory else table
    )
    dict_update(merged, table)
    dict_update(merged, other)
    return merged


def dict__ior(table: dict, pairs: Iterable) -> None:
    dict_update(table, pairs)


def _equal_tables(a: dict, b: dict) -> bool:
    """For dictionaries of two types, and for Counters, in which a missing key counts as 0."""
    if isinstance(a, collections.Counter) and isinstance(b, collections.Counter):
        return all(a[key] == b[key] for key in a) and all(a[key] == b[key] for key in b)
    return len(a) == len(b) and all(key in b and b[key] == value for key, value in a.items())
