"""Row counts and order-free checksums, of a query in a database and of files."""

import hashlib
import json
from pathlib import Path
from typing import Literal

import duckdb

from race import duck
from race.databases import Database
from race.queries import Query
from race.settings import CACHE, say

Format = Literal["parquet", "avro", "text"]
Checksums = dict[str, int]


class WrongOutput(Exception):
    """A tool ended well, but did not do the job."""


def summing_sql(relation: str, columns: dict[str, str]) -> str:
    typed = ", ".join(f"CAST({name} AS {sql_type}) AS {name}" for name, sql_type in columns.items())
    # The hash of whole rows catches values that are all there, but in the wrong rows.
    sums = ", ".join(f"coalesce(sum(hash({names})), 0)" for names in [*columns, ", ".join(columns)])
    return f"SELECT count(*), {sums} FROM (SELECT {typed} FROM {relation})"


def compute(setup: str, relation: str, columns: dict[str, str]) -> Checksums:
    with duckdb.connect() as connection:
        connection.execute(duck.SETTINGS + setup)
        (sums,) = connection.execute(summing_sql(relation, columns)).fetchall()
    return dict(zip(["rows", *columns, "whole rows"], sums, strict=True))


def of_table(database: Database, table: str, query: Query) -> Checksums:
    """The database evaluates the query; DuckDB only hashes its answer."""
    select = query.over(table)
    if database.is_postgres:
        # A numeric of no declared scale would reach DuckDB as a double.
        columns = (
            f"CAST({name} AS {sql_type}) AS {name}" if sql_type.startswith("DECIMAL") else name
            for name, sql_type in query.columns.items()
        )
        select = f"SELECT {', '.join(columns)} FROM ({select}) AS answer"
    relation = f"{duck.dialect(database)}_query('db', {duck.literal(select)})"
    return compute(duck.attach(database), relation, query.columns)


def of_source(database: Database, table: str, query: Query) -> Checksums:
    """As `of_table`, for a table that never changes: the answer is kept between races."""
    key = repr((duckdb.__version__, database, summing_sql(query.over(table), query.columns)))
    file = CACHE / f"checksums-{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    if not file.exists():
        say(f"taking checksums of {table} in {database.jdbc_url}")
        file.write_text(json.dumps(of_table(database, table, query)))
    return dict(json.loads(file.read_text()))


def of_files(files: list[Path], file_format: Format, query: Query) -> Checksums:
    if not files:
        raise WrongOutput("no files were written")
    paths = f"[{', '.join(map(duck.literal, files))}]"
    setup = duck.load("avro") if file_format == "avro" else ""
    if file_format == "text":
        types = ", ".join(f"{name}: '{sql_type}'" for name, sql_type in query.columns.items())
        relation = f"read_csv({paths}, auto_detect = false, header = false, columns = {{{types}}})"
    elif file_format == "avro":
        # DuckDB leaves an Avro decimal as its unscaled bytes. In lineitem all have two places, and none is negative.
        decimals = (name for name, sql_type in query.columns.items() if sql_type.startswith("DECIMAL"))
        decoded = ", ".join(f"CAST('0x' || hex({name}) AS BIGINT) * 0.01 AS {name}" for name in decimals)
        relation = f"(SELECT * REPLACE ({decoded}) FROM read_avro({paths}))"
    else:
        relation = f"read_parquet({paths})"
    try:
        return compute(setup, relation, query.columns)
    except duckdb.Error as error:
        raise WrongOutput(f"the files cannot be read: {error}") from error


def compare(actual: Checksums, expected: Checksums) -> None:
    if actual["rows"] != expected["rows"]:
        raise WrongOutput(f"{actual['rows']} rows, where the database has {expected['rows']}")
    if wrong := [name for name in expected if actual[name] != expected[name]]:
        raise WrongOutput(f"checksums differ from the database's: {', '.join(wrong)}")
