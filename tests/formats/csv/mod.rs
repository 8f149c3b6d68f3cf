//! Delimited text as people and their programs save it, and SQLite as applications fill it.

mod advice;
mod layouts;
mod lookups;
mod meanings;
mod notations;
mod sqlite;
mod writers;

use crate::sink::export::harness::*;

const SALES: &str =
    "CREATE TABLE t (id int PRIMARY KEY, name text, day date, price decimal(9,2), weight decimal(9,3), order_no int)";

/// Exports the content with `--input-csv`, and takes these columns of what arrives out of the table again.
#[track_caller]
fn loaded(db: &Login, content: impl AsRef<[u8]>, flags: &str, columns: &str) -> Vec<String> {
    println!("{:?} {flags}", String::from_utf8_lossy(content.as_ref()));
    db.export(&input(content), "--input-csv").flags(flags).succeeds();
    take(db, columns)
}

fn take(db: &Login, columns: &str) -> Vec<String> {
    let rows = db.lines(&format!("SELECT {columns} FROM t ORDER BY id"));
    db.execute("DELETE FROM t");
    rows
}

/// The export must fail with these facts and store nothing. Returns its message.
#[track_caller]
fn refused(db: &Login, content: impl AsRef<[u8]>, flags: &str, facts: &[&str]) -> String {
    println!("{:?} {flags}", String::from_utf8_lossy(content.as_ref()));
    let run = db.export(&input(content), flags).stops(facts);
    assert_eq!(db.count("t"), 0);
    run.stderr
}

fn utf_16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}
