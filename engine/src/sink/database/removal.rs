//! The rows that a load takes out of its table, in the transaction that writes the new ones.

use std::hash::{BuildHasherDefault, DefaultHasher};

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use futures::TryStreamExt;
use sqarrow_connectors::db::write::{Action, Destination, Load, Stage, TargetColumn, Writer};
use sqarrow_connectors::{ErrorKind, Result as Answered, Violation};

use super::Context;
use super::reader::read_again;
use super::returning::Returning;
use super::rows::{Place, key_hashes};
use super::writers::Writers;
use crate::runtime::mutex::Locked;
use crate::{Error, Result, WriteMode};

const KEEP_PARENTS: &str = "keep that row, with its key, in the input; or first delete the rows that refer to it";

/// A replace, or the deletion of the keys that the input lacks.
pub struct Removal {
    /// The SQL that chooses the rows, in brackets. All of the input must meet it.
    pub condition: Option<String>,
    /// The table is to hold exactly the input, and is not only to lose the keys that the input lacks.
    pub is_replace: bool,
    /// The table that takes the input's keys, if rows stay by their keys and no staging table has them all.
    pub keys: Option<Stage>,
    /// Present if the rows that will be inserted again are deleted first, with foreign keys switched off.
    returning: Option<Returning>,
    allows_empty: bool,
}

/// How far a transaction has come with a removal.
#[derive(Default)]
pub struct Removed {
    rows: u64,
    /// The last answer of [`Removal::count`].
    counted: u64,
    /// The sum of the hashes of the keys that were read ahead, less those that have been written since.
    unwritten_keys: u64,
    /// Whether any row has been spared or deleted on the strength of those keys.
    relies_on_keys: bool,
    /// How many records were then known to be refused.
    refused: usize,
    /// The rows that go are gone.
    pub is_done: bool,
}

impl Removal {
    pub fn of(context: &Context) -> Option<Self> {
        let (job, is_replace) = (&context.job, context.run.job.mode == WriteMode::Replace);
        // The line break ends any comment in it.
        let condition = job.replace_where.as_ref().map(|sql| format!("({sql}\n)"));
        let removal = Self { condition, is_replace, keys: None, returning: None, allows_empty: job.allow_empty };
        (is_replace || job.delete_missing).then_some(removal)
    }

    /// Keeps a replace from touching the children of rows that the input has too. Returns the action that then writes
    /// them: where foreign keys cannot be switched off, such rows are updated.
    pub fn spare_children(&mut self, table: &Destination, columns: &[TargetColumn]) -> Result<Option<Action>> {
        let Some(key) = self.key(table, columns).filter(|_| self.is_replace) else { return Ok(None) };
        if !table.can_switch_off_keys() {
            return Ok(Some(Action::Upsert { key, on_any_unique_key: false }));
        }
        let is_lost = |column: &&TargetColumn| {
            let is_unique = table.unique_keys().flatten().any(|name| *name == column.name);
            is_unique && !column.is_generated && columns.iter().all(|filled| filled.name != column.name)
        };
        if let Some(column) = table.columns.iter().find(is_lost).filter(|_| table.may_hide_foreign_keys) {
            return Err(Error::new(
                format!(
                    "the input lacks the unique column `{}`, to which tables may refer that this account cannot see",
                    column.name
                ),
                "fill that column too; or keep its values, by an upsert with [[delete-missing]]",
            ));
        }
        self.returning = Some(Returning::new(table, columns, key, self.condition.as_ref()));
        Ok(None)
    }

    /// The key to which others refer, or may, as positions in `columns`. The one most like a primary key is taken.
    fn key(&self, table: &Destination, columns: &[TargetColumn]) -> Option<Vec<usize>> {
        let positions = |key: &[String]| -> Option<Vec<_>> {
            key.iter().map(|name| columns.iter().position(|column| column.name == *name)).collect()
        };
        let is_unique = |key: &&[String]| table.is_unique(&key.iter().map(String::as_str).collect::<Vec<_>>());
        let seen = table.references().filter(|key| !key.is_recursive() || self.condition.is_some());
        let seen = seen.map(|key| &key.parent_columns[..]).filter(is_unique).filter_map(positions);
        let unseen = table.unique_keys().next().filter(|_| table.may_hide_foreign_keys).and_then(positions);
        unseen.or(seen.min_by_key(|key| (key.iter().any(|&column| !columns[column].is_not_null), key.clone())))
    }

