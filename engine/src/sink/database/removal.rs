//! The rows that a load takes out of its table, in the transaction that writes the new ones.

use sqarrow_connectors::db::write::{Destination, Load, Stage, TargetColumn, Writer};
use sqarrow_connectors::{ErrorKind, Result as Answered};

use super::Context;
use crate::{Error, Result, WriteMode};

pub struct Removal {
    /// In brackets. It chooses the rows, and all of the input must meet it.
    pub condition: Option<String>,
    /// The table is to hold exactly the input, and is not only to lose the keys that the input lacks.
    pub is_replace: bool,
    /// Takes the input's keys, if rows stay by their keys and no staging table has them all.
    pub keys: Option<Stage>,
    allows_empty: bool,
}

/// How far a transaction has come with a removal.
#[derive(Default)]
pub struct Removed {
    rows: u64,
    /// The last answer of [`Removal::count`].
    counted: u64,
}

impl Removal {
    pub fn of(context: &Context) -> Option<Self> {
        let (job, is_replace) = (&context.job, context.run.job.mode == WriteMode::Replace);
        // The line break ends any comment in it.
        let condition = job.replace_where.as_ref().map(|sql| format!("({sql}\n)"));
        (is_replace || job.delete_missing).then_some(Self {
            condition,
            is_replace,
            keys: None,
            allows_empty: job.allow_empty,
        })
    }

    /// The key by which a replace keeps rows that others may refer to, as positions in `columns`.
    pub fn key(&self, table: &Destination, columns: &[TargetColumn]) -> Option<Vec<usize>> {
        let referred = table.references().filter(|key| !key.is_recursive() || self.condition.is_some());
        let referred: Vec<_> = referred.map(|key| &key.parent_columns[..]).collect();
        let is_whole = columns.len() == table.columns.iter().filter(|column| !column.is_generated).count();
        let is_same_by_key = table.is_plain && is_whole && table.unique_keys().count() == 1;
        if !self.is_replace || (referred.is_empty() && !(table.may_hide_foreign_keys && is_same_by_key)) {
            return None;
        }
        let position = |name: &String| columns.iter().position(|column| column.name == *name && column.is_not_null);
        let is_unique = |key: &&[String]| table.is_unique(&key.iter().map(String::as_str).collect::<Vec<_>>());
        referred
            .into_iter()
            .chain(table.unique_keys())
            .filter(is_unique)
            .find_map(|key| key.iter().map(position).collect())
    }

    /// The rows that are replaced, as what follows the word FROM.
    pub fn rows(&self, table: &Destination) -> String {
        self.condition.iter().fold(table.sql.clone(), |table, condition| format!("{table} WHERE {condition}"))
    }

    /// For a dry run. `keys` is the table that has the input's.
    pub fn describe(&self, load: &Load, keys: Option<&Stage>) -> String {
        let filter = self.filter(load, keys).map(|filter| format!(" WHERE {filter}"));
        format!("DELETE FROM {}{}", load.destination.sql, filter.unwrap_or_default().replace("\n)", ")"))
    }

    fn filter(&self, load: &Load, keys: Option<&Stage>) -> Option<String> {
        let is_absent = keys.filter(|_| !load.key().is_empty()).and_then(|keys| keys.is_absent(load));
        self.condition.clone().into_iter().chain(is_absent).reduce(|first, second| format!("{first} AND {second}"))
    }

    /// The first step of the transaction. Without a key, the rows go now.
    pub async fn begin(&self, writer: &mut Writer, load: &Load) -> Result<Removed> {
        writer.lock_table(&load.destination).await.map_err(|error| self.failed(error, load))?;
        let mut removed = Removed::default();
        if load.key().is_empty() {
            self.delete(writer, load, None, &mut removed).await?;
        }
        removed.counted = self.count(writer, load).await.map_err(|error| self.failed(error, load))?;
        Ok(removed)
    }

    /// Deletes the rows that go: with a key, those that `keys` lacks.
    pub async fn delete(
        &self,
        writer: &mut Writer,
        load: &Load,
        keys: Option<&Stage>,
        removed: &mut Removed,
    ) -> Result<()> {
        let (table, filter) = (&load.destination, self.filter(load, keys));
        for key in table.references().filter(|key| !key.is_recursive() || filter.is_some()) {
            let query = table.any_referred_to(key, filter.as_deref().unwrap_or("1 = 1"));
            if writer.has_row(&query).await.map_err(|error| self.failed(error, load))? {
                return Err(Error::data(
                    format!("{} would lose a row to which a foreign key of {} refers", table.label, key.child),
                    "keep that row, with its key, in the input; or first delete the rows that refer to it",
                ));
            }
        }
        removed.rows = writer.delete(table, filter.as_deref()).await.map_err(|error| self.failed(error, load))?;
        Ok(())
    }

    /// Without a key, the rows that meet the condition, of which each write must add its own. With one, the others,
    /// which no write may add to or take from.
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
        // A trigger may keep rows, and a record may take the place of a row that was to stay.
        if self.is_replace && (!table.is_plain || !load.key().is_empty()) {
            let found = writer.count(&self.rows(table)).await.map_err(|error| self.failed(error, load))?;
            if found != stored {
                return Err(Error::data(
                    format!("{} would have {found} rows in place of the {stored} of the input", table.label),
                    "look for triggers that keep or add rows, and for records whose keys differ only in case or spaces",
                ));
            }
        }
        if removed.rows > 0 {
            log::info!("{} old row(s) of {} go at the commit.", removed.rows, table.label);
        }
        Ok(())
    }

    fn failed(&self, error: sqarrow_connectors::Error, load: &Load) -> Error {
        let is_of_sql = self.condition.is_some() && matches!(error.kind, ErrorKind::Other | ErrorKind::BadData);
        let rows = if is_of_sql { "the rows that [[replace-where]] chooses" } else { "the old rows" };
        Error::from(error).during(format_args!("cannot delete {rows} of {}", load.destination.label))
    }
}
