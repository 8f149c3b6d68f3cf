//! The pipeline's contract, through the engine's own traits. Every sink takes the rows of a scripted source, and every
//! source gives its rows to a collecting sink.

mod collecting;
mod faults;
mod interruptions;
mod library;
mod memory;
mod own_ends;
mod scripted;
mod sinks;
mod sources;
mod targets;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::{StreamExt, stream};
use sqarrow_engine::pipeline::{BatchStream, Run};
use sqarrow_engine::{Engine, Error, Hadoop, Progress, Secret, Transfer};

use crate::support::{Login, Sqlite, setting, sorted};

type Hook<T> = Option<Arc<dyn Fn() -> T + Send + Sync>>;

/// For a scripted source that fails once, in a way that may pass.
fn breaking_once() -> Hook<Option<BatchStream>> {
    let has_broken = AtomicBool::new(false);
    let failure = || stream::iter([Err(Error::retryable("the line broke", "wait"))]).boxed();
    Some(Arc::new(move || (!has_broken.swap(true, Relaxed)).then(failure)))
}

/// Awaits `work` as if in a process of its own: whatever it leaves running is dropped where it stands.
fn alone<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let outcome = runtime.block_on(Box::pin(work));
    runtime.shutdown_timeout(Duration::from_secs(60));
    outcome
}

fn run_of(job: Transfer, hadoop: &Hadoop) -> Run {
    Run::new(&Engine::new(hadoop).unwrap(), job, &Progress::default()).unwrap()
}

fn database(login: &Login) -> sqarrow_engine::Database {
    let mut database = sqarrow_engine::Database::new(login.url());
    if login.engine != Sqlite {
        database.user = Some(login.user.clone());
        database.password = Some(Secret::new(&login.password));
    }
    database
}

/// The family `f` of a table, with `id` as its row key.
fn hbase_table(name: &str) -> sqarrow_engine::HBaseTable {
    let mut table = sqarrow_engine::HBaseTable::new(name, "f");
    table.row_key = vec!["id".into()];
    table.gateway = Some(setting("TEST_HBASE_THRIFT"));
    table
}

/// The rows that have these ids, as `ID|NAME`, sorted as text.
fn rows(ids: impl IntoIterator<Item = i64>) -> Vec<String> {
    sorted(ids.into_iter().map(|id| format!("{id}|n{id}")))
}
