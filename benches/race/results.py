"""What a race finds, and the judging of its medians."""

import statistics
from dataclasses import dataclass, field

from race.workloads.model import FASTEST_PEER, Metric, Target, tool_of

Figures = dict[Metric, float]


@dataclass
class Record:
    """One entrant's runs."""

    runs: list[Figures] = field(default_factory=list)
    error: str | None = None

    @property
    def medians(self) -> Figures:
        """None after an error, since a wrong answer's speed means nothing."""
        if self.error or not self.runs:
            return {}
        return {metric: statistics.median(run[metric] for run in self.runs) for metric in self.runs[0]}


@dataclass(frozen=True)
class Verdict:
    metric: Metric
    entrant: str
    of: str | None
    at_most: float | None
    # None if an entrant failed or was left out.
    value: float | None

    @property
    def met(self) -> bool | None:
        return None if self.value is None or self.at_most is None else self.value <= self.at_most


@dataclass(frozen=True)
class Result:
    workload: str
    scale: float
    about: str
    # The machine, the versions and the options.
    conditions: dict[str, str]
    records: dict[str, Record]
    verdicts: list[Verdict]

    @property
    def label(self) -> str:
        return self.workload + ("" if self.scale == 1 else f" at scale {self.scale:g}")


def judge(target: Target, records: dict[str, Record]) -> Verdict:
    medians = {
        name: record.medians[target.metric] for name, record in records.items() if target.metric in record.medians
    }
    of, unit = target.of, medians.get(target.of) if target.of else 1.0
    peers = [(median, name) for name, median in medians.items() if tool_of(name) not in ("sqarrow", "floor")]
    if of == FASTEST_PEER and peers:
        unit, name = min(peers)
        of = f"{FASTEST_PEER}, {name}"
    value = medians[target.entrant] / unit if unit and target.entrant in medians else None
    return Verdict(target.metric, target.entrant, of, target.at_most, value)
