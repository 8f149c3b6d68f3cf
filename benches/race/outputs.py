"""Where a run's rows go, and how they are checked there."""

import os
import shutil
from dataclasses import dataclass
from typing import Protocol
from urllib.error import HTTPError

from race import checksums, lineitem, webhdfs
from race.checksums import Checksums, Format, WrongOutput
from race.databases import Database
from race.queries import PLAIN, Query
from race.settings import OUTPUT


class Output(Protocol):
    def clear(self) -> None:
        """Removes what a run left."""

    def check(self, stdout: str) -> int | None:
        """Raises WrongOutput unless the rows are the database's. Returns the size of the files, if there are any."""


@dataclass(frozen=True)
class Files:
    """A query over a table, as files in a local directory."""

    database: Database
    file_format: Format = "parquet"
    query: Query = PLAIN
    table: str = "lineitem"

    @property
    def uri(self) -> str:
        return f"file://{OUTPUT}"

    def clear(self) -> None:
        if OUTPUT.exists():
            shutil.rmtree(OUTPUT)

    def expected(self) -> Checksums:
        return checksums.of_source(self.database, self.table, self.query)

    def check(self, stdout: str) -> int:
        files = sorted(OUTPUT.glob("[!._]*"))
        actual = checksums.of_files(files, self.file_format, self.query)
        checksums.compare(actual, self.expected())
        return sum(file.stat().st_size for file in files)


@dataclass(frozen=True)
class TenfoldFiles(Files):
    table: str = "lineitem_x10"

    def expected(self) -> Checksums:
        # Checksums are sums, so the view itself need not be read.
        return {name: 10 * total for name, total in Files(self.database).expected().items()}


class HdfsFiles(Files):
    DIRECTORY = "/tmp/sqarrow-bench"

    @property
    def uri(self) -> str:
        return os.environ["TEST_HDFS_URL"] + self.DIRECTORY

    def clear(self) -> None:
        webhdfs.delete(self.DIRECTORY)
        super().clear()

    def check(self, stdout: str) -> int:
        try:
            webhdfs.download(self.DIRECTORY, OUTPUT)
        except HTTPError as error:
            raise WrongOutput(f"{self.uri} cannot be read: {error}") from error
        return super().check(stdout)


@dataclass(frozen=True)
class Table:
    """A copy of lineitem in a table with no index."""

    database: Database
    name: str = "exported"

    def clear(self) -> None:
        # Autovacuum would start in some runs and not in others.
        options = "WITH (autovacuum_enabled = false)" if self.database.is_postgres else ""
        self.database.sql(f"DROP TABLE IF EXISTS {self.name}")
        self.database.sql(f"CREATE TABLE {self.name} ({lineitem.DEFINITION}) {options}")
        if self.database.is_postgres:
            self.database.sql("CHECKPOINT")

    def check(self, stdout: str) -> None:
        actual = checksums.of_table(self.database, self.name, PLAIN)
        checksums.compare(actual, checksums.of_source(self.database, "lineitem", PLAIN))


class Discarded:
    """No rows are kept: the tool prints how many the server says it sent."""

    def clear(self) -> None:
        pass

    def check(self, stdout: str) -> None:
        checksums.compare({"rows": int(stdout)}, {"rows": lineitem.ROWS})
