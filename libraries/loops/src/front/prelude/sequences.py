"""Lists, tuples and deques."""


def _filled(flavor: str, iterable: Iterable) -> Sequence:
    if _is_list(iterable):
        return _copy(iterable, flavor)
    items = _new(flavor)
    for item in iterable:
        _append(items, item)
    return items


def py_list(iterable: Iterable = ()) -> list:
    return _filled("list", iterable)


def py_tuple(iterable: Iterable = ()) -> tuple:
    if isinstance(iterable, tuple):
        return iterable
    return _filled("tuple", iterable)


def collections_deque(iterable: Iterable = (), maxlen: int | None = None) -> deque:
    if maxlen is not None:
        _refuse("a deque has no `maxlen` here; use one without, and `popleft` when it is full")
    return _filled("deque", iterable)


def _middle(items: Sequence, start: int, stop: int | None) -> list:
    return list(items[start:stop])


def sequence_count(items: Sequence, wanted: Any) -> int:
    count = 0
    for item in items:
        if item == wanted:
            count += 1
    return count


def sequence_index(
    items: Sequence, wanted: Any, start: int | None = None, stop: int | None = None
) -> int:
    first, _, count = _bounds(start, stop, None, len(items))
    for position in range(first, first + count):
        if items[position] == wanted:
            return position
    raise ValueError("the value is not in the sequence")


def _flavor(items: Sequence) -> str:
    return "tuple" if isinstance(items, tuple) else "list" if isinstance(items, list) else "deque"


def sequence__add(items: Sequence, other: Sequence) -> Sequence:
    if _flavor(items) != _flavor(other):
        raise TypeError("only sequences of one type can be joined")
    whole = _filled(_flavor(items), items)
    list_extend(whole, other)
    return whole


def sequence__mul(items: Sequence, times: int) -> Sequence:
    return _repeat(items, times)


def list_append(items: list, item: Any) -> None:
    _append(items, item)


def list_extend(items: list, iterable: Iterable) -> None:
    if _is_list(iterable):
        _extend(items, iterable)
    else:
        for item in iterable:
            _append(items, item)


def list__iadd(items: list, iterable: Iterable) -> None:
    list_extend(items, iterable)


def list__imul(items: list, times: int) -> None:
    _splice(items, 0, len(items), items * times)


def list_insert(items: list, index: int, item: Any) -> None:
    _insert(items, _within(index, len(items), 0, len(items)), item)


def list_pop(items: list, index: int = -1) -> Any:
    item = items[index]
    _remove(items, _index(index + len(items) if index < 0 else index), 1)
    return item


def list__delete(items: list, index: int) -> None:
    list_pop(items, index)


def list__delete_slice(items: list, start: int | None, stop: int | None, step: int | None) -> None:
    first, step, count = _bounds(start, stop, step, len(items))
    if step == 1:
        _remove(items, first, count)
    else:
        end = first + step * count
        items[:] = [item for at, item in enumerate(items) if not _in_range(at, first, end, step)]


def _set_slice(
    items: list, start: int | None, stop: int | None, step: int | None, iterable: Iterable
) -> None:
    new = iterable if _is_list(iterable) and step is None else list(iterable)
    first, step, count = _bounds(start, stop, step, len(items))
    if step == 1:
        _splice(items, first, count, new)
    elif len(new) != count:
        raise ValueError("the sequence does not have the size of the extended slice")
    else:
        for number in range(count):
            items[first + number * step] = new[number]


def list_remove(items: list, wanted: Any) -> None:
    _remove(items, sequence_index(items, wanted), 1)


def list_clear(items: list) -> None:
    _remove(items, 0, len(items))


def list_copy(items: list) -> Sequence:
    return items[:]


def list_reverse(items: list) -> None:
    _splice(items, 0, len(items), items[::-1])


def list_sort(items: list, *, key: Callable | None = None, reverse: bool = False) -> None:
    if not isinstance(items, list):
        raise AttributeError("only a list can be sorted in place")
    _sort(items, items if key is None else [key(item) for item in items], bool(reverse))


def deque_pop(items: deque) -> Any:
    return list_pop(items)


def deque_popleft(items: deque) -> Any:
    return list_pop(items, 0)


def deque_appendleft(items: deque, item: Any) -> None:
    _insert(items, 0, item)


def deque_extendleft(items: deque, iterable: Iterable) -> None:
    for item in list(iterable):
        _insert(items, 0, item)


def deque_rotate(items: deque, n: int = 1) -> None:
    right = _index(n) % max(len(items), 1)
    if 2 * right <= len(items):
        for _ in range(right):
            items.appendleft(items.pop())
    else:
        for _ in range(len(items) - right):
            items.append(items.popleft())
