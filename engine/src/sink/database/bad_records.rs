//! The search for the records, and their columns, that a database refuses.

use std::ops::Range;

use arrow::array::{Array, AsArray, new_null_array};
use sqarrow_connectors::db::write::Action;
use sqarrow_connectors::{ErrorKind, Violation};
use sqarrow_formats::text::show;

use super::apply::Refusal;
use super::fallback::Fallback;
use super::ledger::{Written, describe};
use super::rows::{BadRecord, Rows};
use super::transaction::{Failure, Pass, Transaction};
use super::writers::Writers;
use crate::Error;
use crate::runtime::mutex::Locked;
use crate::values::batch_of;

impl Transaction {
    /// Writes a group. A range that the database refuses is undone and halved, until the records at fault stand alone.
    pub async fn add(&mut self, group: &Rows) -> Result<(), Failure> {
        self.open().await?;
        let shared = self.shared.clone();
        let Writers { plan, staging, ledger, .. } = &shared.writers;
        if let Some(removal) = plan.route.removal.as_ref().filter(|_| self.pass == Pass::First) {
            removal.note(&plan.load, &group.batch, &mut self.done.removed)?;
        }
        if staging.is_none() && plan.route.whole().is_some() {
            return self.add_to_whole(group).await;
        }
        // Another writer may insert a key between an upsert's two steps, and a second try then updates it.
        let may_race = matches!(shared.writers.load().action, Action::Upsert { .. });
        let mut ranges = vec![(0..group.len(), may_race)];
        while let Some((range, may_retry)) = ranges.pop() {
            self.writer.execute("SAVEPOINT sqarrow").await?;
            match self.write(group, range.clone()).await {
                Ok(unmatched) => {
                    self.done.written.add(&group.places[range]);
                    self.done.written.unmatched += unmatched;
                }
                Err(Refusal::Database(error)) if error.kind != ErrorKind::BadData => {
                    if !self.can_undo() && error.kind == ErrorKind::ConnectionLost {
                        self.done.written.add(&group.places[range]);
                        ledger.doubt(std::mem::take(&mut self.done.written));
                    }
                    return Err(error.into());
                }
                Err(refusal) => {
                    self.undo(group, range.clone(), &refusal).await?;
                    let middle = range.start.midpoint(range.end);
                    match range.len() {
                        2.. => ranges.extend([(middle..range.end, may_race), (range.start..middle, may_race)]),
                        _ if may_retry => ranges.push((range, false)),
                        _ => self.set_aside(group, range.start, refusal).await?,
                    }
                }
            }
            match self.writer.execute("RELEASE SAVEPOINT sqarrow").await {
                Err(error) if error.kind == ErrorKind::TransactionEnded => self.commits_itself = true,
                released => drop(released?),
            }
        }
        Ok(())
    }

    /// Only the target can say whether a record is bad, so any refusal starts the search there.
    async fn add_to_whole(&mut self, group: &Rows) -> Result<(), Failure> {
        let cause = match self.write(group, 0..group.len()).await {
            Ok(_) => {
                self.done.written.add(&group.places);
                return Ok(());
            }
            Err(Refusal::Database(error)) if error.kind != ErrorKind::BadData => return Err(error.into()),
            Err(Refusal::Database(error)) => error.into(),
            Err(Refusal::Outcome(reason, help)) => Error::data(reason, help),
        };
        Err(self.fall_back(Fallback::ByBatch, cause))
    }

    /// Fails if a procedure or a view has done something that stays, since a second try would do it twice.
    async fn undo(&mut self, group: &Rows, range: Range<usize>, refusal: &Refusal) -> Result<(), Failure> {
        let table = &self.shared.writers.load().destination;
        let may_hide = table.has_transactions
            && (table.is_procedure() || table.shares_rows)
            && self.shared.writers.plan.route.temporary.is_none();
        let reason = match self.writer.undo().await {
            Ok(is_undone) if is_undone || !may_hide => return Ok(()),
            Ok(_) => "has written to a table with no transactions",
            Err(error) if error.kind == ErrorKind::TransactionEnded => "has committed",
            Err(error) => return Err(error.into()),
        };
        let (Refusal::Database(sqarrow_connectors::Error { cause, .. }) | Refusal::Outcome(cause, _)) = refusal;
        let mut records = Written::default();
        records.add(&group.places[range]);
        self.shared.writers.ledger.lose_track();
        let cause =
            format!("a record of {} is refused, after {} {reason}: {cause}", describe(&records.ranges()), table.label);
        Err(Error::data(cause, "correct the record, and undo by hand what the others have done").into())
    }

