"""An import that is killed near its end, for a timed run to go on from."""

import json
import os
import subprocess
import time
from dataclasses import dataclass, replace

from race.checks.checksums import WrongOutput
from race.data.databases import postgres
from race.measure import Command, ToolFailed
from race.settings import OUTPUT, SCALE, say
from race.workloads.imports import ours, whole
from race.workloads.model import Workload, wall

LEAST_SPLITS = 20 if SCALE >= 1 else 1
SHARE = 0.8


def progress() -> tuple[int, int]:
    """How many splits are finished, and how many there are, by the notes in staging."""
    for plan in OUTPUT.parent.glob(f".{OUTPUT.name}.sqarrow-staging-*/resume/plan.json"):
        # The plan is whole by the time that a split is noted.
        if finished := len(list(plan.parent.iterdir())) - 1:
            return finished, len(json.loads(plan.read_text())["splits"])
    return 0, 1


@dataclass(frozen=True)
class KilledRun:
    command: Command

    def restore(self) -> None:
        environment = os.environ | self.command.environment
        with subprocess.Popen(self.command.arguments, env=environment, stderr=subprocess.DEVNULL) as run:
            finished, splits = progress()
            while finished < int(SHARE * splits) or not finished:
                if run.poll() is not None:
                    raise ToolFailed(f"it ended, with status {run.returncode}, before it could be killed")
                time.sleep(0.01)
                finished, splits = progress()
            run.kill()
        if splits < LEAST_SPLITS:
            raise WrongOutput(f"there are {splits} splits, and the target is for {LEAST_SPLITS} or more")
        say(f"the first run was killed after {finished} of {splits} splits")


def against_full() -> Workload:
    files = whole(postgres())
    full = ours(files, "sqarrow full", "--resume")
    resumed = replace(full, name="sqarrow resumed", earlier=KilledRun(full.command))
    about = f"An import of lineitem, and the rest of one that was killed at {SHARE:.0%}."
    return Workload(about, files.source, [full, resumed], [wall(0.4, full.name, resumed.name)])
