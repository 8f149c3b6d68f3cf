"""Outputs on local disk, in a table, and nowhere."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from race.checks import checksums
from race.checks.checksums import Checksums, Format, WrongOutput
from race.data import lineitem
from race.data.queries import PLAIN, Query
from race.data.source import Source
from race.settings import OUTPUT


class Output(Protocol):
    def clear(self) -> None:
        """Removes what a run left."""

    def expected(self) -> Checksums:
        """What the database has. It is costly only the first time."""

    def check(self, stdout: str) -> int | None:
        """Raises WrongOutput unless the rows are the database's. Returns the size of the files, if there are any."""


@dataclass(frozen=True)
class Files:
    """A query over a table, as files in a local directory."""

    source: Source
    file_format: Format = "parquet"
    query: Query = PLAIN

    @property
    def uri(self) -> str:
        return f"file://{OUTPUT}"

    @property
    def tables(self) -> dict[str, Source]:
        """What is read, by the path under the directory that it goes to."""
        return {"": self.source}

    def written(self) -> list[Path]:
        return sorted(OUTPUT.glob("[!._]*"))

    def clear(self) -> None:
        if OUTPUT.exists():
            shutil.rmtree(OUTPUT)

    def expected(self) -> Checksums:
        return checksums.of_source(self.source, self.query)

    def check(self, stdout: str) -> int:
        files = self.written()
        checksums.check_files(files, self.file_format, self.query.columns or self.source.columns, self.expected())
        return sum(file.stat().st_size for file in files)


class TenfoldFiles(Files):
    def expected(self) -> Checksums:
        # Checksums are sums, so the view itself need not be read.
        once = Files(lineitem.in_database(self.source.database))
        return {name: 10 * total for name, total in once.expected().items()}


@dataclass(frozen=True)
class GeneratedFiles(Files):
    """lineitem from a server that generates it. It is compared with what another generator makes."""

    scale: float = 1

    def expected(self) -> Checksums:
        files = sorted(lineitem.as_parquet(self.scale).iterdir())
        return checksums.remembered(
            f"lineitem at scale {self.scale:g}",
            self.source.columns,
            lambda: checksums.of_files(files, "parquet", self.source.columns, by_column=True),
        )


@dataclass(frozen=True)
class Warehouse(Files):
    """Every table of a schema, each in a directory of its own. Together they have the rows of `whole`."""

    parts: tuple[Source, ...] = ()
    whole: Query = PLAIN

    @property
    def tables(self) -> dict[str, Source]:
        return {f"/{part.table}": part for part in self.parts}

    def written(self) -> list[Path]:
        files = sorted(OUTPUT.glob("[!._]*/[!._]*"))
        if {file.parent.name for file in files} != {part.table for part in self.parts}:
            raise WrongOutput("the directories are not those of the tables")
        return files

    def expected(self) -> Checksums:
        return checksums.of_source(self.source, self.whole)


@dataclass(frozen=True)
class Table:
    """A copy of lineitem, or of its first rows, in a table that starts with no index."""

    original: Source
    # None for all the rows.
    greatest_key: int | None = None
    name: str = "exported"

    @property
    def rows(self) -> str:
        """Those that it must end with, as the FROM and WHERE of a query."""
        return f"FROM {self.original.table} WHERE {lineitem.KEY} <= {self.greatest_key or lineitem.GREATEST_KEY}"

    @property
    def parquet(self) -> Path:
        """The same rows, as the files that are exported."""
        return lineitem.first_as_parquet(self.greatest_key) if self.greatest_key else lineitem.as_parquet()

    def clear(self) -> None:
        database = self.original.database
        # Autovacuum would start in some runs and not in others.
        options = "WITH (autovacuum_enabled = false)" if database.is_postgres else ""
        database.sql(f"DROP TABLE IF EXISTS {self.name}")
        database.sql(f"CREATE TABLE {self.name} ({lineitem.DEFINITION}) {options}")
        if database.is_postgres:
            database.sql("CHECKPOINT")

    def checksums(self, table: str, *setup: str) -> Checksums:
        """By the server, which is several times as quick as fetching the rows."""
        sql = self.original.database.sql
        if self.original.database.is_postgres:
            sums = f"SELECT count(*), coalesce(sum(hash_record_extended(t, 0)), 0) FROM {table} t"
            rows, total = sql(*setup, sums).split()
        else:
            rows, _, total = sql(*setup, f"SELECT count(*) FROM {table}; CHECKSUM TABLE {table}").split()
        return {"rows": int(rows), "whole rows": int(total)}

    def expected(self) -> Checksums:
        database, table = self.original.database, self.original.table
        setup = []
        if self.greatest_key:
            # MySQL takes a checksum only of a whole table.
            table = f"{table}_to_{self.greatest_key}"
            setup = [f"CREATE TEMPORARY TABLE {table} AS SELECT * {self.rows}"]
        what = f"{table} by {database.version()}"
        return checksums.remembered(what, database, lambda: self.checksums(table, *setup))

    def check(self, stdout: str) -> None:
        checksums.compare(self.checksums(self.name), self.expected())


class Discarded(Files):
    """No rows are kept: the tool prints how many the server says it sent."""

    def check(self, stdout: str) -> int:
        checksums.compare({"rows": int(stdout)}, self.expected())
        return 0


@dataclass(frozen=True)
class Plan(Files):
    """No rows move: sqarrow prints how it would split them."""

    splits: int = 1

    def check(self, stdout: str) -> int:
        if not re.search(rf"^Splits: {self.splits}\b", stdout.replace(",", ""), re.MULTILINE):
            raise WrongOutput(f"the plan does not have {self.splits} splits")
        return 0
