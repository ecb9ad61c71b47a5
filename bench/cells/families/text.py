"""Searching, measuring and changing text."""

from cells.case import Case
from cells.columns import accented, long_texts, missing, words

contains = Case(
    "contains",
    {"t": {"s": words}},
    lambda t: t.s.str.contains("ab", regex=False).sum(),
    weld="""len(filter(s, |text|
        len(filter(rangeiter(0L, max(len(text) - 1L, 0L), 1L), |i| slice(text, i, 2L) == "ab")) > 0L
    ))""",
    rust=True,
    files=("parquet", "parquet"),
    polars=lambda pl, t: t.select(pl.col.s.str.contains("ab", literal=True).sum()),
    sql="select count(*) from t where contains(s, 'ab')",
)
upper = Case(
    "upper",
    {"t": {"s": words}},
    lambda t: t.s.str.upper(),
    polars=lambda pl, t: t.select(pl.col.s.str.to_uppercase()),
    sql="select upper(s) from t",
)

CASES = [
    contains,
    contains.but("contains_long", {"s": long_texts}, rust=True, reads_all=False),
    upper,
    upper.but("upper_accented", {"s": accented}),
    Case(
        "equals_missing",
        {"t": {"s": missing(accented)}},
        lambda t: (t.s == "Oslo").sum(),
        polars=lambda pl, t: t.select((pl.col.s == "Oslo").sum()),
        sql="select count(*) from t where s = 'Oslo'",
    ),
    Case(
        "length_long",
        {"t": {"s": long_texts}},
        lambda t: t.s.str.len(),
        polars=lambda pl, t: t.select(pl.col.s.str.len_chars()),
        sql="select length(s) from t",
    ),
    Case(
        "strip_slice_long",
        {"t": {"s": long_texts}},
        lambda t: t.s.str.strip().str.slice(0, 20),
        polars=lambda pl, t: t.select(pl.col.s.str.strip_chars().str.slice(0, 20)),
        sql="select left(trim(s), 20) from t",
        reads_all=False,
    ),
    Case(
        "regex_long",
        {"t": {"s": long_texts}},
        lambda t: t.s.str.count("a[bc]d"),
        polars=lambda pl, t: t.select(pl.col.s.str.count_matches("a[bc]d")),
    ),
]
