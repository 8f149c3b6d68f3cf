//! One transaction of a load: how it opens and ends.

use std::sync::Arc;

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::{SharedCommit, Writer};

use super::fallback::Fallback;
use super::ledger::Written;
use super::removal::Removed;
use super::route::Commits;
use super::rows::{BadRecord, Rows};
use super::writers::{Shared, Writers};
use crate::{Error, LossKind, Result};

/// A failure of the database keeps its kind, which decides what happens next.
pub enum Failure {
    Database(sqarrow_connectors::Error),
    Other(Error),
}

impl From<sqarrow_connectors::Error> for Failure {
    fn from(error: sqarrow_connectors::Error) -> Self {
        Self::Database(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// What a transaction has done so far.
#[derive(Default)]
pub struct Done {
    pub is_open: bool,
    pub written: Written,
    pub bad: Vec<BadRecord>,
    /// Records that wait for others.
    pub postponed: Vec<Rows>,
    /// For each write, how many values of each column the server has rounded.
    pub rounded: Vec<Vec<u64>>,
    /// Updates that the server has passed over.
    pub skipped: u64,
    pub removed: Removed,
}

/// How often the records that are being written have been tried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    First,
    /// They were postponed, and may be again.
    Further,
    Last,
}

/// A connection, with the transaction that it is in or is about to begin.
pub struct Transaction {
    pub shared: Arc<Shared>,
    pub writer: Writer,
    /// Among the load's connections.
    pub number: usize,
    /// Others of the run stay open beside it, and may wait for it.
    pub has_siblings: bool,
    /// The procedure has been seen to commit, so what it does cannot be undone.
    pub commits_itself: bool,
    pub pass: Pass,
    pub done: Done,
}

impl Transaction {
    pub fn new(shared: Arc<Shared>, writer: Writer, number: usize) -> Self {
        let has_siblings = number > 0 && shared.commits == Commits::Never;
        Self { shared, writer, number, has_siblings, commits_itself: false, pass: Pass::First, done: Done::default() }
    }

    pub fn can_undo(&self) -> bool {
        self.shared.writers.load().destination.has_transactions && !self.commits_itself
    }

    /// Begins one that is to stay open, without waiting for its rows.
    pub async fn open_early(&mut self) -> Result<()> {
        if self.shared.commits != Commits::Never {
            return Ok(());
        }
        let opened = self.shared.progress.clone().unless_cancelled(async { Ok(self.open().await) }).await?;
        opened.map_err(|failure| self.failed(failure))
    }

    /// Begins it, unless it has begun.
    pub async fn open(&mut self) -> Result<(), Failure> {
        if std::mem::replace(&mut self.done.is_open, true) {
            return Ok(());
        }
        let (shared, writer) = (&self.shared, &mut self.writer);
        let (load, route) = (&shared.writers.plan.load, &shared.writers.plan.route);
        match &shared.commit {
            Some(commit) if self.has_siblings => writer.begin_named(commit.name(self.number)).await?,
            Some(_) if load.destination.is_procedure() => writer.begin_named(SharedCommit::unique_name()).await?,
            _ => writer.begin().await?,
        }
        if self.has_siblings {
            writer.shorten_lock_waits().await?;
        }
        if shared.writers.staging.is_some() {
            return Ok(());
        }
        if route.fallback == Fallback::Immediate {
            writer.check_deferred().await?;
        }
        for stage in [route.temporary.as_ref(), shared.writers.keys()].into_iter().flatten() {
            writer.execute_each(&stage.creation(load)).await?;
        }
        if let Some([create, _]) = load.temporary_index() {
            writer.execute(&create).await?;
        }
        if let Some(removal) = &route.removal {
            self.done.removed = removal.begin(writer, &shared.writers).await?;
        }
        Ok(())
    }

    pub fn fall_back(&self, next: Fallback, cause: Error) -> Failure {
        let Writers { context, plan, .. } = &self.shared.writers;
        Failure::Other(context.fall_back(plan.route.fallback, next, cause))
    }

    /// The error that a failure ends the try with.
    pub fn failed(&self, failure: Failure) -> Error {
        let error = match failure {
            Failure::Database(error) => error,
            Failure::Other(error) => return error,
        };
        let Writers { context, plan, .. } = &self.shared.writers;
        let has_waited = self.has_siblings && matches!(error.kind, ErrorKind::Deadlock | ErrorKind::Busy);
        let error =
            Error::from(error).during(format_args!("cannot write to {}", self.shared.writers.load().destination.label));
        if has_waited { context.fall_back(plan.route.fallback, Fallback::OneConnection, error) } else { error }
    }

    /// The last statements before the commit.
    pub async fn close(&mut self) -> Result<(), Failure> {
        let Writers { plan, staging, resume, .. } = &self.shared.writers;
        if let Some([_, drop]) = plan.load.temporary_index().filter(|_| staging.is_none()) {
            self.writer.execute(&drop).await?;
        }
        if let Some(resume) = resume {
            resume.journal.record(&mut self.writer, &super::resume::loaded(&self.done.written)).await?;
        }
        Ok(())
    }

    /// Passes on what was counted and set aside, once no replay can find it again.
    pub async fn pass_on(&mut self) -> Result<()> {
        let Writers { plan, ledger, rejects, .. } = &self.shared.writers;
        for (column, count) in
            std::mem::take(&mut self.done.rounded).into_iter().flat_map(|counts| plan.load.columns.iter().zip(counts))
        {
            ledger.count(LossKind::Rounded, &column.name, count);
        }
        ledger.count(LossKind::SkippedRow, "", std::mem::take(&mut self.done.skipped));
        rejects.set_aside(std::mem::take(&mut self.done.bad)).await
    }
}
