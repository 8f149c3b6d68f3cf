"""The results as Markdown and as JSON."""

import json
import math
import os
import platform
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import version

from race.databases import MARIADB, POSTGRES
from race.results import Record, Result, Verdict
from race.workloads import Metric

# Each metric's heading and decimal places.
METRICS: dict[Metric, tuple[str, int]] = {
    "wall_seconds": ("Wall s", 2),
    "cpu_seconds": ("Client CPU s", 2),
    "peak_mb": ("Peak MB", 0),
    "output_mb": ("Output MB", 1),
    "rows_per_second": ("Rows/s", 0),
}


def conditions(repeats: int) -> dict[str, str]:
    return {
        "repeats": str(repeats),
        "cores": f"{len(os.sched_getaffinity(0))} ({platform.machine()})",
        "PostgreSQL": POSTGRES.version(),
        "MariaDB": MARIADB.version(),
        **{package: version(package) for package in ("duckdb", "connectorx", "pyarrow", "pyspark")},
    }


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def record_cells(record: Record) -> list[str]:
    medians = record.medians
    figures = [f"{medians[key]:.{places}f}" if key in medians else "" for key, (_, places) in METRICS.items()]
    return [*figures, f"FAILED: {record.error.splitlines()[0]}" if record.error else "ok"]


def verdict_cells(verdict: Verdict) -> list[str]:
    target = verdict.target
    heading, places = METRICS[target.metric]
    figure = f"{heading}: {target.entrant}" + (f" / {target.of}" if target.of else "")
    limit = "" if target.at_most is None else f"{target.at_most:g}"
    if verdict.value is None:
        return [figure, "", limit, "not measured"]
    outcome = {True: "met", False: "MISSED", None: ""}[verdict.met]
    places = 2 if target.of else places
    # Against sqarrow, so that a near miss never reads as the target itself.
    rounded = math.floor if target.metric == "rows_per_second" else math.ceil
    return [figure, f"{rounded(verdict.value * 10**places) / 10**places:.{places}f}", limit, outcome]


def as_markdown(setting: dict[str, str], results: dict[str, Result]) -> str:
    medians = table(
        ["Workload", "Tool", *(heading for heading, _ in METRICS.values()), "Check"],
        (
            [name, tool, *record_cells(record)]
            for name, result in results.items()
            for tool, record in result.records.items()
        ),
    )
    targets = table(
        ["Workload", "Figure", "Measured", "At most", "Target"],
        ([name, *verdict_cells(verdict)] for name, result in results.items() for verdict in result.verdicts),
    )
    caption = "Medians; " + ", ".join(f"{key} {value}" for key, value in setting.items()) + "."
    return "\n\n".join([caption, medians, targets])


def as_json(setting: dict[str, str], results: dict[str, Result]) -> str:
    workloads = {name: asdict(result) for name, result in results.items()}
    return json.dumps({"conditions": setting, "workloads": workloads}, indent=2) + "\n"
