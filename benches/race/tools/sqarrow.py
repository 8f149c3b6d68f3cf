"""sqarrow, with its own defaults but for the connections and the codec."""

from race import services
from race.checks.hadoop import HbaseTable, HiveTable
from race.checks.outputs import Files, Table, Warehouse
from race.checks.webhdfs import USER
from race.data.queries import PLAIN
from race.data.source import Source
from race.measure import Command
from race.settings import BINARY
from race.tools import spark

FORMATS = {
    "parquet": ["--as-parquetfile", "--compression-codec", "snappy"],
    "avro": ["--as-avrodatafile", "--compression-codec", "snappy"],
    # Comments hold commas. The peers quote those too.
    "text": ["--as-textfile", "--optionally-enclosed-by", '"'],
}
ON_SPARK = ["--runner", "spark", "--spark-master", spark.CLUSTER]
ON_SPARK += [word for setting in spark.SETTINGS for word in ("--spark-conf", setting)]


def run(tool: str, source: Source, *flags: str) -> Command:
    database = source.database
    connect = ["--connect", database.jdbc_url(), "--username", database.user, "-m", str(source.connections)]
    schema = ["--schema", source.schema] if source.schema else []
    environment = spark.ENVIRONMENT | {"SQARROW_PASSWORD": database.password, "HADOOP_USER_NAME": USER}
    return Command([str(BINARY), tool, *connect, *schema, *flags], environment)


def imports(files: Files, *flags: str) -> Command:
    source, file_format = files.source, FORMATS[files.file_format]
    if isinstance(files, Warehouse):
        schema = str(files.parts[0].schema)
        return run("import-all-tables", source, "--schema", schema, "--warehouse-dir", files.uri, *file_format, *flags)
    transform = [] if files.query is PLAIN else ["--transform", files.query.over("source")]
    return run("import", source, "--table", source.table, "--target-dir", files.uri, *file_format, *transform, *flags)


def imports_from(url: str, files: Files, environment: dict[str, str], *flags: str) -> Command:
    """From a server that no peer reads. The flags select the query's rows."""
    source = ["--connect", url, "--table", files.source.table, "-m", str(files.source.connections)]
    target = ["--target-dir", files.uri, *FORMATS[files.file_format]]
    return Command([str(BINARY), "import", *source, *target, *flags], environment)


def imports_to_hive(table: HiveTable) -> Command:
    target = ["--hive-import", "--hive-overwrite", "--hive-table", table.NAME, *FORMATS[table.file_format]]
    metastore = ["--hive-metastore", services.settings("hive")["TEST_HIVE_METASTORE_URL"]]
    return run("import", table.source, "--table", table.source.table, *target, *metastore)


def imports_to_hbase(table: HbaseTable, where: str) -> Command:
    target = ["--hbase-table", table.NAME, "--column-family", table.FAMILY, "--hbase-row-key", ",".join(table.KEY)]
    target += ["--hbase-create-table", "--hbase-thrift", services.settings("hbase")["TEST_HBASE_THRIFT"]]
    return run("import", table.source, "--table", table.source.table, "--where", where, *target)


def exports(table: Table, *flags: str) -> Command:
    files = ["--export-dir", f"file://{table.parquet}"]
    return run("export", table.original, "--table", table.name, *files, *flags)
