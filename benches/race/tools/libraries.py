"""The peers that are driven from Python: DuckDB, ConnectorX and the floor."""

import json
import sys

from race import duck
from race.checks.outputs import Files, Table
from race.data.source import Source
from race.measure import Command
from race.settings import CONNECTIONS, OUTPUT, PEERS

DUCKDB_FORMATS = {"parquet": "FORMAT parquet, COMPRESSION snappy", "text": "FORMAT csv, HEADER false"}


def peer(script: str, **job: object) -> Command:
    files = {"job.json": json.dumps(job | {"connections": CONNECTIONS})}
    return Command([sys.executable, str(PEERS / script)], {}, files)


def duckdb(attach: str, statements: list[str], threads: int, directories: list[str]) -> Command:
    # Statements side by side bring a thread each. One more would only spin, and take a core from the server.
    setup = f"{duck.SETTINGS} SET threads = {1 if len(statements) > 1 else threads}; {attach}"
    return peer("with_duckdb.py", setup=setup, statements=statements, directories=directories)


def duckdb_copies(files: Files, source: Source, directory: str) -> list[str]:
    options = DUCKDB_FORMATS[files.file_format]
    table = ".".join(map(duck.identifier, filter(None, ["db", source.schema, source.table])))
    if source.database.is_postgres:
        return [f"COPY ({files.query.over(table)}) TO {duck.literal(directory)} ({options}, PER_THREAD_OUTPUT)"]
    # Its MySQL scan uses one connection, so each range gets a statement of its own.
    selects = (f"SELECT * FROM {source.sql_name} WHERE {condition}" for condition in source.key_ranges)
    return [
        f"COPY (FROM {duck.passed_on(source.database, select)}) TO {duck.literal(f'{directory}/{number}')} ({options})"
        for number, select in enumerate(selects)
    ]


def duckdb_imports(files: Files) -> Command:
    tables = {f"{OUTPUT}{path}": source for path, source in files.tables.items()}
    copies = [copy for directory, source in tables.items() for copy in duckdb_copies(files, source, directory)]
    return duckdb(duck.attach(files.source.database), copies, files.source.connections, list(tables))


def duckdb_exports(table: Table) -> Command:
    # One INSERT uses one connection, so each file gets its own.
    files = sorted(table.parquet.iterdir())
    inserts = [f"INSERT INTO db.{table.name} FROM read_parquet({duck.literal(file)})" for file in files]
    return duckdb(duck.attach(table.original.database, read_only=False), inserts, 1, [])


def connectorx_imports(files: Files) -> Command:
    # It has no engine, so the database computes any transform.
    queries = {
        f"{OUTPUT}{path}": [f"{files.query.over(source.sql_name)} WHERE {condition}" for condition in source.key_ranges]
        for path, source in files.tables.items()
    }
    return peer("with_connectorx.py", url=files.source.database.url, queries=queries, to=files.file_format)


def floor(source: Source, *, is_mixed: bool = False) -> Command:
    queries = [f"SELECT * FROM {source.sql_name} WHERE {condition}" for condition in source.cheapest_ranges]
    return peer("floor.py", url=source.database.url, queries=queries, is_mixed=is_mixed)
