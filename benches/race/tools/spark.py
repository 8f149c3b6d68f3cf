"""Spark's JDBC source and sink."""

import json
import platform
import sys
import sysconfig
from functools import cache
from pathlib import Path
from zipfile import ZipFile

from race.checks.outputs import Files, Table
from race.checks.webhdfs import USER
from race.data.databases import Database
from race.measure import Command
from race.settings import CACHE, CONNECTIONS, DRIVERS, PEERS

HOME = Path(sysconfig.get_path("purelib"), "pyspark")
LOCAL = f"local[{CONNECTIONS}]"
# Executors in processes of their own, with a core each.
CLUSTER = f"local-cluster[{CONNECTIONS},1,2048]"
# For sqarrow's application too.
SETTINGS = ["spark.ui.enabled=false", "spark.executor.memory=2g"]
ENVIRONMENT = {
    "SPARK_HOME": str(HOME),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
}

OPTIONS = {
    "postgresql": {"driver": "org.postgresql.Driver", "fetchsize": "10000", "batchsize": "10000"},
    "mysql": {
        "driver": "com.mysql.cj.jdbc.Driver",
        # This driver's sign to stream.
        "fetchsize": str(-(2**31)),
        # A whole batch becomes one prepared statement, which may have 65,535 parameters.
        "batchsize": "1000",
    },
}
# The drivers' own go in the URL: among the options of a read, they do not take effect.
PARAMETERS = {
    "postgresql": ["reWriteBatchedInserts=true"],
    "mysql": [
        "rewriteBatchedStatements=true",
        "useServerPrepStmts=true",
        "cachePrepStmts=true",
        "prepStmtCacheSqlLimit=1000000",
        "tinyInt1isBit=false",
    ],
}


@cache
def snappy_directory() -> Path:
    """Of the library for glibc. Left to itself, Snappy takes musl's wherever musl is installed, and cannot load it."""
    (jar,) = HOME.glob("jars/snappy-java-*.jar")
    with ZipFile(jar) as archive:
        library = archive.extract(f"org/xerial/snappy/native/Linux/{platform.machine()}/libsnappyjava.so", CACHE)
    return Path(library).parent


def submit(master: str, database: Database, **job: object) -> Command:
    settings = [*SETTINGS, "spark.driver.memory=2g", "spark.log.level=WARN"]
    java = f"-XX:+UseParallelGC -Duser.timezone=UTC -Dorg.xerial.snappy.lib.path={snappy_directory()}"
    for role in ("driver", "executor"):
        settings += [f"spark.{role}.extraClassPath={DRIVERS}/*", f"spark.{role}.extraJavaOptions={java}"]
    # Under spark-submit the JVM is the process that is measured; under plain Python it would go uncounted.
    arguments = ["spark-submit", "--master", master, *(word for setting in settings for word in ("--conf", setting))]
    properties = OPTIONS[database.scheme] | {"user": database.user, "password": database.password}
    url = database.jdbc_url(*PARAMETERS[database.scheme])
    job |= {"url": url, "properties": properties, "connections": CONNECTIONS}
    # In a file, since 500 tables are too many for a variable.
    files = {"job.json": json.dumps(job)}
    return Command([*arguments, str(PEERS / "with_spark.py")], ENVIRONMENT | {"HADOOP_USER_NAME": USER}, files)


def imports(files: Files, master: str = LOCAL) -> Command:
    copies = [
        {"table": source.sql_name, "ranges": source.key_ranges, "target": files.uri + path}
        for path, source in files.tables.items()
    ]
    return submit(master, files.source.database, imports=copies, sql=files.query.over("{rows}"), to=files.file_format)


def exports(table: Table) -> Command:
    return submit(LOCAL, table.original.database, export=f"file://{table.parquet}", table=table.name)
