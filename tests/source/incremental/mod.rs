//! Incremental imports, merges, saved jobs and checks. Unless a test says otherwise, the table is that of [`events`].

mod altered;
mod commands;
mod cursor_tool;
mod cursors;
mod deletes;
mod drift;
mod evolution;
mod hidden_changes;
mod hive;
mod identity;
mod jobs;
mod late_commits;
mod merge;
mod merge_tool;
mod model;
mod other_writers;
mod repeats;
mod unordered;
mod upgrade;
mod validate;
mod verify;

use std::collections::BTreeMap;

use crate::support::*;

const APPEND: &str = "--table t --incremental append --check-column id";
const BY_TIME: &str = "--table t --incremental append --check-column changed";
const MODIFIED: &str = "--table t --incremental lastmodified --check-column changed --append";
const MERGE: &str = "--table t --incremental lastmodified --check-column changed --merge-key id";
const ALL_FORMATS: [Format; 4] = [Parquet, Avro, Text, Csv];

fn create_table(engine: Engine) -> String {
    let timestamp = if MYSQL_FAMILY.contains(&engine) { "datetime(6)" } else { "timestamp" };
    format!("CREATE TABLE t (id int PRIMARY KEY, v varchar(20), changed {timestamp})")
}

/// The table `t (id, v, changed)`, with `1|one`, `2|two` and `3|three`, changed on the first three days of 2025.
fn events(engine: Engine) -> Database {
    let rows = [insert(1, "one", 1), insert(2, "two", 2), insert(3, "three", 3)].join("; ");
    Database::new(engine, &format!("{}; {rows}", create_table(engine)))
}

/// The same columns on PostgreSQL, with this many rows of `old`, changed a second apart in 2024.
fn many_events(rows: usize) -> Database {
    let fill = format!("SELECT n, 'old', timestamp '2024-01-01' + n * interval '1s' FROM {}", Postgres.series(rows));
    Database::new(Postgres, &format!("{}; INSERT INTO t {fill}; ANALYZE t", create_table(Postgres)))
}

/// `day` is in January 2025.
fn insert(id: usize, v: &str, day: u8) -> String {
    format!("INSERT INTO t (id, v, changed) VALUES ({id}, '{v}', '2025-01-{day:02} 00:00:00')")
}

fn update(id: usize, v: &str, day: u8) -> String {
    format!("UPDATE t SET v = '{v}', changed = '2025-01-{day:02} 00:00:00' WHERE id = {id}")
}

/// The command in a directory of its own, which all its runs share.
fn nightly(command: Command) -> Command {
    command.within(&Directory::new())
}

trait Increment {
    /// Runs the command once more. It must succeed, and deliver this many rows.
    fn takes(&self, rows: usize) -> Run;
}

impl Increment for Command {
    #[track_caller]
    fn takes(&self, rows: usize) -> Run {
        let run = self.clone().succeeds();
        if rows > 0 || !run.stderr.contains("No new rows detected since last import.") {
            assert_mentions(&run.stderr, &[&format!("Retrieved {rows} records.")]);
        }
        run
    }
}

/// The first two columns, sorted as text.
fn pairs(table: &Table) -> Vec<String> {
    sorted(table.rows.iter().map(|row| row[..2].join("|")))
}

#[track_caller]
fn assert_mirrors(db: &Login, run: &Run) {
    assert_eq!(pairs(&run.table()), sorted(db.lines("SELECT id, v FROM t")));
}

/// The target has the very rows that a full import of the table gives, in `format`.
#[track_caller]
fn assert_equals_full_import(db: &Login, run: &Run, format: Format) {
    assert_eq!(run.table().lines(), db.import("--table t").format(format).succeeds().table().lines());
}

/// What the log says to pass to the next run.
fn printed_last_value(run: &Run) -> &str {
    run.stderr.lines().find_map(|line| line.split_once("  --last-value ")).expect("no --last-value was printed").1
}

fn caveats(run: &Run) -> String {
    let caveats = run.report["increment"]["caveats"].as_array().unwrap();
    Vec::from_iter(caveats.iter().map(|caveat| caveat.as_str().unwrap())).join("\n")
}

/// The data files in `out`, each with its bytes.
fn data(dir: &Directory) -> BTreeMap<String, Vec<u8>> {
    let read = |file: String| (file.clone(), std::fs::read(dir.path("out").join(file)).unwrap());
    dir.data_files("out").into_iter().map(read).collect()
}

/// Leaves `out` as Sqoop would have: data files and nothing hidden.
fn remove_state(dir: &Directory) {
    for name in dir.contents().keys().filter(|name| name.starts_with("out/.sqarrow-")) {
        std::fs::remove_file(dir.path(name)).unwrap();
    }
}

/// Kills the command once a working file has `sign` in its name, unless it ends first.
fn kill_at(sign: &str, command: &Command, dir: &Directory) {
    let earlier = dir.working_files();
    let mut running = command.clone().start();
    let has_sign = || dir.working_files().iter().any(|name| name.contains(sign) && !earlier.contains(name));
    while !running.has_ended() && !has_sign() {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    running.kill();
}
