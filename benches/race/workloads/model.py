"""What a workload is made of."""

from dataclasses import dataclass
from typing import Literal, Protocol

from race.checks.outputs import Output
from race.data.source import Source
from race.measure import Command

Metric = Literal["wall_seconds", "cpu_seconds", "peak_mb", "output_mb", "rows_per_second"]


class EarlierState(Protocol):
    def restore(self) -> None:
        """Puts the output as an earlier run left it."""


def tool_of(entrant_name: str) -> str:
    return entrant_name.split()[0]


@dataclass(frozen=True)
class Entrant:
    # The tool's name, and after a space what sets this run of it apart.
    name: str
    command: Command
    output: Output
    # What an increment or a resumed run goes on from.
    earlier: EarlierState | None = None
    # Whether its rows a second are wanted.
    has_rate: bool = False

    @property
    def is_slow(self) -> bool:
        return tool_of(self.name) in ("spark", "sqoop") or self.name.endswith(", on Spark")


# Among those that took part and were right. The floor does not do the job, so it is not one.
FASTEST_PEER = "the fastest peer"


@dataclass(frozen=True)
class Target:
    metric: Metric
    # None if the figure is only reported.
    at_most: float | None
    # The entrant whose figure is the unit; None for the metric's own unit.
    of: str | None = None
    entrant: str = "sqarrow"


def wall(at_most: float | None, of: str | None = None, entrant: str = "sqarrow") -> Target:
    return Target("wall_seconds", at_most, of, entrant)


NO_SLOWER = wall(1, FASTEST_PEER)
MEMORY = Target("peak_mb", 256)
# At ten times the rows. The same memory is at most a quarter more.
GROWTH: dict[Metric, float] = {"wall_seconds": 11, "peak_mb": 1.25}


@dataclass(frozen=True)
class Workload:
    # What a reader of its figures should know.
    about: str
    # Read before the race, to bring it into the server's cache.
    source: Source
    entrants: list[Entrant]
    targets: list[Target]
