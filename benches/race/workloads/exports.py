"""Exports of lineitem: inserts into a table with no index, and updates and upserts by a primary key."""

from dataclasses import dataclass, replace

from race.checks.outputs import Table
from race.data import lineitem
from race.data.databases import Database
from race.settings import OPTIONS, scaled
from race.tools import libraries, loader, spark, sqarrow, sqoop
from race.workloads.model import GROWTH, MEMORY, NO_SLOWER, Entrant, Target, Workload, wall

INPUT = "lineitem from Parquet, or for Sqoop from text, to a table with no index"
# There are about as many rows up to this key.
MILLION = scaled(1_000_000)
TENTH = "sqarrow tenth"
FLAT = [MEMORY, Target("peak_mb", GROWTH["peak_mb"], TENTH)]


def sizes(table: Table) -> dict[str, Table]:
    """sqarrow's job, and the same with a tenth of the rows, to show how its memory grows."""
    return {"sqarrow": table, TENTH: replace(table, greatest_key=(table.greatest_key or lineitem.GREATEST_KEY) // 10)}


def ours(table: Table, *flags: str) -> list[Entrant]:
    return [Entrant(name, sqarrow.exports(rows, *flags), rows) for name, rows in sizes(table).items()]


def by_default(database: Database) -> Workload:
    table = Table(lineitem.in_database(database))
    entrants = [*ours(table), Entrant("sqoop direct", sqoop.exports(table, "--direct"), table)]
    # DuckDB has one way into each: COPY for PostgreSQL, and INSERT for MySQL.
    if database.is_postgres:
        entrants.append(Entrant("duckdb", libraries.duckdb_exports(table), table))
        about, target = f"{INPUT}, by COPY.", wall(0.8, "duckdb")
    else:
        entrants.append(Entrant("floor", loader.exports(table), table))
        about, target = f"{INPUT}, by LOAD DATA. The floor is the server's client with ready text.", wall(1.1, "floor")
    return Workload(about, table.original, entrants, [target, NO_SLOWER, *FLAT])


def by_statements(database: Database) -> Workload:
    table = Table(lineitem.in_database(database))
    commands = {"spark": spark.exports(table), "sqoop": sqoop.exports(table, "--batch")}
    targets = [wall(0.25 if database.is_postgres else 0.5, "spark"), NO_SLOWER, *FLAT]
    if not database.is_postgres:
        commands["duckdb"] = libraries.duckdb_exports(table)
    # Of the peers, only Sqoop commits as it goes.
    if "sqoop" in OPTIONS.tools:
        name, rows = "sqarrow committing", sqoop.ROWS_IN_A_STATEMENT * sqoop.STATEMENTS_IN_A_COMMIT
        commands[name] = sqarrow.exports(table, "--no-direct", "--commit-every", str(rows))
        targets.append(wall(1, "sqoop", name))
    entrants = [*ours(table, "--no-direct"), *(Entrant(name, command, table) for name, command in commands.items())]
    return Workload(f"{INPUT}, by prepared INSERTs.", table.original, entrants, targets)


def stale(name: str, sql_type: str) -> str:
    """SQL for a value of the same size as the column's, which outside the key is another."""
    if name in lineitem.UNIQUE:
        return name
    if "CHAR" in sql_type:
        return f"reverse(lower({name}))"
    return f"{name} + INTERVAL '1' DAY" if sql_type == "DATE" else f"{name} + 1"


@dataclass(frozen=True)
class StaleRows:
    """The table with a primary key and other values, so that it ends as a copy only if every record is applied."""

    table: Table
    lacks_half: bool

    def restore(self) -> None:
        database, name = self.table.original.database, self.table.name
        values = ", ".join(stale(*column) for column in lineitem.COLUMNS.items())
        rows = self.table.rows + (f" AND {lineitem.KEY} % 2 = 0" if self.lacks_half else "")
        settle = [f"VACUUM (FREEZE, ANALYZE) {name}", "CHECKPOINT"]
        database.sql(
            f"ALTER TABLE {name} ADD {lineitem.PRIMARY_KEY}",
            f"INSERT INTO {name} SELECT {values} {rows} ORDER BY {', '.join(lineitem.UNIQUE)}",
            *(settle if database.is_postgres else [f"ANALYZE TABLE {name}"]),
        )


def by_key(database: Database, *, is_upsert: bool) -> Workload:
    table = Table(lineitem.in_database(database), MILLION)
    flags = ["--update-key", ",".join(lineitem.UNIQUE), *(["--update-mode", "allowinsert"] if is_upsert else [])]
    floor = loader.through_temporary_table(table, loader.upsert(table) if is_upsert else loader.update(table))
    jobs = [(name, sqarrow.exports(rows, *flags), rows) for name, rows in sizes(table).items()]
    entrants = [
        Entrant(name, command, rows, StaleRows(rows, lacks_half=is_upsert))
        for name, command, rows in [*jobs, ("floor", floor, table)]
    ]
    about = (
        f"A sixth of lineitem from Parquet, to a table that has {'half' if is_upsert else 'all'} of its primary keys."
        " The floor is the server's client on one connection: ready text into a temporary table, and one statement."
    )
    return Workload(about, table.original, entrants, [wall(1.3, "floor"), *FLAT])
