"""The tests' servers. One that is down starts when a workload first asks for it, and stops at the end."""

import atexit
import shlex
import subprocess
from functools import cache

from race.settings import ROOT


def services(action: str, name: str) -> str:
    return subprocess.check_output([ROOT / "tests" / "services", action, name], text=True)


@cache
def settings(name: str) -> dict[str, str]:
    if not services("running", name):
        atexit.register(services, "down", name)
    services("up", name)
    return dict(word.split("=", 1) for word in shlex.split(services("env", name)) if word != "export")
