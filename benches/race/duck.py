"""DuckDB's set-up, for when it races and for when it checks."""

import sysconfig
from pathlib import Path

from race.data.databases import Database
from race.settings import CACHE


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


SETTINGS = (
    "SET autoinstall_known_extensions = false; SET enable_progress_bar = false;"
    f"SET preserve_insertion_order = false; SET temp_directory = {literal(CACHE / 'duckdb-temp')};"
)


def load(extension: str) -> str:
    """Loads an extension from its Python package. DuckDB still checks its signature."""
    package = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{extension}")
    (file,) = package.glob("extensions/*/*.duckdb_extension")
    return f"LOAD {literal(file)};"


def dialect(database: Database) -> str:
    return "postgres" if database.is_postgres else "mysql"


def attach(database: Database, *, read_only: bool = True) -> str:
    kind = dialect(database)
    numbers = "" if database.is_postgres else "SET GLOBAL mysql_tinyint1_as_boolean = false;"
    options = f"TYPE {kind}, READ_ONLY {read_only}"
    return f"{load(f'{kind}_scanner')} {numbers} ATTACH {literal(database.url)} AS db ({options});"


def passed_on(database: Database, select: str) -> str:
    """A relation whose rows the attached database computes."""
    return f"{dialect(database)}_query('db', {literal(select)})"
