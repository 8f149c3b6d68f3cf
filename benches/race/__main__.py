"""Races the chosen workloads, and reports after each, so that an interrupted race keeps what it has."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import duckdb

from race.report import chart, conditions, store, tables
from race.results import Result, judge
from race.settings import CACHE, OPTIONS, ROOT, SCALE, say
from race.turns import race
from race.workloads import CATALOGUE, imports
from race.workloads.model import Workload, tool_of

OUT: Path = OPTIONS.out or CACHE / "results"


def chosen() -> dict[str, Callable[[], Workload]]:
    if OPTIONS.connect:
        return {f"table {OPTIONS.table}": imports.own_table}
    if unknown := [name for name in OPTIONS.workloads if name not in CATALOGUE]:
        raise SystemExit(f"error: no workload is named '{unknown[0]}'; the names are: {', '.join(CATALOGUE)}")
    return {name: CATALOGUE[name] for name in OPTIONS.workloads or CATALOGUE}


def report(result: Result) -> None:
    order = {name: place for place, name in enumerate(CATALOGUE)}
    results = store.add(OUT / "results.json", result)
    results.sort(key=lambda each: (order.get(each.workload, len(order)), each.scale))
    (OUT / "results.md").write_text(tables.as_markdown(results))
    (OUT / "results.svg").write_text(chart.as_svg(results))


def main() -> int:
    workloads = chosen()
    OUT.mkdir(parents=True, exist_ok=True)
    if "sqarrow" in OPTIONS.tools and not (OPTIONS.bin or OPTIONS.load_only):
        subprocess.run(["cargo", "build", "--release", "--features", "odbc"], cwd=ROOT, check=True)
    results = []
    for name, build in workloads.items():
        workload = build()
        entrants = [entrant for entrant in workload.entrants if tool_of(entrant.name) in OPTIONS.tools]
        for entrant in entrants:
            entrant.output.expected()
        if OPTIONS.load_only or not entrants:
            continue
        workload.source.warm()
        records = race(name, entrants)
        verdicts = [judge(target, records) for target in workload.targets]
        results.append(Result(name, SCALE, workload.about, conditions.current(workload.source), records, verdicts))
        report(results[-1])
    if OPTIONS.load_only:
        return 0
    if not results:
        raise SystemExit("error: none of these tools takes part in these workloads")
    print(tables.as_markdown(results))
    say(f"results.json, results.md and results.svg are in {OUT}")
    ours = (record for result in results for name, record in result.records.items() if tool_of(name) == "sqarrow")
    return int(any(record.error for record in ours))


try:
    sys.exit(main())
except subprocess.CalledProcessError as error:
    sys.exit(f"error: {error.cmd[0]} ended with status {error.returncode}")
except duckdb.Error as error:
    sys.exit(f"error: DuckDB cannot take the database's checksums: {error}")
except KeyboardInterrupt:
    sys.exit(130)
