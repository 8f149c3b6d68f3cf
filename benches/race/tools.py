"""Each tool's command line for each kind of job."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from race import duck, lineitem
from race.databases import Database
from race.measure import Command
from race.outputs import Files, HbaseTable, HiveTable, Table
from race.queries import PLAIN
from race.settings import JARS, OUTPUT, PEERS
from race.webhdfs import USER

NAMES = ["sqarrow", "duckdb", "connectorx", "spark", "floor"]

SQARROW_FORMATS = {
    "parquet": ["--as-parquetfile", "--compression-codec", "snappy"],
    "avro": ["--as-avrodatafile", "--compression-codec", "snappy"],
    # Comments hold commas. DuckDB quotes those too.
    "text": ["--as-textfile", "--optionally-enclosed-by", '"'],
}
DUCKDB_FORMATS = {"parquet": "FORMAT parquet, COMPRESSION snappy", "text": "FORMAT csv, HEADER false"}
# Spark passes what it does not know on to the driver.
SPARK_OPTIONS = {
    "postgresql": {
        "driver": "org.postgresql.Driver",
        "batchsize": "10000",
        "reWriteBatchedInserts": "true",
        "sslmode": "disable",
    },
    "mysql": {
        "driver": "com.mysql.cj.jdbc.Driver",
        # A whole batch becomes one prepared statement, which may have 65,535 parameters.
        "batchsize": "1000",
        "rewriteBatchedStatements": "true",
        "useServerPrepStmts": "true",
        "cachePrepStmts": "true",
        "prepStmtCacheSqlLimit": "1000000",
        "sslMode": "DISABLED",
    },
}


@dataclass(frozen=True)
class Sqarrow:
    binary: Path

    def run(self, tool: str, database: Database, *flags: str) -> Command:
        connect = ["--connect", database.jdbc_url, "--username", database.user, "-m", "2"]
        environment = {"SQARROW_PASSWORD": database.password, "HADOOP_USER_NAME": USER}
        return Command([str(self.binary), tool, *connect, *flags], environment)

    def imports(self, files: Files, *flags: str) -> Command:
        transform = [] if files.query.sql == PLAIN.sql else ["--transform", files.query.over("source")]
        target = ["--target-dir", files.uri, *SQARROW_FORMATS[files.file_format]]
        return self.run("import", files.database, "--table", files.table, *target, *transform, *flags)

    def imports_to_hive(self, table: HiveTable) -> Command:
        target = ["--hive-import", "--hive-overwrite", "--hive-table", table.NAME, *SQARROW_FORMATS[table.file_format]]
        metastore = ["--hive-metastore", os.environ["TEST_HIVE_METASTORE_URL"]]
        return self.run("import", table.database, "--table", table.table, *target, *metastore)

    def imports_to_hbase(self, table: HbaseTable) -> Command:
        target = ["--hbase-table", table.NAME, "--column-family", table.FAMILY, "--hbase-row-key", ",".join(table.KEY)]
        target += ["--hbase-create-table", "--hbase-thrift", os.environ["TEST_HBASE_THRIFT"]]
        return self.run("import", table.database, "--table", "lineitem", "--where", table.WHERE, *target)

    def exports(self, table: Table, *flags: str) -> Command:
        source = ["--export-dir", f"file://{lineitem.PARQUET}"]
        return self.run("export", table.database, "--table", table.name, *source, *flags)


def peer(script: str, **job: object) -> Command:
    return Command([sys.executable, str(PEERS / script)], {"BENCH_JOB": json.dumps(job)})


def duckdb(database: Database, statements: list[str], **job: object) -> Command:
    # Statements side by side bring a thread each. One more would only spin, and take a core from the server.
    threads = "SET threads = 1;" if len(statements) > 1 else ""
    return peer("with_duckdb.py", setup=duck.SETTINGS + threads + duck.attach(database), statements=statements, **job)


def duckdb_imports(files: Files) -> Command:
    options = DUCKDB_FORMATS[files.file_format]
    if files.database.is_postgres:
        rows = files.query.over(f"db.{files.table}")
        copies = [f"COPY ({rows}) TO {duck.literal(OUTPUT)} ({options}, PER_THREAD_OUTPUT)"]
    else:
        # Its MySQL scan uses one connection, so each half gets a statement of its own.
        copies = [
            f"COPY (FROM db.lineitem WHERE {half}) TO {duck.literal(OUTPUT / str(number))} ({options})"
            for number, half in enumerate(lineitem.HALVES)
        ]
    return duckdb(files.database, copies, directory=str(OUTPUT))


def duckdb_exports(table: Table) -> Command:
    # One INSERT uses one connection, so each file gets its own.
    inserts = [
        f"INSERT INTO db.{table.name} FROM read_parquet({duck.literal(file)})" for file in lineitem.PARQUET_FILES
    ]
    return duckdb(table.database, inserts)


def connectorx_imports(files: Files) -> Command:
    return peer("with_connectorx.py", url=files.database.url, queries=lineitem.HALF_QUERIES, directory=str(OUTPUT))


def floor(database: Database) -> Command:
    return peer("floor.py", url=database.url, halves=lineitem.HALF_QUERIES)


def spark_exports(table: Table) -> Command:
    database = table.database
    login = {"url": database.jdbc_url, "user": database.user, "password": database.password}
    options = SPARK_OPTIONS[database.scheme] | login | {"dbtable": table.name}
    job = json.dumps({"source": f"file://{lineitem.PARQUET}", "options": options})
    # Under spark-submit the JVM is the process that is measured; under plain Python it would go uncounted.
    arguments = ["spark-submit", "--master", "local[2]", "--driver-class-path", f"{JARS}/*"]
    arguments += ["--driver-java-options", "-XX:+UseParallelGC", str(PEERS / "with_spark.py")]
    return Command(arguments, {"BENCH_JOB": job, "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable})
