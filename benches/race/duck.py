"""DuckDB's set-up, for when it races and for when it checks."""

import sysconfig
from pathlib import Path

from race.databases import Database
from race.settings import CACHE


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


SETTINGS = (
    "SET autoinstall_known_extensions = false; SET enable_progress_bar = false; SET threads = 2;"
    f"SET preserve_insertion_order = false; SET temp_directory = {literal(CACHE / 'duckdb-temp')};"
)


def load(extension: str) -> str:
    """Loads an extension from its Python package. DuckDB still checks its signature."""
    package = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{extension}")
    (file,) = package.glob("extensions/*/*.duckdb_extension")
    return f"LOAD {literal(file)};"


def dialect(database: Database) -> str:
    return "postgres" if database.is_postgres else "mysql"


def attach(database: Database) -> str:
    kind = dialect(database)
    return f"{load(f'{kind}_scanner')} ATTACH {literal(database.url)} AS db (TYPE {kind});"
