"""The two servers, reached through their own command-line clients."""

import os
import re
import subprocess
from dataclasses import dataclass, field, replace
from typing import IO, Literal, Self
from urllib.parse import urlsplit

NAME = "sqarrow_bench"


@dataclass(frozen=True)
class Database:
    scheme: Literal["postgresql", "mysql"]
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    name: str = NAME

    @classmethod
    def from_environment(cls, scheme: Literal["postgresql", "mysql"], variable: str) -> Self:
        url = urlsplit(os.environ[variable])
        if not (url.hostname and url.port and url.username and url.password):
            raise SystemExit(f"error: {variable} needs a user, a password, a host and a port")
        return cls(scheme, url.hostname, url.port, url.username, url.password)

    @property
    def is_postgres(self) -> bool:
        return self.scheme == "postgresql"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.user}:{self.password}@{self.host}:{self.port}/{self.name}"

    @property
    def jdbc_url(self) -> str:
        return f"jdbc:{self.scheme}://{self.host}:{self.port}/{self.name}"

    def sql(self, statement: str, stdin: IO[bytes] | None = None) -> str:
        if self.is_postgres:
            client = ["psql", "-XqAt", "-h", self.host, "-p", str(self.port), "-U", self.user, self.name, "-c"]
        else:
            client = ["mariadb", "--no-defaults", "-BN", "--local-infile", "-h", self.host, "-P", str(self.port)]
            client += ["-u", self.user, self.name, "-e"]
        secrets = {"PGPASSWORD": self.password, "MYSQL_PWD": self.password}
        quiet = {"PGOPTIONS": "-c client_min_messages=warning"}
        environment = os.environ | secrets | quiet
        return subprocess.check_output([*client, statement], stdin=stdin, env=environment, text=True).strip()

    def create(self) -> None:
        """Creates the database, unless it is there."""
        if not self.is_postgres:
            replace(self, name="mysql").sql(f"CREATE DATABASE IF NOT EXISTS {self.name}")
            return
        server = replace(self, name="postgres")
        if not server.sql(f"SELECT 1 FROM pg_database WHERE datname = '{self.name}'"):
            server.sql(f"CREATE DATABASE {self.name}")

    def version(self) -> str:
        release = self.sql("SHOW server_version" if self.is_postgres else "SELECT version()")
        return re.split("[ -]", release)[0]

    def has_table(self, table: str) -> bool:
        schema = "public" if self.is_postgres else self.name
        where = f"table_schema = '{schema}' AND table_name = '{table}'"
        return bool(self.sql(f"SELECT 1 FROM information_schema.tables WHERE {where}"))


POSTGRES = Database.from_environment("postgresql", "BENCH_POSTGRES_URL")
MARIADB = Database.from_environment("mysql", "TEST_MYSQL_URL")
