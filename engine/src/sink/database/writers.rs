//! Sharing the input among a table's writers.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{self, BoxStream};
use sqarrow_connectors::db::write::{Action, Load};

use super::Context;
use super::ledger::Ledger;
use super::plan::Plan;
use super::queue::Queue;
use super::reader::{Part, Reader};
use super::rejects::Rejects;
use super::resume::Resume;
use super::rows::Rows;
use super::writer::{self, Shared};
use crate::pipeline::Attempt;
use crate::runtime::cpu::Task;
use crate::runtime::mutex::Locked;
use crate::runtime::throttle::Throttle;
use crate::{LossKind, Result};

/// Files that are read at once for a shared queue. Each feeds many writers.
const FILES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Writers {
    pub context: Arc<Context>,
    pub plan: Arc<Plan>,
    pub rejects: Arc<Rejects>,
    pub ledger: Arc<Ledger>,
    pub resume: Option<Arc<Resume>>,
}

/// How a load's rows are cut and shared.
pub struct Sizes {
    pub writers: usize,
    pub statement_rows: usize,
    pub transaction_rows: u64,
    /// Whether the records of one file must stay in order.
    in_order: bool,
}

pub fn sizes(context: &Context, plan: &Plan, load: &Load, is_atomic: bool) -> Sizes {
    let (job, dialect) = (&context.job, load.destination.dialect);
    let in_order = load.action != Action::Insert || !load.takes_many_rows();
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
    let is_alone = is_atomic || load.may_duplicate() || dialect.is_file() || plan.input.scan.plan().has_versions;
    Sizes { writers: if is_alone { 1 } else { context.run.connections() }, statement_rows, transaction_rows, in_order }
}

impl Writers {
    /// Writes `parts`. Returns how many records they had.
    pub async fn load(&self, load: &Load, parts: &[Part], attempt: &Attempt, is_atomic: bool) -> Result<u64> {
        let (context, source) = (&self.context, self.plan.input.scan.plan());
        if !load.destination.has_transactions {
            log::warn!("{} has no transactions, so its rows are written one at a time", load.destination.label);
        }
        let (sizes, reader) = (sizes(context, &self.plan, load, is_atomic), Reader::new(self, load, attempt));
        let shared = Arc::new(Shared {
            endpoint: context.endpoint.clone(),
            isolation: context.job.isolation,
            load: load.clone(),
            replaces: self.plan.replaces(context),
            statement_rows: sizes.statement_rows,
            transaction_rows: sizes.transaction_rows,
            ends_by_size: !is_atomic && context.job.statements_per_transaction.is_none(),
            retries: context.run.job.options.retries,
            may_round: context.allows(LossKind::Rounded, &source.text.settings),
            throttle: if source.is_throttled { Throttle::default() } else { context.run.throttle.clone() },
            kept_bytes: context.run.budget.replay_bytes(),
            ledger: self.ledger.clone(),
            rejects: self.rejects.clone(),
            resume: self.resume.clone(),
            progress: attempt.progress.clone(),
        });
        let (count, parts) = (parts.len(), Arc::new(Mutex::new(VecDeque::from(parts.to_vec()))));
        let streams = || -> BoxStream<'static, BoxStream<'static, Result<Rows>>> {
            let (parts, reader) = (parts.clone(), reader.clone());
            stream::iter(std::iter::from_fn(move || parts.locked().pop_front()))
                .map(move |part| reader.clone().read(part))
                .boxed()
        };
        // One transaction commits when its rows end, so they end with the check.
        let queue = |rows: BoxStream<'static, Result<Rows>>, depth: usize| {
            let reader = reader.clone();
            let check = async move { if is_atomic { reader.check_repeats().await.err().map(Err) } else { None } };
            Queue::new(rows.chain(stream::once(check).filter_map(std::future::ready)).boxed(), depth)
        };
        let at_once =
            if source.is_sequential { sizes.writers.div_ceil(4).min(FILES_AT_ONCE) } else { context.run.connections() };
        // In order, each writer takes whole files. Otherwise all take from one queue, so that one file of any kind,
        // compressed or quoted, keeps them all busy.
        let queues: Vec<_> = match source.is_sequential && (sizes.in_order || sizes.writers == 1) {
            true => (0..sizes.writers.min(count.max(1))).map(|_| queue(streams().flatten().boxed(), 4)).collect(),
            false if sizes.in_order && count == 1 => vec![queue(streams().flatten().boxed(), 4)],
            false => {
                vec![queue(streams().flatten_unordered(at_once).boxed(), 4 + sizes.writers.min(12)); sizes.writers]
            }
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
        self.ledger.failure().map_or(ended, Err)?;
        if !is_atomic {
            reader.check_repeats().await?;
        }
        Ok(reader.given.load(Relaxed))
    }
}
