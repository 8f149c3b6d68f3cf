"""The caller's own table, described by its catalog. It is only ever read."""

import os
from dataclasses import replace

from race.data.databases import Database
from race.data.source import OPAQUE, PADDED, Source
from race.settings import OPTIONS, say

# The types whose values every tool should agree on, by their names in information_schema.
COMPARED_AS = {
    **dict.fromkeys(["tinyint", "smallint", "mediumint", "int", "integer", "bigint"], "HUGEINT"),
    **dict.fromkeys(["character varying", "varchar", "text", "tinytext", "mediumtext", "longtext"], "VARCHAR"),
    **dict.fromkeys(["character", "char"], PADDED),
    **dict.fromkeys(["bytea", "varbinary", "blob", "mediumblob", "longblob"], "BLOB"),
    **dict.fromkeys(["timestamp without time zone", "timestamp with time zone", "datetime"], "TIMESTAMP"),
    **dict.fromkeys(["double precision", "double"], "DOUBLE"),
    "real": "FLOAT",
    "boolean": "BOOLEAN",
    "date": "DATE",
}


def compared_as(data_type: str, precision: str, scale: str) -> str:
    if data_type in ("numeric", "decimal") and precision.isdigit() and int(scale) <= int(precision) <= 38:
        return f"DECIMAL(38,{scale})"
    return COMPARED_AS.get(data_type, OPAQUE)


def first_of_primary_key(source: Source, where: str) -> str:
    if not source.database.is_postgres:
        keys = f"information_schema.key_column_usage WHERE {where} AND constraint_name = 'PRIMARY'"
        return source.database.sql(f"SELECT column_name FROM {keys} AND ordinal_position = 1")
    # There, information_schema hides keys from an account that can only read.
    return source.database.sql(
        "SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]"
        f" WHERE indisprimary AND indrelid = {source.database.literal(source.sql_name)}::regclass"
    )


def table() -> Source:
    database = Database.parse(OPTIONS.connect)
    database = replace(database, user=OPTIONS.username, password=os.environ.get("SQARROW_PASSWORD", database.password))
    schema, _, name = OPTIONS.table.rpartition(".")
    if database.is_postgres:
        schema = schema or database.sql("SELECT current_schema()")
    elif schema:
        database, schema = replace(database, name=schema), ""
    where = f"table_schema = {database.literal(schema or database.name)} AND table_name = {database.literal(name)}"
    described = database.sql(
        "SELECT column_name, data_type, numeric_precision, numeric_scale FROM information_schema.columns"
        f" WHERE {where} ORDER BY ordinal_position"
    )
    columns = {column: compared_as(*rest) for column, *rest in (line.split("\t") for line in described.splitlines())}
    if not columns:
        raise SystemExit(f"error: {database.user} sees no table {OPTIONS.table} in {database.name}")
    if OPTIONS.split_by and OPTIONS.split_by not in columns:
        raise SystemExit(f"error: --split-by must be one of the columns: {', '.join(columns)}")
    source = Source(database, name, columns, None, schema or None, is_fixed=False)
    key = OPTIONS.split_by or first_of_primary_key(source, where)
    if not key:
        say("there is no primary key and no --split-by, so each tool has one connection")
    return replace(source, key=key or None)
