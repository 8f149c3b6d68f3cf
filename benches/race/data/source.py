"""A table to import, and its division among the connections of a tool that cannot divide it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from race.data.databases import Database
from race.settings import CONNECTIONS

# Names, with the types in which their values are compared: DuckDB's, or one of the three below.
Columns = dict[str, str]
# Wider than the tables' decimals, so that a wrong digit past the scale is not rounded away.
EXACT = "DECIMAL(18,6)"
# Text that may differ in trailing spaces; text that may differ in the spaces between tokens.
PADDED, JSON = "padded", "json"
# A type that each tool spells in its own way. Only its NULLs are compared.
OPAQUE = "opaque"


def compared(definitions: dict[str, str]) -> Columns:
    special = {"DECIMAL": EXACT, "JSONB": JSON}
    return {name: special.get(sql_type.split("(")[0], sql_type) for name, sql_type in definitions.items()}


def between(expression: str, cuts: list[str]) -> list[str]:
    """Conditions that share out all the values."""
    if not cuts:
        return ["1 = 1"]
    middle = [f"{expression} >= {low} AND {expression} < {high}" for low, high in pairwise(cuts)]
    return [f"{expression} < {cuts[0]}", *middle, f"{expression} >= {cuts[-1]}"]


@dataclass(frozen=True)
class Source:
    database: Database
    table: str
    columns: Columns
    # What the peers split by. Without it, every tool has one connection.
    key: str | None
    schema: str | None = None
    # One of the benchmark's own, which never change, so that their checksums can be kept.
    is_fixed: bool = True

    @property
    def sql_name(self) -> str:
        return ".".join(map(self.database.identifier, filter(None, [self.schema, self.table])))

    @property
    def connections(self) -> int:
        return CONNECTIONS if self.key else 1

    @cached_property
    def key_ranges(self) -> list[str]:
        """Equal widths of an integer, as Sqoop, Spark and ConnectorX would cut them; else equal numbers of rows."""
        if not self.key or self.connections == 1:
            return between("", [])
        key, sql = self.database.identifier(self.key), self.database.sql
        shares = range(1, self.connections)
        rows = f"FROM {self.sql_name} WHERE {key} IS NOT NULL"
        if not sql(f"SELECT 1 {rows} LIMIT 1"):
            return between("", [])
        if "INT" in self.columns[self.key]:
            low, high = map(int, sql(f"SELECT min({key}), max({key}) {rows}").split())
            cuts = [str(low + (high - low) * share // self.connections) for share in shares]
        else:
            step = int(sql(f"SELECT count(*) {rows}")) // self.connections
            values = (sql(f"SELECT {key} {rows} ORDER BY 1 LIMIT 1 OFFSET {step * share}") for share in shares)
            cuts = [self.database.literal(value) for value in values]
        first, *others = between(key, cuts)
        # The test for NULL can cost the range its index.
        if sql(f"SELECT 1 FROM {self.sql_name} WHERE {key} IS NULL LIMIT 1"):
            first = f"({first} OR {key} IS NULL)"
        return [first, *others]

    @cached_property
    def cheapest_ranges(self) -> list[str]:
        """Ranges of pages, where there are any."""
        if self.database.is_postgres:
            size = f"pg_relation_size({self.database.literal(self.sql_name)}) / current_setting('block_size')::int"
            if pages := int(self.database.sql(f"SELECT {size}")):
                shares = range(1, self.connections)
                return between("ctid", [f"'({pages * share // self.connections},0)'" for share in shares])
        return self.key_ranges

    def warm(self) -> None:
        """Reads the whole table, so that the first tool does not pay for the disk."""
        last = self.database.identifier(list(self.columns)[-1])
        self.database.sql(f"SELECT count(*) FROM {self.sql_name} WHERE concat({last}) <> ''")
