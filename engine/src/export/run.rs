//! Running an export's plan: sharing the input among writers, and the two ways to load all or nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::join_all;
use futures::{StreamExt, stream};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::{Action, Load, Writer};

use super::ledger::Ledger;
use super::plan::{Context, Plan};
use super::queue::Queue;
use super::rejects::Rejects;
use super::remote::Workers;
use super::resume::Resume;
use super::source::{Part, Reader};
use super::writer::{self, Shared};
use crate::cpu::Task;
use crate::{Commit, Error, LossKind, Progress, Result};

/// Files that are read at once for a shared queue. Each feeds many writers.
const FILES_AT_ONCE: usize = 4;

pub struct Run<'a> {
    pub context: &'a Context<'a>,
    pub plan: &'a Plan,
    pub rejects: Arc<Rejects>,
    pub ledger: Arc<Ledger>,
    pub resume: Option<Arc<Resume>>,
    pub progress: &'a Progress,
    /// If the rows are not loaded from here.
    pub workers: Option<Workers<'a>>,
}

/// How a load's rows are cut and shared.
pub struct Sizes {
    pub writers: usize,
    pub statement_rows: usize,
    pub transaction_rows: u64,
    /// Whether the records of one file must stay in order.
    in_order: bool,
}

pub fn sizes(context: &Context<'_>, load: &Load, is_atomic: bool) -> Sizes {
    let job = context.job;
    let in_order = load.action != Action::Insert || !load.takes_many_rows();
    let dialect = load.destination.dialect;
    // Updates hold locks that others wait for, so they commit sooner.
    let (usual_rows, usual_transaction) =
        if in_order { (100, 1000) } else { (dialect.capabilities().rows_per_insert, 50_000) };
    let statement_rows = job.rows_per_statement.map_or(usual_rows, usize::from);
    let transaction_rows = match job.statements_per_transaction {
        _ if is_atomic => u64::MAX,
        // Nothing could undo the part of a statement that came before a bad record.
        _ if !load.destination.has_transactions => 1,
        Some(statements) => u64::from(statements).saturating_mul(statement_rows as u64),
        None => usual_transaction.max(statement_rows as u64) / statement_rows as u64 * statement_rows as u64,
    };
    let is_alone = is_atomic || load.may_duplicate() || dialect.is_file();
    Sizes { writers: if is_alone { 1 } else { job.connections.get() }, statement_rows, transaction_rows, in_order }
}

