//! One connection's share of a load. Where it commits as it goes, it replays a transaction after a deadlock or a lost
//! connection.

use std::cmp::Reverse;
use std::time::Duration;

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::Writer;
use tokio::sync::OwnedMutexGuard;

use super::groups::Groups;
use super::ledger::{Written, describe};
use super::route::Commits;
use super::rows::Rows;
use super::transaction::{Failure, Pass, Transaction};
use super::writers::Shared;
use super::{postponed, resume};
use crate::runtime::retry::Retry;
use crate::{Error, Result};

const REPLAYS: u32 = 10;
/// Under a limit on the rate, a transaction has at most this much of the allowance.
const THROTTLED_TRANSACTION: Duration = Duration::from_secs(2);

/// What is needed to make the open transaction again.
#[derive(Default)]
struct Replay {
    /// The groups that are kept. The first `applied` of them are written.
    groups: Vec<Rows>,
    applied: usize,
    /// Whether groups have been let go, so that it cannot be replayed.
    is_partial: bool,
    /// Whether its COMMIT has been sent, and not answered.
    is_in_doubt: bool,
    retry: Option<Retry>,
    rows: u64,
    count: u32,
    turn: Option<OwnedMutexGuard<()>>,
}

/// Feeds a connection its groups of rows.
pub struct ConnectionWriter {
    transaction: Transaction,
    replay: Replay,
    /// Records that wait for others.
    postponed: Vec<Rows>,
}

pub async fn connect(shared: &Shared) -> Result<Writer> {
    let context = &shared.writers.context;
    let connect = Writer::connect(&context.endpoint, context.job.isolation);
    shared.progress.unless_cancelled(async { connect.await.map_err(|error| Error::from(error).after_contact()) }).await
}

/// The rows of a writer's first group. A procedure's first call shows whether it commits.
pub fn first_rows(shared: &Shared) -> u64 {
    let is_trial = shared.commits == Commits::AsTheyGo && shared.writers.load().destination.is_procedure();
    if is_trial { 1 } else { shared.sizes.transaction_rows }
}

impl ConnectionWriter {
    pub fn new(transaction: Transaction) -> Self {
        Self { transaction, replay: Replay::default(), postponed: Vec::new() }
    }

    /// Writes `group`, and the rest of `groups`. After a failure the connection closes, which rolls back what is open.
    pub async fn write(mut self, mut group: Option<Rows>, mut groups: Groups) -> Result<Transaction> {
        let shared = self.transaction.shared.clone();
        while let Some(rows) = group {
            if let Some(failure) = shared.writers.ledger.failure() {
                return Err(failure);
            }
            self.add(Some(rows), false).await?;
            let room =
                if self.transaction.commits_itself { 1 } else { shared.sizes.transaction_rows - self.replay.rows };
            group = shared.progress.unless_cancelled(groups.next(room, &shared)).await?;
        }
        if let Some(failure) = shared.writers.ledger.failure() {
            return Err(failure);
        }
        self.write_postponed().await?;
        self.add(None, true).await?;
        Ok(self.transaction)
    }

    /// Tries them again until none gets in, also after the rows that go are gone. Those that are left are bad.
    async fn write_postponed(&mut self) -> Result<()> {
        let (shared, mut before) = (self.transaction.shared.clone(), usize::MAX);
        loop {
            // So that the open transaction's are not found again by a replay.
            if !self.transaction.done.postponed.is_empty() {
                self.add(None, true).await?;
            }
            let mut waiting = std::mem::take(&mut self.postponed);
            let is_stuck = std::mem::replace(&mut before, waiting.len()) == waiting.len();
            let may_free = shared.writers.keys().is_some() && !self.transaction.done.removed.is_done;
            if is_stuck && may_free {
                let deleted =
                    shared.progress.unless_cancelled(async { Ok(self.transaction.delete_missing(None).await) }).await?;
                deleted.map_err(|failure| self.transaction.failed(failure))?;
            }
            self.transaction.pass = if is_stuck && !may_free { Pass::Last } else { Pass::Further };
            if self.transaction.pass == Pass::Last {
                waiting.sort_by_key(|rows| Reverse(rows.places[0].order()));
            }
            let Some(rows) = Rows::concat(waiting)? else { return Ok(()) };
            self.add(Some(postponed::reorder(rows, &shared.writers.plan.load)?), false).await?;
        }
    }

