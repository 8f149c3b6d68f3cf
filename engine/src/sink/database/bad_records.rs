//! The search for the records, and their columns, that a database refuses.

use std::ops::Range;

use arrow::array::{Array, AsArray, new_null_array};
use sqarrow_connectors::db::write::Action;
use sqarrow_connectors::{ErrorKind, Violation};
use sqarrow_formats::text::show;

use super::fallback::Fallback;
use super::ledger::{Written, describe};
use super::rows::{BadRecord, Rows};
use super::transaction::{Failure, Refusal, Transaction};
use super::writers::Writers;
use crate::Error;
use crate::values::batch_of;

impl Transaction {
    /// Writes a group. A range that the database refuses is undone and halved, until the records at fault stand alone.
    pub async fn add(&mut self, group: &Rows) -> Result<(), Failure> {
        self.open().await?;
        let shared = self.shared.clone();
        let Writers { plan, staging, ledger, .. } = &shared.writers;
        if staging.is_none() && plan.route.whole().is_some() {
            return self.add_to_whole(group).await;
        }
        // Another writer may insert a key between an upsert's two steps, and a second try then updates it.
        let may_race = matches!(shared.writers.load().action, Action::Upsert { .. });
        let mut ranges = vec![(0..group.len(), may_race)];
        let postponed = self.done.postponed.len();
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
        // They keep all of the group in memory.
        self.done.postponed.get_mut(postponed).into_iter().for_each(|first| first.bytes = group.bytes);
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

    /// For a record that is refused by itself. A savepoint must be set.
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
        let may_be_early = error.violation == Some(Violation::ForeignKey) && plan.load.destination.refers_to_itself();
        // It would otherwise pass a later record of its key.
        let may_wait = plan.load.key().is_empty() || !plan.route.may_repeat();
        if may_be_early && may_wait && self.may_postpone {
            self.done.postponed.push(Rows { batch: group.batch.slice(row, 1), places: vec![place], bytes: 0 });
            return Ok(());
        }
        let bad = self.diagnose(group, row, error).await?;
        if may_be_early && !may_wait && context.job.rejects.is_some() {
            let remedy =
                "it is not set aside, since its parent may come later: put parents first, and take out the orphans";
            return Err(Error::data(bad.error().to_string(), remedy).into());
        }
        self.admit(bad)
    }

    fn admit(&mut self, bad: BadRecord) -> Result<(), Failure> {
        self.shared.writers.rejects.admit(&bad)?;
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