    /// The rows that are replaced, as what follows the word FROM.
    pub fn rows(&self, table: &Destination) -> String {
        table.deletion(self.condition.as_deref()).rows()
    }

    /// The statement that deletes, for a dry run. `keys` is the table that has the input's.
    pub fn describe(&self, load: &Load, keys: Option<&Stage>) -> String {
        let filter = self.filter(load, keys).map(|filter| format!(" WHERE {filter}"));
        format!("DELETE FROM {}{}", load.destination.sql, filter.unwrap_or_default().replace("\n)", ")"))
    }

    fn filter(&self, load: &Load, keys: Option<&Stage>) -> Option<String> {
        let is_absent = keys.filter(|_| !load.key().is_empty()).and_then(|keys| keys.is_absent(load));
        self.condition.clone().into_iter().chain(is_absent).reduce(|first, second| format!("{first} AND {second}"))
    }

    /// Whether the input is read for its keys before it is written.
    pub fn reads_ahead(&self) -> bool {
        self.returning.is_some() || (self.keys.is_some() && !self.is_replace)
    }

    /// The first step of the transaction. Without a key, the rows go now.
    pub async fn begin(&self, writer: &mut Writer, writers: &Writers) -> Result<Removed> {
        let (load, mut removed) = (&writers.plan.load, Removed::default());
        let failed = |error| self.failed(error, load);
        writer.lock_table(&load.destination).await.map_err(failed)?;
        let (mut input, refused) = (read_again(writers), writers.context.refused.locked().clone());
        removed.refused = refused.len();
        while self.reads_ahead()
            && let Some(rows) = input.try_next().await?
        {
            removed.unwritten_keys = removed.unwritten_keys.wrapping_add(self.hash_keys(load, &rows.batch)?);
            if let Some(returning) = &self.returning {
                let is_good = rows.places.iter().map(|place| Some(!refused.contains(&place.order())));
                let deleted = returning.delete(writer, &filter_record_batch(&rows.batch, &is_good.collect())?).await;
                removed.rows += deleted.map_err(|error| {
                    error.during(format_args!("cannot delete the old rows of {}", load.destination.label))
                })?;
                removed.relies_on_keys = removed.rows > 0 && load.destination.may_hide_foreign_keys;
            } else if let Some(keys) = &self.keys {
                let batch = keys.rows(load, &rows.batch, rows.places.iter().map(Place::order).collect())?;
                writer.write(&keys.load, &batch, keys.load.usual_rows()).await?;
                removed.relies_on_keys = true;
            }
        }
        if let Some(keys) = self.keys.as_ref().filter(|_| !self.is_replace) {
            // That frees their unique values. A child, though, must first get its new parent.
            if !load.destination.refers_to_itself() {
                writer.analyze(keys, load).await?;
                self.delete(writer, load, Some(keys), &mut removed).await?;
            }
        }
        if load.key().is_empty() {
            self.delete(writer, load, None, &mut removed).await?;
        }
        removed.counted = self.count(writer, load).await.map_err(failed)?;
        Ok(removed)
    }

    /// A sum that tells whether two readings have had the same keys.
    fn hash_keys(&self, load: &Load, batch: &RecordBatch) -> Result<u64> {
        let key = self.returning.as_ref().map_or(load.key(), Returning::key);
        let hashes = key_hashes(key, batch, &BuildHasherDefault::<DefaultHasher>::new())?;
        Ok(hashes.into_iter().fold(0, u64::wrapping_add))
    }

    /// Hears of records that are being written for the first time.
    pub fn note(&self, load: &Load, batch: &RecordBatch, removed: &mut Removed) -> Result<()> {
        if removed.relies_on_keys {
            removed.unwritten_keys = removed.unwritten_keys.wrapping_sub(self.hash_keys(load, batch)?);
        }
        Ok(())
    }

    /// Fails unless the records that were read ahead are those that have been stored.
    pub fn check_reading(&self, context: &Context, removed: &Removed) -> Result<()> {
        let has_new_refusals = context.refused.locked().len() > removed.refused;
        let changed = Error::data(
            "the input was read twice, first for its keys, and gave other records the second time",
            "write it to files first, and load those",
        );
        match removed.relies_on_keys {
            true if removed.unwritten_keys != 0 || (has_new_refusals && removed.refused > 0) => Err(changed),
            true if has_new_refusals => {
                log::info!(
                    "Starting again, so that the rows of the bad records are deleted with foreign keys switched on."
                );
                Err(changed.restarting())
            }
            _ => Ok(()),
        }
    }

