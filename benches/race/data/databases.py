"""A PostgreSQL or MySQL database, reached through its own command-line client."""

import os
import re
import subprocess
from dataclasses import dataclass, field, replace
from functools import cache
from typing import IO, Literal, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from race import services
from race.settings import SCALE

Scheme = Literal["postgresql", "mysql"]
SCHEMES: dict[str, Scheme] = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
}
PORTS = {"postgresql": 5432, "mysql": 3306}
# Each scale has a database of its own.
NAME = "sqarrow_bench" + ("" if SCALE == 1 else f"_{SCALE:g}".replace(".", "_"))


@dataclass(frozen=True)
class Database:
    scheme: Scheme
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    name: str
    # JDBC's, as in a URL. The tools that are not on JDBC get only PostgreSQL's sslmode.
    parameters: str = field(default="", repr=False)
    # If the tools must go through a relay.
    relay_port: int | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        url = urlsplit(text.removeprefix("jdbc:"))
        if url.scheme not in SCHEMES or not url.hostname or not url.path[1:]:
            raise SystemExit("error: the URL must be postgresql://HOST[:PORT]/DATABASE, or the same with mysql://")
        scheme = SCHEMES[url.scheme]
        user, password, name = (unquote(part or "") for part in (url.username, url.password, url.path[1:]))
        return cls(scheme, url.hostname, url.port or PORTS[scheme], user, password, name, url.query)

    @property
    def is_postgres(self) -> bool:
        return self.scheme == "postgresql"

    @property
    def location(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.relay_port or self.port}/{quote(self.name)}"

    @property
    def ssl_mode(self) -> str:
        return dict(parse_qsl(self.parameters)).get("sslmode", "prefer")

    @property
    def url(self) -> str:
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}"
        tls = f"?sslmode={self.ssl_mode}" if self.is_postgres and self.ssl_mode != "prefer" else ""
        return f"{self.scheme}://{login}@{self.location}{tls}"

    def jdbc_url(self, *parameters: str) -> str:
        query = "&".join(filter(None, [self.parameters, *parameters]))
        return f"jdbc:{self.scheme}://{self.location}" + (f"?{query}" if query else "")

    def identifier(self, name: str) -> str:
        mark = '"' if self.is_postgres else "`"
        return mark + name.replace(mark, 2 * mark) + mark

    def literal(self, text: str) -> str:
        return "'" + (text if self.is_postgres else text.replace("\\", "\\\\")).replace("'", "''") + "'"

    def client(self, *statements: str, sends_files: bool = False) -> list[str]:
        """The command that runs them in one session, and stops at an error. It needs `client_environment`."""
        if self.is_postgres:
            client = ["psql", "-XqAtw", "-F", "\t", "-v", "ON_ERROR_STOP=1"]
            client += ["-h", self.host, "-p", str(self.port), "-U", self.user, self.name]
            return client + [word for statement in statements for word in ("-c", statement)]
        client = ["mariadb", "--no-defaults", "-BNr", "--protocol=tcp", f"--local-infile={int(sends_files)}"]
        return [*client, "-h", self.host, "-P", str(self.port), "-u", self.user, self.name, "-e", ";".join(statements)]

    @property
    def client_environment(self) -> dict[str, str]:
        passwords = {"PGPASSWORD": self.password, "MYSQL_PWD": self.password}
        return passwords | {"PGOPTIONS": "-c client_min_messages=warning", "PGSSLMODE": self.ssl_mode}

    def sql(self, *statements: str, stdin: IO[bytes] | None = None) -> str:
        """The answer has a line for each row, and tabs between its fields."""
        client = self.client(*statements, sends_files=bool(stdin))
        answer = subprocess.check_output(client, stdin=stdin, env=os.environ | self.client_environment, text=True)
        return answer.removesuffix("\n")

    def version(self) -> str:
        release = self.sql("SHOW server_version" if self.is_postgres else "SELECT version()")
        product = "PostgreSQL" if self.is_postgres else "MariaDB" if "MariaDB" in release else "MySQL"
        return f"{product} {re.split('[ -]', release)[0]}"

    def has_table(self, table: str) -> bool:
        schema = "public" if self.is_postgres else self.name
        where = f"table_schema = '{schema}' AND table_name = '{table}'"
        return bool(self.sql(f"SELECT 1 FROM information_schema.tables WHERE {where}"))


@cache
def postgres() -> Database:
    server = Database.parse(services.settings("bench_postgres")["BENCH_POSTGRES_URL"] + "/postgres")
    if not server.sql(f"SELECT 1 FROM pg_database WHERE datname = '{NAME}'"):
        server.sql(f"CREATE DATABASE {NAME}")
    return replace(server, name=NAME)


@cache
def mariadb() -> Database:
    server = Database.parse(services.settings("mariadb")["TEST_MYSQL_URL"] + "/mysql")
    server.sql(f"CREATE DATABASE IF NOT EXISTS {NAME}")
    return replace(server, name=NAME)
