"""Sqoop 1.4.7 on Hadoop 2's local runner, which spares it YARN's start-up."""

import os
from pathlib import Path

from race.checks.outputs import Files, Table, Warehouse
from race.checks.webhdfs import USER
from race.data import lineitem
from race.data.queries import PLAIN
from race.data.source import JSON, OPAQUE, Source
from race.measure import Command
from race.settings import CONNECTIONS, DRIVERS, PEERS

JAVA_HOME = Path(os.environ["BENCH_JAVA_8"])
JARS = Path(os.environ["BENCH_SQOOP_JARS"])
# The caller's own Sqoop comes before ours, on the same Hadoop.
HOME = os.environ.get("SQOOP_HOME")
LIBRARIES = [DRIVERS, *([Path(HOME), Path(HOME, "lib")] if HOME else []), JARS]

ROWS_IN_A_STATEMENT, STATEMENTS_IN_A_COMMIT = 1000, 100
PROPERTIES = [
    f"mapreduce.local.map.tasks.maximum={CONNECTIONS}",
    # By default it would notice the job's end up to five seconds late.
    "mapreduce.client.completion.pollinterval=50",
    "mapreduce.client.progressmonitor.pollinterval=50",
    "mapreduce.fileoutputcommitter.algorithm.version=2",
    "org.apache.sqoop.splitter.allow_text_splitter=true",
    f"sqoop.export.records.per.statement={ROWS_IN_A_STATEMENT}",
    f"sqoop.export.statements.per.transaction={STATEMENTS_IN_A_COMMIT}",
    "hadoop.tmp.dir=${user.dir}/hadoop",
    "mapreduce.jobtracker.staging.root.dir=${user.dir}/staging",
]
PARAMETERS = {
    "postgresql": ["reWriteBatchedInserts=true"],
    "mysql": ["rewriteBatchedStatements=true", "tinyInt1isBit=false"],
}
FORMATS = {
    "parquet": ["--as-parquetfile", "--compression-codec", "snappy"],
    "text": ["--as-textfile", "--optionally-enclosed-by", '"'],
    # With other delimiters, --direct parses each line again, in one parser that the local runner's threads share.
    "mysqldump": ["--as-textfile", "--mysql-delimiters"],
}
LOG = """log4j.rootLogger=WARN,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.SimpleLayout
"""


def version() -> str:
    jars = [jar for directory in LIBRARIES for jar in directory.glob("*.jar")]
    sqoop, hadoop = (
        next(jar.stem.removeprefix(name).split("-")[0] for jar in jars if jar.match(f"{name}[0-9]*"))
        for name in ("sqoop-", "hadoop-common-")
    )
    return f"Sqoop {sqoop} on Hadoop {hadoop} and Java 8"


def run(tool: str, source: Source, *flags: str) -> Command:
    database = source.database
    # The local runner finds the class that Sqoop generates only if its directory is on this path.
    class_path = ":".join([".", *(f"{directory}/*" for directory in LIBRARIES)])
    java = [str(JAVA_HOME / "bin" / "java"), "-Xmx2g", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"]
    arguments = [*java, "-cp", class_path, "org.apache.sqoop.Sqoop", tool, *(f"-D{setting}" for setting in PROPERTIES)]
    arguments += ["--connect", database.jdbc_url(*PARAMETERS[database.scheme])]
    arguments += ["--username", database.user, "--password-file", "password"]
    arguments += ["--bindir", ".", "--skip-dist-cache", "-m", str(source.connections), *flags]
    if source.schema:
        arguments += ["--", "--schema", source.schema]
    environment = {"HADOOP_USER_NAME": USER, "PATH": f"{PEERS}:{os.environ['PATH']}"}
    return Command(arguments, environment, {"password": database.password, "log4j.properties": LOG})


def imports(files: Files, *flags: str) -> Command:
    source = next(iter(files.tables.values()))
    # From MySQL it streams by default.
    fetch = ["--fetch-size", "10000"] if source.database.is_postgres else []
    options = [*FORMATS[files.file_format], *fetch, *flags]
    if isinstance(files, Warehouse):
        return run("import-all-tables", source, "--warehouse-dir", files.uri, *options)
    if source.key:
        options += ["--split-by", source.key]
    if unknown := [name for name, sql_type in source.columns.items() if sql_type in (JSON, OPAQUE)]:
        options += ["--map-column-java", ",".join(f"{name}=String" for name in unknown)]
    rows = ["--table", source.table]
    if files.query is not PLAIN:
        # It has no engine, so the database computes the transform.
        rows = ["--query", f"{files.query.over(source.sql_name)} WHERE $CONDITIONS"]
        rows += ["--boundary-query", f"SELECT min({source.key}), max({source.key}) FROM {source.sql_name}"]
    return run("import", source, *rows, "--target-dir", files.uri, *options)


def exports(table: Table, *flags: str) -> Command:
    # From text, since it reads only the Parquet that it wrote itself.
    files = ["--export-dir", f"file://{lineitem.as_text(table.parquet)}", "--fields-terminated-by", "|"]
    return run("export", table.original, "--table", table.name, *files, *flags)
