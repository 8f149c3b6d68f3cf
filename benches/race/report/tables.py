"""The results as Markdown."""

import math
from collections.abc import Iterable, Iterator
from itertools import product

from race.results import Record, Result, Verdict
from race.workloads.model import GROWTH, Metric

# Each metric's heading and decimal places.
METRICS: dict[Metric, tuple[str, int]] = {
    "wall_seconds": ("Wall s", 2),
    "cpu_seconds": ("Client CPU s", 2),
    "peak_mb": ("Peak MB", 0),
    "output_mb": ("Output MB", 1),
    "rows_per_second": ("Rows/s", 0),
}


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def record_cells(record: Record) -> list[str]:
    medians = record.medians
    figures = [f"{medians[key]:.{places}f}" if key in medians else "" for key, (_, places) in METRICS.items()]
    return [str(len(record.runs)), *figures, record.error.splitlines()[0] if record.error else "ok"]


def verdict_cells(verdict: Verdict) -> list[str]:
    heading, places = METRICS[verdict.metric]
    figure = f"{heading}: {verdict.entrant}" + (f" / {verdict.of}" if verdict.of else "")
    limit = "" if verdict.at_most is None else f"{verdict.at_most:g}"
    if verdict.value is None:
        return [figure, "", limit, "not measured"]
    outcome = {True: "met", False: "**missed**", None: ""}[verdict.met]
    places = 3 if verdict.of else places
    # Against sqarrow, so that a near miss never reads as the target itself.
    rounded = math.floor if verdict.metric == "rows_per_second" else math.ceil
    return [figure, f"{rounded(verdict.value * 10**places) / 10**places:.{places}f}", limit, outcome]


def growth(result: Result, others: list[Result]) -> Iterator[Verdict]:
    """Against a race of the same workload at a tenth of the scale."""
    for smaller, (metric, limit) in product(others, GROWTH.items()):
        if smaller.workload == result.workload and math.isclose(10 * smaller.scale, result.scale):
            large, small = (each.records.get("sqarrow", Record()).medians.get(metric) for each in (result, smaller))
            if large and small:
                yield Verdict(metric, "sqarrow", f"sqarrow at scale {smaller.scale:g}", limit, large / small)


def conditions(results: list[Result]) -> Iterator[list[str]]:
    labels: dict[tuple[str, str], list[str]] = {}
    for result in results:
        for condition in result.conditions.items():
            labels.setdefault(condition, []).append(result.label)
    for (name, value), under_it in sorted(labels.items()):
        yield [name, value, "all" if len(under_it) == len(results) else ", ".join(under_it)]


def as_markdown(results: list[Result]) -> str:
    targets = (
        [result.label, *verdict_cells(verdict)]
        for result in results
        for verdict in [*result.verdicts, *growth(result, results)]
    )
    medians = (
        [result.label, name, *record_cells(record)] for result in results for name, record in result.records.items()
    )
    sections = {
        "Targets": table(["Workload", "Figure", "Measured", "At most", "Target"], targets),
        "Medians": table(["Workload", "Tool", "Runs", *(heading for heading, _ in METRICS.values()), "Check"], medians),
        "Workloads": table(["Workload", "What it is"], ([result.label, result.about] for result in results)),
        "Conditions": table(["Condition", "Value", "Workloads"], conditions(results)),
    }
    return "\n".join(f"## {title}\n\n{text}\n" for title, text in sections.items())
