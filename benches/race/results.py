"""Runs a workload's entrants in turns, and judges the medians."""

import statistics
from dataclasses import dataclass, field

from race import lineitem
from race.checksums import WrongOutput
from race.measure import ToolFailed, measure
from race.settings import say
from race.workloads import Entrant, Metric, Target, Workload

Figures = dict[Metric, float]


@dataclass
class Record:
    """One entrant's runs. After an error it has no medians, since a wrong answer's speed means nothing."""

    runs: list[Figures] = field(default_factory=list)
    medians: Figures = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Verdict:
    target: Target
    # None if an entrant failed or was left out.
    value: float | None
    met: bool | None


@dataclass(frozen=True)
class Result:
    records: dict[str, Record]
    verdicts: list[Verdict]


def run_once(entrant: Entrant) -> Figures:
    entrant.output.clear()
    if entrant.earlier:
        entrant.earlier.restore()
    usage = measure(entrant.command)
    size = entrant.output.check(usage.stdout)
    # Not reached after a failure, so that the output can be looked at.
    entrant.output.clear()
    figures: Figures = {
        "wall_seconds": usage.wall_seconds,
        "cpu_seconds": usage.cpu_seconds,
        "peak_mb": usage.peak_bytes / 1e6,
    }
    if size is not None:
        figures["output_mb"] = size / 1e6
    if entrant.rows is not None:
        figures["rows_per_second"] = entrant.rows / usage.wall_seconds
    return figures


def judge(target: Target, records: dict[str, Record]) -> Verdict:
    def median(name: str) -> float | None:
        return records.get(name, Record()).medians.get(target.metric)

    figure, unit = median(target.entrant), median(target.of) if target.of else 1.0
    if figure is None or unit is None:
        return Verdict(target, None, None)
    value = figure / unit
    return Verdict(target, value, None if target.at_most is None else value <= target.at_most)


def race(name: str, workload: Workload, repeats: int) -> Result:
    entrants = workload.entrants
    records = {entrant.name: Record() for entrant in entrants}
    lineitem.warm(workload.database, workload.table)
    for repeat in range(repeats):
        # Each round starts with the next entrant, so that none is always first.
        first = repeat % len(entrants)
        for entrant in entrants[first:] + entrants[:first]:
            record = records[entrant.name]
            if record.error:
                continue
            try:
                record.runs.append(run_once(entrant))
                outcome = f"{record.runs[-1]['wall_seconds']:.2f} s, output checked"
            except (ToolFailed, WrongOutput) as error:
                record.error = str(error)
                outcome = f"FAILED: {error}"
            say(f"{name} {repeat + 1}/{repeats} {entrant.name}: {outcome}")
    for record in records.values():
        if not record.error:
            record.medians = {key: statistics.median(run[key] for run in record.runs) for key in record.runs[0]}
    return Result(records, [judge(target, records) for target in workload.targets])
