"""Imports to files, against the peers."""

from dataclasses import replace

from race.checks.checksums import Format
from race.checks.hadoop import HdfsFiles
from race.checks.outputs import Discarded, Files, TenfoldFiles, Warehouse
from race.data import lineitem, link, own, shapes
from race.data.databases import Database, postgres
from race.data.queries import PLAIN, Q1, ROW_WISE, Query
from race.data.source import OPAQUE
from race.settings import OPTIONS
from race.tools import libraries, spark, sqarrow, sqoop
from race.workloads.model import FASTEST_PEER, GROWTH, MEMORY, NO_SLOWER, Entrant, Target, Workload, wall


def ours(files: Files, name: str = "sqarrow", *flags: str) -> Entrant:
    return Entrant(name, sqarrow.imports(files, *flags), files)


def peers(files: Files) -> list[Entrant]:
    """Those that can do the job."""
    is_local, in_parts = not isinstance(files, HdfsFiles), files.query.is_row_wise
    able = [
        ("duckdb", libraries.duckdb_imports, is_local),
        ("connectorx", libraries.connectorx_imports, is_local and in_parts),
        ("spark", spark.imports, True),
        ("sqoop", sqoop.imports, in_parts),
    ]
    entrants = [Entrant(name, imports(files), files) for name, imports, is_able in able if is_able]
    if files.query is PLAIN and not isinstance(files, Warehouse):
        entrants.append(Entrant("floor", libraries.floor(files.source), Discarded(files.source)))
        if files.source.database.is_postgres:
            mixed = libraries.floor(files.source, is_mixed=True)
            entrants.append(Entrant("floor mixed", mixed, Discarded(files.source)))
    return entrants


def against_peers(about: str, files: Files, targets: list[Target], *others: Entrant) -> Workload:
    return Workload(about, files.source, [ours(files), *others, *peers(files)], targets)


def whole(database: Database, file_format: Format = "parquet", query: Query = PLAIN) -> Files:
    return Files(lineitem.in_database(database), file_format, query)


def parquet(database: Database) -> Workload:
    targets = [wall(0.6, "connectorx"), wall(1.6, "floor"), wall(None, FASTEST_PEER), wall(None, "spark")]
    if database.is_postgres:
        targets = [wall(0.75, "duckdb"), wall(0.125, "spark"), wall(1.4, "floor"), wall(None, "floor mixed")]
        targets += [Target("cpu_seconds", 0.7, "duckdb"), Target("output_mb", 1.1, "duckdb")]
    return against_peers("lineitem to Parquet.", whole(database), [*targets, wall(None, "sqoop"), MEMORY])


def text(database: Database) -> Workload:
    files = whole(database, "text")
    dump = files if database.is_postgres else whole(database, "mysqldump")
    direct = Entrant("sqoop direct", sqoop.imports(dump, "--direct"), dump)
    targets = [wall(0.22, "sqoop"), wall(None, direct.name)]
    if not database.is_postgres:
        about = "lineitem to text. Sqoop's --direct runs mysqldump, and keeps its delimiters."
        return against_peers(about, files, [*targets, wall(None, FASTEST_PEER)], direct)
    about = "lineitem to text. Sqoop's --direct runs psql, over one connection whatever -m says."
    return against_peers(about, files, [*targets, wall(0.75, "duckdb")], direct)


def hdfs(database: Database) -> Workload:
    about = (
        "lineitem to Parquet on HDFS, with three replicas on this machine. DuckDB and ConnectorX cannot write there."
    )
    local = ours(whole(database), "sqarrow local")
    targets = [NO_SLOWER, wall(None, local.name), MEMORY]
    return against_peers(about, HdfsFiles(lineitem.in_database(database)), targets, local)


def tenfold() -> Workload:
    about = (
        "lineitem, and a view that reads that same table ten times, which the server's cache favours."
        " For a real table of that size, race pg-parquet at ten times the scale."
    )
    once, view = whole(postgres()), TenfoldFiles(shapes.tenfold_view())
    # Quantiles of a view would cost a pass over it, which a table is spared.
    larger = ours(view, "sqarrow x10 view", "--split-by", lineitem.KEY, "--split-strategy", "even")
    targets = [Target(metric, limit, "sqarrow", larger.name) for metric, limit in GROWTH.items()]
    return Workload(about, once.source, [ours(once), larger], [*targets, MEMORY])


def wide() -> Workload:
    return against_peers("200 columns of eight types, to Parquet.", Files(shapes.wide()), [NO_SLOWER])


def documents() -> Workload:
    return against_peers("Rows of long text and JSON, to Parquet.", Files(shapes.documents()), [NO_SLOWER])


def skewed() -> Workload:
    about = "A third of lineitem, with 99% of the keys in a thousandth of their span, to Parquet."
    files = Files(shapes.skewed())
    by_key = ours(files, "sqarrow by key", "--split-by", "id")
    return against_peers(about, files, [NO_SLOWER, wall(None, FASTEST_PEER, by_key.name)], by_key)


def small_tables() -> Workload:
    about = f"{shapes.SMALL_TABLES} small tables to Parquet. Sqoop can take only one at a time."
    rows = Query(f"{PLAIN.sql} WHERE {lineitem.KEY} <= {shapes.SMALL_TABLES * shapes.SMALL_KEYS}")
    files = Warehouse(lineitem.in_database(postgres()), parts=tuple(shapes.small_tables()), whole=rows)
    return against_peers(about, files, [NO_SLOWER])


def delayed() -> Workload:
    about = (
        f"A third of lineitem to Parquet, through a relay that adds {link.ROUND_TRIP_SECONDS * 1000:g} ms a round trip."
    )
    near = shapes.third()
    far = replace(near, database=link.distant(near.database))
    direct = ours(Files(near), "sqarrow near")
    return against_peers(about, Files(far), [NO_SLOWER, wall(None, direct.name)], direct)


def transform() -> Workload:
    about = "All 16 columns of lineitem computed anew, to Parquet. The database computes for Sqoop and ConnectorX."
    plain = ours(whole(postgres()), "sqarrow plain")
    return against_peers(about, whole(postgres(), query=ROW_WISE), [NO_SLOWER, wall(1.15, plain.name)], plain)


def query_1() -> Workload:
    return against_peers("TPC-H query 1 as a transform.", whole(postgres(), query=Q1), [NO_SLOWER])


def avro() -> Workload:
    files = whole(postgres(), "avro")
    entrants = [ours(files), ours(whole(postgres()), "sqarrow parquet")]
    return Workload("lineitem to Avro.", files.source, entrants, [wall(1.2, "sqarrow parquet")])


def ten_rows() -> Workload:
    files = Files(shapes.ten_rows(), "text")
    return against_peers("Ten rows to text: the cost of starting.", files, [NO_SLOWER, wall(0.05, "sqoop")])


def own_table() -> Workload:
    files = Files(own.table())
    about = f"{OPTIONS.table} to Parquet. If it changes during the race, outputs are found wrong."
    if opaque := [name for name, sql_type in files.source.columns.items() if sql_type == OPAQUE]:
        about += f" Only the NULLs are checked in {', '.join(opaque)}."
    split = ["--split-by", OPTIONS.split_by] if OPTIONS.split_by else []
    return Workload(about, files.source, [ours(files, "sqarrow", *split), *peers(files)], [NO_SLOWER])
