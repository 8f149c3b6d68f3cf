"""What is raced, and the targets."""

from dataclasses import dataclass
from typing import Literal

from race import tools
from race.databases import MARIADB, POSTGRES, Database
from race.measure import Command
from race.outputs import Discarded, Files, HdfsFiles, Output, Table, TenfoldFiles
from race.queries import Q1, ROW_WISE
from race.tools import Sqarrow

Metric = Literal["wall_seconds", "cpu_seconds", "peak_mb", "output_mb"]


@dataclass(frozen=True)
class Entrant:
    # The tool's name, and after a space what sets this run of it apart.
    name: str
    command: Command
    output: Output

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

    plain = Files(POSTGRES)
    tenfold = TenfoldFiles(POSTGRES)
    row_wise = Files(POSTGRES, query=ROW_WISE)
    q1 = Files(POSTGRES, query=Q1)
    text = Files(POSTGRES, "text")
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
