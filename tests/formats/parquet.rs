//! Parquet that other engines read.

use serde_json::json;

use crate::support::*;

#[test]
fn the_codec_is_snappy_unless_another_is_chosen() {
    let db = numbered(Sqlite, 1000);
    for (flags, codec) in [
        ("", "SNAPPY"),
        ("--compression-codec zstd", "ZSTD"),
        ("--compression-codec gzip", "GZIP"),
        ("--compression-codec none", "UNCOMPRESSED"),
        ("-z --compression-codec org.apache.hadoop.io.compress.SnappyCodec", "SNAPPY"),
    ] {
        let run = db.import("--table t").flags(flags).format(Parquet).succeeds();
        let table = run.table();
        assert_eq!(run.files(), ["part-m-00000.parquet"]);
        assert_eq!(table.details["codecs"], json!([codec]));
        assert_each_once(&table, 1000);
    }
    db.import("--table t --compression-codec bzip2").format(Parquet).fails(&["bzip2", "parquet"]);
}

#[test]
fn lineitem_arrives_cell_for_cell_in_each_format() {
    let db = lineitem();
    let expected = sorted(db.lines("SELECT * FROM lineitem"));
    for format in [Parquet, Avro, Text, Csv] {
        assert!(db.import("--table lineitem").format(format).succeeds().table().lines() == expected);
    }
}

#[test]
fn spark_reads_timestamps_times_small_numbers_and_lists() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (ts timestamp, tz timestamptz, tm time(3), b smallint, d numeric(9,2), f real, a int[],
         old date);
         INSERT INTO t VALUES ('2024-05-06 07:08:09.123456', '2024-05-06 07:08:09.123456+02',
         '13:14:15.160', 200, -0.05,
             1.5, '{1,NULL}', '1000-01-01')",
    );
    let expected =
        "2024-05-06 07:08:09.123456|2024-05-06 05:08:09.123456|13:14:15.16|200|-0.05|1.5|[1, null]|1000-01-01";
    for (types, wall_clock) in [("native", "timestamp_ntz"), ("hive", "timestamp")] {
        let run = db.import("--table t").with("--types", types).format(Parquet).succeeds();
        let table = spark("parquet", &run.directory.url("out"));
        assert_eq!(
            table.types,
            [wall_clock, "timestamp", "string", "smallint", "decimal(9,2)", "float", "array<int>", "date"]
        );
        assert_eq!(table.lines(), [expected]);
    }
}

#[test]
fn spark_reads_the_digits_of_unsigned_integers() {
    let db = Database::new(
        MariaDb,
        "CREATE TABLE t (a int unsigned, b bigint unsigned, c tinyint unsigned);
         INSERT INTO t VALUES (4000000000, 17000000000000000003, 200), (0, 0, 0)",
    );
    let run = db.import("--table t").format(Parquet).succeeds();
    let table = spark("parquet", &run.directory.url("out"));
    assert_eq!(table.types, ["bigint", "decimal(20,0)", "smallint"]);
    assert_eq!(table.lines(), ["0|0|0", "4000000000|17000000000000000003|200"]);
}
