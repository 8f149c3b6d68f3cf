"""Copies tables to files, or Parquet files to a table, through Spark's JDBC source."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

job = json.loads(Path("job.json").read_text())
spark = (
    SparkSession.Builder()
    # One partition, and so one connection, for each file of an export.
    .config("spark.sql.files.maxPartitionBytes", "64g")
    .config("spark.sql.files.openCostInBytes", "64g")
    .config("spark.sql.shuffle.partitions", job["connections"])
    .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
    .config("spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version", "2")
    .getOrCreate()
)


def import_table(copy: dict[str, Any]) -> None:
    rows = spark.read.jdbc(job["url"], copy["table"], predicates=copy["ranges"], properties=job["properties"])
    writer = spark.sql(job["sql"], rows=rows).write
    if job["to"] == "text":
        writer.csv(copy["target"], escape='"', ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False)
    else:
        writer.parquet(copy["target"], compression="snappy")


if "export" in job:
    spark.read.parquet(job["export"]).write.jdbc(job["url"], job["table"], "append", job["properties"])
else:
    with ThreadPoolExecutor(job["connections"]) as pool:
        list(pool.map(import_table, job["imports"]))
spark.stop()
