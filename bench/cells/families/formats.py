"""Reading and writing files, which only `weld-run` does. An element is a cell of the table."""

from cells.case import Case
from cells.columns import few_keys, floats, long_texts, missing, part, wide, words

TABLE = {"k": part(few_keys, 3), "x": part(floats, 3), "s": part(words, 3)}

read = Case(
    "csv",
    {"t": TABLE},
    lambda t: t.x[t.k < 25].groupby(t.s, sort=False).sum(),
    python=None,
    weld="""let rows = filter(zip(k, s, x), |e| e.$0 < 25L);
        tovec(result(for(rows, dictmerger[str, f64, +], |b, i, e| merge(b, {e.$1, e.$2}))))""",
    files=("csv", "parquet"),
    polars=lambda pl, t: t.filter(pl.col.k < 25).group_by("s").agg(pl.col.x.sum()),
    sql="select s, sum(x) from t where k < 25 group by s",
    keys=1,
)
two_of_many = Case(
    "csv_wide",
    {"t": wide(floats, 100)},
    lambda t: (t.c3 * t.c90).sum(),
    python=None,
    weld="sum(map(zip(c3, c90), |e| e.$0 * e.$1))",
    files=("csv", "csv"),
    polars=lambda pl, t: t.select((pl.col.c3 * pl.col.c90).sum()),
    sql="select sum(c3 * c90) from t",
)
write = Case(
    "write_parquet",
    {"t": TABLE},
    lambda t: t[t.k < 10],
    python=None,
    weld="filter(zip(k, x, s), |e| e.$0 < 10L)",
    files=("parquet", "parquet"),
    polars=lambda pl, t: t.filter(pl.col.k < 10),
    sql="select * from t where k < 10",
)

CASES = [
    read,
    read.but("csv_gzip", {}, files=("csv.gz", "parquet")),
    read.but("json_lines", {}, files=("jsonl", "parquet")),
    read.but("arrow", {}, files=("arrow", "parquet")),
    read.but(
        "parquet_long_texts",
        {"k": part(few_keys, 16), "x": part(floats, 16), "s": long_texts},
        files=("parquet", "parquet"),
    ),
    two_of_many,
    two_of_many.but("parquet_wide", {}, files=("parquet", "csv")),
    Case(
        "parquet_missing",
        {"t": {"x": missing(floats)}},
        lambda t: t.x.sum(),
        python=None,
        weld="|x: vec[{bool, f64}]| sum(map(filter(x, |e| e.$0), |e| e.$1))",
        files=("parquet", "csv"),
        polars=lambda pl, t: t.select(pl.col.x.sum()),
        sql="select sum(x) from t",
    ),
    write,
    write.but("write_csv", {}, files=("parquet", "csv")),
]
