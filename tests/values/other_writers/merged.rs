//! What `merge` does with the types of other programs' files.

use crate::sink::export::harness::*;

/// A merge of DuckDB's Parquet files, each with one value.
fn merge(old: &str, new: &str) -> Command {
    let dir = Directory::new();
    for (id, (name, value)) in [("old", old), ("new", new)].iter().enumerate() {
        duckdb(&format!("COPY (SELECT {id} AS id, {value} AS v) TO '{}' (FORMAT parquet)", dir.path(name).display()));
    }
    sqarrow("merge --onto old --new-data new --merge-key id --target-dir out").within(&dir)
}

fn rows(merge: Command) -> Vec<String> {
    let run = merge.succeeds();
    duckdb(&format!("SELECT count(v) FROM '{}'", run.directory.path("out/*.parquet").display()))
}

#[test]
fn wall_clock_times_and_instants_are_not_joined() {
    let (wall, instant) = ("TIMESTAMP '2024-01-02 03:04:05'", "TIMESTAMPTZ '2024-01-02 03:04:05+00'");
    for (old, new) in [(wall, instant), (instant, wall)] {
        merge(old, new).fails(&["`v`", "timestamp", "instant"]);
        assert_eq!(rows(merge(new, new)), ["2"]);
    }
}

#[test]
fn uuids_and_json_do_not_become_plain_strings() {
    for value in ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::UUID", "'[1]'::JSON"] {
        merge(value, value).fails(&["`v`", "as text"]);
        let text = format!("{value}::VARCHAR");
        assert_eq!(rows(merge(&text, &text)), ["2"]);
    }
}
