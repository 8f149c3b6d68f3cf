"""Outputs in HDFS, Hive and HBase. Each is fetched to local files, and checked as those."""

import os
import subprocess
from pathlib import Path
from urllib.error import HTTPError

from race import services
from race.checks import webhdfs
from race.checks.checksums import WrongOutput
from race.checks.outputs import Files
from race.settings import CACHE, OUTPUT


def ask(reader: Path, *arguments: str) -> str:
    environment = os.environ | {"HADOOP_USER_NAME": webhdfs.USER}
    done = subprocess.run(
        [reader, *arguments], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise WrongOutput(f"{reader.name} ended with status {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


class HdfsFiles(Files):
    # Sqoop writes Parquet only under a name of letters, digits and underscores.
    DIRECTORY = "/tmp/sqarrow_bench"

    @property
    def uri(self) -> str:
        return services.settings("hdfs")["TEST_HDFS_URL"] + self.DIRECTORY

    def clear(self) -> None:
        webhdfs.delete(self.DIRECTORY)
        super().clear()

    def check(self, stdout: str) -> int:
        try:
            webhdfs.download(self.DIRECTORY, OUTPUT)
        except HTTPError as error:
            raise WrongOutput(f"{self.uri} cannot be read: {error}") from error
        return super().check(stdout)


class HiveTable(HdfsFiles):
    """Hive says where the table is and what columns it has, and reads a row. DuckDB then reads them all."""

    NAME = "sqarrow_bench"
    DIRECTORY = f"/warehouse/external/{NAME}"

    @staticmethod
    def hive(statements: str) -> list[list[str]]:
        answer = ask(Path(services.settings("hive")["TEST_HIVE_BIN"], "hive"), "-S", "-e", statements)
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
        if [fields[0] for fields in description if fields[0].startswith("l_")] != list(self.source.columns):
            raise WrongOutput("Hive's columns are not the database's")
        if len(row) != len(self.source.columns) or "NULL" in row:
            raise WrongOutput(f"Hive reads the first row as {row}")
        return super().check(stdout)


class HbaseTable(Files):
    """Rows with a cell for each column outside the key. The query's columns start with the key's."""

    NAME = "sqarrow_bench"
    FAMILY = "f"
    KEY = ("l_orderkey", "l_linenumber")
    # Runs readers/HBaseRows.java.
    READER = CACHE / "hbase-rows"

    def clear(self) -> None:
        ask(self.READER, "drop", self.NAME)
        super().clear()

    def check(self, stdout: str) -> int:
        cells = [name for name in self.source.columns if name not in self.KEY]
        OUTPUT.mkdir()
        ask(self.READER, "csv", self.NAME, str(OUTPUT / "rows"), self.FAMILY, *cells)
        super().check(stdout)
        return 0