    async fn add(&mut self, group: Option<Rows>, is_last: bool) -> Result<()> {
        let shared = self.transaction.shared.clone();
        if let Some(group) = &group {
            shared.progress.pause(shared.throttle.admit(group.len(), group.value_bytes())).await?;
        }
        if shared.commits != Commits::Never {
            return self.add_and_commit(group, is_last).await;
        }
        let Some(group) = group else { return Ok(()) };
        let added = shared.progress.unless_cancelled(async { Ok(self.transaction.add(&group).await) }).await?;
        added.map_err(|failure| self.transaction.failed(failure))?;
        self.pass_on().await
    }

    async fn pass_on(&mut self) -> Result<()> {
        self.postponed.append(&mut self.transaction.done.postponed);
        let limit = self.transaction.shared.writers.context.run.job.options.memory_limit / 2;
        if self.postponed.iter().map(|rows| rows.bytes as u64).sum::<u64>() > limit {
            return Err(Error::data(
                format!(
                    "{} records wait for their parents in the same table, which is more than fit in memory",
                    self.postponed.len()
                ),
                "put parents before their children, or raise [[memory-limit]]",
            ));
        }
        self.transaction.pass_on().await
    }

    async fn add_and_commit(&mut self, group: Option<Rows>, is_last: bool) -> Result<()> {
        let (shared, replay) = (self.transaction.shared.clone(), &mut self.replay);
        replay.rows += group.as_ref().map_or(0, |group| group.len() as u64);
        replay.groups.extend(group);
        let bytes = |size: fn(&Rows) -> usize| replay.groups.iter().map(size).sum::<usize>();
        let kept = bytes(|group| group.bytes);
        let is_large = kept >= shared.kept_bytes / 2
            || shared.throttle.cost(replay.rows as usize, bytes(Rows::value_bytes)) >= THROTTLED_TRANSACTION;
        let commits =
            is_last || replay.rows >= shared.sizes.transaction_rows || (is_large && shared.sizes.ends_by_size);
        loop {
            match self.advance(commits).await {
                Ok(()) => break,
                Err(Failure::Database(error))
                    if error.kind == ErrorKind::Deadlock && !self.transaction.commits_itself =>
                {
                    self.prepare_replay(error).await?;
                }
                Err(Failure::Other(error)) => return Err(error),
                Err(failure) => {
                    let recovered = self.recover(self.transaction.failed(failure)).await;
                    if self.replay.is_in_doubt {
                        shared.writers.ledger.doubt(std::mem::take(&mut self.transaction.done.written));
                    }
                    if recovered? {
                        break;
                    }
                }
            }
        }
        if commits || self.transaction.commits_itself {
            self.replay = Replay::default();
            self.transaction.done.is_open = false;
            shared.writers.ledger.commit(std::mem::take(&mut self.transaction.done.written));
        } else if kept >= shared.kept_bytes {
            self.replay =
                Replay { is_partial: true, rows: self.replay.rows, turn: self.replay.turn.take(), ..Replay::default() };
        } else {
            return Ok(());
        }
        self.pass_on().await
    }

    /// Writes the groups that are not yet written, and commits if asked.
    async fn advance(&mut self, commits: bool) -> Result<(), Failure> {
        let (progress, transaction) = (self.transaction.shared.progress.clone(), &mut self.transaction);
        if let Some(turns) =
            transaction.shared.turns.get().filter(|_| !transaction.done.is_open && self.replay.turn.is_none())
        {
            self.replay.turn = Some(progress.unless_cancelled(async { Ok(turns.clone().lock_owned().await) }).await?);
        }
        while let Some(group) = self.replay.groups.get(self.replay.applied) {
            // A write that nothing can undo is not interrupted, so that it is known whether it was made.
            match transaction.can_undo() {
                true => progress.unless_cancelled(async { Ok(transaction.add(group).await) }).await??,
                false => transaction.add(group).await?,
            }
            self.replay.applied += 1;
        }
        if !(commits || transaction.commits_itself) || !transaction.done.is_open {
            return Ok(());
        }
        match transaction.can_undo() {
            true => progress.unless_cancelled(async { Ok(transaction.close().await) }).await??,
            false => transaction.close().await?,
        }
        let Err(error) = transaction.writer.commit().await else { return Ok(()) };
        self.replay.is_in_doubt = error.kind == ErrorKind::ConnectionLost;
        Err(at_commit(error, &transaction.done.written).into())
    }

