"""Python's and NumPy's built-in functions, in the subset itself. The translation inlines them.

| Name | Stands for |
|---|---|
| `py_sum`, `math_gcd` | a built-in function, or one of a module |
| `list_pop`, `str__add` | a method or an operator of a type |
| `_bounds` | a helper. One without a `def` is in `intrinsics.rs` or `runtime/text` |

A test of a type or of a constant is decided in translation, and the other branch is never read.
"""

# Numbers


def py_int(x=0, base=None):
    x = _present(x)
    if isinstance(x, str):
        return _parse_int(x, 10 if base is None else base)
    return _as_int(x)


def py_float(x=0.0):
    x = _present(x)
    return _parse_float(x) if isinstance(x, str) else _as_float(x)


def py_bool():
    return False


def _is_float(x):
    return isinstance(x, (float, numpy.floating))


def _power(base, exponent):
    if _is_float(base) or _is_float(exponent):
        return _float_power(base, exponent)
    power = (base - base) * (exponent - exponent) + 1
    if exponent < 0:
        if isinstance(power, numpy.generic):
            raise ValueError("Integers to negative integer powers are not allowed.")
        return _float_power(float(base), exponent)
    square, bits = base * power, int(exponent)
    while bits > 0:
        if bits & 1:
            power *= square
        bits >>= 1
        if bits > 0:
            square *= square
    return power


def py_pow(base, exp, mod=None):
    return base**exp if mod is None else _modular_power(base, exp, mod)


def py_divmod(a, b):
    return a // b, a % b


def py_round(number, ndigits=None):
    if ndigits is None:
        return int(math._rint(number)) if _is_float(number) else int(number)
    if isinstance(number, numpy.floating):
        if ndigits < 0:
            return numpy.rint(number / 10.0**-ndigits) * 10.0**-ndigits
        return numpy.rint(number * 10.0**ndigits) / 10.0**ndigits
    if _is_float(number):
        return _round_digits(number, ndigits)
    if ndigits >= 0:
        return +number
    unit = _index(10**-ndigits)
    units, rest = divmod(number, unit)
    return (units + (2 * rest + units % 2 > unit)) * unit


def _lesser(best, other):
    return other if other < best else best


def _greater(best, other):
    return other if other > best else best


def number_bit_length(n):
    length, rest = 0, abs(_index(n))
    while rest > 0:
        length, rest = length + 1, rest >> 1
    return length


def number_bit_count(n):
    count, rest = 0, abs(_index(n))
    while rest > 0:
        count, rest = count + 1, rest & (rest - 1)
    return count


def number_is_integer(x):
    return not _is_float(x) or (math_isfinite(x) and math._floor(x) == float(x))


def number_item(x):
    if _is_float(x):
        return float(x)
    return bool(x) if isinstance(x, numpy.bool) else int(x)


def math_floor(x):
    return int(x) if isinstance(x, int) else int(math._floor(x))


def math_ceil(x):
    return int(x) if isinstance(x, int) else int(math._ceil(x))


def math_trunc(x):
    return _as_int(x)


def math_isnan(x):
    return _as_float(x) != _as_float(x)


def math_isinf(x):
    return math.fabs(x) == 1e999


def math_isfinite(x):
    return math.fabs(x) < 1e999


