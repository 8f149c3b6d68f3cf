"""results.json, in which the races of several invocations add up."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from race.results import Record, Result, Verdict


def as_json(result: Result) -> dict[str, Any]:
    return asdict(result) | {
        "records": {name: asdict(record) | {"medians": record.medians} for name, record in result.records.items()},
        "verdicts": [asdict(verdict) | {"met": verdict.met} for verdict in result.verdicts],
    }


def from_json(stored: dict[str, Any]) -> Result:
    records = {name: Record(record["runs"], record["error"]) for name, record in stored["records"].items()}
    verdicts = [Verdict(**{key: verdict[key] for key in verdict.keys() - {"met"}}) for verdict in stored["verdicts"]]
    return Result(stored["workload"], stored["scale"], stored["about"], stored["conditions"], records, verdicts)


def add(file: Path, result: Result) -> list[Result]:
    """Replaces any earlier race of the workload at this scale. Returns all that the file then has."""
    stored = json.loads(file.read_text()) if file.exists() else {}
    stored[result.label] = as_json(result)
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(stored, indent=2) + "\n")
    draft.replace(file)
    return [from_json(each) for each in stored.values()]
