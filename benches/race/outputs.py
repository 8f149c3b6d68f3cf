"""Where a run's rows go, and how they are checked there."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.error import HTTPError

from race import checksums, lineitem, webhdfs
from race.checksums import Checksums, Format, WrongOutput
from race.databases import Database
from race.queries import PLAIN, Query
from race.settings import HBASE_ROWS, OUTPUT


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


def ask(reader: Path, *arguments: str) -> str:
    environment = os.environ | {"HADOOP_USER_NAME": webhdfs.USER}
    done = subprocess.run(
        [reader, *arguments], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise WrongOutput(f"{reader.name} ended with status {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


class HiveTable(HdfsFiles):
    """Hive says where the table is and what columns it has, and reads a row. DuckDB then reads them all."""

    NAME = "sqarrow_bench"
    DIRECTORY = f"/warehouse/external/{NAME}"

    @staticmethod
    def hive(statements: str) -> list[list[str]]:
        answer = ask(Path(os.environ["TEST_HIVE_BIN"], "hive"), "-S", "-e", statements)
        return [[field.strip() for field in line.split("\t")] for line in answer.splitlines()]

    def clear(self) -> None:
        # Hive takes seconds to start.
        if webhdfs.exists(self.DIRECTORY):
            self.hive(f"DROP TABLE IF EXISTS {self.NAME}")
        super().clear()

    def check(self, stdout: str) -> int:
        *description, row = self.hive(f"DESCRIBE FORMATTED {self.NAME}; SELECT * FROM {self.NAME} LIMIT 1")
        if ["Location:", self.uri] not in (fields[:2] for fields in description):
            raise WrongOutput(f"Hive does not have the table at {self.uri}")
        if [fields[0] for fields in description if fields[0].startswith("l_")] != list(self.query.columns):
            raise WrongOutput("Hive's columns are not the database's")
        if len(row) != len(self.query.columns) or "NULL" in row:
            raise WrongOutput(f"Hive reads the first row as {row}")
        return super().check(stdout)


@dataclass(frozen=True)
class HbaseTable:
    """The first orders of lineitem, with a cell for each column outside the key."""

    database: Database

    NAME = "sqarrow_bench"
    FAMILY = "f"
    KEY = ("l_orderkey", "l_linenumber")
    WHERE = "l_orderkey <= 200000"
    ROWS = 200_364

    def clear(self) -> None:
        ask(HBASE_ROWS, "drop", self.NAME)
        Files(self.database).clear()

    def check(self, stdout: str) -> None:
        cells = [name for name in PLAIN.columns if name not in self.KEY]
        OUTPUT.mkdir()
        ask(HBASE_ROWS, "csv", self.NAME, str(OUTPUT / "rows"), self.FAMILY, *cells)
        query = Query(f"{PLAIN.sql} WHERE {self.WHERE}", {name: PLAIN.columns[name] for name in [*self.KEY, *cells]})
        Files(self.database, "text", query).check(stdout)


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
