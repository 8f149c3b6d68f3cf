//! `--types` and `--map-column-java`.

use serde_json::json;

use crate::support::*;

fn common_types() -> Database {
    Database::new(
        Postgres,
        "CREATE TABLE t (id smallint PRIMARY KEY, n numeric(8,3), d date, tm time, ts timestamp, tz timestamptz,
         a int[]);
         INSERT INTO t VALUES
             (1, 12.5, '2024-02-29', '01:02:03', '2024-02-29 01:02:03.456', '2024-02-29 01:02:03.456+00', '{1,2}')",
    )
}

#[test]
fn sqoops_types_are_strings_for_decimals_and_milliseconds_for_dates() {
    let db = common_types();
    for format in [Parquet, Avro] {
        for command in [db.import("--table t --types sqoop"), db.import("--table t").like_sqoop()] {
            let table = command.format(format).succeeds().table();
            assert_eq!(table.types, ["int32", "string", "int64", "int64", "int64", "int64", "string"]);
            assert_eq!(table.lines(), ["1|12.500|1709164800000|3723000|1709168523456|1709168523456|{1,2}"]);
        }
    }
}

#[test]
fn sqoops_milliseconds_are_counted_in_the_chosen_time_zone() {
    let db = common_types();
    let import = db.import("--table t --columns d,tm,ts,tz").format(Avro);
    for command in [
        import.clone().flags("--types sqoop --time-zone Asia/Shanghai"),
        import.like_sqoop().env("TZ", "Asia/Shanghai"),
    ] {
        assert_eq!(command.succeeds().table().lines(), ["1709136000000|-25077000|1709139723456|1709168523456"]);
    }
}

#[test]
fn a_timestamp_cut_to_milliseconds_is_refused_or_counted() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (seen timestamp);
         INSERT INTO t VALUES ('1970-01-01 00:00:01.002003'), ('1969-12-31 23:59:59.9995'), ('1970-01-01 00:00:02')",
    );
    for format in [Parquet, Avro] {
        let import = db.import("--table t --types sqoop").format(format);
        let run = import.clone().flags("--allow-loss time_cut_to_millis").succeeds();
        assert_eq!(run.table().lines(), ["-1", "1002", "2000"]);
        assert_eq!(run.warnings(), ["time_cut_to_millis seen 2"]);
        assert_mentions(&run.stderr, &["seen", "--types native"]);
        import.fails(&["seen"]);
    }
}

#[test]
fn native_types_can_be_chosen_under_the_name_sqoop() {
    let table =
        common_types().import("--table t --columns n,d --types native").like_sqoop().format(Avro).succeeds().table();
    assert_eq!(table.types, ["decimal(8,3)", "date"]);
}

#[test]
fn hives_types_keep_the_values_in_physical_forms_that_hive_2_reads() {
    let run = common_types().import("--table t --columns n,d,ts,tz --types hive").format(Parquet).succeeds();
    let table = run.table();
    assert_eq!(table.details["physical_types"], json!(["FIXED_LEN_BYTE_ARRAY", "INT32", "INT96", "INT96"]));
    assert_eq!(table.lines(), ["12.500|2024-02-29|2024-02-29 01:02:03.456|2024-02-29 01:02:03.456"]);
    assert!(!table.details["encodings"].to_string().contains("RLE_DICTIONARY"), "Impala 3 cannot read it");
    assert_mentions(&table.details["encodings"].to_string(), &["PLAIN_DICTIONARY"]);
}

#[test]
fn a_small_number_is_never_taken_for_true_unnoticed() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int PRIMARY KEY, lvl tinyint(1));
             INSERT INTO t VALUES (1, 0), (2, 1), (3, NULL), (4711, 7), (5, -3)",
        );
        for format in FORMATS {
            let import = db.import("--table t --types sqoop").format(format);
            let valid = import.clone().flags("--where 'id < 4'").succeeds();
            assert_eq!(valid.table().lines(), ["1|false", "2|true", "3|<NULL>"]);
            import.clone().flags("--where 'id <> 5'").fails(&["lvl", "4711"]);
            assert_eq!(import.flags("--on-unrepresentable null").succeeds().warnings(), ["unrepresentable lvl 2"]);
        }
        db.import("--table t --map-column-java lvl=Boolean").format(Parquet).fails(&["lvl"]);
        let numbers = db.import("--table t --columns lvl --map-column-java lvl=Integer").like_sqoop().succeeds();
        assert_eq!(numbers.lines(), ["-3", "0", "1", "7", "null"]);
    }
}

#[test]
fn a_column_can_be_read_as_each_java_type() {
    for engine in ENGINES {
        let db = Database::new(
            engine,
            "CREATE TABLE t (a int, b bigint, c int, d int, e decimal(4,1), f int);
             INSERT INTO t VALUES (1, 2, 3, 4, 5.5, 1)",
        );
        let mapping = "a=String,b=Integer,c=Long,d=Float,e=Double,f=Boolean";
        let table = db.import("--table t").with("--map-column-java", mapping).format(Parquet).succeeds().table();
        assert_eq!(table.types, ["string", "int32", "int64", "float32", "float64", "boolean"]);
        assert_eq!(table.lines(), ["1|2|3|4.0|5.5|true"]);
    }
}

#[test]
fn a_column_read_as_a_string_takes_the_null_string() {
    let run = people(Postgres).import("--table people --map-column-java qty=String --null-string NA").succeeds();
    assert_eq!(run.lines(), ["1,ann,10", "2,bob,NA", "3,NA,30"]);
}

#[test]
fn a_value_that_the_java_type_cannot_hold_fails() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, big bigint, part numeric(4,1), word text);
         INSERT INTO t VALUES (4711, 4000000000, 2.5, 'many')",
    );
    for column in ["big", "part", "word"] {
        db.import(&format!("--table t --map-column-java {column}=Integer")).format(Parquet).fails(&[column, "4711"]);
    }
}

#[test]
fn a_mapping_of_an_unknown_column_or_to_an_unknown_type_fails() {
    let db = people(Sqlite);
    db.import("--table people --map-column-java nosuch=String").fails(&["nosuch"]);
    db.import("--table people --map-column-java qty=Quaternion").fails(&["Quaternion", "String"]);
    db.import("--table people --map-column-java qty").fails(&["--map-column-java"]);
}
