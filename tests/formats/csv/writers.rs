//! The CSV that other programs write by default.

use std::process;

use serde_json::json;

use super::*;

const NOTES: [&str; 7] = [r"c:\dir", r#"say "hi""#, r"a,c:\temp\", "two\nlines", r"\\host\share", "a\tb;c", "ü"];
const TABLE: &str = "CREATE TABLE t (id int, note text, qty int, weight float8, day date, at timestamp, paid boolean)";
const REST: &str = "id, qty, weight, day, at, CASE WHEN paid THEN 'yes' END";

#[track_caller]
fn assert_has_the_rows(db: &Login) {
    let hex = |note: &str| note.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
    assert_eq!(db.lines("SELECT encode(convert_to(note, 'UTF8'), 'hex') FROM t ORDER BY id"), NOTES.map(hex));
    let row =
        |id| format!("{id}|{}|1.234|2024-01-02|2024-01-02 03:04:05.123|yes", if id == 1 { "<NULL>" } else { "1234" });
    assert_eq!(take(db, REST), Vec::from_iter((1..=NOTES.len()).map(row)));
}

/// `text` is the dialect's SQL for a string, from its bytes in hex.
fn select(text: impl Fn(&str) -> String) -> String {
    let row = |(id, note): (usize, &str)| {
        let note = text(&note.bytes().map(|byte| format!("{byte:02x}")).collect::<String>());
        format!(
            "SELECT {id} AS id, {note} AS note, {} AS qty, 1.234 AS weight, DATE '2024-01-02' AS day, \
             TIMESTAMP '2024-01-02 03:04:05.123' AS at, true AS paid",
            if id == 1 { "NULL" } else { "1234" }
        )
    };
    (1..).zip(NOTES).map(row).collect::<Vec<_>>().join(" UNION ALL ")
}

#[track_caller]
fn output_of(program: &mut process::Command) -> Vec<u8> {
    let output = program.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn pandas_polars_duckdb_and_psql_need_no_other_flag() {
    let (db, dir) = (Database::new(Postgres, TABLE), Directory::new());
    let mut python = process::Command::new(setting("TEST_PYTHON"));
    python.arg("-B").arg(in_project("tests/formats/csv/writers.py")).arg(json!(NOTES).to_string());
    output_of(python.current_dir(dir.path("")));
    let query = select(|hex| format!("convert_from(decode('{hex}', 'hex'), 'UTF8')"));
    let mut psql = process::Command::new("psql");
    psql.args(["-X", "--csv", "-c", &query, &format!("{}/postgres", setting("TEST_POSTGRES_URL"))]);
    dir.write("psql.csv", output_of(psql.env("PGCLIENTENCODING", "UTF8")));
    for writer in ["pandas", "polars", "duckdb", "psql"] {
        db.export(&dir, &format!("--export-dir {writer}.csv --input-csv")).loads(NOTES.len());
        assert_has_the_rows(&db);
    }
}

#[test]
fn sparks_escapes_are_found_or_asked_about() {
    let (db, dir) = (Database::new(Postgres, TABLE), Directory::new());
    let query = select(|hex| format!("CAST(unhex('{hex}') AS string)"));
    let write = |name: &str, header: bool, filter: &str| {
        let place = format!("INSERT OVERWRITE DIRECTORY '{}' USING csv OPTIONS (header {header})", dir.url(name));
        format!("{place} SELECT /*+ COALESCE(1) */ * FROM ({query}) WHERE {filter}")
    };
    let statements = [write("in", true, "true"), write("bare", false, "true"), write("unclear", true, "id = 3")];
    Metastore::Hive4.ask(json!(["execute", "default", false, statements]));

    db.export(&dir, "--input-csv").loads(NOTES.len());
    assert_has_the_rows(&db);
    let flag = r"--input-quote-escape '\\'";
    db.export(&dir, "--export-dir bare --atomic").stops(&[flag]);
    db.export(&dir, "--export-dir bare").flags(flag).loads(NOTES.len());
    assert_has_the_rows(&db);

    let unclear = db.export(&dir, "--export-dir unclear --input-csv");
    unclear.clone().stops(&[flag, r#"--input-quote-escape '"'"#]);
    unclear.clone().flags(flag).loads(1);
    assert_eq!(take(&db, "note"), [NOTES[2]]);
    unclear.with("--input-quote-escape", "\"").loads(1);
    assert_eq!(take(&db, "note"), [r"a,c:\\temp\\"]);
}

#[test]
fn an_escape_that_shows_only_late_in_a_file_is_followed() {
    let db = Database::new(Sqlite, SALES);
    let rows: String = (1..=2000).map(|id| format!("{id},{:600}\n", r"c:\dir")).collect();
    db.export(&input(format!("id,name\n{rows}2001,\"a,\\\\b\"\n2002,\"\\\"\"\n2003,x\n")), "--input-csv").loads(2003);
    assert_eq!(db.lines("SELECT trim(name) FROM t WHERE id >= 2000"), [r"c:\dir", r"a,\b", "\"", "x"]);
}

#[test]
fn mysqls_escapes_and_null_are_asked_about_at_once() {
    let db = Database::new(Postgres, TABLE);
    let server = Login::from_setting(MariaDb, "TEST_MYSQL_URL", "");
    let mut client = process::Command::new("mariadb");
    client.args([
        "--no-defaults",
        "--batch",
        "--default-character-set=utf8mb4",
        "-h",
        &server.host,
        "-u",
        &server.user,
    ]);
    client.args(["-P", &server.port.to_string(), "-e", &select(|hex| format!("X'{hex}'"))]);
    let text = output_of(client.env("MYSQL_PWD", &server.password));
    let flags = [
        "--input-decimal-separator '.'",
        r"--input-escaped-by '\\'",
        "--input-null-string 'NULL' --input-null-non-string 'NULL'",
    ];
    refused(&db, &text, "--input-csv", &flags);
    db.export(&input(text), "--input-csv").flags(&flags.join(" ")).loads(NOTES.len());
    assert_has_the_rows(&db);

    // As SELECT ... INTO OUTFILE writes it, with commas and quotes.
    let (text, flags) =
        ("id,note,qty\n1,\\N,\\N\n2,\"\\\"a\\\\\",5\n", r"--input-null-string '\\N' --input-null-non-string '\\N'");
    refused(&db, text, "--input-csv", &[flags]);
    assert_eq!(loaded(&db, text, flags, "note, qty"), ["<NULL>|<NULL>", "\"a\\|5"]);
}
