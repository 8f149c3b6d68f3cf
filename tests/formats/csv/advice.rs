//! A remedy must not lead to a misreading, or name a flag that does nothing.

use super::*;

#[track_caller]
fn assert_silent_on(message: &str, harmful: &str) {
    assert!(!message.contains(harmful), "it advises {harmful}: {message}");
}

#[test]
fn the_notation_that_is_advised_reads_the_value() {
    let db = Database::new(Sqlite, SALES);
    let plain = |column: &str| format!("--columns id,{column} --input-fields-terminated-by ;");
    assert_silent_on(&refused(&db, "1;1,234\n", &plain("price"), &["thousands"]), "--input-decimal-separator");
    assert_silent_on(&refused(&db, "1;1,234.5\n", &plain("price"), &["thousands"]), "--input-decimal-separator");
    refused(&db, "1;1,5\n", &plain("price"), &["--input-decimal-separator ','"]);
    assert_silent_on(&refused(&db, "1;12/31/2024\n", &plain("day"), &["MM/dd/yyyy"]), "dd/MM");
    assert_silent_on(
        &refused(&db, "Total;1\n", "--input-fields-terminated-by ; --columns id,price", &["totals"]),
        "--input-null",
    );
    assert_silent_on(&refused(&db, "1;2.5\n", &plain("order_no"), &["correct"]), "thousands");
    assert_silent_on(&refused(&db, "1;2023-02-30\n", &plain("day"), &["correct"]), "--input-date-format");
}

#[test]
fn a_code_page_is_advised_neither_for_utf_16_nor_for_bytes() {
    let db = Database::new(Sqlite, "CREATE TABLE t (id text, raw blob)");
    let dir = Directory::new();
    duckdb(&format!(r"COPY (SELECT '\xFF'::BLOB AS id) TO '{}'", dir.path("a.parquet").display()));
    for message in [
        refused(&db, utf_16("\u{feff}a,\n", u16::to_le_bytes), "", &["--input-encoding utf-16"]),
        refused(&db, utf_16("id,raw\na,\n", u16::to_le_bytes), "--input-csv", &["utf-16le"]),
        refused(&db, b"a,\xff\xd8\n", "", &["hex"]),
        db.export(&dir, "--export-dir a.parquet").stops(&["`id`"]).stderr,
    ] {
        assert_silent_on(&message, "windows-1252");
    }
}

#[test]
fn an_export_is_not_told_to_check_an_imports_flags() {
    let function = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM gone; END'";
    for (engine, trigger) in [
        (Postgres, format!("{function}; CREATE TRIGGER g BEFORE INSERT ON t EXECUTE FUNCTION f()")),
        (MariaDb, "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.qty = (SELECT gone FROM t)".to_owned()),
        (Sqlite, "CREATE TRIGGER g BEFORE INSERT ON t BEGIN DELETE FROM gone; END".to_owned()),
    ] {
        let db = Database::new(engine, &format!("{PEOPLE}; {trigger}"));
        assert_silent_on(&refused(&db, records(1..=1), "", &["gone", "triggers"]), "--query");
    }
}

#[test]
fn reading_a_column_as_text_is_advised_only_where_it_helps() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (1, CAST(X'ff' AS TEXT));
         CREATE TABLE odd (id integer); INSERT INTO odd VALUES ('many')",
    );
    assert_silent_on(&db.import("--table t").fails(&["`v`", "UTF-8"]).stderr, "--map-column-java");
    let joined =
        db.import("--table t --lookup l=table:odd").with("--transform", "SELECT id FROM source JOIN l USING (id)");
    assert_silent_on(&joined.fails(&["many"]).stderr, "--map-column-java");
}
