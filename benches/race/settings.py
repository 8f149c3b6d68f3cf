"""Where things are, as benches/run says, and what its caller asked for."""

import os
import sys
from pathlib import Path

from race import options

OPTIONS = options.parse()
SCALE: float = OPTIONS.scale
CONNECTIONS: int = OPTIONS.connections

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches" / "peers"
CACHE = Path(os.environ["BENCH_CACHE"])
DRIVERS = Path(os.environ["BENCH_DRIVERS"])
BINARY: Path = OPTIONS.bin or ROOT / os.environ["CARGO_TARGET_DIR"] / "release" / "sqarrow"
# What the tool under way writes; emptied before each run.
OUTPUT = CACHE / "output"


def scaled(count: int) -> int:
    return round(count * SCALE)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
