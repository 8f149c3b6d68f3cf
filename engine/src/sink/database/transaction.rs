//! One transaction of a load: how it opens, takes rows and ends.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::{Action, SharedCommit, Stage, StageKind, Writer};

use super::fallback::Fallback;
use super::ledger::Written;
use super::mapping::Slot;
use super::removal::Removed;
use super::route::Commits;
use super::rows::{BadRecord, Place, Rows};
use super::writers::{Shared, Writers};
use crate::files::read::records::Original;
use crate::values::losses::or_allow;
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

/// Why some rows are not written.
pub enum Refusal {
    Database(sqarrow_connectors::Error),
    /// The server took them, and the outcome is wrong. It has the reason and the remedy for one such row.
    Outcome(String, String),
}

impl From<sqarrow_connectors::Error> for Refusal {
    fn from(error: sqarrow_connectors::Error) -> Self {
        Self::Database(error)
    }
}

/// What a transaction has done so far.
#[derive(Default)]
pub struct Done {
    pub is_open: bool,
    pub written: Written,
    pub bad: Vec<BadRecord>,
    /// Records whose parents may be yet to come.
    pub postponed: Vec<Rows>,
    /// For each write, how many values of each column the server has rounded.
    rounded: Vec<Vec<u64>>,
    removed: Removed,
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
    /// A record may wait for its parent.
    pub may_postpone: bool,
    pub done: Done,
}

impl Transaction {
    pub fn new(shared: Arc<Shared>, writer: Writer, number: usize, has_siblings: bool) -> Self {
        let has_siblings = has_siblings && shared.commits == Commits::Never;
        Self { shared, writer, number, has_siblings, commits_itself: false, may_postpone: true, done: Done::default() }
    }

    pub fn can_undo(&self) -> bool {
        self.shared.writers.load().destination.has_transactions && !self.commits_itself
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
        if let Some(removal) = &route.removal {
            self.done.removed = removal.begin(writer, load).await?;
        }
        for stage in [route.temporary.as_ref(), shared.writers.keys()].into_iter().flatten() {
            writer.execute_each(&stage.creation(load)).await?;
        }
        if let Some([create, _]) = load.passing_index() {
            writer.execute(&create).await?;
        }
        Ok(())
    }

    /// Writes some rows, and returns how many of them the server did not count.
    pub async fn write(&mut self, group: &Rows, range: Range<usize>) -> Result<u64, Refusal> {
        let (shared, batch) = (self.shared.clone(), group.batch.slice(range.start, range.len()));
        let (Writers { plan, staging, .. }, places) = (&shared.writers, &group.places[range]);
        let is_from_lists = |column: usize| {
            places.iter().all(|place| match (&place.run.original, place.run.input.slots.get(column)) {
                (Original::Typed(batch), Some(&Slot::Field(field))) => batch.column(field).data_type().is_nested(),
                _ => false,
            })
        };
        let rounded = self.writer.check_casts(shared.writers.load(), &batch, &is_from_lists, shared.may_round).await?;
        let unmatched = match staging.as_ref().or(plan.route.whole()) {
            Some(stage) => self.fill(stage, &batch, places).await?,
            None => self.write_to_target(&batch, places).await?,
        };
        self.done.rounded.extend(Some(rounded).filter(|counts| counts.iter().any(|&count| count > 0)));
        Ok(unmatched)
    }

