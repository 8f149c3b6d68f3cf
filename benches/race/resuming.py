"""An import that is killed near its end, for a timed run to go on from."""

import json
import os
import subprocess
import time
from dataclasses import dataclass

from race.checksums import WrongOutput
from race.measure import Command, ToolFailed
from race.settings import OUTPUT, say

LEAST_SPLITS = 20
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
