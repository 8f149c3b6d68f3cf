"""The command line. Its usage text is in benches/run."""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from race import increments, lineitem, report, tools
from race.databases import MARIADB, POSTGRES
from race.results import Result, race
from race.settings import CACHE, ROOT, say
from race.workloads import Workload, catalogue

RELEASE_BINARY = ROOT / os.environ["CARGO_TARGET_DIR"] / "release" / "sqarrow"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", usage="see benches/run --help", add_help=False)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--tools", type=lambda names: names.split(","), default=tools.NAMES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--bin", type=lambda path: Path(path).absolute())
    parser.add_argument("--json", type=Path, default=CACHE / "results.json")
    arguments = parser.parse_intermixed_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.bin and not (arguments.bin.is_file() and os.access(arguments.bin, os.X_OK)):
        parser.error(f"{arguments.bin} is not a program")
    return arguments


def choose(workloads: dict[str, Workload], names: list[str], tool_names: list[str]) -> dict[str, Workload]:
    for kind, given, known in (("workload", names, list(workloads)), ("tool", tool_names, tools.NAMES)):
        if unknown := [name for name in given if name not in known]:
            raise SystemExit(f"error: no {kind} is named '{unknown[0]}'; the names are: {', '.join(known)}")
    chosen = {}
    for name in names or workloads:
        if entrants := [entrant for entrant in workloads[name].entrants if entrant.tool in tool_names]:
            chosen[name] = replace(workloads[name], entrants=entrants)
    if not chosen:
        raise SystemExit("error: none of these tools takes part in these workloads")
    return chosen


def main() -> int:
    arguments = parse_arguments()
    sqarrow = tools.Sqarrow(arguments.bin or RELEASE_BINARY)
    workloads = choose(catalogue(sqarrow), arguments.workloads, arguments.tools)
    if "sqarrow" in arguments.tools and not arguments.bin:
        subprocess.run(["cargo", "build", "--release", "--workspace"], cwd=ROOT, check=True)
    for database in (POSTGRES, MARIADB):
        lineitem.ensure_tables(database)
    lineitem.ensure_parquet()
    if any(workload.table == increments.TABLE for workload in workloads.values()):
        increments.ensure_tables()

    conditions = report.conditions(arguments.repeats)
    results: dict[str, Result] = {}
    for name, workload in workloads.items():
        results[name] = race(name, workload, arguments.repeats)
        # After each workload, so that an interrupted race keeps what it has.
        arguments.json.write_text(report.as_json(conditions, results))
    print(report.as_markdown(conditions, results))
    say(f"the figures of every run are in {arguments.json}")
    return int(any(record.error for result in results.values() for record in result.records.values()))


try:
    sys.exit(main())
except subprocess.CalledProcessError as error:
    sys.exit(f"error: {error.cmd[0]} ended with status {error.returncode}")
except KeyboardInterrupt:
    sys.exit(130)
