"""The command line. Its usage text is in benches/run."""

import argparse
import math
import os
from pathlib import Path

TOOLS = ["sqarrow", "sqoop", "spark", "duckdb", "connectorx", "floor"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", usage="see benches/run --help", add_help=False)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--tools", type=lambda names: names.split(","), default=TOOLS)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--connections", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--slow-repeats", type=int)
    parser.add_argument("--time-limit", type=int, default=3600)
    parser.add_argument("--bin", type=lambda path: Path(path).absolute())
    parser.add_argument("--out", type=Path)
    parser.add_argument("--load-only", action="store_true")
    for flag in ("--connect", "--username", "--table", "--split-by"):
        parser.add_argument(flag)
    options = parser.parse_intermixed_args()

    if options.slow_repeats is None:
        options.slow_repeats = options.repeats
    if min(options.connections, options.repeats, options.slow_repeats, options.time_limit) < 1:
        parser.error("--connections, --repeats, --slow-repeats and --time-limit must be at least 1")
    if options.slow_repeats > options.repeats:
        parser.error("--slow-repeats cannot be more than --repeats")
    if not 0.01 <= options.scale < math.inf:
        parser.error("--scale must be at least 0.01")
    if unknown := [name for name in options.tools if name not in TOOLS]:
        parser.error(f"no tool is named '{unknown[0]}'; the names are: {', '.join(TOOLS)}")
    if options.bin and not (options.bin.is_file() and os.access(options.bin, os.X_OK)):
        parser.error(f"{options.bin} is not a program")
    own = [options.connect, options.username, options.table]
    if (any(own) or options.split_by) and not all(own):
        parser.error("a table of your own needs --connect, --username and --table")
    if options.connect and (options.workloads or options.scale != 1 or options.load_only):
        parser.error("--connect takes no workload, --scale or --load-only")
    return options
