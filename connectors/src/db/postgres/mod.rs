//! PostgreSQL. It is read in the extended protocol, from one exported snapshot.

mod catalog;
mod destination;
mod login;
mod numeric;
pub(super) mod pgpass;
mod pipe;
mod types;
mod values;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub(super) use pipe::{Pipe, copy_statement};
pub(super) use values::locate_fields;

use super::split::{Extent, Key, Split, Survey};
use super::{Chunk, Database, Dialect, Endpoint, Reader, Readers, Reading, Relation, Reply, Scan, Selection};
use crate::{ErrorKind, Result};
use wire::Session;

/// Pages sampled for quantiles. Neighbouring rows have like keys, so it is pages that must be many.
const SAMPLE_PAGES: f64 = 400.0;

pub struct Postgres {
    endpoint: Endpoint,
    session: Session,
    /// Whether the transaction that holds the locks and the snapshot has begun.
    holding: bool,
    /// Those that came with the descriptions of many tables, by quoted name.
    extents: HashMap<String, Option<Extent>>,
}

impl Postgres {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let session = login::open(endpoint).await?;
        Ok(Self { endpoint: endpoint.clone(), session, holding: false, extents: HashMap::new() })
    }

    /// Starts a step whose failure must not end the transaction, which may hold other tables.
    async fn begin_step(&mut self) -> Result<()> {
        if self.holding {
            return self.session.answer("SAVEPOINT step").await.map(drop);
        }
        let settings = without_timeouts(self.session.version);
        // Another process has the locks, so this one could only wait for someone who waits for that.
        let wait = if self.endpoint.snapshot.is_some() { "10s" } else { "10min" };
        // READ COMMITTED, so that the snapshot is taken after the locks. One from before a TRUNCATE that a lock had to
        // wait for would see an empty table.
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY";
        self.session.answer(&format!("{settings}; SET lock_timeout = '{wait}'; {begin}; SAVEPOINT step")).await?;
        self.holding = true;
        Ok(())
    }

    async fn end_step<T>(&mut self, outcome: Result<T>) -> Result<T> {
        let end = if outcome.is_ok() { "RELEASE step" } else { "ROLLBACK TO step; RELEASE step" };
        let ended = self.session.answer(end).await;
        outcome.and_then(|value| ended.map(|_| value))
    }
}

/// A wait for a lock may last minutes.
async fn with_notice_of_waiting<T>(locking: impl Future<Output = T>) -> T {
    let mut locking = std::pin::pin!(locking);
    if let Ok(outcome) = tokio::time::timeout(Duration::from_secs(5), &mut locking).await {
        return outcome;
    }
    log::info!("Still waiting to start. Another session may have locked a table: pg_locks shows which.");
    locking.await
}

#[cfg(any(test, fuzzing))]
pub(super) fn fuzzed_column(kind: u8, flags: u8, precision: u8, scale: u8) -> super::Column {
    use types::oid::*;
    let known =
        [BOOL, BIT, INT2, INT4, INT8, OID, FLOAT4, FLOAT8, NUMERIC, TEXT, JSONB, UUID, BYTEA, DATE, TIME, TIMESTAMP];
    let oid = known[usize::from(kind) % known.len()];
    let modifier = if oid == BIT { 1 } else { (i32::from(precision % 64) << 16 | i32::from(scale % 64)) + 4 };
    let facts = types::TypeFacts { sql_type: String::new(), element: (flags & 1 > 0).then_some(oid) };
    let reading = Reading { non_finite: flags & 2 > 0, ..Reading::default() };
    types::column(wire::Described { name: "c".to_owned(), oid, modifier }, facts, false, &reading)
}

/// Limits that an administrator set for interactive sessions would end a long read.
fn without_timeouts(version: u32) -> String {
    let settings = [
        (10, "statement_timeout = 0"),
        (10, "idle_in_transaction_session_timeout = 0"),
        (17, "transaction_timeout = 0"),
        // Compiling a plain scan takes longer than it saves.
        (11, "jit = off"),
    ];
    let known = settings.iter().filter(|(since, _)| version.max(10) >= *since);
    known.map(|(_, setting)| format!("SET {setting}")).collect::<Vec<_>>().join("; ")
}

