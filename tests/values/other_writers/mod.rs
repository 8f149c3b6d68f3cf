//! Typed values from other programs' files, on their way into a table's columns.

mod bytes;
mod differential;
mod merged;
mod nested;
mod numbers;
mod times;

use std::process;

use crate::sink::export::harness::*;

/// Runs a program of this folder in `dir`, and returns what it prints.
#[track_caller]
fn run_python(dir: &Directory, program: &str, arguments: &[&str]) -> String {
    let output = process::Command::new(setting("TEST_PYTHON"))
        .args(["-B".into(), in_project("tests/values/other_writers").join(program)])
        .args(arguments)
        .env_remove("HADOOP_CONF_DIR")
        .current_dir(dir.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A directory with the files that a function of `samples.py` writes.
#[track_caller]
fn sample(function: &str) -> Directory {
    let dir = Directory::new();
    run_python(&dir, "samples.py", &[function]);
    dir
}

/// A directory whose `in` is DuckDB's Parquet of a query's result.
fn by_duckdb(query: &str) -> Directory {
    let dir = Directory::new();
    duckdb(&format!("COPY ({query}) TO '{}' (FORMAT parquet)", dir.path("in").display()));
    dir
}