impl Run<'_> {
    pub async fn all(&mut self, admin: &mut Writer) -> Result<()> {
        match (&self.context.job.commit, &self.plan.staging) {
            (Commit::Staged { clear, .. }, Some(staging)) => self.staged(admin, staging, *clear).await,
            (commit, _) => self.load(&self.plan.load, *commit == Commit::Atomic).await,
        }
    }

    async fn load(&self, load: &Load, is_atomic: bool) -> Result<()> {
        match self.workers.as_ref().filter(|_| !is_atomic) {
            Some(workers) => workers.load(self, load).await,
            None => self.load_here(load, &self.plan.parts, is_atomic).await,
        }
    }

    pub async fn load_here(&self, load: &Load, parts: &[Part], is_atomic: bool) -> Result<()> {
        let (context, plan) = (self.context, self.plan);
        if !load.destination.has_transactions {
            log::warn!("{} has no transactions, so its rows are written one at a time", load.destination.label);
        }
        let sizes = sizes(context, load, is_atomic);
        let reader = Arc::new(Reader {
            job: context.job.clone(),
            zone: context.zone.clone(),
            mapper: plan.mapper.clone(),
            filled: plan.filled.clone(),
            columns: load.columns.clone(),
            ledger: self.ledger.clone(),
            rejects: self.rejects.clone(),
            resume: self.resume.clone(),
        });
        let shared = Arc::new(Shared {
            endpoint: context.endpoint.clone(),
            isolation: context.job.isolation,
            load: load.clone(),
            statement_rows: sizes.statement_rows,
            transaction_rows: sizes.transaction_rows,
            ends_by_size: !is_atomic && context.job.statements_per_transaction.is_none(),
            retries: context.job.retries,
            may_round: context.job.allows(LossKind::Rounded),
            throttle: context.throttle.clone(),
            kept_bytes: context.budget.replay_bytes(),
            ledger: self.ledger.clone(),
            rejects: self.rejects.clone(),
            resume: self.resume.clone(),
            progress: self.progress.clone(),
        });
        let (count, parts) = (parts.len(), Arc::new(Mutex::new(VecDeque::from(parts.to_vec()))));
        let streams = || {
            let (parts, reader) = (parts.clone(), reader.clone());
            stream::iter(std::iter::from_fn(move || parts.lock().unwrap_or_else(PoisonError::into_inner).pop_front()))
                .map(move |part| reader.clone().read(part))
        };
        // In order, each writer takes whole files. Otherwise all take from one queue, so that one file of any kind,
        // compressed or quoted, keeps them all busy.
        let queues: Vec<_> = match sizes.in_order || sizes.writers == 1 {
            true => (0..sizes.writers.min(count)).map(|_| Queue::new(streams().flatten().boxed(), 4)).collect(),
            false => vec![
                Queue::new(
                    streams().flatten_unordered(sizes.writers.div_ceil(4).min(FILES_AT_ONCE)).boxed(),
                    4 + sizes.writers.min(12)
                );
                sizes.writers
            ],
        };
        let start = |queue: Queue| {
            let writing = writer::write(shared.clone(), queue.into_stream());
            Task::spawn(async {
                writing.await;
                Ok(())
            })
            .join()
        };
        let ended: Result<()> = join_all(queues.into_iter().map(start)).await.into_iter().collect();
        self.ledger.failure().map_or(ended, Err)
    }

    async fn staged(&mut self, admin: &mut Writer, staging: &Load, clear: bool) -> Result<()> {
        let table = &staging.destination.sql;
        if clear {
            empty(admin, table).await?;
        } else if !admin.execute(&staging.destination.dialect.any_row(table)).await?.rows.is_empty() {
            let cause = format!("the staging {} is not empty", staging.destination.label);
            return Err(Error::new(cause, "empty it, or add [[clear-staging-table]]"));
        }
        admin.execute("ROLLBACK").await.ok();
        let load = &self.plan.load;
        let mut outcome = Ok(false);
        // An index on other columns than the key could refuse rows that the target would take.
        if load.key() == staging.key() || !staging.destination.has_unique_index() {
            outcome = self.through_staging(admin, staging).await;
        }
        if !matches!(outcome, Ok(true)) {
            // What is left would stop the next run.
            if let Err(error) = self.clear_after_failure(table).await {
                log::warn!("the staging {} could not be emptied: {error}", staging.destination.label);
            }
        }
        if outcome? {
            return Ok(());
        }
        log::info!(
            "The staged rows cannot be moved as a set, as when a key repeats or the target refuses one, so the files are written straight to the target, in order and in one transaction."
        );
        self.rejects.discard().await?;
        self.ledger = Arc::default();
        self.load(load, true).await
    }

    /// Returns `false` if the rows cannot be moved as a set: a key repeats, or the target refuses one of them.
    async fn through_staging(&self, admin: &mut Writer, staging: &Load) -> Result<bool> {
        let (load, table) = (&self.plan.load, &staging.destination.sql);
        let loaded = self.load(staging, false).await;
        let mut written = self.ledger.take_staged();
        loaded?;
        let moves = async {
            admin.revive(&self.context.endpoint, self.context.job.isolation).await?;
            admin.begin().await?;
            if !load.key().is_empty() && !admin.execute(&load.repeated_key_in(table)).await?.rows.is_empty() {
                return Ok(None);
            }
            let is_update = matches!(load.action, Action::Update(_));
            let unmatched =
                if is_update { admin.execute(&load.count_unmatched_in(table)).await?.scalar() } else { None };
            for statement in load.apply_from(table) {
                admin.move_rows(&statement).await?;
            }
            admin.execute(&format!("DELETE FROM {table}")).await?;
            Ok::<_, sqarrow_connectors::Error>(Some(unmatched.unwrap_or(0)))
        };
        match self.progress.unless_cancelled(async { Ok(moves.await) }).await? {
            Ok(Some(unmatched)) => written.unmatched = unmatched,
            Err(error) if !matches!(error.kind, ErrorKind::BadData | ErrorKind::Deadlock) => {
                admin.execute("ROLLBACK").await.ok();
                return Err(Error::from(error).during("cannot move the rows from the staging table"));
            }
            _ => return Ok(admin.execute("ROLLBACK").await.map(|_| false)?),
        }
        match admin.execute("COMMIT").await {
            Ok(_) => self.ledger.commit(written),
            Err(error) => {
                if error.kind == ErrorKind::ConnectionLost {
                    self.ledger.doubt(written);
                }
                return Err(Error::from(error).during("at COMMIT"));
            }
        }
        Ok(true)
    }

    /// On a connection of its own, as the other may be broken or busy.
    async fn clear_after_failure(&self, table: &str) -> Result<()> {
        let clear = async { empty(&mut Writer::connect(&self.context.endpoint, None).await?, table).await };
        self.progress.unless_cancelled(clear).await
    }
}

async fn empty(writer: &mut Writer, table: &str) -> Result<()> {
    writer.begin().await?;
    writer.execute(&format!("DELETE FROM {table}")).await?;
    Ok(writer.execute("COMMIT").await.map(drop)?)
}
