"""The analyses, in the manner of a notebook. A parameter's name is that of its table."""

import numpy as np
import pandas as pd
from pandas import DataFrame, Series


def carriers(flights: DataFrame, airlines: DataFrame) -> DataFrame:
    """Which airlines arrive late, and which make up time in the air?"""
    flown = flights.dropna(subset=["dep_delay", "arr_delay"])
    flown["gain"] = flown["dep_delay"] - flown["arr_delay"]
    flown["late"] = flown["arr_delay"] > 15
    summary = (
        flown.groupby("carrier")
        .agg(
            flights=("flight", "count"),
            mean_delay=("arr_delay", "mean"),
            median_delay=("arr_delay", "median"),
            late_share=("late", "mean"),
            mean_gain=("gain", "mean"),
        )
        .reset_index()
        .merge(airlines, on="carrier", how="left")
    )
    summary = summary[summary["flights"] >= 1000]
    return summary.sort_values("mean_delay", ascending=False).set_index("name").round(2)


def bad_weather(flights: DataFrame, weather: DataFrame) -> tuple[DataFrame, Series]:
    """How much do rain, wind and poor visibility hold up departures?"""
    measures = ["temp", "wind_speed", "precip", "visib"]
    hourly = weather[["origin", "time_hour", *measures]]
    df = flights.merge(hourly, on=["origin", "time_hour"])
    df = df[df["wind_speed"] < 100]  # One reading is over 1,000 mph.
    df["visibility"] = pd.cut(
        df["visib"], [0, 1, 3, 9, 10], labels=["fog", "poor", "fair", "clear"], include_lowest=True
    )
    df["sky"] = np.where(df["precip"] > 0, "wet", "dry")
    df["cancelled"] = df["dep_time"].isna()
    by_conditions = df.groupby(["visibility", "sky"]).agg(
        flights=("flight", "size"), delay=("dep_delay", "mean"), cancelled=("cancelled", "mean")
    )
    correlations = df[["dep_delay", *measures]].corr()["dep_delay"].drop("dep_delay")
    return by_conditions, correlations


def seasons(flights: DataFrame) -> tuple[DataFrame, Series, DataFrame]:
    """At what hour, on what weekday and in what season is it best to leave?"""
    df = flights[flights["dep_delay"].notna()].copy()
    df["date"] = pd.to_datetime(df[["year", "month", "day"]])
    df["weekday"] = df["date"].dt.day_name()
    df["quarter"] = df["date"].dt.quarter
    df["delay"] = df["dep_delay"].clip(lower=0)
    by_hour = df.pivot_table(values="delay", index="hour", columns="quarter", aggfunc="mean")
    by_weekday = df.groupby("weekday")["delay"].mean().sort_values()
    daily = df.groupby("date")["delay"].agg(["mean", "size"])
    daily["trend"] = daily["mean"].rolling(7, center=True).mean()
    daily["excess"] = daily["mean"] - daily["trend"]
    return by_hour, by_weekday, daily.nlargest(10, "excess")


def plane_age(flights: DataFrame, planes: DataFrame) -> tuple[DataFrame, Series]:
    """Are older planes slower or later, and who built the ones that fly the most?"""
    fleet = planes.rename(columns={"year": "built"})[["tailnum", "built", "manufacturer", "seats"]]
    df = flights.merge(fleet, on="tailnum", how="left").dropna(subset=["built", "air_time"])
    df = df.assign(
        age=lambda d: d["year"] - d["built"],
        mph=lambda d: d["distance"] / d["air_time"] * 60,
        maker=lambda d: d["manufacturer"].str.replace(" INDUSTRIE", "").str.title(),
    )
    df["age_group"] = (df["age"] // 5 * 5).clip(upper=30).astype(int)
    by_age = df.groupby("age_group").agg(
        planes=("tailnum", "nunique"),
        seats=("seats", "mean"),
        mph=("mph", "mean"),
        delay=("arr_delay", "mean"),
        delay_spread=("arr_delay", "std"),
    )
    return by_age, df["maker"].value_counts(normalize=True).head(5)


def routes(flights: DataFrame, airports: DataFrame) -> DataFrame:
    """Which busy routes are cancelled most often, compared with the rest from their airport?"""
    df = flights.assign(cancelled=flights["dep_time"].isna())
    df["diverted"] = ~df["cancelled"] & df["arr_delay"].isna()
    df["origin_rate"] = df.groupby("origin")["cancelled"].transform("mean")
    table = df.groupby(["origin", "dest"], as_index=False).agg(
        flights=("flight", "size"),
        carriers=("carrier", "nunique"),
        miles=("distance", "first"),
        cancelled=("cancelled", "sum"),
        diverted=("diverted", "sum"),
        origin_rate=("origin_rate", "first"),
    )
    busy = table.query("flights >= 365")
    busy["rate"] = busy["cancelled"] / busy["flights"]
    busy["relative_risk"] = busy["rate"] / busy["origin_rate"]
    busy = busy.merge(airports[["faa", "name"]], left_on="dest", right_on="faa", how="left")
    busy["route"] = busy["origin"] + " to " + busy["name"].fillna(busy["dest"])
    worst = busy.sort_values("relative_risk", ascending=False).head(15)
    return worst.drop(columns=["faa", "name", "origin_rate"]).reset_index(drop=True)