    /// Postpones a record that is refused by itself, or counts it as bad. A savepoint must be set.
    async fn set_aside(&mut self, group: &Rows, row: usize, refusal: Refusal) -> Result<(), Failure> {
        let shared = self.shared.clone();
        let (Writers { plan, staging, context, .. }, place) = (&shared.writers, group.places[row].clone());
        let error = match refusal {
            Refusal::Database(error) => error,
            Refusal::Outcome(reason, help) => return self.admit(BadRecord { place, field: None, reason, help }),
        };
        // The target may take what a staging table's own keys refuse.
        if staging.is_some() && matches!(error.violation, Some(Violation::DuplicateKey | Violation::ForeignKey)) {
            return Err(
                self.fall_back(Fallback::OneConnection, Error::from(error).during("the staging table refuses a row"))
            );
        }
        let is_by_key = !plan.load.key().is_empty();
        let remedy = match error.violation {
            Some(Violation::ForeignKey) if plan.load.destination.refers_to_itself() => {
                Some("put parents first, and take out the orphans")
            }
            // A row that goes, or that a later record changes, may have the value.
            Some(Violation::DuplicateKey) if is_by_key && plan.route.removal.is_some() => {
                Some("take out a unique value that repeats; where rows swap such values, change those in two runs")
            }
            _ => None,
        };
        // A record that waits could otherwise pass a later one of its key.
        let may_wait = remedy.is_some() && (!is_by_key || plan.route.is_replace());
        if may_wait && self.pass != Pass::Last {
            let rows = group.only(row)?;
            match self.note_keys(&rows.batch, &rows.places).await {
                Ok(()) => self.done.postponed.push(rows),
                Err(Refusal::Database(error)) => return Err(error.into()),
                Err(Refusal::Outcome(reason, help)) => {
                    return self.admit(BadRecord { place, field: None, reason, help });
                }
            }
            return Ok(());
        }
        let bad = self.diagnose(group, row, error).await?;
        match remedy.filter(|_| is_by_key && (context.job.rejects.is_some() || plan.route.removal.is_some())) {
            // It may be good, so it is not set aside.
            Some(remedy) => Err(Error::data(bad.error().to_string(), remedy).into()),
            None => self.admit(bad),
        }
    }

    fn admit(&mut self, bad: BadRecord) -> Result<(), Failure> {
        self.shared.writers.rejects.admit(&bad)?;
        if self.shared.writers.plan.route.is_replace() {
            self.shared.writers.context.refused.locked().insert(bad.place.order());
        }
        self.done.bad.push(bad);
        Ok(())
    }

    /// Finds the column at fault in a row that the server refused: the one that it names, or else the one without
    /// which it takes the row.
    async fn diagnose(
        &mut self,
        group: &Rows,
        row: usize,
        error: sqarrow_connectors::Error,
    ) -> Result<BadRecord, Failure> {
        let shared = self.shared.clone();
        let (load, place, values) = (shared.writers.load(), group.places[row].clone(), group.batch.slice(row, 1));
        let mut column = load.column_at_fault(&error).filter(|&column| column < values.num_columns());
        if column.is_none() && error.violation == Some(Violation::CharacterSet) {
            let is_foreign = |&index: &usize| {
                values.column(index).as_string_opt::<i32>().is_some_and(|text| !text.value(0).is_ascii())
            };
            let mut foreign = (0..values.num_columns()).filter(is_foreign);
            column = foreign.next().filter(|_| foreign.next().is_none());
        }
        // A clash of keys is the whole row's fault, and trying must leave no trace.
        let is_clash = error.violation == Some(Violation::DuplicateKey);
        let may_try = !is_clash && load.destination.has_transactions && !load.destination.is_procedure();
        let mut suspects = (0..values.num_columns())
            .filter(|index| may_try && values.column(*index).is_valid(0) && !load.key().contains(index));
        while column.is_none()
            && let Some(suspect) = suspects.next()
        {
            let mut arrays = values.columns().to_vec();
            arrays[suspect] = new_null_array(arrays[suspect].data_type(), 1);
            let without = batch_of(values.schema_ref(), arrays, 1)?;
            let tried = match &shared.writers.staging {
                Some(stage) => self.fill(stage, &without, std::slice::from_ref(&place)).await,
                None => self.writer.write(load, &without, 1).await,
            };
            match tried {
                Ok(_) => column = Some(suspect),
                Err(error) if error.kind != ErrorKind::BadData => return Err(error.into()),
                Err(_) => {}
            }
            self.writer.undo().await?;
        }
        let field = column.map(|column| {
            (load.columns[column].name.clone(), place.field(column).unwrap_or_else(|| show(values.column(column), 0)))
        });
        let help = error.help_for_row().unwrap_or("correct the record, or the table's definition").to_owned();
        let reason = if field.is_some() { format!("is refused: {}", error.cause) } else { error.cause };
        Ok(BadRecord { place, field, reason, help })
    }
}
