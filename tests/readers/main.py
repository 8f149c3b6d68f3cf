"""Serves the readers that start quickly. Spark has a program of its own."""

import csv
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
from avro_files import read_avro
from parquet_files import read_parquet
from protocol import serve
from spelling import spell
from webhdfs import hdfs_call, hdfs_download


def read_csv(path: str) -> dict[str, Any]:
    with open(path, newline="", encoding="utf-8") as stream:
        names, *rows = csv.reader(stream, strict=True)
    return {"names": names, "types": [], "rows": rows}


def crc32(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())


def duckdb_query(sql: str) -> list[list[str]]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        return [[spell(value) for value in row] for row in connection.execute(sql).fetchall()]


def sqlite_script(path: str, sql: str) -> None:
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {sql}")


def sqlite_query(path: str, sql: str) -> list[list[str]]:
    with closing(sqlite3.connect(path)) as connection:
        return [[spell(value) for value in row] for row in connection.execute(sql)]


if __name__ == "__main__":
    serve(read_parquet, read_avro, read_csv, crc32, duckdb_query, sqlite_script, sqlite_query, hdfs_call, hdfs_download)
