"""Conversions to text, and the methods of `str`."""


def py_str(x: Any = "") -> str:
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


def _format(x: Any, padding: str, width: int, decimals: int) -> str:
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
    return (
        text.ljust(width)
        if padding == "<" or (not padding and isinstance(x, str))
        else text.rjust(width)
    )


def _prefixed(n: int, prefix: str, base: int) -> str:
    return ("-" if n < 0 else "") + prefix + _int_text(n, base).lstrip("-")


def py_bin(n: int) -> str:
    return _prefixed(n, "0b", 2)


def py_oct(n: int) -> str:
    return _prefixed(n, "0o", 8)


def py_hex(n: int) -> str:
    return _prefixed(n, "0x", 16)


def py_ord(character: str) -> int:
    return _code(character)


def py_chr(code: int) -> str:
    if not 0 <= code < 0x110000:
        raise ValueError("chr() arg not in range(0x110000)")
    if 0xD800 <= code < 0xE000:
        raise LimitError("a lone surrogate is not text here")
    return _character(code)


def str__add(text: str, other: str) -> str:
    return _concatenate(text, other)


def str__mul(text: str, times: int) -> str:
    return _repeat_text(text, times)


def str__contains(text: str, part: str) -> bool:
    return _has_character(text, part) if _is_character(part) else _has_text(text, part)


def _part(text: str, start: int | None, end: int | None) -> tuple:
    """Where the part starts, and the part unless it starts after its end."""
    if start is None and end is None:
        return 0, text
    first = 0 if start is None else _within(start, len(text), 0, len(text) + 1)
    last = len(text) if end is None else _within(end, len(text), 0, len(text))
    return first, text[first:last] if first <= last else None


def _search(routine: Callable, text: str, part: str, start: int | None, end: int | None) -> int:
    first, rest = _part(text, start, end)
    found = -1 if rest is None else routine(rest, part)
    return first + found if found >= 0 else -1


def _found(position: int) -> int:
    if position < 0:
        raise ValueError("substring not found")
    return position


def str_find(text: str, part: str, start: int | None = None, end: int | None = None) -> int:
    return _search(_find_text, text, part, start, end)


def str_rfind(text: str, part: str, start: int | None = None, end: int | None = None) -> int:
    return _search(_find_last, text, part, start, end)


def str_index(text: str, part: str, start: int | None = None, end: int | None = None) -> int:
    return _found(text.find(part, start, end))


def str_rindex(text: str, part: str, start: int | None = None, end: int | None = None) -> int:
    return _found(text.rfind(part, start, end))


def str_count(text: str, part: str, start: int | None = None, end: int | None = None) -> int:
    rest = _part(text, start, end)[1]
    return 0 if rest is None else _count_text(rest, part)


def _has_affix(
    routine: Callable, text: str, affix: str | tuple, start: int | None, end: int | None
) -> bool:
    rest = _part(text, start, end)[1]
    if rest is None:
        return False
    if isinstance(affix, tuple):
        return any(routine(rest, one) for one in affix)
    return routine(rest, affix)


def str_startswith(
    text: str, prefix: str | tuple, start: int | None = None, end: int | None = None
) -> bool:
    return _has_affix(_starts_with, text, prefix, start, end)


def str_endswith(
    text: str, suffix: str | tuple, start: int | None = None, end: int | None = None
) -> bool:
    return _has_affix(_ends_with, text, suffix, start, end)


def str_removeprefix(text: str, prefix: str) -> str:
    return text[len(prefix) :] if text.startswith(prefix) else text


def str_removesuffix(text: str, suffix: str) -> str:
    return text[: len(text) - len(suffix)] if text.endswith(suffix) else text


def _split(text: str, sep: str | None, most: int, is_from_end: bool) -> list:
    if sep is None:
        return _split_words(text, most, is_from_end)
    return _split_at(text, sep, most, is_from_end)


def str_split(text: str, sep: str | None = None, maxsplit: int = -1) -> list:
    return _split(text, sep, maxsplit, False)


