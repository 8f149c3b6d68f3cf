"""What is raced, and the targets."""

from dataclasses import dataclass, replace
from typing import Literal

from race import increments, tools
from race.databases import MARIADB, POSTGRES, Database
from race.increments import EarlierRun
from race.measure import Command
from race.outputs import Discarded, Files, HbaseTable, HdfsFiles, HiveTable, Output, Table, TenfoldFiles
from race.queries import Q1, ROW_WISE
from race.resuming import KilledRun
from race.tools import Sqarrow

Metric = Literal["wall_seconds", "cpu_seconds", "peak_mb", "output_mb", "rows_per_second"]


@dataclass(frozen=True)
class Entrant:
    # The tool's name, and after a space what sets this run of it apart.
    name: str
    command: Command
    output: Output
    # What an increment or a resumed run goes on from.
    earlier: EarlierRun | KilledRun | None = None
    # How many rows it moves, if their rate is wanted.
    rows: int | None = None

    @property
    def tool(self) -> str:
        return self.name.split()[0]


@dataclass(frozen=True)
class Target:
    metric: Metric
    # None if the figure is only reported.
    at_most: float | None
    # The entrant whose figure is the unit; None for the metric's own unit.
    of: str | None = None
    entrant: str = "sqarrow"


@dataclass(frozen=True)
class Workload:
    database: Database
    entrants: list[Entrant]
    targets: list[Target]
    table: str = "lineitem"


MEMORY = Target("peak_mb", 256)
# Sqoop 1.4.7 on two cores. It is not raced, as it needs Java 8 and Hadoop 2.
SQOOP_TEN_ROWS_SECONDS = 5.7


