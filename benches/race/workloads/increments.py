"""Increments, of a copy of lineitem that changes."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from race.checks import checksums
from race.checks.checksums import Checksums, WrongOutput
from race.checks.outputs import Files
from race.data import lineitem
from race.data.databases import postgres
from race.data.queries import PLAIN, Query
from race.data.source import Source, compared
from race.measure import Command, measure
from race.settings import BINARY, CACHE, OUTPUT, SCALE, say, scaled
from race.tools import sqarrow
from race.workloads.imports import ours
from race.workloads.model import GROWTH, Entrant, Target, Workload, wall

TABLE = "stamped"
TENFOLD = "stamped_x10"
COLUMNS = compared(lineitem.COLUMNS) | {"l_modified": "TIMESTAMP"}

MERGE = ["--incremental", "lastmodified", "--check-column", "l_modified", "--merge-key", "l_orderkey,l_linenumber"]
FILE_SIZE = ["--max-file-size", f"{scaled(20 << 10)}K"]
LEAST_FILES = 10 if SCALE >= 1 else 1

NEWEST_HUNDREDTH = f"l_orderkey > {lineitem.GREATEST_KEY * 99 // 100}"
FIRST_STAMP = "TIMESTAMP '2020-01-01' + l_orderkey * INTERVAL '1 second'"


def ensure_tables() -> None:
    """Makes the table and its tenfold view. Outputs are compared with the changed rows, so it leaves those."""
    lineitem.in_database(postgres())
    if not postgres().has_table(TABLE):
        say(f"copying lineitem to {TABLE}")
        # The copies differ in the key's second part, so that the indexes serve the view too.
        columns = ", ".join(COLUMNS)
        copies = (columns.replace("l_linenumber", f"l_linenumber + {10 * copy} AS l_linenumber") for copy in range(10))
        # One transaction. Autovacuum would start in some runs and not in others.
        postgres().sql(
            f"CREATE TABLE {TABLE} ({lineitem.DEFINITION}, l_modified TIMESTAMP NOT NULL)"
            " WITH (autovacuum_enabled = false);"
            f"INSERT INTO {TABLE} SELECT *, {FIRST_STAMP} FROM lineitem;"
            f"ALTER TABLE {TABLE} ADD {lineitem.PRIMARY_KEY};"
            f"CREATE INDEX ON {TABLE} (l_modified);"
            f"CREATE VIEW {TENFOLD} AS {' UNION ALL '.join(f'SELECT {copy} FROM {TABLE}' for copy in copies)}"
        )
    set_changed(True)


def set_changed(changed: bool) -> None:
    """Changes the rows of the newest 1% of the keys, or takes that back."""
    sign, is_due = ("+", "=") if changed else ("-", "<>")
    updated = postgres().sql(
        f"WITH updated AS (UPDATE {TABLE}"
        f" SET l_quantity = l_quantity {sign} 1, l_modified = l_modified {sign} INTERVAL '365 days'"
        f" WHERE {NEWEST_HUNDREDTH} AND l_modified {is_due} {FIRST_STAMP} RETURNING 1) SELECT count(*) FROM updated"
    )
    if int(updated):
        postgres().sql(f"VACUUM (FREEZE, ANALYZE) {TABLE}")


@dataclass(frozen=True)
class EarlierRun:
    """The command's first run, which every timed run goes on from. It is kept until the binary changes."""

    command: Command
    before_the_change: bool

    def make(self) -> None:
        shutil.rmtree(self.kept.parent, ignore_errors=True)
        set_changed(not self.before_the_change)
        try:
            say(f"the first run, which does not count, took {measure(self.command).wall_seconds:.2f} s")
        finally:
            set_changed(True)
        files = len(list(OUTPUT.glob("[!._]*")))
        if files < LEAST_FILES:
            raise WrongOutput(f"the first run wrote {files} files, and the target is for {LEAST_FILES} or more")
        self.kept.parent.mkdir()
        OUTPUT.rename(self.kept)

    @cached_property
    def kept(self) -> Path:
        job = hashlib.sha256(repr((self.command.arguments[1:], self.before_the_change)).encode())
        with BINARY.open("rb") as binary:
            build = hashlib.file_digest(binary, "sha256")
        return CACHE / f"first-run-{job.hexdigest()[:16]}" / build.hexdigest()[:16]

    def restore(self) -> None:
        if not self.kept.exists():
            self.make()
        # Links will do, since a published file is never written to.
        shutil.copytree(self.kept, OUTPUT, copy_function=os.link)


class TenCopies(Files):
    def expected(self) -> Checksums:
        # Several times as quick as fetching the view's rows.
        copies = Query("SELECT t.* REPLACE (l_linenumber + 10 * range AS l_linenumber) FROM {source} t, range(10)")
        return checksums.of_source(rows_of(TABLE).source, PLAIN, copies)


def rows_of(table: str) -> Files:
    return (TenCopies if table == TENFOLD else Files)(Source(postgres(), table, COLUMNS, lineitem.KEY))


def increment(name: str, table: str = TABLE, *, is_behind: bool = True) -> Entrant:
    command = sqarrow.imports(rows_of(table), *MERGE, *FILE_SIZE)
    return Entrant(name, command, rows_of(table), EarlierRun(command, before_the_change=is_behind))


def against_full() -> Workload:
    ensure_tables()
    full = ours(rows_of(TABLE), "sqarrow full")
    idle, merge = increment("sqarrow idle", is_behind=False), increment("sqarrow merge")
    targets = [wall(0.1, full.name, idle.name), wall(0.5, full.name, merge.name)]
    about = "A full import, an increment with nothing new, and a merge of the newest 1%."
    return Workload(about, rows_of(TABLE).source, [full, idle, merge], targets)


def merge_memory() -> Workload:
    ensure_tables()
    once, tenfold = increment("sqarrow merge"), increment("sqarrow merge x10 view", TENFOLD)
    target = Target("peak_mb", GROWTH["peak_mb"], once.name, tenfold.name)
    about = "A merge of the newest 1%, of a table and of a view with ten times its rows."
    return Workload(about, rows_of(TABLE).source, [once, tenfold], [target])