def str_rsplit(text: str, sep: str | None = None, maxsplit: int = -1) -> list:
    return _split(text, sep, maxsplit, True)


def str_splitlines(text: str, keepends: bool = False) -> list:
    return _split_lines(text, keepends)


def str_partition(text: str, sep: str) -> tuple:
    parts = text.split(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else (text, "", "")


def str_rpartition(text: str, sep: str) -> tuple:
    parts = text.rsplit(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else ("", "", text)


def _strip(text: str, characters: str | None, left: bool, right: bool) -> str:
    if characters is None:
        return _strip_space(text, left, right)
    return _strip_characters(text, characters, left, right)


def str_strip(text: str, characters: str | None = None) -> str:
    return _strip(text, characters, True, True)


def str_lstrip(text: str, characters: str | None = None) -> str:
    return _strip(text, characters, True, False)


def str_rstrip(text: str, characters: str | None = None) -> str:
    return _strip(text, characters, False, True)


def str_replace(text: str, old: str, new: str, count: int = -1) -> str:
    return _replace_text(text, old, new, count)


def str_join(separator: str, iterable: Iterable) -> str:
    parts = iterable if _is_list(iterable) else list(iterable)
    if _holds(parts, "character"):
        return _join_characters(separator, parts)
    if _holds(parts, "str"):
        return _join_texts(separator, parts)
    texts = [""]
    texts.clear()
    texts.extend(_as_text(part) for part in parts)
    return _join_texts(separator, texts)


def str_ljust(text: str, width: int, fill: str = " ") -> str:
    return text + chr(ord(fill)) * (width - len(text))


def str_rjust(text: str, width: int, fill: str = " ") -> str:
    return chr(ord(fill)) * (width - len(text)) + text


def str_center(text: str, width: int, fill: str = " ") -> str:
    """An odd fill goes to the left if the width is odd."""
    return text.rjust(len(text) + (width - len(text) + width % 2) // 2, fill).ljust(width, fill)


def str_zfill(text: str, width: int) -> str:
    signs = int(text.startswith(("+", "-")))
    return text[:signs] + "0" * (width - len(text)) + text[signs:]


def str_lower(text: str) -> str:
    return _recase(text, "l")


def str_upper(text: str) -> str:
    return _recase(text, "u")


def str_title(text: str) -> str:
    return _recase(text, "t")


def str_capitalize(text: str) -> str:
    return _recase(text, "c")


def str_swapcase(text: str) -> str:
    return _recase(text, "s")


def str_casefold(text: str) -> str:
    return _fold_case(text)


def _is(text: str, kind: str, if_ascii: Callable) -> bool:
    if _is_character(text) and text < "\x80":
        return if_ascii(text)
    return _is_of_class(text, kind)


def _between(character: str | int, first: str | int, last: str | int) -> bool:
    return (character >= first) & (character <= last)


def _is_letter(c: str) -> bool:
    return _between(ord(c) | 32, 97, 122)


def str_isalpha(text: str) -> bool:
    return _is(text, "a", _is_letter)


def str_isdigit(text: str) -> bool:
    return _is(text, "d", lambda c: _between(c, "0", "9"))


def str_isdecimal(text: str) -> bool:
    return _is(text, "c", lambda c: _between(c, "0", "9"))


def str_isnumeric(text: str) -> bool:
    return _is(text, "m", lambda c: _between(c, "0", "9"))


def str_isalnum(text: str) -> bool:
    return _is(text, "n", lambda c: _is_letter(c) | _between(c, "0", "9"))


def str_isspace(text: str) -> bool:
    return _is(text, "s", lambda c: _between(c, "\t", "\r") | _between(c, "\x1c", " "))


def str_islower(text: str) -> bool:
    return _is(text, "l", lambda c: _between(c, "a", "z"))


def str_isupper(text: str) -> bool:
    return _is(text, "u", lambda c: _between(c, "A", "Z"))


def str_isascii(text: str) -> bool:
    return _is_of_class(text, "i")