    /// After a lost connection, opens another. Returns whether the transaction turns out to be committed; if not, it is
    /// ready for a replay.
    async fn recover(&mut self, mut error: Error) -> Result<bool> {
        let (shared, replay) = (self.transaction.shared.clone(), &mut self.replay);
        let resume = shared.writers.resume.as_ref();
        let can_resolve = resume.is_some() || !replay.is_in_doubt;
        if !self.transaction.can_undo() || !can_resolve || (replay.is_partial && !replay.is_in_doubt) {
            return Err(error);
        }
        let first = resume::loaded(&self.transaction.done.written).into_iter().next().filter(|_| replay.is_in_doubt);
        let retries = shared.writers.context.run.job.options.retries;
        let retry = replay.retry.get_or_insert_with(|| Retry::of_part(retries, &shared.progress));
        let is_committed = loop {
            retry.after(error.clone(), "the transaction").await?;
            let reconnect = async {
                self.transaction.writer = connect(&shared).await?;
                shared.writers.check_durability(&mut self.transaction.writer).await?;
                match resume.zip(first.as_ref()) {
                    Some((resume, first)) => Ok(resume.journal.has(first).await?),
                    None => Ok(false),
                }
            };
            match shared.progress.unless_cancelled(reconnect).await {
                Ok(is_committed) => break is_committed,
                Err(next) => error = next,
            }
        };
        replay.is_in_doubt = false;
        match is_committed {
            true => {}
            false if replay.is_partial => return Err(error),
            false => self.rewind(),
        }
        Ok(is_committed)
    }

    fn rewind(&mut self) {
        let undone = std::mem::take(&mut self.transaction.done);
        self.transaction.shared.writers.rejects.withdraw(undone.bad.len());
        self.replay.applied = 0;
        self.replay.count += 1;
    }

    async fn prepare_replay(&mut self, cause: sqarrow_connectors::Error) -> Result<()> {
        let reason = match self.replay.is_partial {
            true => "is too large to be replayed".to_owned(),
            false => format!("was replayed {REPLAYS} times"),
        };
        if self.replay.is_partial || self.replay.count >= REPLAYS {
            let help = "run the job when others do not write to the table, or with [[num-mappers]] 1";
            return Err(Error::transient(
                format!("a transaction lost a deadlock or waited too long, and {reason}: {cause}"),
                help,
            ));
        }
        log::debug!("replaying a transaction: {cause}");
        let shared = &self.transaction.shared;
        let is_likely_again = shared.writers.load().destination.has_triggers || self.replay.count >= REPLAYS / 3;
        if is_likely_again && shared.sizes.writers > 1 && shared.turns.set(Default::default()).is_ok() {
            log::info!("The connections block each other, so they take turns from now on.");
        }
        self.rewind();
        // At random, so that two that collided do not start together again.
        let pause = Duration::from_millis(fastrand::u64(10..=10 << self.replay.count.min(8)));
        // It fails only where the database has already rolled back, or where the next statement will fail too.
        let _ = self.transaction.writer.execute("ROLLBACK").await;
        tokio::time::sleep(pause).await;
        Ok(())
    }
}

/// Names the records, since the error may be of any of them.
pub fn at_commit(error: sqarrow_connectors::Error, written: &Written) -> sqarrow_connectors::Error {
    let cause = format!("at the COMMIT of {}: {}", describe(&written.ranges()), error.cause);
    let help = if error.kind == ErrorKind::BadData { Some("correct the records".to_owned()) } else { error.help };
    sqarrow_connectors::Error { cause, help, ..error }
}