def math_isclose(a, b, *, rel_tol=1e-9, abs_tol=0.0):
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = _as_float(a), _as_float(b)
    gap = abs(a - b)
    return a == b or (gap < 1e999 and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def math_log(x, base=None):
    return math._log(x) if base is None else math._log(x) / math._log(base)


def math_pow(x, y):
    x, y = _as_float(x), _as_float(y)
    if math_isfinite(x) and math_isfinite(y):
        if (x == 0 and y < 0) or (x < 0 and math._floor(y) != y):
            raise ValueError("math domain error")
    return x**y


def math_fmod(x, y):
    if not math_isnan(x) and not math_isnan(y) and (y == 0 or math_isinf(x)):
        raise ValueError("math domain error")
    return math._fmod(x, y)


def math_hypot(*coordinates):
    if len(coordinates) == 2:
        return math._hypot(coordinates[0], coordinates[1])
    length = 0.0
    for coordinate in coordinates:
        length = math._hypot(length, coordinate)
    return length


def math_dist(p, q):
    length = 0.0
    for a, b in zip(p, q, strict=True):
        length = math._hypot(length, float(a) - float(b))
    return length


def math_radians(x):
    return _as_float(x) * 0.017453292519943295


def math_degrees(x):
    return _as_float(x) * 57.29577951308232


def math_gcd(*integers):
    divisor = 0
    for integer in integers:
        rest = _index(integer)
        while rest != 0:
            divisor, rest = rest, divisor % rest
    return abs(divisor)


def math_lcm(*integers):
    multiple = 1
    for integer in integers:
        n = abs(_index(integer))
        multiple = multiple // math_gcd(multiple, n) * n if n != 0 else 0
    return multiple


def math_isqrt(n):
    n = _index(n)
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n))
    return root - 1 if root * root > n else root


def math_factorial(n):
    return math_perm(n, n)


