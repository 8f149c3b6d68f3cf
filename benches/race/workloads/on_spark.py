"""sqarrow's Spark runner, and the cost of many splits."""

import atexit
import shutil

from race.checks.outputs import Files, Plan
from race.data import lineitem, shapes
from race.data.databases import postgres
from race.tools import spark, sqarrow
from race.workloads.imports import ours
from race.workloads.model import Entrant, Workload, wall

UNCOUNTED = "CPU and memory leave out the executors."


def tidy_at_exit() -> None:
    """Each application leaves its executors' files behind, and sqarrow's binary is among them."""
    atexit.register(shutil.rmtree, spark.HOME / "work", ignore_errors=True)


def against_jdbc() -> Workload:
    tidy_at_exit()
    files = Files(lineitem.in_database(postgres()))
    entrants = [ours(files, "sqarrow", *sqarrow.ON_SPARK), Entrant("spark", spark.imports(files, spark.CLUSTER), files)]
    about = f"lineitem to Parquet: --runner spark and Spark's JDBC source, both on {spark.CLUSTER}. {UNCOUNTED}"
    return Workload(about, files.source, entrants, [wall(0.5, "spark")])


def many_splits() -> Workload:
    tidy_at_exit()
    source = shapes.numbers()
    widths = {shapes.NUMBERS // width: width for width in (100, 10)}
    few, many = widths
    entrants, targets = [], []
    for place, runner in (("", []), (", on Spark", sqarrow.ON_SPARK)):
        for step, dry_run in (("plans", ["--dry-run"]), ("imports", [])):
            names = {splits: f"sqarrow {step} {splits} splits{place}" for splits in widths}
            for splits, width in widths.items():
                output = Plan(source, splits=splits) if dry_run else Files(source)
                even = ["--split-strategy", "even", "--split-limit", str(width)]
                entrants.append(ours(output, names[splits], *even, *runner, *dry_run))
            targets += [wall(10 if dry_run else None, None, names[many]), wall(11, names[few], names[many])]
    about = f"{shapes.NUMBERS} short rows to Parquet, so that the time is that of the splits. On Spark, {UNCOUNTED}"
    return Workload(about, source, entrants, targets)