    /// Deletes the rows that go, unless that is done: with a key, those that `keys` lacks.
    pub async fn delete(
        &self,
        writer: &mut Writer,
        load: &Load,
        keys: Option<&Stage>,
        removed: &mut Removed,
    ) -> Result<()> {
        if std::mem::replace(&mut removed.is_done, true) {
            return Ok(());
        }
        let (table, filter) = (&load.destination, self.filter(load, keys));
        let deletion = table.deletion(filter.as_deref());
        if let Some(child) = writer.child_at_risk(&deletion).await.map_err(|error| self.failed(error, load))? {
            return Err(would_orphan(table, &child));
        }
        removed.rows += writer.delete(&deletion).await.map_err(|error| self.failed(error, load))?;
        if table.may_skip_rows && writer.has_row(&table.dialect.any_row(&deletion.rows())).await? {
            let cause = format!("{} has kept rows that were to be deleted", table.label);
            return Err(Error::data(
                cause,
                "look for a trigger, a rule or a policy that keeps this account from deleting them",
            ));
        }
        Ok(())
    }

    /// Counts, without a key, the rows that meet the condition, to which each write must add its own. With one, it counts
    /// the others, which no write may add to or take from.
    async fn count(&self, writer: &mut Writer, load: &Load) -> Answered<u64> {
        match &self.condition {
            None => Ok(0),
            Some(_) if load.key().is_empty() => writer.count(&self.rows(&load.destination)).await,
            Some(condition) => writer.count(&format!("{} WHERE {condition} IS NOT TRUE", load.destination.sql)).await,
        }
    }

    /// Whether the rows that were `added` since the last such answer all meet the condition.
    pub async fn are_inside(
        &self,
        writer: &mut Writer,
        load: &Load,
        added: u64,
        removed: &mut Removed,
    ) -> Answered<bool> {
        let counted = self.count(writer, load).await?;
        let are_inside = match load.key() {
            [] => self.condition.is_none() || counted >= removed.counted + added,
            _ => counted == removed.counted,
        };
        if are_inside {
            removed.counted = counted;
        }
        Ok(are_inside)
    }

    /// The last step, once the input has given so many rows.
    pub async fn end(&self, writer: &mut Writer, load: &Load, stored: u64, removed: &Removed) -> Result<()> {
        let table = &load.destination;
        if stored == 0 && removed.rows > 0 && !self.allows_empty {
            return Err(Error::data(
                format!("the input has no rows, and would only delete {} of {}", removed.rows, table.label),
                "check the source, and the program that writes it; or pass [[allow-empty]]",
            ));
        }
        if table.can_switch_off_keys()
            && (self.returning.is_some() || table.refers_to_itself())
            && let Some(key) = writer.broken_key(table, table.references().collect()).await?
        {
            return Err(would_orphan(table, &key.child).or_else_try("delete its orphans, if it had any before"));
        }
        if self.is_replace {
            let found = writer.count(&self.rows(table)).await.map_err(|error| self.failed(error, load))?;
            if found != stored {
                return Err(Error::data(
                    format!("{} would have {found} rows in place of the {stored} of the input", table.label),
                    "look for other writers, triggers that add rows, and records whose keys differ only in case or spaces",
                ));
            }
        }
        if removed.rows > 0 {
            log::info!("{} old row(s) of {} go at the commit.", removed.rows, table.label);
        }
        Ok(())
    }

    fn failed(&self, error: sqarrow_connectors::Error, load: &Load) -> Error {
        let label = &load.destination.label;
        if matches!(error.violation, Some(Violation::ForeignKey | Violation::Referenced)) {
            let children: Vec<_> = load.destination.references().map(|key| key.child.as_str()).collect();
            let of = if children.is_empty() { "another table".to_owned() } else { children.join(" or ") };
            return would_orphan(&load.destination, &of).followed_by(error.cause);
        }
        let is_of_sql = self.condition.is_some() && matches!(error.kind, ErrorKind::Other | ErrorKind::BadData);
        let rows = if is_of_sql { "the rows that [[replace-where]] chooses" } else { "the old rows" };
        Error::from(error).during(format_args!("cannot delete {rows} of {label}"))
    }
}

fn would_orphan(table: &Destination, child: &str) -> Error {
    Error::data(format!("{} would lose a row to which a foreign key of {child} refers", table.label), KEEP_PARENTS)
}