#[async_trait]
impl Database for Postgres {
    async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        if !self.holding {
            return self.session.run(sql, on_reply).await;
        }
        self.begin_step().await?;
        let outcome = self.session.run(sql, on_reply).await;
        self.end_step(outcome).await
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        catalog::tables(&mut self.session, self.endpoint.schema.as_deref()).await
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        Ok(self.session.answer("SELECT datname FROM pg_catalog.pg_database ORDER BY 1").await?.first_column())
    }

    async fn describe(&mut self, selection: &Selection, reading: &Reading) -> Result<Relation> {
        self.begin_step().await?;
        let described = catalog::describe(&mut self.session, self.endpoint.schema.as_deref(), selection, reading);
        let outcome = with_notice_of_waiting(described).await;
        let relation = self.end_step(outcome).await?;
        let is_worker = self.endpoint.snapshot.is_some();
        if !is_worker && catalog::has_row_security(&mut self.session, &relation).await? {
            log::warn!(
                "{} has row security, or reads a table that has, so it gives only the rows that the policies allow; \
                 an account with BYPASSRLS reads all, but a view reads as its owner",
                relation.label()
            );
        }
        Ok(relation)
    }

    async fn describe_tables(&mut self, names: &[String], reading: &Reading) -> Result<Vec<Relation>> {
        self.begin_step().await?;
        let described = catalog::describe_tables(&mut self.session, self.endpoint.schema.as_deref(), names, reading);
        let outcome = with_notice_of_waiting(described).await;
        let (relations, extents): (Vec<_>, Vec<_>) = self.end_step(outcome).await?.into_iter().unzip();
        let tables = relations.iter().filter_map(|relation| catalog::table_sql(&relation.origin));
        self.extents.extend(tables.map(str::to_owned).zip(extents));
        Ok(relations)
    }

    async fn readers(&mut self, _: &[&Relation], _: usize, _: bool) -> Result<Arc<dyn Readers>> {
        let id = match self.endpoint.snapshot.clone() {
            Some(id) => id,
            None => self.session.answer("SELECT pg_catalog.pg_export_snapshot()").await?.scalar().unwrap_or_default(),
        };
        Ok(Arc::new(Snapshot { endpoint: self.endpoint.clone(), id }))
    }

    async fn extent(&mut self, relation: &Relation) -> Result<Option<Extent>> {
        match catalog::table_sql(&relation.origin).and_then(|table| self.extents.remove(table)) {
            _ if self.session.version < catalog::PAGE_RANGES_SINCE => Ok(None),
            Some(known) => Ok(known),
            None => catalog::extent(&mut self.session, relation).await,
        }
    }

    async fn survey(&mut self, relation: &Relation, key: &Key, _parts: usize) -> Result<Survey> {
        let Some(extent) = catalog::extent(&mut self.session, relation).await? else {
            return Survey::of_any(self, relation, key).await;
        };
        let chance = (SAMPLE_PAGES / extent.pages.iter().sum::<u64>().max(1) as f64).min(1.0);
        let rows = relation.rows_where(&format!(" TABLESAMPLE SYSTEM ({})", chance * 100.0), "true");
        Ok(Survey { bytes: extent.bytes, ..Survey::of_sample(self, key, &rows, chance).await? })
    }
}

struct Snapshot {
    endpoint: Endpoint,
    id: String,
}

#[async_trait]
impl Readers for Snapshot {
    async fn open(&self) -> Result<Box<dyn Reader>> {
        let mut session = login::open(&self.endpoint).await?;
        // A TRUNCATE that waits for the planning connection makes readers wait behind it, and the server cannot
        // see that this is a deadlock.
        let join = format!(
            "{}; SET lock_timeout = '10s'; SET synchronize_seqscans = off; \
             BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {}",
            without_timeouts(session.version),
            Dialect::Postgres.string(&self.id)
        );
        session.answer(&join).await.map_err(|error| {
            let kind = if error.kind == ErrorKind::ConnectionLost { error.kind } else { ErrorKind::SnapshotLost };
            error.during("cannot join the planning connection's snapshot").kind(kind).help(
                "if that session was ended, run the job again; a pooler must send all connections to the same server",
            )
        })?;
        Ok(Box::new(session))
    }

    fn share_a_snapshot(&self) -> bool {
        true
    }

    fn snapshot(&self) -> Option<String> {
        Some(self.id.clone())
    }
}

#[async_trait]
impl Reader for Session {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        let formats: Vec<_> = scan.columns().map(|column| column.wire_type.into()).collect();
        self.start_rows(&scan.sql(split), formats).await
    }

    async fn next(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        self.rows(bytes).await
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        Ok(self.answer(&scan.count_sql(split)).await?.scalar().unwrap_or(0))
    }
}
