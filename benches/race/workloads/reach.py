"""The sources and targets that only sqarrow is timed on: Trino, ODBC, Hive and HBase."""

import os
from dataclasses import replace

from race import services
from race.checks.hadoop import HbaseTable, HdfsFiles, HiveTable
from race.checks.outputs import Files, GeneratedFiles
from race.data import lineitem
from race.data.databases import Database, postgres
from race.data.queries import PLAIN, Query
from race.data.source import Source
from race.settings import SCALE, scaled
from race.tools import sqarrow
from race.workloads.imports import ours
from race.workloads.model import GROWTH, Entrant, Target, Workload, wall

# A tenth does not fill the row groups of the default limit, and so peaks lower than any larger table.
LIMITS = {"sqarrow": [], "sqarrow 128M": ["--memory-limit", "128M"]}
SIZES = {name + suffix: (share, flags) for name, flags in LIMITS.items() for suffix, share in (("", 0.1), (" x10", 1))}
FLAT = [
    Target("rows_per_second", None, entrant="sqarrow x10"),
    *(Target("peak_mb", GROWTH["peak_mb"], name, f"{name} x10") for name in LIMITS),
]


def trino() -> Workload:
    # The tests' Trino does without Java's optimising compiler.
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    url = services.settings("trino")["TEST_TRINO_URL"]
    del os.environ["_JAVA_OPTIONS"]
    source = lineitem.in_database(postgres())
    entrants = []
    for name, (share, limit) in SIZES.items():
        files = GeneratedFiles(source, scale=SCALE * share)
        schema = url.replace("memory/default", f"tpch/sf{files.scale:g}")
        command = sqarrow.imports_from(schema, files, {}, "--split-by", "orderkey", "--split-strategy", "even", *limit)
        entrants.append(Entrant(name, command, files, has_rate=True))
    about = "A tenth of lineitem, and all of it, to Parquet. Trino generates the whole table for each split."
    return Workload(about, source, entrants, FLAT)


def first_orders(source: Source, greatest_key: int) -> tuple[str, Query]:
    where = f"{lineitem.KEY} <= {greatest_key}"
    return where, Query(f"{PLAIN.sql} WHERE {where}", source.columns)


def odbc(database: Database) -> Workload:
    source = lineitem.in_database(database)
    driver = services.settings("odbc")["TEST_ODBC_POSTGRES_URL" if database.is_postgres else "TEST_ODBC_MARIADB_URL"]
    url = f"{driver.rpartition(';Port=')[0]};Port={database.port};Database={database.name}"
    entrants = []
    for name, (share, limit) in SIZES.items():
        where, query = first_orders(source, round(lineitem.GREATEST_KEY * share))
        files = Files(source, query=query)
        flags = ["--username", database.user, "--where", where, "--split-by", lineitem.KEY, "--split-strategy", "even"]
        command = sqarrow.imports_from(url, files, {"SQARROW_PASSWORD": database.password}, *flags, *limit)
        entrants.append(Entrant(name, command, files, has_rate=True))
    return Workload("A tenth of lineitem, and all of it, through ODBC to Parquet.", source, entrants, FLAT)


def hive() -> Workload:
    source = lineitem.in_database(postgres())
    table, plain = HiveTable(source), ours(HdfsFiles(source), "sqarrow hdfs")
    entrants = [Entrant("sqarrow", sqarrow.imports_to_hive(table), table), plain]
    return Workload("lineitem into a Hive table of Parquet.", source, entrants, [wall(1.25, plain.name)])


def hbase() -> Workload:
    source = lineitem.in_database(postgres())
    where, query = first_orders(source, scaled(200_000))
    key_first = {name: source.columns[name] for name in HbaseTable.KEY} | source.columns
    table = HbaseTable(source, "text", replace(query, columns=key_first))
    entrant = Entrant("sqarrow", sqarrow.imports_to_hbase(table, where), table, has_rate=True)
    return Workload("A thirtieth of lineitem into HBase.", source, [entrant], [Target("rows_per_second", None)])