    async fn write_to_target(&mut self, batch: &RecordBatch, places: &[Place]) -> Result<u64, Refusal> {
        let shared = self.shared.clone();
        let (load, route) = (&shared.writers.plan.load, &shared.writers.plan.route);
        if let Some(keys) = shared.writers.keys() {
            self.fill(keys, batch, places).await?;
        }
        let unmatched = match &route.temporary {
            // One row goes by a statement, so that an error in it reads the same either way.
            Some(stage) if places.len() > 1 => {
                self.fill(stage, batch, places).await?;
                self.writer.analyze(stage, load).await?;
                let applied = self.writer.apply(stage, load, places.len() as u64, true).await?;
                self.writer.execute(&stage.clearing()).await?;
                applied.ok_or_else(|| Refusal::Outcome("its order matters".to_owned(), String::new()))?
            }
            _ => self.writer.write(load, batch, shared.sizes.statement_rows).await?,
        };
        if unmatched > 0 && !matches!(load.action, Action::Update(_)) && !shared.may_skip {
            return Err(match load.fixed().first().map(|&column| &load.columns[column].name) {
                Some(name) if !load.destination.has_triggers => Refusal::Outcome(
                    format!("the row with its key has another `{name}`, which is GENERATED ALWAYS"),
                    "correct the record, or leave that column out with [[columns]]".to_owned(),
                ),
                _ => Refusal::Outcome(
                    "the server did not store it, as when a trigger or a rule drops a row".to_owned(),
                    or_allow("correct the record, or the trigger", LossKind::SkippedRow),
                ),
            });
        }
        if let Some(removal) = route.removal.as_ref().filter(|_| route.fallback >= Fallback::ByBatch) {
            let added = places.len() as u64 - unmatched;
            if !removal.are_inside(&mut self.writer, load, added, &mut self.done.removed).await? {
                let help = "correct the record, or widen the condition".to_owned();
                return Err(Refusal::Outcome(
                    "it is outside [[replace-where]], or has the key of a row that is".to_owned(),
                    help,
                ));
            }
        }
        Ok(unmatched)
    }

    /// Returns how many of the rows the server did not count.
    pub async fn fill(
        &mut self,
        stage: &Stage,
        batch: &RecordBatch,
        places: &[Place],
    ) -> sqarrow_connectors::Result<u64> {
        let rows = stage.rows(&self.shared.writers.plan.load, batch, places.iter().map(Place::order).collect())?;
        let statement_rows =
            self.shared.writers.context.job.rows_per_statement.map_or(stage.load.usual_rows(), usize::from);
        self.writer.write(&stage.load, &rows, statement_rows).await
    }

    /// Ends the work on the target. `staging` has the rows, if others have written them.
    pub async fn complete(&mut self, staging: Option<&Stage>) -> Result<(), Failure> {
        let shared = self.shared.clone();
        let (load, route) = (&shared.writers.plan.load, &shared.writers.plan.route);
        let (stage, rows) = (staging.or(route.whole()), self.done.written.rows());
        let keys = stage.or(shared.writers.keys());
        if let Some(keys) = keys {
            self.writer.analyze(keys, load).await?;
        }
        let removal = route.removal.as_ref().filter(|_| !load.key().is_empty());
        // That frees their unique values. A child, though, must first get its new parent.
        let deletes_first = stage.is_some() && !load.destination.refers_to_itself();
        if let Some(removal) = removal.filter(|_| deletes_first) {
            removal.delete(&mut self.writer, load, keys, &mut self.done.removed).await?;
        }
        if let Some(stage) = stage {
            self.apply_all(stage, rows).await?;
        }
        if let Some(removal) = removal.filter(|_| !deletes_first) {
            removal.delete(&mut self.writer, load, keys, &mut self.done.removed).await?;
        }
        if let Some(removal) = &route.removal {
            let stored = rows - self.done.written.unmatched;
            if route.fallback < Fallback::ByBatch
                && !removal.are_inside(&mut self.writer, load, stored, &mut self.done.removed).await?
            {
                return Err(self.fall_back(Fallback::ByBatch, Error::data("a record is outside [[replace-where]]", "")));
            }
            removal.end(&mut self.writer, load, stored, &self.done.removed).await?;
        }
        Ok(())
    }

    async fn apply_all(&mut self, stage: &Stage, rows: u64) -> Result<(), Failure> {
        let plan = self.shared.writers.plan.clone();
        match self.writer.apply(stage, &plan.load, rows, plan.route.may_repeat()).await {
            Ok(Some(unmatched)) => self.done.written.unmatched = unmatched,
            Ok(None) => {
                let next = if stage.kind == StageKind::Given { Fallback::OneConnection } else { Fallback::ByBatch };
                return Err(self.fall_back(
                    next,
                    Error::data("the staged rows cannot be moved as a set, as when a key repeats", ""),
                ));
            }
            Err(error) if error.kind == ErrorKind::BadData => {
                return Err(self.fall_back(
                    Fallback::ByBatch,
                    Error::from(error).during("the staged rows cannot be moved as a set"),
                ));
            }
            Err(error) => return Err(error.into()),
        }
        if stage.kind == StageKind::Given {
            self.writer.execute(&stage.clearing()).await?;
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
        if let Some([_, drop]) = plan.load.passing_index().filter(|_| staging.is_none()) {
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
        rejects.set_aside(std::mem::take(&mut self.done.bad)).await
    }
}
