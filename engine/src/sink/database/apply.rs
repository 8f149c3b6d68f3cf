//! How a transaction gives rows to the target: straight, or through a staging table.

use std::ops::Range;

use arrow::array::{Array, RecordBatch};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::{Action, Applied, Repeats, Stage, StageKind};

use super::fallback::Fallback;
use super::mapping::Slot;
use super::rows::{Place, Rows};
use super::transaction::{Failure, Pass, Transaction};
use super::writers::Writers;
use crate::files::read::records::Original;
use crate::values::losses::or_allow;
use crate::{Error, LossKind};

/// Why some rows are not written.
pub enum Refusal {
    Database(sqarrow_connectors::Error),
    /// The server has not refused them, but the outcome is wrong. It has the reason and the remedy for one such row.
    Outcome(String, String),
}

impl From<sqarrow_connectors::Error> for Refusal {
    fn from(error: sqarrow_connectors::Error) -> Self {
        Self::Database(error)
    }
}

impl Transaction {
    /// Writes some rows, and returns how many of them matched no row or were not stored.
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
        self.note_keys(batch, places).await?;
        let (absent, unlike) = match &route.temporary {
            // One row goes by a statement, so that an error in it reads the same either way.
            Some(stage) if places.len() > 1 => (self.apply_batch(stage, batch, places).await?, 0),
            _ => {
                let uncounted = self.writer.write(load, batch, shared.sizes.statement_rows).await?;
                self.writer.explain_uncounted(load, batch, uncounted).await?
            }
        };
        let (is_update, unmatched) = (matches!(load.action, Action::Update(_)), absent + unlike);
        if !shared.may_skip && (unlike > 0 || (absent > 0 && !is_update)) {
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
        if let Some(removal) = route.removal.as_ref().filter(|_| route.fallback >= Fallback::ByBatch)
            && !removal
                .are_inside(&mut self.writer, load, places.len() as u64 - unmatched, &mut self.done.removed)
                .await?
        {
            let reason = "it is outside [[replace-where]], or has the key of a row that is".to_owned();
            return Err(Refusal::Outcome(reason, "correct the record, or widen the condition".to_owned()));
        }
        self.done.skipped += if is_update { unlike } else { 0 };
        Ok(unmatched)
    }

    /// Adds the keys of new records to those that stay in a table that is replaced by its key.
    pub async fn note_keys(&mut self, batch: &RecordBatch, places: &[Place]) -> Result<(), Refusal> {
        let shared = self.shared.clone();
        let Some(keys) =
            shared.writers.keys().filter(|_| self.pass == Pass::First && shared.writers.plan.route.is_replace())
        else {
            return Ok(());
        };
        match self.fill(keys, batch, places).await {
            Err(error) if error.violation == Some(sqarrow_connectors::Violation::DuplicateKey) => {
                Err(Refusal::Outcome("an earlier record has the same key".to_owned(), "remove one of them".to_owned()))
            }
            filled => Ok(filled.map(drop)?),
        }
    }

    /// Returns how many updates matched no row.
    async fn apply_batch(&mut self, stage: &Stage, batch: &RecordBatch, places: &[Place]) -> Result<u64, Refusal> {
        let plan = self.shared.writers.plan.clone();
        self.fill(stage, batch, places).await?;
        self.writer.analyze(stage, &plan.load).await?;
        let applied = self.writer.apply(stage, &plan.load, places.len() as u64, Repeats::LastWins).await?;
        self.writer.execute(&stage.clearing()).await?;
        match applied {
            Applied::All { unmatched } => Ok(unmatched),
            // No single row comes here, so these are never shown.
            Applied::Repeated(_) | Applied::Ambiguous => Err(Refusal::Outcome(String::new(), String::new())),
        }
    }

    /// Adds rows to a staging table, and returns how many of them the server did not count.
    pub async fn fill(
        &mut self,
        stage: &Stage,
        batch: &RecordBatch,
        places: &[Place],
    ) -> sqarrow_connectors::Result<u64> {
        let Writers { context, plan, .. } = &self.shared.writers;
        let rows = stage.rows(&plan.load, batch, places.iter().map(Place::order).collect())?;
        self.writer.write(&stage.load, &rows, context.statement_rows(&stage.load)).await
    }

