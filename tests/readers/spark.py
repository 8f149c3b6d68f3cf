"""Serves reads by Spark, which brings Hadoop's own HDFS client, codecs and partition discovery, and Hive's SerDes.

The argument is the version of the test Metastore to use: 4 or 2.
"""

import os
import sys
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from protocol import serve
from pyspark.sql import SparkSession
from spelling import spell


def metastore_settings() -> dict[str, str]:
    warehouse = f"{os.environ['TEST_HDFS_URL']}/warehouse"
    if sys.argv[1] == "2":
        return {
            "spark.hadoop.hive.metastore.uris": os.environ["TEST_HIVE2_METASTORE_URL"],
            "spark.sql.warehouse.dir": f"{warehouse}/hive2",
        }
    return {
        "spark.hadoop.hive.metastore.uris": os.environ["TEST_HIVE_METASTORE_URL"],
        "spark.sql.warehouse.dir": f"{warehouse}/external",
        "spark.sql.hive.metastore.version": "4.0.1",
        "spark.sql.hive.metastore.jars": "path",
        "spark.sql.hive.metastore.jars.path": f"file://{os.environ['TEST_HIVE_JARS']}/*.jar",
    }


@cache
def session() -> Any:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["HADOOP_USER_NAME"] = os.environ["TEST_HDFS_SUPERUSER"]
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        # The queries are tiny, so the optimising compiler would only take a core from the other tests.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        # Tables change between queries without Spark's knowledge.
        "spark.sql.filesourceTableRelationCacheSize": "0",
        "spark.sql.hive.filesourcePartitionFileCacheSize": "0",
        "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
    } | metastore_settings()
    return SparkSession.builder.master("local[1]").config(map=dict(settings)).enableHiveSupport().getOrCreate()


def as_text(frame: Any) -> dict[str, Any]:
    texts = frame.select([frame[index].cast("string") for index in range(len(frame.columns))])
    return {
        "names": frame.columns,
        "types": [kind for _, kind in frame.dtypes],
        "rows": [[spell(value) for value in row] for row in texts.collect()],
    }


def read(file_format: str, url: str) -> dict[str, Any]:
    return as_text(session().read.format(file_format).load(url))


def enter(database: str, by_hive: bool) -> None:
    session().catalog.setCurrentDatabase(database)
    for file_format in "Parquet", "Orc":
        session().conf.set(f"spark.sql.hive.convertMetastore{file_format}", not by_hive)


def execute(database: str, by_hive: bool, statements: list[str]) -> None:
    """Run statements. `by_hive` chooses Hive's readers and writers over Spark's own."""
    enter(database, by_hive)
    for statement in statements:
        session().sql(statement)


def query(database: str, by_hive: bool, sql: str) -> dict[str, Any]:
    enter(database, by_hive)
    return as_text(session().sql(sql))


@cache
def metastore() -> Any:
    """Hive's own Thrift client, since Spark's SQL hides some of what the Metastore holds."""
    apache = session()._jvm.org.apache
    address = urlsplit(metastore_settings()["spark.hadoop.hive.metastore.uris"])
    socket = apache.thrift.transport.TSocket(address.hostname, address.port)
    socket.open()
    client = apache.hadoop.hive.metastore.api.ThriftHiveMetastore.Client(apache.thrift.protocol.TBinaryProtocol(socket))
    client.set_ugi(os.environ["TEST_HDFS_SUPERUSER"], [])
    return client


def find(database: str, name: str) -> tuple[Any, list[Any]]:
    """The table and its partitions."""
    request = session()._jvm.org.apache.hadoop.hive.metastore.api.GetTableRequest(database, name)
    return metastore().get_table_req(request).getTable(), list(metastore().get_partitions(database, name, -1))


def tables(database: str) -> list[str]:
    return sorted(metastore().get_all_tables(database))


def describe(database: str, name: str) -> dict[str, Any]:
    table, partitions = find(database, name)
    return {
        "kind": table.getTableType(),
        "owner": table.getOwner(),
        "location": table.getSd().getLocation(),
        "serde": table.getSd().getSerdeInfo().getSerializationLib(),
        "columns": [f"{column.getName()} {column.getType()}" for column in table.getSd().getCols()],
        "keys": [f"{column.getName()} {column.getType()}" for column in table.getPartitionKeys()],
        "parameters": dict(table.getParameters()),
        "partitions": {"/".join(part.getValues()): dict(part.getParameters()) for part in partitions},
    }


def vouch_for_count(database: str, name: str, rows: int) -> None:
    """Leave the statistics of the table, or of each partition, as Hive's own INSERT does."""
    table, partitions = find(database, name)
    context = session()._jvm.org.apache.hadoop.hive.metastore.api.EnvironmentContext({"DO_NOT_UPDATE_STATS": "true"})
    for holder in partitions or [table]:
        holder.putToParameters("COLUMN_STATS_ACCURATE", '{"BASIC_STATS":"true"}')
        holder.putToParameters("numRows", str(rows))
        if partitions:
            metastore().alter_partition(database, name, holder)
        else:
            metastore().alter_table_with_environment_context(database, name, holder, context)


if __name__ == "__main__":
    serve(read, execute, query, tables, describe, vouch_for_count)