def catalogue(sqarrow: Sqarrow) -> dict[str, Workload]:
    def ours(files: Files, name: str = "sqarrow", *flags: str) -> Entrant:
        return Entrant(name, sqarrow.imports(files, *flags), files)

    def duckdb(files: Files) -> Entrant:
        return Entrant("duckdb", tools.duckdb_imports(files), files)

    def parquet(database: Database, *targets: Target) -> Workload:
        files = Files(database)
        connectorx = Entrant("connectorx", tools.connectorx_imports(files), files)
        floor = Entrant("floor", tools.floor(database), Discarded())
        entrants = [ours(files), duckdb(files), connectorx, floor]
        return Workload(database, entrants, [*targets, MEMORY, Target("wall_seconds", None, of="floor")])

    def hdfs(database: Database) -> Workload:
        entrants = [ours(HdfsFiles(database)), ours(Files(database), "sqarrow local")]
        return Workload(database, entrants, [Target("wall_seconds", None, of="sqarrow local"), MEMORY])

    def export(database: Database) -> Workload:
        table = Table(database)
        entrants = [
            Entrant("sqarrow", sqarrow.exports(table), table),
            Entrant("spark", tools.spark_exports(table), table),
            Entrant("duckdb", tools.duckdb_exports(table), table),
        ]
        return Workload(database, entrants, [Target("wall_seconds", 0.5, of="spark"), MEMORY])

    def increment(name: str, files: Files, *, is_behind: bool = True) -> Entrant:
        command = sqarrow.imports(files, *increments.MERGE, *increments.FILE_SIZE)
        return Entrant(name, command, files, EarlierRun(command, before_the_change=is_behind))

    plain = Files(POSTGRES)
    tenfold = TenfoldFiles(POSTGRES)
    row_wise = Files(POSTGRES, query=ROW_WISE)
    q1 = Files(POSTGRES, query=Q1)
    text = Files(POSTGRES, "text")
    stamped = Files(POSTGRES, query=increments.ROWS, table=increments.TABLE)
    stamped_tenfold = Files(POSTGRES, query=increments.ROWS, table=increments.TENFOLD)
    merge = increment("sqarrow merge", stamped)
    resumable = ours(plain, "sqarrow full", "--resume")
    hive = HiveTable(POSTGRES)
    hbase = HbaseTable(POSTGRES)
    table = Table(POSTGRES)
    return {
        "pg-parquet": parquet(
            POSTGRES,
            Target("wall_seconds", 0.85, of="duckdb"),
            Target("cpu_seconds", 0.7, of="duckdb"),
            Target("output_mb", 1.1, of="duckdb"),
        ),
        "mysql-parquet": parquet(MARIADB, Target("wall_seconds", 0.75, of="connectorx")),
        "pg-hdfs": hdfs(POSTGRES),
        "mysql-hdfs": hdfs(MARIADB),
        "memory": Workload(
            POSTGRES,
            [ours(plain), ours(tenfold, "sqarrow x10", "--split-by", "l_orderkey")],
            [MEMORY, Target("peak_mb", 1.25, of="sqarrow", entrant="sqarrow x10")],
        ),
        "pg-transform": Workload(
            POSTGRES,
            [ours(row_wise), ours(plain, "sqarrow plain"), duckdb(row_wise)],
            [Target("wall_seconds", 1.15, of="sqarrow plain"), Target("wall_seconds", 1, of="duckdb")],
        ),
        "pg-q1": Workload(POSTGRES, [ours(q1), duckdb(q1)], [Target("wall_seconds", 1, of="duckdb")]),
        "pg-text": Workload(POSTGRES, [ours(text), duckdb(text)], [Target("wall_seconds", 0.75, of="duckdb")]),
        "pg-avro": Workload(
            POSTGRES,
            [ours(Files(POSTGRES, "avro")), ours(plain, "sqarrow parquet")],
            [Target("wall_seconds", 1.2, of="sqarrow parquet")],
        ),
        "ten-rows": Workload(
            POSTGRES,
            [ours(Files(POSTGRES, "text", table="ten_rows"))],
            [Target("wall_seconds", SQOOP_TEN_ROWS_SECONDS / 20)],
        ),
        "pg-increment": Workload(
            POSTGRES,
            [ours(stamped, "sqarrow full"), increment("sqarrow idle", stamped, is_behind=False), merge],
            [
                Target("wall_seconds", 0.1, of="sqarrow full", entrant="sqarrow idle"),
                Target("wall_seconds", 0.5, of="sqarrow full", entrant="sqarrow merge"),
            ],
            increments.TABLE,
        ),
        "merge-memory": Workload(
            POSTGRES,
            [merge, increment("sqarrow merge x10", stamped_tenfold)],
            # Flat, by the measure of the plain import.
            [Target("peak_mb", 1.25, of="sqarrow merge", entrant="sqarrow merge x10")],
            increments.TABLE,
        ),
        "pg-resume": Workload(
            POSTGRES,
            [resumable, replace(resumable, name="sqarrow resumed", earlier=KilledRun(resumable.command))],
            [Target("wall_seconds", 0.4, of="sqarrow full", entrant="sqarrow resumed")],
        ),
        "pg-hive": Workload(
            POSTGRES,
            [Entrant("sqarrow", sqarrow.imports_to_hive(hive), hive), ours(HdfsFiles(POSTGRES), "sqarrow hdfs")],
            [Target("wall_seconds", 1.25, of="sqarrow hdfs")],
        ),
        "pg-hbase": Workload(
            POSTGRES,
            [Entrant("sqarrow", sqarrow.imports_to_hbase(hbase), hbase, rows=hbase.ROWS)],
            [Target("rows_per_second", None)],
        ),
        "pg-export": export(POSTGRES),
        "mysql-export": export(MARIADB),
        "pg-export-direct": Workload(
            POSTGRES,
            [
                Entrant("sqarrow", sqarrow.exports(table, "--direct"), table),
                Entrant("duckdb", tools.duckdb_exports(table), table),
            ],
            [Target("wall_seconds", 0.85, of="duckdb"), MEMORY],
        ),
    }
