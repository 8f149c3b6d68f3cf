"""TPC-H SF1 lineitem: its definition, and its copies in the databases and in Parquet."""

import subprocess
import tempfile
from pathlib import Path

from race.databases import Database
from race.settings import CACHE, say

ROWS = 6_001_215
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
PRIMARY_KEY = "PRIMARY KEY (l_orderkey, l_linenumber)"
# For the tools that cannot split a table themselves.
HALVES = ["l_orderkey <= 3000000", "l_orderkey > 3000000"]
HALF_QUERIES = [f"SELECT * FROM lineitem WHERE {half}" for half in HALVES]
# The input of the exports: one file for each writer.
PARQUET = CACHE / "lineitem"
PARQUET_FILES = [PARQUET / f"lineitem.{part}.parquet" for part in (1, 2)]

GENERATE = ["--scale-factor=1", "--tables=lineitem", "--quiet"]


def ensure_tables(database: Database) -> None:
    """Makes lineitem and, on PostgreSQL, ten_rows and the view lineitem_x10."""
    database.create()
    if not database.has_table("lineitem"):
        say(f"loading lineitem into {database.jdbc_url}")
        load(database)
    if database.is_postgres and not database.has_table("ten_rows"):
        database.sql(
            f"CREATE OR REPLACE VIEW lineitem_x10 AS {' UNION ALL '.join(['SELECT * FROM lineitem'] * 10)};"
            f"CREATE TABLE ten_rows ({DEFINITION}, {PRIMARY_KEY});"
            "INSERT INTO ten_rows SELECT * FROM lineitem ORDER BY l_orderkey, l_linenumber LIMIT 10;"
            "ANALYZE ten_rows"
        )


def load(database: Database) -> None:
    # Under another name until it is whole, so that an interrupted load is done again.
    database.sql(f"DROP TABLE IF EXISTS loading; CREATE TABLE loading ({DEFINITION}, {PRIMARY_KEY})")
    if database.is_postgres:
        copy = "COPY loading FROM STDIN (FORMAT csv, HEADER)"
        analyse = "VACUUM (FREEZE, ANALYZE) loading"
    else:
        fields = "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"'"
        copy = f"LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE loading {fields} IGNORE 1 LINES"
        analyse = "ANALYZE TABLE loading"
    with subprocess.Popen(["tpchgen-cli", "csv", *GENERATE, "--stdout"], stdout=subprocess.PIPE) as generator:
        database.sql(copy, stdin=generator.stdout)
    rows = int(database.sql("SELECT count(*) FROM loading"))
    if rows != ROWS:
        raise SystemExit(f"error: loaded {rows} rows of lineitem, not {ROWS}")
    database.sql(analyse)
    database.sql("ALTER TABLE loading RENAME TO lineitem")


def warm(database: Database, table: str) -> None:
    """Reads the whole table, so that the first tool does not pay for the disk."""
    database.sql(f"SELECT max(l_tax) FROM {table}")


def ensure_parquet() -> None:
    if PARQUET.exists():
        return
    say("writing lineitem as Parquet")
    with tempfile.TemporaryDirectory(dir=CACHE) as staging:
        subprocess.run(["tpchgen-cli", "parquet", *GENERATE, "--parts=2", f"--output-dir={staging}"], check=True)
        Path(staging, "lineitem").rename(PARQUET)