def math_perm(n, k=None):
    n, k = _index(n), _index(n if k is None else k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = int(k <= n)
    while k > 0 and ways > 0:
        ways, n, k = ways * n, n - 1, k - 1
    return ways


def math_comb(n, k):
    n, k = _index(n), _index(k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = int(k <= n)
    for taken in range(1, min(k, n - k) + 1):
        common = math_gcd(ways, taken)
        ways = ways // common * ((n - taken + 1) // (taken // common))
    return ways


def math_prod(iterable, *, start=1):
    product = start
    for factor in iterable:
        product = product * factor
    return product


# Iterables


def _range_length(start, stop, step):
    if step == 1:
        return max(stop - start, 0)
    if step > 0:
        return max((stop - start - 1) // step + 1, 0)
    return max((start - stop - 1) // -step + 1, 0)


def _in_range(x, start, stop, step):
    if step > 0:
        return start <= x < stop and (x - start) % step == 0
    return stop < x <= start and (x - start) % step == 0


def _within(bound, length, least, most):
    bound = _index(bound)
    return max(bound + length, least) if bound < 0 else min(bound, most)


def _bounds(start, stop, step, length):
    step = 1 if step is None else _index(step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if step > 0:
        first = 0 if start is None else _within(start, length, 0, length)
        end = length if stop is None else _within(stop, length, 0, length)
    else:
        first = length - 1 if start is None else _within(start, length, -1, length - 1)
        end = -1 if stop is None else _within(stop, length, -1, length - 1)
    return first, step, _range_length(first, end, step)


def _among(iterable, wanted):
    for item in iterable:
        if item == wanted:
            return True
    return False


def py_sum(iterable, start=0):
    total = start
    for term in iterable:
        total = total + term
    return total


def py_any(iterable):
    for item in iterable:
        if item:
            return True
    return False


def py_all(iterable):
    for item in iterable:
        if not item:
            return False
    return True


def _extreme(beats, iterable, key, default):
    best = best_rank = None
    for item in iterable:
        rank = _present(item if key is None else key(item))
        if best_rank is None or beats(rank, best_rank):
            best, best_rank = item, rank
    if best_rank is not None:
        return _present(best_rank if key is None else best)
    if isinstance(default, range):
        raise ValueError("the iterable is empty")
    return default


# No default can be a range, so that stands for none.
def py_min(iterable, *, key=None, default=range(0)):
    return _extreme(operator.lt, iterable, key, default)


def py_max(iterable, *, key=None, default=range(0)):
    return _extreme(operator.gt, iterable, key, default)


def py_next(iterator, default=range(0)):
    for item in iterator:
        return item
    if isinstance(default, range):
        raise StopIteration
    return default


def py_iter(iterable):
    return (item for item in iterable)


def py_map(function, iterable, other=None):
    if other is None:
        return (function(item) for item in iterable)
    return (function(a, b) for a, b in zip(iterable, other))


def py_filter(function, iterable):
    return (item for item in iterable if (item if function is None else function(item)))


def py_sorted(iterable, *, key=None, reverse=False):
    items = list(iterable)
    items.sort(key=key, reverse=reverse)
    return items


def itertools_product(first, second):
    seconds = list(second)
    return ((a, b) for a in first for b in seconds)


def itertools_pairwise(iterable):
    items = list(iterable)
    return zip(items, items[1:])


def operator_itemgetter(key):
    return lambda container: container[key]


# Lists, tuples and deques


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


def collections_deque(iterable=()):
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


def sequence__add(items, other):
    whole = _filled("tuple" if isinstance(items, tuple) else "list", items)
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
    items[:] = items * times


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
    _sort(items, items if key is None else [key(item) for item in items], bool(reverse))


def deque_popleft(items):
    return list_pop(items, 0)


def deque_appendleft(items, item):
    _insert(items, 0, item)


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


# Heaps, whose items end up where CPython puts them


def _rise(heap, top, place, item):
    while place > top and item < heap[(place - 1) >> 1]:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = item


def _refill(heap, top, item):
    place = top
    while 2 * place + 2 < len(heap):
        child = 2 * place + 2 - int(heap[2 * place + 1] < heap[2 * place + 2])
        heap[place] = heap[child]
        place = child
    if 2 * place + 1 < len(heap):
        heap[place] = heap[2 * place + 1]
        place = 2 * place + 1
    _rise(heap, top, place, item)


def heapq_heappush(heap, item):
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, item)


def heapq_heappop(heap):
    last = heap.pop()
    return heapq_heapreplace(heap, last) if heap else last


def heapq_heapreplace(heap, item):
    least = heap[0]
    _refill(heap, 0, item)
    return least


def heapq_heappushpop(heap, item):
    return heapq_heapreplace(heap, item) if heap and heap[0] < item else item


def heapq_heapify(heap):
    for top in range(len(heap) // 2 - 1, -1, -1):
        _refill(heap, top, heap[top])


def heapq_nsmallest(n, iterable, key=None):
    return sorted(iterable, key=key)[: max(n, 0)]


def heapq_nlargest(n, iterable, key=None):
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


# Dictionaries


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


# Sets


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


# Text


def py_str(x=""):
    if x is None:
        return "None"
    x = _present(x)
    if isinstance(x, str):
        return x
    if isinstance(x, (bool, numpy.bool)):
        return "True" if x else "False"
    if isinstance(x, float):
        return _float_text(x)
    if isinstance(x, (list, tuple, dict, set, frozenset, numpy.ndarray, numpy.float32)):
        _refuse("only None, text, ints and floats of 64 bits become text here; join the parts")
    return _int_text(int(x), 10)


def _format(x, padding, width, decimals):
    if decimals >= 0:
        text = _fixed_text(x, decimals)
    elif decimals == -1 and _is_float(x):
        raise ValueError("Unknown format code 'd' for object of type 'float'")
    elif (decimals == -1 or width > 0) and isinstance(x, (bool, numpy.bool)):
        text = str(int(x))
    else:
        text = str(x)
    if width == 0:
        return text
    if padding == "0":
        return text.ljust(width, "0") if isinstance(x, str) else text.zfill(width)
    return text.ljust(width) if padding == "<" or (not padding and isinstance(x, str)) else text.rjust(width)


def _prefixed(n, prefix, base):
    return ("-" if n < 0 else "") + prefix + _int_text(n, base).lstrip("-")


def py_bin(n):
    return _prefixed(n, "0b", 2)


def py_oct(n):
    return _prefixed(n, "0o", 8)


def py_hex(n):
    return _prefixed(n, "0x", 16)


def py_ord(character):
    return _code(character)


def py_chr(code):
    if not 0 <= code < 0x110000:
        raise ValueError("chr() arg not in range(0x110000)")
    if 0xD800 <= code < 0xE000:
        raise LimitError("a lone surrogate is not text here")
    return _character(code)


def str__add(text, other):
    return _concatenate(text, other)


def str__mul(text, times):
    return _repeat_text(text, times)


def str__contains(text, part):
    return _has_character(text, part) if _is_character(part) else _has_text(text, part)


def _part(text, start, end):
    """Where the part starts, and the part unless it starts after its end."""
    if start is None and end is None:
        return 0, text
    first = 0 if start is None else _within(start, len(text), 0, len(text) + 1)
    last = len(text) if end is None else _within(end, len(text), 0, len(text))
    return first, text[first:last] if first <= last else None


def _search(routine, text, part, start, end):
    first, rest = _part(text, start, end)
    found = -1 if rest is None else routine(rest, part)
    return first + found if found >= 0 else -1


def _found(position):
    if position < 0:
        raise ValueError("substring not found")
    return position


def str_find(text, part, start=None, end=None):
    return _search(_find_text, text, part, start, end)


def str_rfind(text, part, start=None, end=None):
    return _search(_find_last, text, part, start, end)


def str_index(text, part, start=None, end=None):
    return _found(text.find(part, start, end))


def str_rindex(text, part, start=None, end=None):
    return _found(text.rfind(part, start, end))


def str_count(text, part, start=None, end=None):
    rest = _part(text, start, end)[1]
    return 0 if rest is None else _count_text(rest, part)


def _has_affix(routine, text, affix, start, end):
    rest = _part(text, start, end)[1]
    if rest is None:
        return False
    if isinstance(affix, tuple):
        return any(routine(rest, one) for one in affix)
    return routine(rest, affix)


def str_startswith(text, prefix, start=None, end=None):
    return _has_affix(_starts_with, text, prefix, start, end)


def str_endswith(text, suffix, start=None, end=None):
    return _has_affix(_ends_with, text, suffix, start, end)


def str_removeprefix(text, prefix):
    return text[len(prefix) :] if text.startswith(prefix) else text


def str_removesuffix(text, suffix):
    return text[: len(text) - len(suffix)] if text.endswith(suffix) else text


def _split(text, sep, most, is_from_end):
    if sep is None:
        return _split_words(text, most, is_from_end)
    return _split_at(text, sep, most, is_from_end)


def str_split(text, sep=None, maxsplit=-1):
    return _split(text, sep, maxsplit, False)


def str_rsplit(text, sep=None, maxsplit=-1):
    return _split(text, sep, maxsplit, True)


def str_splitlines(text, keepends=False):
    return _split_lines(text, keepends)


def str_partition(text, sep):
    parts = text.split(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else (text, "", "")


def str_rpartition(text, sep):
    parts = text.rsplit(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else ("", "", text)


def _strip(text, characters, left, right):
    if characters is None:
        return _strip_space(text, left, right)
    return _strip_characters(text, characters, left, right)


def str_strip(text, characters=None):
    return _strip(text, characters, True, True)


def str_lstrip(text, characters=None):
    return _strip(text, characters, True, False)


def str_rstrip(text, characters=None):
    return _strip(text, characters, False, True)


def str_replace(text, old, new, count=-1):
    return _replace_text(text, old, new, count)


def str_join(separator, iterable):
    parts = iterable if _is_list(iterable) else list(iterable)
    if _holds(parts, "character"):
        return _join_characters(separator, parts)
    if _holds(parts, "str"):
        return _join_texts(separator, parts)
    texts = [""]
    texts.clear()
    texts.extend(_as_text(part) for part in parts)
    return _join_texts(separator, texts)


def str_ljust(text, width, fill=" "):
    return text + chr(ord(fill)) * (width - len(text))


def str_rjust(text, width, fill=" "):
    return chr(ord(fill)) * (width - len(text)) + text


def str_zfill(text, width):
    signs = int(text.startswith(("+", "-")))
    return text[:signs] + "0" * (width - len(text)) + text[signs:]


def str_lower(text):
    return _recase(text, "l")


def str_upper(text):
    return _recase(text, "u")


def str_title(text):
    return _recase(text, "t")


def str_capitalize(text):
    return _recase(text, "c")


def str_swapcase(text):
    return _recase(text, "s")


def _is(text, kind, if_ascii):
    if _is_character(text) and text < "\x80":
        return if_ascii(text)
    return _is_of_class(text, kind)


def _between(character, first, last):
    return (character >= first) & (character <= last)


def _is_letter(c):
    return _between(ord(c) | 32, 97, 122)


def str_isalpha(text):
    return _is(text, "a", _is_letter)


def str_isdigit(text):
    return _is(text, "d", lambda c: _between(c, "0", "9"))


def str_isdecimal(text):
    return _is(text, "c", lambda c: _between(c, "0", "9"))


def str_isalnum(text):
    return _is(text, "n", lambda c: _is_letter(c) | _between(c, "0", "9"))


def str_isspace(text):
    return _is(text, "s", lambda c: _between(c, "\t", "\r") | _between(c, "\x1c", " "))


def str_islower(text):
    return _is(text, "l", lambda c: _between(c, "a", "z"))


def str_isupper(text):
    return _is(text, "u", lambda c: _between(c, "A", "Z"))


def str_isascii(text):
    return _is_of_class(text, "i")


# Making arrays


def numpy_empty(shape, dtype=float):
    return _new_array(shape, dtype)


def numpy_full(shape, fill_value, dtype=None):
    array = _new_array(shape, _dtype_within(fill_value) if dtype is None else dtype)
    _broadcast_into(array, _cast(fill_value, array.dtype) if _is_float(fill_value) else fill_value)
    return array


def numpy_zeros(shape, dtype=float):
    return numpy_full(shape, 0, dtype)


def numpy_ones(shape, dtype=float):
    return numpy_full(shape, 1, dtype)


def numpy_empty_like(prototype, dtype=None):
    like = numpy_asarray(prototype)
    return _new_array(like.shape, like.dtype if dtype is None else dtype)


def numpy_full_like(a, fill_value, dtype=None):
    like = numpy_asarray(a)
    return numpy_full(like.shape, fill_value, like.dtype if dtype is None else dtype)


def numpy_zeros_like(a, dtype=None):
    return numpy_full_like(a, 0, dtype)


def numpy_ones_like(a, dtype=None):
    return numpy_full_like(a, 1, dtype)


def numpy_eye(N, M=None, k=0, dtype=float):
    array = numpy_zeros((N, N if M is None else M), dtype)
    for row in range(max(0, -k), min(N, array.shape[1] - k)):
        array[row, row + k] = 1
    return array


def numpy_identity(n, dtype=float):
    return numpy_eye(n, dtype=dtype)


def numpy_arange(start, stop=None, step=1, dtype=None):
    first, end = (0, start) if stop is None else (start, stop)
    kind = _dtype_within((first, end, step, 0)) if dtype is None else dtype
    array = _new_array(max(math.ceil(float(end - first) / float(step)), 0), kind)
    origin = _cast(first, kind)
    stride = _cast(first + step, kind) - origin
    for number in range(len(array)):
        array[number] = origin + _cast(number, kind) * stride
    return array


def numpy_linspace(start, stop, num=50, endpoint=True):
    array = numpy_empty(num)
    step = (float(stop) - float(start)) / max(num - bool(endpoint), 1)
    for number in range(num):
        array[number] = number * step + float(start)
    if endpoint and num > 1:
        array[-1] = stop
    return array


def _shape_within(data):
    if isinstance(data, numpy.ndarray):
        return data.shape
    if _rank_within(data) == 1:
        return (len(data),)
    if len(data) == 0:
        raise LimitError("an array of no rows needs a shape; use np.empty")
    return (len(data), *_shape_within(data[0]))


def _copy_within(array, data):
    if len(data) != len(array):
        raise ValueError("the rows have different lengths")
    for number, part in enumerate(data):
        if array.ndim == 1:
            array[number] = part
        else:
            _copy_within(array[number], part)


def numpy_array(object, dtype=None):
    if isinstance(object, numpy.ndarray):
        return array_astype(object, object.dtype if dtype is None else dtype)
    data = list(object) if isinstance(object, range) else object
    array = _new_array(_shape_within(data), _dtype_within(data) if dtype is None else dtype)
    _copy_within(array, data)
    return array


def numpy_asarray(a, dtype=None):
    if isinstance(a, numpy.ndarray) and (dtype is None or _dtype(dtype) == a.dtype):
        return a
    return numpy_array(a, dtype)


# Whole arrays


def array_copy(array):
    copy = _new_array(array.shape, array.dtype)
    _assign(copy, array)
    return copy


def _flat(array):
    """Its elements in order, which are only read."""
    if array.ndim == 1:
        return array
    return _reshape(array if _is_dense(array) else array.copy(), array.size)


def array_astype(array, dtype):
    if _dtype(dtype) == array.dtype:
        return array.copy()
    return _each(lambda x: _cast(x, dtype), array)


def array_flatten(array):
    return _reshape(array.copy(), array.size)


def array_reshape(array, *shape):
    if not _is_dense(array):
        _refuse("only an array in C order is reshaped here; reshape its `copy()`")
    extents = _extents(shape)
    known = math.prod(extent for extent in extents if extent != -1)
    inferred = array.size // known if known > 0 else -1
    view = _reshape(array, _replacing(extents, inferred))
    if view.size != array.size or min(view.shape) < 0 or extents.count(-1) > 1:
        raise ValueError("cannot reshape the array into this shape")
    return view


def _replacing(extents, inferred):
    if len(extents) == 0:
        return ()
    return (inferred if extents[0] == -1 else extents[0], *_replacing(extents[1:], inferred))


def array_ravel(array):
    return array.reshape(array.size)


def array_transpose(array):
    return array.T


def array_fill(array, value):
    _fill(array, value)


def array_tolist(array):
    return [part.item() if array.ndim == 1 else part.tolist() for part in array]


def array__contains(array, wanted):
    return _among(_flat(array), wanted)


def _broadcast_into(array, source):
    if _rank_within(source) == 0:
        _fill(array, source)
    elif _rank_within(source) < array.ndim:
        rows = numpy_array(source, array.dtype)
        for row in array:
            _broadcast_into(row, rows)
    elif _rank_within(source) > array.ndim:
        _refuse("this has more axes than its target; index it first")
    else:
        values = numpy_asarray(source, array.dtype)
        if values.shape == array.shape:
            _assign(array, values)
        elif values.size == 1:
            _fill(array, _flat(values)[0])
        else:
            _reject_shapes(array, values)


def _reject_shapes(a, b):
    for one, other in zip(a.shape, b.shape):
        if one != other and one != 1 and other != 1:
            raise ValueError("the arrays could not be broadcast together")
    raise LimitError("an axis of length 1 is not broadcast here; write a loop")


def _write_back(array, result):
    if _is_float(_cast(0, result.dtype)) and not _is_float(_cast(0, array.dtype)):
        raise TypeError("cannot cast the result to the array's type")
    _broadcast_into(array, result)


def _each(function, array):
    flat = _flat(array)
    return _tabulate(array.shape, lambda number: function(flat[number]))


def _tabulate(shape, element_at):
    array = _new_array(shape, _dtype_within([element_at(number) for number in range(0)]))
    flat = _flat(array)
    for number in range(len(flat)):
        flat[number] = element_at(number)
    return array


def _elementwise(function, a, b):
    if _rank_within(b) == 0:
        return _each(lambda x: function(x, b), a)
    if _rank_within(a) == 0:
        return _each(lambda y: function(a, y), b)
    left, right = numpy_asarray(a), numpy_asarray(b)
    if left.ndim != right.ndim:
        _refuse("arrays with different numbers of axes are not combined here; loop over the rows")
    if left.shape != right.shape:
        _reject_shapes(left, right)
    xs, ys = _flat(left), _flat(right)
    return _tabulate(left.shape, lambda number: function(xs[number], ys[number]))


def _sum_type(array):
    zero = _cast(0, array.dtype)
    if isinstance(zero, numpy.float32):
        _refuse("NumPy sums float32 in an order of its own; write a loop, or use float64")
    if _is_float(zero):
        return float
    return numpy.uint64 if isinstance(zero, (numpy.uint8, numpy.uint16, numpy.uint32, numpy.uint64)) else int


def array_sum(array):
    return sum(_flat(array), _cast(0, _sum_type(array)))


def array_mean(array):
    _sum_type(array)
    return sum(_flat(array), numpy.float64(0)) / array.size


def array_any(array):
    return numpy.bool(any(_flat(array)))


def array_all(array):
    return numpy.bool(all(_flat(array)))


def _arg_extreme(beats, array):
    flat = _flat(array)
    if len(flat) == 0:
        raise ValueError("the array is empty")
    place, best = 0, flat[0]
    for number, x in enumerate(flat):
        if x != x:
            return numpy.int64(number)
        if beats(x, best):
            place, best = number, x
    return numpy.int64(place)


def array_argmin(array):
    return _arg_extreme(operator.lt, array)


def array_argmax(array):
    return _arg_extreme(operator.gt, array)


def array_min(array):
    return _flat(array)[array.argmin()]


def array_max(array):
    return _flat(array)[array.argmax()]


def numpy_dot(a, b):
    if _rank_within(a) != 1 or _rank_within(b) != 1:
        _refuse("only the product of two vectors is compiled; write loops, or multiply outside")
    if len(a) != len(b):
        raise ValueError("the shapes are not aligned")
    products = _elementwise(operator.mul, a, b)
    return _cast(products.sum(), products.dtype)


def array_dot(a, b):
    return numpy_dot(a, b)


# NumPy's functions on numbers, which also take arrays


def _universal(function, x):
    return _each(function, x) if isinstance(x, numpy.ndarray) else function(_cast(x, _dtype_within(x)))


def numpy_floor(x):
    return _universal(lambda x: numpy._floor(x) if _is_float(x) else x, x)


def numpy_ceil(x):
    return _universal(lambda x: numpy._ceil(x) if _is_float(x) else x, x)


def numpy_square(x):
    return _universal(lambda x: x * x, x)


def numpy_sign(x):
    return _universal(lambda x: x if x != x else _cast(int(x > 0) - int(x < 0), _dtype_within(x)), x)


def numpy_isnan(x):
    return _universal(lambda x: x != x, x)


def numpy_isinf(x):
    return _universal(lambda x: numpy.bool(math_isinf(x)), x)


def numpy_isfinite(x):
    return _universal(lambda x: numpy.bool(math_isfinite(x)), x)


def _either(beats, a, b):
    if isinstance(a, numpy.ndarray) or isinstance(b, numpy.ndarray):
        return _elementwise(lambda x, y: _either(beats, x, y), a, b)
    kind = _dtype_within(a * b)
    return _cast(a, kind) if beats(a, b) or a != a else _cast(b, kind)


def numpy_minimum(a, b):
    return _either(operator.lt, a, b)


def numpy_maximum(a, b):
    return _either(operator.gt, a, b)
