//! Sharing the input among a table's writers.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{self, BoxStream};
use sqarrow_connectors::db::write::{Load, ServerEpoch, SharedCommit, Stage, Writer};
use tokio::sync::watch;

use super::Context;
use super::groups::Groups;
use super::ledger::Ledger;
use super::plan::Plan;
use super::queue::Queue;
use super::reader::{Part, Reader};
use super::rejects::Rejects;
use super::removal::Removal;
use super::resume::Resume;
use super::route::{Commits, Sizes};
use super::rows::Rows;
use super::transaction::Transaction;
use super::writer::{self, ConnectionWriter};
use crate::pipeline::Attempt;
use crate::runtime::cpu::Task;
use crate::runtime::mutex::Locked;
use crate::runtime::retry::Retry;
use crate::runtime::throttle::Throttle;
use crate::{Error, LossKind, Progress, Result};

/// Files that are read at once for a shared queue. Each feeds many writers.
const FILES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Writers {
    pub context: Arc<Context>,
    pub plan: Arc<Plan>,
    pub rejects: Arc<Rejects>,
    pub ledger: Arc<Ledger>,
    pub resume: Option<Arc<Resume>>,
    /// The table that they all fill in place of the target.
    pub staging: Option<Stage>,
    /// The server's, from before the first commit to the target, in a load that commits as it goes.
    pub epoch: Arc<Mutex<Option<ServerEpoch>>>,
}

/// What the writers of one reading of the input share.
pub struct Shared {
    pub writers: Writers,
    pub commits: Commits,
    /// Present if transactions that stay open can be committed in two phases.
    pub commit: Option<SharedCommit>,
    pub sizes: Sizes,
    /// For each writer, the memory of the rows that it keeps for a replay.
    pub kept_bytes: usize,
    /// Values that the server would round are counted, and not refused.
    pub may_round: bool,
    /// Rows that it does not store are counted, and not refused.
    pub may_skip: bool,
    pub throttle: Throttle,
    pub progress: Progress,
    /// Set once deadlocks have shown that transactions must take turns. Each then holds its lock.
    pub turns: OnceLock<Arc<tokio::sync::Mutex<()>>>,
}

/// What the first writer knows of the input.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InputState {
    Unknown,
    /// There is more than it has taken.
    More,
    Ended,
}

/// Gives a writer its rows. It starts to read only when it is called.
type OpenRows = Arc<dyn Fn() -> BoxStream<'static, Result<Rows>> + Send + Sync>;

impl Writers {
    /// The load by which the input is written: to the staging table, or else to the target.
    pub fn load(&self) -> &Load {
        self.staging.as_ref().map_or(&self.plan.load, |stage| &stage.load)
    }

    /// The table that takes the keys of the rows that they write.
    pub fn keys(&self) -> Option<&Stage> {
        self.plan.route.removal.as_ref()?.keys.as_ref()
    }

    /// Fails if a restart of the server may have undone commits.
    pub async fn check_durability(&self, writer: &mut Writer) -> Result<()> {
        let (earlier, table) = (self.epoch.locked().clone(), &self.plan.load.destination);
        let Some(earlier) = earlier else { return Ok(()) };
        let now = writer.epoch(table).await?;
        let Some(reason) = now.as_ref().and_then(|now| now.loss_since(&earlier)) else { return Ok(()) };
        if !self.ledger.has_commits() && self.resume.is_none() {
            *self.epoch.locked() = now;
            return Ok(());
        }
        self.ledger.lose_track();
        Err(Error::transient(
            format!("{} may have lost rows that were committed, since {reason}", table.label),
            "compare the table with the input; a load that is all or nothing has no such risk",
        ))
    }

    pub fn share(&self, commits: Commits, commit: Option<SharedCommit>, progress: &Progress) -> Arc<Shared> {
        let (context, source) = (&self.context, self.plan.input.scan.plan());
        Arc::new(Shared {
            writers: self.clone(),
            commits,
            commit,
            sizes: self.plan.sizes(context, self.staging.as_ref(), commits),
            // A group is half of that. Large ones only save savepoints and commits, of which updates have few.
            kept_bytes: context.run.budget.replay_bytes()
                / if commits == Commits::Never && !self.plan.load.key().is_empty() { 4 } else { 1 },
            may_round: context.allows(LossKind::Rounded, &source.text.settings),
            may_skip: context.run.job.allows(LossKind::SkippedRow),
            throttle: if source.is_throttled { Throttle::default() } else { context.run.throttle.clone() },
            progress: progress.clone(),
            turns: OnceLock::new(),
        })
    }

