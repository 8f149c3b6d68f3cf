"""The floor of an export: the server's own client, with text files that are ready for it."""

from dataclasses import replace

from race.checks.outputs import Table
from race.data import lineitem
from race.measure import Command
from race.tools.libraries import peer

TEMPORARY = "incoming"


def sessions(table: Table, *scripts: list[str]) -> Command:
    database = table.original.database
    commands = [database.client(*statements, sends_files=True) for statements in scripts]
    return replace(peer("with_clients.py", commands=commands), environment=database.client_environment)


def loads(table: Table, target: str) -> list[str]:
    """A statement for each file."""
    database = table.original.database
    files = [database.literal(str(file)) for file in sorted(lineitem.as_text(table.parquet).iterdir())]
    if database.is_postgres:
        return [f"\\copy {target} FROM {file} (DELIMITER '|')" for file in files]
    return [f"LOAD DATA LOCAL INFILE {file} INTO TABLE {target} FIELDS TERMINATED BY '|'" for file in files]


def exports(table: Table) -> Command:
    return sessions(table, *([load] for load in loads(table, table.name)))


def assignments(template: str) -> str:
    return ", ".join(template.format(name) for name in lineitem.COLUMNS if name not in lineitem.UNIQUE)


def update(table: Table) -> str:
    same_key = " AND ".join(f"t.{name} = s.{name}" for name in lineitem.UNIQUE)
    if table.original.database.is_postgres:
        return f"UPDATE {table.name} t SET {assignments('{0} = s.{0}')} FROM {TEMPORARY} s WHERE {same_key}"
    return f"UPDATE {table.name} t JOIN {TEMPORARY} s ON {same_key} SET {assignments('t.{0} = s.{0}')}"


def upsert(table: Table) -> str:
    insert = f"INSERT INTO {table.name} SELECT * FROM {TEMPORARY}"
    if table.original.database.is_postgres:
        return f"{insert} ON CONFLICT ({', '.join(lineitem.UNIQUE)}) DO UPDATE SET {assignments('{0} = excluded.{0}')}"
    return f"{insert} ON DUPLICATE KEY UPDATE {assignments('{0} = VALUES({0})')}"


def through_temporary_table(table: Table, statement: str) -> Command:
    """On one connection, since no other sees that table."""
    create = f"CREATE TEMPORARY TABLE {TEMPORARY} ({lineitem.DEFINITION})"
    return sessions(table, [create, *loads(table, TEMPORARY), statement])
