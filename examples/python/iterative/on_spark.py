"""Runs another example of this folder on Spark: `spark-submit on_spark.py logistic`."""

import importlib
import sys

from pyspark.sql import SparkSession

import weld


def main(name: str) -> None:
    example, spark = importlib.import_module(name), SparkSession.builder.getOrCreate()
    example.main(*(weld.spark.table(spark.createDataFrame(it)) for it in example.tables()))
    print(weld.loop.explain())


if __name__ == "__main__":
    main(sys.argv[1])
