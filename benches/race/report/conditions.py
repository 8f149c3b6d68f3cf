"""The machine, the versions and the options of a race."""

import os
import platform
import re
import subprocess
from datetime import date
from importlib.metadata import version
from pathlib import Path

from race.data.source import Source
from race.settings import BINARY, DRIVERS, OPTIONS
from race.tools import sqoop

PACKAGES = {"duckdb": "DuckDB", "connectorx": "ConnectorX", "pyarrow": "pyarrow", "pyspark": "Spark"}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, {memory / 2**30:.0f} GiB, Linux {platform.release()}"


def current(source: Source) -> dict[str, str]:
    peers = [sqoop.version(), *(f"{name} {version(package)}" for package, name in PACKAGES.items())]
    drivers = [jar.stem for name in ("postgresql", "mysql") for jar in DRIVERS.glob(f"{name}-*.jar")]
    conditions = {
        "date": date.today().isoformat(),
        "machine": machine(),
        "server": source.database.version(),
        "peers": ", ".join([*peers, *drivers]),
        "connections": str(source.connections),
        "repeats": f"{OPTIONS.repeats}, and {OPTIONS.slow_repeats} for Spark and Sqoop",
    }
    if "sqarrow" in OPTIONS.tools:
        conditions["binary"] = subprocess.check_output([BINARY, "version"], text=True).splitlines()[0]
    return conditions
