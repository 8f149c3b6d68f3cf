//! Avro's codecs and schema.

use serde_json::json;

use crate::support::*;

#[test]
fn each_codec_is_read_by_fastavro() {
    let db = numbered(Sqlite, 20_000);
    for (flags, codec) in [
        ("", "null"),
        ("-z", "deflate"),
        ("--compression-codec deflate", "deflate"),
        ("--compression-codec snappy", "snappy"),
        ("--compression-codec org.apache.hadoop.io.compress.SnappyCodec", "snappy"),
        ("--compression-codec bzip2", "bzip2"),
        ("--compression-codec zstd", "zstandard"),
    ] {
        let run = db.import("--table t --columns id -m 1").flags(flags).format(Avro).succeeds();
        let table = run.table();
        assert_eq!(run.files(), ["part-m-00000.avro"]);
        assert_eq!(table.details["codec"], codec);
        assert_each_once(&table, 20_000);
    }
}

#[test]
fn the_records_equal_those_that_sqoop_wrote() {
    let samples = Directory::new();
    let sample = |name: &str| std::fs::read(in_project("tests/sqoop-cases/samples").join(name)).unwrap();
    let db = Database::new(
        Postgres,
        &String::from_utf8([sample("orders.sql"), sample("orders-rows.sql")].concat()).unwrap(),
    );
    for (name, generic, flags) in [
        ("orders.avro", "", ""),
        ("orders-decimal-snappy.avro", "-Dsqoop.avro.logical_types.decimal.enable=true", "--compression-codec snappy"),
    ] {
        let expected = samples.write("sample/part", sample(name)).table("sample", Avro);
        let table =
            db.import("--table orders -m 1").generic(generic).flags(flags).like_sqoop().format(Avro).succeeds().table();
        assert_eq!(table.details, expected.details);
        assert_eq!(table.rows, expected.rows);
    }
}

#[test]
fn sqoops_schema_has_the_jdbc_codes_of_mysql() {
    let db = Database::new(
        MariaDb,
        "CREATE TABLE t (a tinyint, b int unsigned, c tinyint(1), d decimal(5,2), e char(2), f varchar(2),
         g datetime, h date)",
    );
    let table = db.import("--table t -m 1").like_sqoop().format(Avro).succeeds().table();
    assert_eq!(table.types, ["int32", "int64", "boolean", "string", "string", "string", "int64", "int64"]);
    let fields = table.details["schema"]["fields"].as_array().unwrap();
    let codes = json!(Vec::from_iter(fields.iter().skip(2).map(|field| &field["sqlType"])));
    assert_eq!(codes, json!(["-7", "3", "1", "12", "93", "91"]));
}

#[test]
fn sqoops_decimal_type_does_not_fail_on_a_numeric_with_no_precision() {
    let db = Database::new(Postgres, "CREATE TABLE t (v numeric); INSERT INTO t VALUES (1.25)");
    let import = db.import("--table t -m 1").generic("-D sqoop.avro.logical_types.decimal.enable=true");
    assert_eq!(import.like_sqoop().format(Avro).succeeds().table().lines(), ["1.25"]);
}

#[test]
fn as_sqoop_the_schema_is_left_in_the_outdir() {
    let db = people(Postgres);
    for (flags, path) in [("", "people.avsc"), ("--outdir made/here", "made/here/people.avsc")] {
        let run = db.import("--table people").flags(flags).like_sqoop().format(Avro).succeeds();
        assert_eq!(run.directory.json(path), run.table().details["schema"]);
    }
    assert_eq!(db.import("--table people").format(Avro).succeeds().directory.names(""), ["out"]);
}
