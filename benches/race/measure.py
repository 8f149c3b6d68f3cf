"""Runs one command and measures it."""

import os
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from race.settings import CACHE


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    # Passwords go here, where other users cannot read them.
    environment: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    stdout: str


class ToolFailed(Exception):
    """A tool ended with a status other than zero."""


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Command) -> Usage:
    # Otherwise this run would pay for the writes of the one before.
    os.sync()
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        peak = Path(directory, "peak")
        # Through GNU time, because Linux starts a child's peak at its parent's, and this process grows large.
        arguments = ["/usr/bin/time", "--format=%M", f"--output={peak}", *command.arguments]
        environment = os.environ | command.environment
        cpu_before, start = children_cpu_seconds(), time.perf_counter()
        done = subprocess.run(
            arguments, env=environment, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        wall, cpu = time.perf_counter() - start, children_cpu_seconds() - cpu_before
        if done.returncode:
            raise ToolFailed("\n".join([f"exit status {done.returncode}", *done.stderr.splitlines()[-20:]]))
        return Usage(wall, cpu, int(peak.read_text()) * 1024, done.stdout)