    /// Writes `parts`, beginning on the connection `first` if there is one. Returns how many records they had, and the
    /// connections that wrote, the first one first.
    pub async fn write(
        &self,
        parts: &[Part],
        attempt: &Attempt,
        commits: Commits,
        mut first: Option<Writer>,
    ) -> Result<(u64, Vec<Transaction>)> {
        let (table, sizes) = (&self.load().destination, self.plan.sizes(&self.context, self.staging.as_ref(), commits));
        if !table.has_transactions {
            log::warn!("{} has no transactions, so its rows are written one at a time", table.label);
        }
        let needs_names = commits == Commits::Never && (sizes.writers > 1 || table.is_procedure());
        let commit = match first.as_mut().filter(|_| needs_names) {
            Some(writer) => SharedCommit::if_possible(writer, table, sizes.writers).await?,
            None => None,
        };
        let (shared, reader) = (self.share(commits, commit, &attempt.progress), Reader::new(self, attempt));
        let (source, state) = (self.source(&reader, parts, sizes), watch::Sender::new(InputState::Unknown));
        let start = |number: usize| {
            let (shared, source, state, first) = (shared.clone(), source.clone(), state.clone(), first.take());
            Task::spawn(async move {
                let written = match number {
                    0 => lead(shared.clone(), first, source, &state).await.map(Some),
                    _ => join(shared.clone(), number, source, &state).await,
                };
                Ok(written.unwrap_or_else(|error| {
                    shared.writers.ledger.fail(error);
                    None
                }))
            })
            .join()
        };
        let ended: Result<Vec<_>> = join_all((0..sizes.writers).map(start)).await.into_iter().collect();
        let transactions = self.ledger.failure().map_or(ended, Err)?.into_iter().flatten().collect();
        reader.check_repeats().await?;
        Ok((reader.given.load(Relaxed), transactions))
    }

    /// In order, each writer takes whole files. Otherwise all take from one queue, so that one file of any kind,
    /// compressed or quoted, keeps them all busy.
    fn source(&self, reader: &Arc<Reader>, parts: &[Part], sizes: Sizes) -> OpenRows {
        let (is_sequential, count) = (self.plan.input.scan.plan().is_sequential, parts.len());
        let (parts, reader) = (Arc::new(Mutex::new(VecDeque::from(parts.to_vec()))), reader.clone());
        let streams = move || -> BoxStream<'static, BoxStream<'static, Result<Rows>>> {
            let (parts, reader) = (parts.clone(), reader.clone());
            stream::iter(std::iter::from_fn(move || parts.locked().pop_front()))
                .map(move |part| reader.clone().read(part))
                .boxed()
        };
        if (is_sequential && (sizes.in_order || sizes.writers == 1)) || (sizes.in_order && count == 1) {
            return Arc::new(move || Queue::new(streams().flatten().boxed(), 4).into_stream());
        }
        let at_once =
            if is_sequential { sizes.writers.div_ceil(4).min(FILES_AT_ONCE) } else { self.context.run.connections() };
        let queue = Queue::new(streams().flatten_unordered(at_once).boxed(), 4 + sizes.writers.min(12));
        Arc::new(move || queue.clone().into_stream())
    }
}

/// Tells the other writers that nothing is left for them, however the first one ends.
struct Ending<'a>(&'a watch::Sender<InputState>);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.send_replace(InputState::Ended);
    }
}

/// The first writer. It can do all the work alone, and calls the others only if there is more than one group.
async fn lead(
    shared: Arc<Shared>,
    mut writer: Option<Writer>,
    source: OpenRows,
    state: &watch::Sender<InputState>,
) -> Result<Transaction> {
    let _ending = Ending(state);
    let mut retry = Retry::of_part(shared.writers.context.run.job.options.retries, &shared.progress);
    let writer = loop {
        match writer.take() {
            Some(writer) => break writer,
            None => match writer::connect(&shared).await {
                Ok(connected) => break connected,
                Err(error) => retry.after(error, "the connection").await?,
            },
        }
    };
    let mut transaction = Transaction::new(shared.clone(), writer, 0);
    // That reads the input too, and a source may have no readers for two streams.
    if shared.writers.plan.route.removal.as_ref().is_some_and(Removal::reads_ahead) {
        transaction.open_early().await?;
    }
    let mut groups = Groups::new(source());
    let group = shared.progress.unless_cancelled(groups.next(writer::first_rows(&shared), &shared)).await?;
    let has_more = shared.sizes.writers > 1 && !groups.is_done();
    transaction.has_siblings = has_more && shared.commits == Commits::Never;
    // Before the others can take all that a pooler has.
    transaction.open_early().await?;
    if has_more {
        state.send_replace(InputState::More);
    }
    ConnectionWriter::new(transaction).write(group, groups).await
}

/// A further writer. It takes no rows before the server has given it a session, and gives up if that comes too late.
async fn join(
    shared: Arc<Shared>,
    number: usize,
    source: OpenRows,
    state: &watch::Sender<InputState>,
) -> Result<Option<Transaction>> {
    let (mut called, mut ended) = (state.subscribe(), state.subscribe());
    let enter = async {
        called.wait_for(|state| *state == InputState::More).await.map(drop).ok();
        let mut transaction = Transaction::new(shared.clone(), writer::connect(&shared).await?, number);
        transaction.open_early().await.map(|()| transaction)
    };
    let entered = tokio::select! {
        () = async { drop(ended.wait_for(|state| *state == InputState::Ended).await) } => return Ok(None),
        entered = enter => entered,
    };
    let transaction = match entered {
        Ok(transaction) => transaction,
        Err(error) => {
            log::info!("Going on without connection {} of {}: {error}.", number + 1, shared.sizes.writers);
            return Ok(None);
        }
    };
    let mut groups = Groups::new(source());
    let group = shared.progress.unless_cancelled(groups.next(writer::first_rows(&shared), &shared)).await?;
    let transaction = ConnectionWriter::new(transaction).write(group, groups).await?;
    Ok(Some(transaction).filter(|transaction| transaction.done.written.rows() > 0))
}
