"""Exports of lineitem to a table with no index."""

from race.checks.outputs import Table
from race.data import lineitem
from race.data.databases import Database
from race.tools import libraries, spark, sqarrow, sqoop
from race.workloads.model import MEMORY, NO_SLOWER, Entrant, Workload, wall

INPUT = "lineitem from Parquet, or for Sqoop from text, to a table with no index"


def race(about: str, table: Table, *, is_direct: bool) -> Workload:
    if is_direct:
        commands = {"sqarrow": sqarrow.exports(table, "--direct"), "sqoop direct": sqoop.exports(table, "--direct")}
    else:
        commands = {"sqarrow": sqarrow.exports(table), "spark": spark.exports(table)}
        commands["sqoop"] = sqoop.exports(table, "--batch")
    # DuckDB has one way into each: COPY for PostgreSQL, and INSERT for MySQL.
    if is_direct == table.original.database.is_postgres:
        commands["duckdb"] = libraries.duckdb_exports(table)
    entrants = [Entrant(name, command, table) for name, command in commands.items()]
    halved = [] if is_direct else [wall(0.5, "spark")]
    return Workload(about, table.original, entrants, [NO_SLOWER, *halved, MEMORY])


def by_statements(database: Database) -> Workload:
    return race(f"{INPUT}, by INSERT.", Table(lineitem.in_database(database)), is_direct=False)


def direct(database: Database) -> Workload:
    loader = "COPY" if database.is_postgres else "LOAD DATA"
    return race(f"{INPUT}, by {loader}.", Table(lineitem.in_database(database)), is_direct=True)