    /// Deletes the rows whose keys the input lacks, if the load does so and has not yet. `stage` has the input, if any does.
    pub async fn delete_missing(&mut self, stage: Option<&Stage>) -> Result<(), Failure> {
        let shared = self.shared.clone();
        let (load, removed) = (&shared.writers.plan.load, &mut self.done.removed);
        let Some(removal) = shared.writers.plan.route.removal.as_ref().filter(|_| !removed.is_done) else {
            return Ok(());
        };
        if let Some(keys) = &removal.keys {
            self.writer.analyze(keys, load).await?;
        }
        Ok(removal.delete(&mut self.writer, load, stage.or(removal.keys.as_ref()), removed).await?)
    }

    /// Ends the work on the target. `staging` has the rows, if others have written them.
    pub async fn complete(&mut self, staging: Option<&Stage>) -> Result<(), Failure> {
        let shared = self.shared.clone();
        let (load, route) = (&shared.writers.plan.load, &shared.writers.plan.route);
        let (stage, rows) = (staging.or(route.whole()), self.done.written.rows());
        if let Some(stage) = stage {
            self.writer.analyze(stage, load).await?;
            // That frees their unique values. A child, though, must first get its new parent.
            if !load.destination.refers_to_itself() {
                self.delete_missing(Some(stage)).await?;
            }
            self.apply_all(stage, rows).await?;
        }
        self.delete_missing(stage).await?;
        if let Some(stage) = stage.filter(|stage| stage.kind == StageKind::Given) {
            self.writer.execute(&stage.clearing()).await?;
        }
        let Some(removal) = &route.removal else { return Ok(()) };
        // Others' rows have not passed through this transaction.
        if staging.is_none() {
            removal.check_reading(&shared.writers.context, &self.done.removed)?;
        }
        let stored = rows - self.done.written.unmatched;
        if route.fallback < Fallback::ByBatch
            && !removal.are_inside(&mut self.writer, load, stored, &mut self.done.removed).await?
        {
            return Err(self.fall_back(Fallback::ByBatch, Error::data("a record is outside [[replace-where]]", "")));
        }
        Ok(removal.end(&mut self.writer, load, stored, &self.done.removed).await?)
    }

    async fn apply_all(&mut self, stage: &Stage, rows: u64) -> Result<(), Failure> {
        const NOT_AS_A_SET: &str = "the staged rows cannot be moved as a set";
        let Writers { context, plan, .. } = self.shared.writers.clone();
        let is_merge = context.job.copies_definition
            && !plan.input.scan.plan().has_versions
            && !context.run.job.allows(LossKind::RepeatedKey);
        let repeats = if plan.route.is_replace() || is_merge { Repeats::Refused } else { Repeats::LastWins };
        let (next, cause) = match self.writer.apply(stage, &plan.load, rows, repeats).await {
            Ok(Applied::All { unmatched }) => {
                self.done.written.unmatched = unmatched;
                return Ok(());
            }
            Ok(Applied::Repeated(key)) if is_merge && !plan.route.is_replace() => {
                let cause =
                    format!("several records have the key ({key}), as {} compares keys", plan.load.destination.label);
                let remedy = or_allow("give the key a collation that tells them apart", LossKind::RepeatedKey);
                return Err(Error::data(cause, remedy).into());
            }
            Ok(Applied::Repeated(key)) => {
                let next = if stage.kind == StageKind::Given { Fallback::OneConnection } else { Fallback::ByBatch };
                (next, Error::data(format!("the key ({key}) repeats"), ""))
            }
            Ok(Applied::Ambiguous) => (Fallback::ByBatch, Error::data("a time is in an hour that comes twice", "")),
            Err(error) if error.kind == ErrorKind::BadData => (Fallback::ByBatch, error.into()),
            Err(error) => return Err(error.into()),
        };
        Err(self.fall_back(next, cause.during(NOT_AS_A_SET)))
    }
}
