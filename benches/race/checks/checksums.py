"""Row counts and order-free checksums, of a query in a database and of files."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import duckdb

from race import duck
from race.data.queries import Query
from race.data.source import JSON, OPAQUE, PADDED, Columns, Source
from race.settings import CACHE, say

Format = Literal["parquet", "avro", "text", "mysqldump"]
CSV_DIALECTS = {"text": "quote = '\"', escape = '\"'", "mysqldump": "quote = '''', escape = '\\'"}
Checksums = dict[str, int]

# Of the caller's own table, which may have changed by the next race.
THIS_RACE: dict[str, Checksums] = {}


class WrongOutput(Exception):
    """A tool ended well, but did not do the job."""


def comparable(value: str, stored: str, wanted: str) -> str:
    """SQL for a value in the form in which it is hashed."""
    if wanted == OPAQUE:
        return f"{value} IS NULL"
    if wanted in (PADDED, JSON):
        return f"{'rtrim' if wanted == PADDED else 'json'}(CAST({value} AS VARCHAR))"
    # Sqoop's Parquet holds these as milliseconds.
    if stored == "BIGINT" and wanted in ("DATE", "TIMESTAMP"):
        value = f"epoch_ms({value})"
    # DuckDB leaves an Avro decimal as its unscaled bytes. In lineitem all have two places, and none is negative.
    if stored == "BLOB" and wanted.startswith("DECIMAL"):
        value = f"CAST('0x' || hex({value}) AS BIGINT) * 0.01"
    return f"CAST({value} AS {wanted})"


def compute(setup: str, relation: str, columns: Columns, *, by_column: bool) -> Checksums:
    """Columns go by position, since Sqoop changes names."""
    with duckdb.connect() as connection:
        connection.execute(f"{duck.SETTINGS} SET TimeZone = 'UTC'; {setup}")
        stored = connection.execute(f"DESCRIBE FROM {relation}").fetchall()
        if len(stored) != len(columns):
            raise WrongOutput(f"{len(stored)} columns, where the database has {len(columns)}")
        values = [
            comparable(duck.identifier(name), stored_type, wanted)
            for (name, stored_type, *_), wanted in zip(stored, columns.values(), strict=True)
        ]
        hashed = {"whole rows": ", ".join(values)}
        if by_column:
            hashed |= {f"column {name}": value for name, value in zip(columns, values, strict=True)}
        sums = ", ".join(f"coalesce(sum(hash({value})), 0)" for value in hashed.values())
        (totals,) = connection.execute(f"SELECT count(*), {sums} FROM {relation}").fetchall()
    return dict(zip(["rows", *hashed], totals, strict=True))


def remembered(what: str, key: object, take: Callable[[], Checksums], *, on_disk: bool = True) -> Checksums:
    digest = hashlib.sha256(repr((duckdb.__version__, what, key)).encode()).hexdigest()[:16]
    file = CACHE / f"checksums-{digest}.json"
    if on_disk and file.exists():
        return dict(json.loads(file.read_text()))
    if digest not in THIS_RACE:
        say(f"taking checksums of {what}")
        THIS_RACE[digest] = take()
        if on_disk:
            file.write_text(json.dumps(THIS_RACE[digest]))
    return THIS_RACE[digest]


def of_source(source: Source, query: Query, then: Query | None = None) -> Checksums:
    """The database evaluates the query. DuckDB hashes its answer, or what `then` makes of that."""
    database, columns = source.database, query.columns or source.columns

    def sent(name: str, sql_type: str) -> str:
        if sql_type == OPAQUE:
            return f"CASE WHEN {name} IS NULL THEN NULL ELSE 1 END AS {name}"
        # A numeric of no declared scale would reach DuckDB as a double.
        return f"CAST({name} AS {sql_type}) AS {name}" if database.is_postgres and "DECIMAL" in sql_type else name

    values = ", ".join(sent(database.identifier(name), sql_type) for name, sql_type in columns.items())
    relation = duck.passed_on(database, f"SELECT {values} FROM ({query.over(source.sql_name)}) AS answer")
    if then:
        relation = f"({then.over(relation)})"
    return remembered(
        f"{source.table} in {database.scheme}",
        (database, relation, columns),
        lambda: compute(duck.attach(database), relation, columns, by_column=True),
        on_disk=source.is_fixed,
    )


def of_files(files: list[Path], file_format: Format, columns: Columns, *, by_column: bool) -> Checksums:
    paths = f"[{', '.join(map(duck.literal, files))}]"
    relation = f"read_{file_format}({paths})"
    if dialect := CSV_DIALECTS.get(file_format):
        types = ", ".join(f"{name}: '{sql_type}'" for name, sql_type in columns.items())
        relation = f"read_csv({paths}, auto_detect = false, header = false, {dialect}, columns = {{{types}}})"
    try:
        return compute(duck.load("avro") if file_format == "avro" else "", relation, columns, by_column=by_column)
    except duckdb.Error as error:
        raise WrongOutput(f"the files cannot be read: {error}") from error


def compare(actual: Checksums, expected: Checksums) -> None:
    if actual["rows"] != expected["rows"]:
        raise WrongOutput(f"{actual['rows']} rows, where the database has {expected['rows']}")
    if wrong := [name for name in actual if actual[name] != expected[name]]:
        raise WrongOutput(f"checksums differ from the database's: {', '.join(wrong)}")


def check_files(files: list[Path], file_format: Format, columns: Columns, expected: Checksums) -> None:
    if not files:
        raise WrongOutput("no files were written")
    # The hash of whole rows finds any fault. Those of the columns would double the cost, and only say where it is.
    if not of_files(files, file_format, columns, by_column=False).items() <= expected.items():
        compare(of_files(files, file_format, columns, by_column=True), expected)
