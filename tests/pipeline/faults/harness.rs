//! What these tests add to the common harness.

use std::ops::RangeInclusive;

pub use crate::sink::export::harness::{
    Export, Exporting, SMALL_TRANSACTIONS, SPREAD, SPREAD_ROWS, Target, input, listed, records, rejected_lines,
    spread_input,
};
pub use crate::support::tripwire::Effect::{Cut, Hold, LoseAnswer, Stall, StallAnswer};
pub use crate::support::tripwire::{Tripwire, commits, has, reads};
pub use crate::support::*;

pub const USAGE: i32 = 64;
pub const DATA: i32 = 65;
pub const TRANSIENT: i32 = 75;

/// A table for [`records`] that has no key, so that a row which is loaded twice shows.
pub const KEYLESS: &str = "CREATE TABLE t (id int, name varchar(20), qty int)";
/// Ends a query on PostgreSQL's other connections to this database.
pub const OTHER_BACKENDS: &str = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND backend_type = 'client backend'";
pub const OTHER_THREADS: &str = "FROM information_schema.processlist WHERE db = database() AND id <> connection_id()";

/// The rows of [`marked`].
pub const ROWS: usize = 1000;
/// Ten splits of [`marked`].
pub const TEN_SPLITS: &str = "--table t --split-strategy even --split-limit 100";

/// The table `t (id, v)`, with [`ROWS`] rows whose `v` is `old`.
pub fn marked(engine: Engine) -> Database {
    let create = "CREATE TABLE t (id integer PRIMARY KEY, v varchar(20))";
    Database::new(engine, &format!("{create}; INSERT INTO t SELECT n, 'old' FROM {}", engine.series(ROWS)))
}

/// A packet that holds rows of [`marked`], on their way from the server.
pub fn marked_rows(packet: &[u8], is_request: bool) -> bool {
    !is_request && packet.windows(3).filter(|word| word == b"old").count() > 10
}

/// The ids whose `v` is this, in order.
pub fn ids_with(table: &Table, value: &str) -> Vec<usize> {
    sorted(table.rows.iter().filter(|row| row[1] == value).map(|row| row[0].parse().unwrap()))
}

/// Makes a connection that is silent for two seconds count as lost.
pub fn impatient(db: &Login) -> Login {
    db.with_parameters(if db.engine == Postgres { "socketTimeout=2" } else { "socketTimeout=2000" })
}

#[track_caller]
pub fn assert_ends(run: &Run, status: i32, facts: &[&str]) {
    run.assert_failed(facts);
    assert_eq!(run.status, Some(status), "the exit status");
}

/// The run must have succeeded, and have both counted and warned of each retry.
#[track_caller]
pub fn assert_retried(run: &Run, times: RangeInclusive<u64>) {
    run.assert_succeeded();
    assert!(times.contains(&run.figure("retries")), "{} retries are not {times:?}", run.figure("retries"));
    assert_eq!(retries_warned_of(run), run.figure("retries"));
    run.directory.assert_tidy();
}

pub fn retries_warned_of(run: &Run) -> u64 {
    run.warning_text().matches("(retry ").count() as u64
}
