"""Appends Parquet files to a table through Spark's JDBC writer."""

import json
import os

from pyspark.sql import SparkSession

job = json.loads(os.environ["BENCH_JOB"])
spark = (
    SparkSession.Builder()
    .config("spark.ui.enabled", "false")
    .config("spark.log.level", "WARN")
    # One partition, and so one connection, for each file.
    .config("spark.sql.files.maxPartitionBytes", "1g")
    .config("spark.sql.files.openCostInBytes", "1g")
    .getOrCreate()
)
rows = spark.read.parquet(job["source"])
rows.write.format("jdbc").options(**job["options"]).mode("append").save()
spark.stop()
