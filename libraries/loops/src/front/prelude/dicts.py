"""Dictionaries and Counters."""


def py_dict(pairs=()):
    table = {}
    dict_update(table, pairs)
    return table


def dict_fromkeys(keys, value=None):
    return {key: value for key in keys}


def dict_update(table, pairs):
    for key, value in _view(pairs, None) if isinstance(pairs, dict) else pairs:
        _put(table, key, value)


def dict__contains(table, key):
    return _has(table, key)


def dict_get(table, key, default=None):
    return _get_or(table, key, default)


def _item_or_new(table, key, make):
    if not _has(table, key):
        _put(table, key, make())
    return _get(table, key)


def dict_setdefault(table, key, default=None):
    return _item_or_new(table, key, lambda: default)


def dict_pop(table, key, default=range(0)):
    value = _get(table, key) if isinstance(default, range) else _get_or(table, key, default)
    _discard(table, key)
    return value


def dict_popitem(table):
    if not table:
        raise KeyError("there is nothing to pop")
    key, value = _last_entry(table)
    _discard(table, key)
    return key, value


def dict__delete(table, key):
    dict_pop(table, key)


def dict_keys(table):
    return _view(table, 0)


def dict_values(table):
    return _view(table, 1)


def dict_items(table):
    return _view(table, None)


def dict_clear(table):
    _clear(table)


def dict_copy(table):
    copy = _new(table)
    dict_update(copy, table)
    return copy


def collections_Counter(iterable=()):
    counts = _new("Counter")
    counter_update(counts, iterable)
    return counts


def counter_update(counts, iterable):
    if isinstance(iterable, dict):
        for key, count in iterable.items():
            counts[key] = count + counts[key] if key in counts else count
    else:
        for key in iterable:
            counts[key] += 1


def counter__delete(counts, key):
    _discard(counts, key)


def counter_total(counts):
    return sum(counts.values())


def counter_most_common(counts, n=None):
    ranked = sorted(counts.items(), key=lambda item: item[1], reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]
