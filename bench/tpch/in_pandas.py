"""The queries as ordinary pandas. A parameter's name is that of its table."""

import pandas as pd
from pandas import DataFrame


def q1(lineitem: DataFrame) -> DataFrame:
    items = lineitem[lineitem["l_shipdate"] <= "1998-09-02"]
    items["disc_price"] = items["l_extendedprice"] * (1 - items["l_discount"])
    items["charge"] = items["disc_price"] * (1 + items["l_tax"])
    return items.groupby(["l_returnflag", "l_linestatus"], as_index=False).agg(
        sum_qty=("l_quantity", "sum"),
        sum_base_price=("l_extendedprice", "sum"),
        sum_disc_price=("disc_price", "sum"),
        sum_charge=("charge", "sum"),
        avg_qty=("l_quantity", "mean"),
        avg_price=("l_extendedprice", "mean"),
        avg_disc=("l_discount", "mean"),
        count_order=("l_orderkey", "size"),
    )


def q3(customer: DataFrame, orders: DataFrame, lineitem: DataFrame) -> DataFrame:
    day = pd.Timestamp("1995-03-15")
    builders = customer[customer["c_mktsegment"] == "BUILDING"]
    placed = orders[orders["o_orderdate"] < day]
    unshipped = lineitem[lineitem["l_shipdate"] > day]
    items = builders.merge(placed, left_on="c_custkey", right_on="o_custkey").merge(
        unshipped, left_on="o_orderkey", right_on="l_orderkey"
    )
    items["revenue"] = items["l_extendedprice"] * (1 - items["l_discount"])
    keys = ["l_orderkey", "o_orderdate", "o_shippriority"]
    totals = items.groupby(keys, as_index=False)["revenue"].sum()
    top = totals.sort_values(["revenue", "o_orderdate"], ascending=[False, True]).head(10)
    return top[["l_orderkey", "revenue", "o_orderdate", "o_shippriority"]]


def q5(
    region: DataFrame,
    nation: DataFrame,
    customer: DataFrame,
    orders: DataFrame,
    lineitem: DataFrame,
    supplier: DataFrame,
) -> DataFrame:
    placed = orders[
        (orders["o_orderdate"] >= "1994-01-01") & (orders["o_orderdate"] < "1995-01-01")
    ]
    items = (
        region[region["r_name"] == "ASIA"]
        .merge(nation, left_on="r_regionkey", right_on="n_regionkey")
        .merge(customer, left_on="n_nationkey", right_on="c_nationkey")
        .merge(placed, left_on="c_custkey", right_on="o_custkey")
        .merge(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .merge(
            supplier, left_on=["l_suppkey", "n_nationkey"], right_on=["s_suppkey", "s_nationkey"]
        )
    )
    items["revenue"] = items["l_extendedprice"] * (1 - items["l_discount"])
    totals = items.groupby("n_name", as_index=False)["revenue"].sum()
    return totals.sort_values("revenue", ascending=False)


def q6(lineitem: DataFrame) -> float:
    items = lineitem[
        (lineitem["l_shipdate"] >= "1994-01-01")
        & (lineitem["l_shipdate"] < "1995-01-01")
        & lineitem["l_discount"].between(0.05, 0.07)
        & (lineitem["l_quantity"] < 24)
    ]
    return (items["l_extendedprice"] * items["l_discount"]).sum()


def q12(orders: DataFrame, lineitem: DataFrame) -> DataFrame:
    late = lineitem[
        lineitem["l_shipmode"].isin(["MAIL", "SHIP"])
        & (lineitem["l_commitdate"] < lineitem["l_receiptdate"])
        & (lineitem["l_shipdate"] < lineitem["l_commitdate"])
        & (lineitem["l_receiptdate"] >= "1994-01-01")
        & (lineitem["l_receiptdate"] < "1995-01-01")
    ]
    items = late.merge(orders, left_on="l_orderkey", right_on="o_orderkey")
    is_high = items["o_orderpriority"].isin(["1-URGENT", "2-HIGH"])
    items = items.assign(high_line_count=is_high, low_line_count=~is_high)
    return items.groupby("l_shipmode", as_index=False)[["high_line_count", "low_line_count"]].sum()


def q14(lineitem: DataFrame, part: DataFrame) -> float:
    shipped = lineitem[
        (lineitem["l_shipdate"] >= "1995-09-01") & (lineitem["l_shipdate"] < "1995-10-01")
    ]
    items = shipped.merge(part, left_on="l_partkey", right_on="p_partkey")
    revenue = items["l_extendedprice"] * (1 - items["l_discount"])
    return 100 * revenue[items["p_type"].str.startswith("PROMO")].sum() / revenue.sum()


def q19(lineitem: DataFrame, part: DataFrame) -> float:
    by_air = lineitem[
        lineitem["l_shipmode"].isin(["AIR", "AIR REG"])
        & (lineitem["l_shipinstruct"] == "DELIVER IN PERSON")
    ]
    items = by_air.merge(part, left_on="l_partkey", right_on="p_partkey")
    small = (
        (items["p_brand"] == "Brand#12")
        & items["p_container"].isin(["SM CASE", "SM BOX", "SM PACK", "SM PKG"])
        & items["l_quantity"].between(1, 11)
        & items["p_size"].between(1, 5)
    )
    medium = (
        (items["p_brand"] == "Brand#23")
        & items["p_container"].isin(["MED BAG", "MED BOX", "MED PKG", "MED PACK"])
        & items["l_quantity"].between(10, 20)
        & items["p_size"].between(1, 10)
    )
    large = (
        (items["p_brand"] == "Brand#34")
        & items["p_container"].isin(["LG CASE", "LG BOX", "LG PACK", "LG PKG"])
        & items["l_quantity"].between(20, 30)
        & items["p_size"].between(1, 15)
    )
    items = items[small | medium | large]
    return (items["l_extendedprice"] * (1 - items["l_discount"])).sum()
