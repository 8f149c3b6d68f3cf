"""A copy of lineitem that changes, and the target as the run before left it."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from race import lineitem
from race.checksums import WrongOutput
from race.databases import POSTGRES
from race.measure import Command, measure
from race.queries import PLAIN, Query
from race.settings import CACHE, OUTPUT, say

TABLE = "stamped"
TENFOLD = "stamped_x10"
ROWS = Query(PLAIN.sql, PLAIN.columns | {"l_modified": "TIMESTAMP"})

MERGE = ["--incremental", "lastmodified", "--check-column", "l_modified", "--merge-key", "l_orderkey,l_linenumber"]
FILE_SIZE = ["--max-file-size", "20MB"]
LEAST_FILES = 10

NEWEST_HUNDREDTH = "l_orderkey > 5940000"
FIRST_STAMP = "TIMESTAMP '2020-01-01' + l_orderkey * INTERVAL '1 second'"


def ensure_tables() -> None:
    """Makes the table and its tenfold view. Outputs are compared with the changed rows, so it leaves those."""
    if not POSTGRES.has_table(TABLE):
        say(f"copying lineitem to {TABLE}")
        # The copies differ in the key's second part, so that the indexes serve the view too.
        columns = ", ".join(ROWS.columns)
        copies = (columns.replace("l_linenumber", f"l_linenumber + {10 * copy} AS l_linenumber") for copy in range(10))
        # One transaction. Autovacuum would start in some runs and not in others.
        POSTGRES.sql(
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
    updated = POSTGRES.sql(
        f"WITH updated AS (UPDATE {TABLE}"
        f" SET l_quantity = l_quantity {sign} 1, l_modified = l_modified {sign} INTERVAL '365 days'"
        f" WHERE {NEWEST_HUNDREDTH} AND l_modified {is_due} {FIRST_STAMP} RETURNING 1) SELECT count(*) FROM updated"
    )
    if int(updated):
        POSTGRES.sql(f"VACUUM (FREEZE, ANALYZE) {TABLE}")


@dataclass
class EarlierRun:
    """The command's first run. It is made once and not timed, and every timed run goes on from it."""

    command: Command
    before_the_change: bool

    @cached_property
    def kept(self) -> tempfile.TemporaryDirectory[str]:
        set_changed(not self.before_the_change)
        try:
            say(f"the first run, which does not count, took {measure(self.command).wall_seconds:.2f} s")
        finally:
            set_changed(True)
        files = len(list(OUTPUT.glob("[!._]*")))
        if files < LEAST_FILES:
            raise WrongOutput(f"the first run wrote {files} files, and the target is for {LEAST_FILES} or more")
        directory = tempfile.TemporaryDirectory(dir=CACHE)
        OUTPUT.rename(Path(directory.name, "target"))
        return directory

    def restore(self) -> None:
        # Links will do, since a published file is never written to.
        shutil.copytree(Path(self.kept.name, "target"), OUTPUT, copy_function=os.link)
