"""Weld on two executors of Spark, beside what Spark itself offers."""
