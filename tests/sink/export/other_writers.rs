//! Files that pyarrow, fastavro, Spark and Python's own compressors wrote.

use std::process;

use super::harness::*;

/// What a function of `tests/readers/write_inputs.py` writes.
fn written_by(function: &str) -> Directory {
    let dir = Directory::new();
    let output = process::Command::new(setting("TEST_PYTHON"))
        .args(["-B".into(), in_project("tests/readers/write_inputs.py"), function.into()])
        .env_remove("HADOOP_CONF_DIR")
        .current_dir(dir.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    dir
}

/// Each file in `in` holds the same 1,000 rows.
#[track_caller]
fn assert_each_file_is_read(dir: &Directory) {
    let db = Database::new(Sqlite, PEOPLE);
    let expected = Vec::from_iter(records(1..=1000).lines().map(|line| line.replace(',', "|")));
    for file in dir.names("in") {
        db.export(dir, &format!("--export-dir in/{file}")).loads(1000);
        assert!(db.stored() == expected, "the rows of {file} differ");
        db.execute("DELETE FROM t");
    }
}

#[test]
fn parquet_is_read_in_each_codec_and_encoding_whatever_its_name() {
    assert_each_file_is_read(&written_by("parquet_layouts"));
}

#[test]
fn avro_is_read_in_each_codec_whatever_its_name() {
    assert_each_file_is_read(&written_by("avro_codecs"));
}

#[test]
fn compressed_text_is_read_to_the_end_of_its_last_member() {
    assert_each_file_is_read(&written_by("compressed_text"));
}

#[test]
fn pyarrows_types_arrive_exactly() {
    let dir = written_by("parquet_types");
    let setup = "CREATE TABLE t (id int, u8 smallint, u32 bigint, u64 numeric(20,0), single real, small numeric(5,2),
        wide numeric(50,5), category text, large text, fixed bytea, key uuid, day date, clock_ms time, clock_ns time,
        at_ms timestamp, at_ns timestamp, zoned timestamptz, list int[], nothing int)";
    on_each_route(&[Postgres], setup, |db, route| {
        db.export(&dir, route).loads(2);
        let first = "1|255|4294967295|18446744073709551615|0.1|-0.05|\
                     100000000000000000000000000000000000000000.00001|red|\
                     é🥄|\\x00ff|0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9|0001-01-01|13:14:15.16|23:59:59.999999|\
                     1969-12-31 23:59:59.5|2024-05-06 07:08:09.123456|2025-10-26 00:30:00+00|{1,NULL}|<NULL>";
        assert_eq!(db.stored(), [first.into(), format!("2{}", "|<NULL>".repeat(18))]);
    });
}

#[test]
fn fastavros_types_arrive_exactly() {
    let dir = written_by("avro_types");
    let setup =
        "CREATE TABLE t (id int, tone text, fixed bytea, price numeric(9,2), packed numeric(9,2), key uuid, day date,
        clock time, instant timestamptz, wall timestamp, list text[], ok boolean, nothing int)";
    on_each_route(&[Postgres], setup, |db, route| {
        db.export(&dir, route).loads(2);
        let first = "1|very_high|\\x00ff|-0.05|1234567.89|0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9|1969-12-31|13:14:15.16|\
                     1969-12-31 23:59:59.5+00|2024-05-06 07:08:09.123456|{a,\"b c\"}|t|<NULL>";
        assert_eq!(db.stored(), [first.into(), format!("2{}", "|<NULL>".repeat(12))]);
    });
}

#[test]
fn awkward_parquet_is_read_rightly_or_refused_by_column() {
    let dir = written_by("awkward_parquet");
    let db = Database::new(Postgres, "CREATE TABLE t (id int, at timestamp, nested int)");
    let export = |path: &str| db.export(&dir, &format!("--export-dir {path}"));
    export("nanoseconds.parquet").stops(&["nanoseconds.parquet", "123456789"]);
    export("nanoseconds96.parquet").stops(&["nanoseconds96.parquet", "123456789"]);
    export("nested.parquet").stops(&["nested"]);
    assert_eq!(db.stored(), NO_ROWS);
    export("nested.parquet --columns id").loads(1);
    export("far96.parquet").loads(2);
    assert_eq!(db.lines("SELECT at FROM t ORDER BY id"), [NULL, "1600-03-01 00:00:00", "9999-12-31 23:59:59.999999"]);
}

#[test]
fn files_whose_schemas_differ_are_each_mapped_by_their_own_but_must_fill_the_same_columns() {
    let dir = written_by("evolved_parquet");
    on_each_route(&[Postgres, MariaDb], PEOPLE, |db, route| {
        db.export(&dir, "--atomic").flags(route).stops(&["c.parquet", "--columns"]);
        db.export(&dir, "--columns id,name").flags(route).loads(3);
        assert_eq!(db.stored(), ["1|ann|<NULL>", "2|bob|<NULL>", "3|cy|<NULL>"]);
        db.execute("DELETE FROM t");
        db.export(&dir, "--export-dir in/[ab].parquet").flags(route).loads(2);
        assert_eq!(db.stored(), ["1|ann|10", "2|bob|20"]);
    });
}

#[test]
fn sparks_partitioned_parquet_with_int96_timestamps_and_its_csv_arrive_exactly() {
    let dir = written_by("spark_output");
    let file = dir.path("parquet").join(&dir.data_files("parquet")[0]);
    let int96 = format!("SELECT name FROM parquet_schema('{}') WHERE type = 'INT96'", file.display());
    assert_eq!(duckdb(&int96), ["at"]);
    let expected = [
        "1|2024-05-06 07:08:09.123456|-0.05|a,\"b\"|north/east",
        "2|1969-12-31 23:59:59.500001|1234567.89||<NULL>",
        "3|9999-12-31 23:59:59.999999|<NULL>|<NULL>|south",
    ];
    for engine in ENGINES {
        let timestamp = if MYSQL_FAMILY.contains(&engine) { "datetime(6)" } else { "timestamp" };
        let setup = format!("CREATE TABLE t (id int, at {timestamp}, price decimal(9,2), note text, region text)");
        on_each_route(&[engine], &setup, |db, route| {
            for flags in ["--export-dir parquet", "--export-dir legacy", "--export-dir csv --input-csv"] {
                db.export(&dir, flags).flags(route).env("TZ", "Asia/Shanghai").loads(3);
                assert_eq!(db.stored(), expected);
                db.execute("DELETE FROM t");
            }
        });
    }
}
