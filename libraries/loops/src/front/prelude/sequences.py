"""Lists, tuples and deques."""


def _filled(flavor, iterable):
    if _is_list(iterable):
        return _copy(iterable, flavor)
    items = _new(flavor)
    for item in iterable:
        _append(items, item)
    return items


def py_list(iterable=()):
    return _filled("list", iterable)


def py_tuple(iterable=()):
    if isinstance(iterable, tuple):
        return iterable
    return _filled("tuple", iterable)


def collections_deque(iterable=(), maxlen=None):
    if maxlen is not None:
        _refuse("a deque has no `maxlen` here; use one without, and `popleft` when it is full")
    return _filled("deque", iterable)


def _middle(items, start, stop):
    return list(items[start:stop])


def sequence_count(items, wanted):
    count = 0
    for item in items:
        if item == wanted:
            count += 1
    return count


def sequence_index(items, wanted, start=None, stop=None):
    first, _, count = _bounds(start, stop, None, len(items))
    for position in range(first, first + count):
        if items[position] == wanted:
            return position
    raise ValueError("the value is not in the sequence")


def _flavor(items):
    return "tuple" if isinstance(items, tuple) else "list" if isinstance(items, list) else "deque"


def sequence__add(items, other):
    if _flavor(items) != _flavor(other):
        raise TypeError("only sequences of one type can be joined")
    whole = _filled(_flavor(items), items)
    list_extend(whole, other)
    return whole


def sequence__mul(items, times):
    return _repeat(items, times)


def list_append(items, item):
    _append(items, item)


def list_extend(items, iterable):
    if _is_list(iterable):
        _extend(items, iterable)
    else:
        for item in iterable:
            _append(items, item)


def list__iadd(items, iterable):
    list_extend(items, iterable)


def list__imul(items, times):
    _splice(items, 0, len(items), items * times)


def list_insert(items, index, item):
    _insert(items, _within(index, len(items), 0, len(items)), item)


def list_pop(items, index=-1):
    item = items[index]
    _remove(items, _index(index + len(items) if index < 0 else index), 1)
    return item


def list__delete(items, index):
    list_pop(items, index)


def list__delete_slice(items, start, stop, step):
    first, step, count = _bounds(start, stop, step, len(items))
    if step == 1:
        _remove(items, first, count)
    else:
        end = first + step * count
        items[:] = [item for at, item in enumerate(items) if not _in_range(at, first, end, step)]


def _set_slice(items, start, stop, step, iterable):
    new = iterable if _is_list(iterable) and step is None else list(iterable)
    first, step, count = _bounds(start, stop, step, len(items))
    if step == 1:
        _splice(items, first, count, new)
    elif len(new) != count:
        raise ValueError("the sequence does not have the size of the extended slice")
    else:
        for number in range(count):
            items[first + number * step] = new[number]


def list_remove(items, wanted):
    _remove(items, sequence_index(items, wanted), 1)


def list_clear(items):
    _remove(items, 0, len(items))


def list_copy(items):
    return items[:]


def list_reverse(items):
    _splice(items, 0, len(items), items[::-1])


def list_sort(items, *, key=None, reverse=False):
    if not isinstance(items, list):
        raise AttributeError("only a list can be sorted in place")
    _sort(items, items if key is None else [key(item) for item in items], bool(reverse))


def deque_pop(items):
    return list_pop(items)


def deque_popleft(items):
    return list_pop(items, 0)


def deque_appendleft(items, item):
    _insert(items, 0, item)


def deque_extendleft(items, iterable):
    for item in list(iterable):
        _insert(items, 0, item)


def deque_rotate(items, n=1):
    right = _index(n) % max(len(items), 1)
    if 2 * right <= len(items):
        for _ in range(right):
            items.appendleft(items.pop())
    else:
        for _ in range(len(items) - right):
            items.append(items.popleft())
