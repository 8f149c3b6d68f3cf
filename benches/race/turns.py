"""Runs a workload's entrants in turns."""

from race.checks.checksums import WrongOutput
from race.measure import ToolFailed, measure
from race.results import Figures, Record
from race.settings import OPTIONS, say
from race.workloads.model import Entrant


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
    if size:
        figures["output_mb"] = size / 1e6
    if entrant.has_rate:
        figures["rows_per_second"] = entrant.output.expected()["rows"] / usage.wall_seconds
    return figures


def race(name: str, entrants: list[Entrant]) -> dict[str, Record]:
    records = {entrant.name: Record() for entrant in entrants}
    for repeat in range(OPTIONS.repeats):
        # Each round starts with the next entrant, so that none is always first.
        first = repeat % len(entrants)
        for entrant in entrants[first:] + entrants[:first]:
            record = records[entrant.name]
            if record.error or (entrant.is_slow and repeat >= OPTIONS.slow_repeats):
                continue
            try:
                record.runs.append(run_once(entrant))
                outcome = f"{record.runs[-1]['wall_seconds']:.2f} s, output checked"
            except ToolFailed as error:
                outcome = record.error = f"FAILED: {error}"
            except WrongOutput as error:
                outcome = record.error = f"WRONG OUTPUT: {error}"
            say(f"{name} {repeat + 1}/{OPTIONS.repeats} {entrant.name}: {outcome}")
    return records
