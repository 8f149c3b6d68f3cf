"""What is raced, and the targets. Building a workload starts its servers and loads its tables."""

from collections.abc import Callable

from race.data.databases import mariadb, postgres
from race.workloads import exports, imports, increments, on_spark, reach, resuming
from race.workloads.model import Workload

CATALOGUE: dict[str, Callable[[], Workload]] = {
    "pg-parquet": lambda: imports.parquet(postgres()),
    "mysql-parquet": lambda: imports.parquet(mariadb()),
    "pg-text": lambda: imports.text(postgres()),
    "mysql-text": lambda: imports.text(mariadb()),
    "tenfold-view": imports.tenfold,
    "wide": imports.wide,
    "documents": imports.documents,
    "skewed": imports.skewed,
    "small-tables": imports.small_tables,
    "ten-rows": imports.ten_rows,
    "delay": imports.delayed,
    "pg-transform": imports.transform,
    "pg-q1": imports.query_1,
    "pg-hdfs": lambda: imports.hdfs(postgres()),
    "mysql-hdfs": lambda: imports.hdfs(mariadb()),
    "pg-export": lambda: exports.by_default(postgres()),
    "mysql-export": lambda: exports.by_default(mariadb()),
    "pg-export-prepared": lambda: exports.by_statements(postgres()),
    "mysql-export-prepared": lambda: exports.by_statements(mariadb()),
    "pg-update": lambda: exports.by_key(postgres(), is_upsert=False),
    "mysql-update": lambda: exports.by_key(mariadb(), is_upsert=False),
    "pg-upsert": lambda: exports.by_key(postgres(), is_upsert=True),
    "mysql-upsert": lambda: exports.by_key(mariadb(), is_upsert=True),
    "pg-spark": on_spark.against_jdbc,
    "many-splits": on_spark.many_splits,
    "trino": reach.trino,
    "pg-odbc": lambda: reach.odbc(postgres()),
    "mysql-odbc": lambda: reach.odbc(mariadb()),
    "pg-hive": reach.hive,
    "pg-hbase": reach.hbase,
    "pg-avro": imports.avro,
    "pg-increment": increments.against_full,
    "merge-memory": increments.merge_memory,
    "pg-resume": resuming.against_full,
}
