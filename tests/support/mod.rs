//! The harness: databases, the binary, and readers that are not ours.
//!
//! ```ignore
//! let db = Database::new(Postgres, "CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, NULL)");
//! let run = db.import("--table t").format(Parquet).succeeds();
//! assert_eq!(run.table().lines(), ["1|<NULL>"]);
//! db.import("--table missing").fails(&["missing"]);
//! ```

mod command;
mod database;
mod directory;
mod fixtures;
mod hdfs;
mod lagging;
mod own_server;
mod python;
mod relay;
mod run;
mod table;
pub mod tripwire;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use command::{BINARY, Command, Running, sqarrow};
pub use database::Engine::{self, MariaDb, MySql, Postgres, Sqlite};
pub use database::{Database, ENGINES, Login, MYSQL_FAMILY, SERVERS, Session};
pub use directory::{Directory, MANIFEST};
pub use fixtures::{MANY, assert_each_once, lineitem, numbered, people};
pub use hdfs::{Hdfs, configuration};
pub use lagging::Lagging;
pub use own_server::OwnServer;
pub use python::{Metastore, SharedReader, crc32, duckdb, spark};
pub use relay::{Relay, UnusedPort};
pub use run::Run;
pub use table::Format::{self, Avro, Csv, Parquet, Text};
pub use table::{FORMATS, NULL, Table};

/// Far longer than anything should take: it only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(240);

/// A variable from `tests/services env`. `tests/quick.awk` knows a test that needs a server by this message.
pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; tests/run starts the servers and sets it"))
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, facts: &[&str]) {
    for fact in facts {
        assert!(text.to_lowercase().contains(&fact.to_lowercase()), "{fact:?} is not mentioned in:\n{text}");
    }
}

/// Runs a test for each item at once, since most of their time goes in pauses.
pub fn side_by_side<T: Send>(items: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    std::thread::scope(|scope| items.into_iter().for_each(|item| drop(scope.spawn(|| test(item)))));
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

pub fn unique_name() -> String {
    format!("test_{:012x}", fastrand::u64(..1 << 48))
}
