"""The queries on lazy frames. Polars is an argument, as only the peer's process imports it."""

from datetime import date
from typing import Any

YEAR_1994 = (date(1994, 1, 1), date(1995, 1, 1), "left")


def _revenue(pl: Any) -> Any:
    return (pl.col("l_extendedprice") * (1 - pl.col("l_discount"))).alias("revenue")


def q1(pl: Any, lineitem: Any) -> Any:
    return (
        lineitem.filter(pl.col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            sum_qty=pl.sum("l_quantity"),
            sum_base_price=pl.sum("l_extendedprice"),
            sum_disc_price=_revenue(pl).sum(),
            sum_charge=(_revenue(pl) * (1 + pl.col("l_tax"))).sum(),
            avg_qty=pl.mean("l_quantity"),
            avg_price=pl.mean("l_extendedprice"),
            avg_disc=pl.mean("l_discount"),
            count_order=pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def q3(pl: Any, customer: Any, orders: Any, lineitem: Any) -> Any:
    day = date(1995, 3, 15)
    return (
        customer.filter(pl.col("c_mktsegment") == "BUILDING")
        .join(orders.filter(pl.col("o_orderdate") < day), left_on="c_custkey", right_on="o_custkey")
        .join(
            lineitem.filter(pl.col("l_shipdate") > day), left_on="o_orderkey", right_on="l_orderkey"
        )
        .group_by("o_orderkey", "o_orderdate", "o_shippriority")
        .agg(_revenue(pl).sum())
        .select("o_orderkey", "revenue", "o_orderdate", "o_shippriority")
        .sort("revenue", "o_orderdate", descending=[True, False])
        .head(10)
    )


def q5(
    pl: Any, region: Any, nation: Any, customer: Any, orders: Any, lineitem: Any, supplier: Any
) -> Any:
    placed = orders.filter(pl.col("o_orderdate").is_between(*YEAR_1994))
    return (
        region.filter(pl.col("r_name") == "ASIA")
        .join(nation, left_on="r_regionkey", right_on="n_regionkey")
        .join(customer, left_on="n_nationkey", right_on="c_nationkey")
        .join(placed, left_on="c_custkey", right_on="o_custkey")
        .join(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .join(supplier, left_on=["l_suppkey", "n_nationkey"], right_on=["s_suppkey", "s_nationkey"])
        .group_by("n_name")
        .agg(_revenue(pl).sum())
        .sort("revenue", descending=True)
    )


def q6(pl: Any, lineitem: Any) -> Any:
    return lineitem.filter(
        pl.col("l_shipdate").is_between(*YEAR_1994),
        pl.col("l_discount").is_between(0.05, 0.07),
        pl.col("l_quantity") < 24,
    ).select(revenue=(pl.col("l_extendedprice") * pl.col("l_discount")).sum())


def q12(pl: Any, orders: Any, lineitem: Any) -> Any:
    is_high = pl.col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    return (
        lineitem.filter(
            pl.col("l_shipmode").is_in(["MAIL", "SHIP"]),
            pl.col("l_commitdate") < pl.col("l_receiptdate"),
            pl.col("l_shipdate") < pl.col("l_commitdate"),
            pl.col("l_receiptdate").is_between(*YEAR_1994),
        )
        .join(orders, left_on="l_orderkey", right_on="o_orderkey")
        .group_by("l_shipmode")
        .agg(high_line_count=is_high.sum(), low_line_count=(~is_high).sum())
        .sort("l_shipmode")
    )


def q14(pl: Any, lineitem: Any, part: Any) -> Any:
    promoted = _revenue(pl).filter(pl.col("p_type").str.starts_with("PROMO"))
    return (
        lineitem.filter(
            pl.col("l_shipdate").is_between(date(1995, 9, 1), date(1995, 10, 1), "left")
        )
        .join(part, left_on="l_partkey", right_on="p_partkey")
        .select(promo_revenue=100 * promoted.sum() / _revenue(pl).sum())
    )


def q19(pl: Any, lineitem: Any, part: Any) -> Any:
    def kind(brand: str, containers: list[str], least_quantity: int, most_size: int) -> Any:
        return (
            (pl.col("p_brand") == brand)
            & pl.col("p_container").is_in(containers)
            & pl.col("l_quantity").is_between(least_quantity, least_quantity + 10)
            & pl.col("p_size").is_between(1, most_size)
        )

    return (
        lineitem.filter(
            pl.col("l_shipmode").is_in(["AIR", "AIR REG"]),
            pl.col("l_shipinstruct") == "DELIVER IN PERSON",
        )
        .join(part, left_on="l_partkey", right_on="p_partkey")
        .filter(
            kind("Brand#12", ["SM CASE", "SM BOX", "SM PACK", "SM PKG"], 1, 5)
            | kind("Brand#23", ["MED BAG", "MED BOX", "MED PKG", "MED PACK"], 10, 10)
            | kind("Brand#34", ["LG CASE", "LG BOX", "LG PACK", "LG PKG"], 20, 15)
        )
        .select(_revenue(pl).sum())
    )
