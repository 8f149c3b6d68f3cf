use super::{assert_arrive_exactly, column};
use crate::support::*;

#[test]
fn a_column_takes_its_declared_type() {
    let cases = [
        column("INTEGER", "int64").unchanged(&["-9223372036854775808", "9223372036854775807"]),
        column("int", "int64").unchanged(&["9007199254740993"]),
        column("TINYINT", "int64").unchanged(&["70000"]),
        column("UNSIGNED BIG INT", "int64").unchanged(&["1"]),
        column("REAL", "float64").unchanged(&["0.1", "2.0"]).spelled("9e999", "inf", "Infinity"),
        column("DOUBLE PRECISION", "float64").value("0.1 + 0.2", "0.30000000000000004"),
        column("FLOAT", "float64").unchanged(&["1.2345678901"]),
        column("TEXT", "string").unchanged(&["", "naïve 🙂", "007", "a\nb"]),
        column("VARCHAR(3)", "string").unchanged(&["longer than declared"]),
        column("CLOB", "string").unchanged(&["clob"]),
        column("BLOB", "binary").spelled("X'00ff'", "0x00ff", "00 ff").spelled("X''", "0x", ""),
        column("BOOLEAN", "boolean").value("1", "true").value("0", "false"),
        column("DECIMAL(10,2)", "decimal(10,2)").unchanged(&["12.50", "-0.05", "3.00", "0.29", "99999999.99"]),
        column("NUMERIC(19,0)", "decimal(19,0)").unchanged(&["9223372036854775807"]),
        column("DATE", "date").unchanged(&["0001-01-01", "2024-02-29"]),
        column("DATETIME", "timestamp[us]").unchanged(&["2024-02-29 01:02:03.123456"]).spelled(
            "'2024-02-29T01:02:03'",
            "2024-02-29 01:02:03",
            "2024-02-29 01:02:03.0",
        ),
        column("TIMESTAMP", "timestamp[us]").unchanged(&["1969-12-31 23:59:59.5"]),
    ];
    assert_arrive_exactly(Sqlite, "", &cases);
}

#[test]
fn a_column_with_no_known_type_is_text() {
    let cases = [
        column("", "string").value("7", "7").value("0.1 + 0.2", "0.30000000000000004").unchanged(&["seven"]),
        column("NUMERIC", "string").unchanged(&["7", "2.5"]),
        column("JSON", "string").unchanged(&[r#"{"a": 1}"#]),
    ];
    assert_arrive_exactly(Sqlite, "", &cases);
}

#[test]
fn a_computed_column_is_text() {
    let run = people(Sqlite).import("--query 'SELECT id, qty * 2 AS twice FROM people'").format(Parquet).succeeds();
    let table = run.table();
    assert_eq!(table.types, ["int64", "string"]);
    assert_eq!(table.lines(), ["1|20", "2|<NULL>", "3|60"]);
}

#[test]
fn a_value_of_another_kind_than_declared_is_unrepresentable() {
    for (sql_type, literal) in [
        ("INTEGER", "'many'"),
        ("INTEGER", "2.5"),
        ("REAL", "'n/a'"),
        ("TEXT", "CAST(X'ff' AS TEXT)"),
        ("BOOLEAN", "7"),
        ("DECIMAL(4,2)", "1.005"),
        ("DECIMAL(4,2)", "100"),
        ("DATE", "'2023-02-29'"),
        ("DATE", "'2024-02-29 01:02:03'"),
        ("DATETIME", "'yesterday'"),
        ("DATETIME", "'2024-05-06 07:08:09.1234567'"),
    ] {
        let setup =
            format!("CREATE TABLE t (id integer PRIMARY KEY, odd {sql_type}); INSERT INTO t VALUES (4711, {literal})");
        println!("{setup}");
        let db = Database::new(Sqlite, &setup);
        db.import("--table t").format(Parquet).fails(&["odd", "4711", "--on-unrepresentable"]);
        let run = db.import("--table t --on-unrepresentable null").format(Parquet).succeeds();
        assert_eq!(run.table().lines(), ["4711|<NULL>"]);
        assert_eq!(run.warnings(), ["unrepresentable odd 1"]);
    }
}

#[test]
fn a_column_of_mixed_kinds_can_be_read_as_text() {
    let db = Database::new(Sqlite, "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), ('many'), (2.5)");
    let run = db.import("--table t --map-column-java n=String").format(Parquet).succeeds();
    assert_eq!(run.table().lines(), ["1", "2.5", "many"]);
}

#[test]
fn jsonb_is_read_as_its_json() {
    let db = Database::new(Sqlite, "CREATE TABLE t (a jsonb, b text)");
    let fill = r#"INSERT INTO t VALUES (jsonb('{"a":[1,"é"]}'), jsonb('["abc"]')), (jsonb('5'), CAST('3456' AS blob))"#;
    db.command("eval {connect}").with("--query", fill).succeeds();
    let run = db.import("--table t -m 1").format(Parquet).succeeds();
    assert_eq!(run.table().lines(), ["5|3456", r#"{"a":[1,"é"]}|["abc"]"#]);
}

#[test]
fn computed_numbers_are_named_in_the_summary() {
    let query = "--query 'SELECT qty * 2 AS twice, upper(name) AS name FROM people'";
    let run = people(Sqlite).import(query).format(Parquet).succeeds();
    assert_eq!(run.report["numbers_as_text"], serde_json::json!(["twice"]));
}
