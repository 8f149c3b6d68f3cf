"""TPC-H's lineitem: its definition, and its copies in the databases and in files."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import duckdb

from race import duck
from race.data.databases import Database
from race.data.source import Source, between, compared
from race.settings import CACHE, CONNECTIONS, SCALE, say, scaled

# VARCHAR where TPC-H has CHAR(n), since tools disagree on whether the padding is part of the value.
COLUMNS = {
    "l_orderkey": "BIGINT",
    "l_partkey": "BIGINT",
    "l_suppkey": "BIGINT",
    "l_linenumber": "INTEGER",
    "l_quantity": "DECIMAL(15,2)",
    "l_extendedprice": "DECIMAL(15,2)",
    "l_discount": "DECIMAL(15,2)",
    "l_tax": "DECIMAL(15,2)",
    "l_returnflag": "CHAR(1)",
    "l_linestatus": "CHAR(1)",
    "l_shipdate": "DATE",
    "l_commitdate": "DATE",
    "l_receiptdate": "DATE",
    "l_shipinstruct": "VARCHAR(25)",
    "l_shipmode": "VARCHAR(10)",
    "l_comment": "VARCHAR(44)",
}
DEFINITION = ", ".join(f"{name} {sql_type} NOT NULL" for name, sql_type in COLUMNS.items())
UNIQUE = ("l_orderkey", "l_linenumber")
PRIMARY_KEY = f"PRIMARY KEY ({', '.join(UNIQUE)})"
KEY = "l_orderkey"
# There are about as many rows.
GREATEST_KEY = scaled(6_000_000)
# The table, its index, and a run's output.
DISK_BYTES = scaled(2_000_000_000)


def generator(file_format: str, scale: float, *flags: str) -> list[str]:
    return ["tpchgen-cli", file_format, f"--scale-factor={scale:g}", "--tables=lineitem", "--quiet", *flags]


def like(database: Database, table: str) -> Source:
    return Source(database, table, compared(COLUMNS), KEY)


@cache
def in_database(database: Database) -> Source:
    if not database.has_table("lineitem"):
        say(f"loading lineitem into {database.jdbc_url()}")
        load(database)
    return like(database, "lineitem")


def load(database: Database) -> None:
    if shutil.disk_usage(CACHE).free < DISK_BYTES:
        raise SystemExit(f"error: lineitem at scale {SCALE:g} needs {DISK_BYTES / 1e9:g} GB of free disk")
    # Under another name until it is whole, so that an interrupted load is done again.
    database.sql("DROP TABLE IF EXISTS loading")
    if database.is_postgres:
        # Frozen rows need not be written a second time by the vacuum.
        copy = f"CREATE TABLE loading ({DEFINITION}); COPY loading FROM STDIN (FORMAT csv, HEADER, FREEZE);"
        copy += f"ALTER TABLE loading ADD CONSTRAINT lineitem_key {PRIMARY_KEY}"
        analyse = "VACUUM (FREEZE, ANALYZE) loading"
    else:
        fields = "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"'"
        copy = f"CREATE TABLE loading ({DEFINITION}, {PRIMARY_KEY});"
        copy += f"LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE loading {fields} IGNORE 1 LINES"
        analyse = "ANALYZE TABLE loading"
    with subprocess.Popen(generator("csv", SCALE, "--stdout"), stdout=subprocess.PIPE) as rows:
        database.sql(copy, stdin=rows.stdout)
    if rows.returncode:
        raise subprocess.CalledProcessError(rows.returncode, rows.args)
    database.sql(analyse)
    database.sql("ALTER TABLE loading RENAME TO lineitem")


def as_parquet(scale: float = SCALE) -> Path:
    """A directory with one file for each connection."""
    directory = CACHE / f"lineitem-{scale:g}-in-{CONNECTIONS}-parquet"
    if not directory.exists():
        say("writing lineitem as Parquet")
        with tempfile.TemporaryDirectory(dir=CACHE) as staging:
            subprocess.run(generator("parquet", scale, f"--parts={CONNECTIONS}", f"--output-dir={staging}"), check=True)
            Path(staging, "lineitem").rename(directory)
    return directory


def derived(name: str, selects: dict[str, str], options: str) -> Path:
    """A directory in which DuckDB has written each select's rows, in their order, to the file of that name."""
    directory = CACHE / name
    if not directory.exists():
        say(f"writing {name}")
        with tempfile.TemporaryDirectory(dir=CACHE) as staging, duckdb.connect() as connection:
            written = Path(staging, "lineitem")
            written.mkdir()
            connection.execute(f"{duck.SETTINGS} SET preserve_insertion_order = true")
            for file, select in selects.items():
                connection.execute(f"COPY ({select}) TO {duck.literal(written / file)} ({options})")
            written.rename(directory)
    return directory


def first_as_parquet(greatest_key: int) -> Path:
    """The rows up to a key, with a range of the keys in each connection's file."""
    rows = f"FROM read_parquet({duck.literal(as_parquet() / '*')}) WHERE {KEY} <= {greatest_key}"
    ranges = between(KEY, [str(greatest_key * share // CONNECTIONS) for share in range(1, CONNECTIONS)])
    selects = {f"lineitem.{part}.parquet": f"{rows} AND {keys}" for part, keys in enumerate(ranges, 1)}
    name = f"lineitem-{SCALE:g}-to-{greatest_key}-in-{CONNECTIONS}-parquet"
    return derived(name, selects, "FORMAT parquet, COMPRESSION snappy")


def as_text(parquet: Path) -> Path:
    """The same files with bars between their fields, which no value holds."""
    selects = {file.stem: f"FROM read_parquet({duck.literal(file)})" for file in parquet.iterdir()}
    return derived(parquet.name.replace("parquet", "text"), selects, "FORMAT csv, DELIMITER '|', HEADER false")
