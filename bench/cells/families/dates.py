"""Comparing times, subtracting them and taking them apart."""

from cells.case import Case
from cells.columns import days, floats, missing, moments

CASES = [
    Case(
        "between",
        {"t": {"day": days, "x": floats}},
        lambda t: t.x[(t.day >= "2020-01-01") & (t.day < "2021-01-01")].sum(),
        weld="sum(map(filter(zip(day, x), |e| e.$0 >= 18262L && e.$0 < 18628L), |e| e.$1))",
        rust=True,
        files=("parquet", "parquet"),
        polars=lambda pl, t: t.filter(
            pl.col.day >= pl.datetime(2020, 1, 1), pl.col.day < pl.datetime(2021, 1, 1)
        ).select(pl.col.x.sum()),
        sql="select sum(x) from t where day >= '2020-01-01' and day < '2021-01-01'",
    ),
    Case(
        "fields",
        {"t": {"time": moments}},
        lambda t: t.time.dt.year * 100 + t.time.dt.month,
        polars=lambda pl, t: t.select(pl.col.time.dt.year() * 100 + pl.col.time.dt.month()),
        sql="select year(time) * 100 + month(time) from t",
    ),
    Case(
        "difference_missing",
        {"t": {"start": missing(moments), "stop": moments}},
        lambda t: t.stop - t.start,
        polars=lambda pl, t: t.select(pl.col.stop - pl.col.start),
    ),
    Case(
        "by_weekday",
        {"t": {"time": moments, "x": floats}},
        lambda t: t.groupby(t.time.dt.dayofweek).x.mean(),
        polars=lambda pl, t: t.group_by(pl.col.time.dt.weekday() - 1).agg(pl.col.x.mean()),
        sql="select isodow(time) - 1, avg(x) from t group by all",
        keys=1,
    ),
]
