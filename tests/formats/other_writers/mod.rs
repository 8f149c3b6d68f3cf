//! Other programs' Parquet, Avro and compressed files.

mod avro;
mod compressed;
mod directories;
mod parquet;
mod written;

use std::process;

use serde_json::json;

use crate::sink::export::harness::*;

/// What a function of `writers.py` writes.
fn written_by(function: &str) -> Directory {
    static WRITERS: SharedReader = SharedReader::new(|| {
        let mut python = process::Command::new(setting("TEST_PYTHON"));
        python
            .arg("-B")
            .arg(in_project("tests/formats/other_writers/writers.py"))
            .env("PYTHONPATH", in_project("tests/readers"));
        python
    });
    let dir = Directory::new();
    WRITERS.ask(json!(["write", function, dir.path("")]));
    dir
}

/// Has Spark write the result of a query to `in`, under settings that it then forgets.
fn written_by_spark(settings: &[(&str, &str)], format: &str, query: &str) -> Directory {
    let dir = Directory::new();
    let set = settings.iter().map(|(key, value)| format!("SET spark.sql.{key}={value}"));
    let write = format!("INSERT OVERWRITE DIRECTORY '{}' USING {format} {query}", dir.url("in"));
    let reset = settings.iter().map(|(key, _)| format!("RESET spark.sql.{key}"));
    let statements = Vec::from_iter(set.chain([write]).chain(reset).chain(["SET TIME ZONE 'UTC'".to_owned()]));
    Metastore::Hive4.ask(json!(["execute", "default", false, statements]));
    dir
}

/// The rows that an export leaves in a new PostgreSQL table with these columns.
#[track_caller]
fn loaded(dir: &Directory, columns: &str, arguments: &str) -> Vec<String> {
    let db = Database::new(Postgres, &format!("CREATE TABLE t ({columns})"));
    db.export(dir, arguments).succeeds();
    db.stored()
}

/// The same export must fail, with these facts in its error, and leave nothing.
#[track_caller]
fn assert_refused(dir: &Directory, columns: &str, arguments: &str, facts: &[&str]) {
    let db = Database::new(Postgres, &format!("CREATE TABLE t ({columns})"));
    db.export(dir, arguments).flags("--atomic").fails(facts);
    assert_eq!(db.stored(), NO_ROWS);
}
