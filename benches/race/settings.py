"""Where things are, as benches/run says."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches" / "peers"
CACHE = Path(os.environ["BENCH_CACHE"])
JARS = Path(os.environ["BENCH_JARS"])
# Runs readers/HBaseRows.java.
HBASE_ROWS = CACHE / "hbase-rows"
# What the tool under way writes; emptied before each run.
OUTPUT = CACHE / "output"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
