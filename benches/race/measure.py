"""Runs one command and measures it."""

import os
import re
import resource
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from race.settings import CACHE, OPTIONS


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    # Passwords go in these two, where other users cannot read them.
    environment: dict[str, str] = field(repr=False)
    # The text of each file that it finds in its working directory.
    files: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    stdout: str


class ToolFailed(Exception):
    """A tool ended with a status other than zero, or did not end."""


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def last_words(stderr: str) -> list[str]:
    """The end of a log, without Java's noise, and without passwords, since results are passed around."""
    lines = re.sub(r"(://[^:/\s]*):[^@\s]*@", r"\1@", stderr).splitlines()
    return [line[:300] for line in lines if line.strip() and not line.startswith(("\t", "SLF4J"))][-20:]


def measure(command: Command) -> Usage:
    # Otherwise this run would pay for the writes of the one before.
    os.sync()
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        for name, text in command.files.items():
            Path(directory, name).write_text(text)
        peak = Path(directory, "peak")
        # Through GNU time, because Linux starts a child's peak at its parent's, and this process grows large.
        arguments = ["/usr/bin/time", "--format=%M", f"--output={peak}", *command.arguments]
        cpu_before, start = children_cpu_seconds(), time.perf_counter()
        with subprocess.Popen(
            arguments,
            env=os.environ | command.environment,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        ) as run:
            try:
                stdout, stderr = run.communicate(timeout=OPTIONS.time_limit)
            except subprocess.TimeoutExpired:
                raise ToolFailed(f"it was stopped after {OPTIONS.time_limit} s") from None
            finally:
                if run.returncode is None:
                    os.killpg(run.pid, signal.SIGKILL)
        wall, cpu = time.perf_counter() - start, children_cpu_seconds() - cpu_before
        if run.returncode:
            raise ToolFailed("\n".join([f"exit status {run.returncode}", *last_words(stderr)]))
        return Usage(wall, cpu, int(peak.read_text()) * 1024, stdout)
