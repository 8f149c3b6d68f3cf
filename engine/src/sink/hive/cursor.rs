//! The cursors of a table that Hive itself loads. They lie apart from its rows, and must not outlive them.

use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::hive::{Name, Table, partition_path, storage};
use sqarrow_connectors::store::Location;

use super::TableLoad;
use crate::files::hive::NAME_METASTORE;
use crate::files::read::Listing;
use crate::state::version;
use crate::{Engine, Error, HiveTable, Result};

/// Hive passes over a name that starts with `_`.
const RECEIPT: &str = "_sqarrow_loaded.json";
const VERSION: u32 = 1;
/// Hive creates a table after its first cursor is published, but not this much later.
const CREATION_SECONDS: i64 = 3600;

/// What the table was when Hive had last taken the waiting files.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    version: u32,
    /// Its time of creation, if there is a Metastore to ask.
    created: Option<i64>,
    had_rows: bool,
    /// The full refreshes, by run, for which it has been overwritten.
    refreshes: Vec<String>,
}

/// `database` is the directory of the table's database. No table's name has a hyphen.
pub fn directory(database: &Location, table: &Name) -> Location {
    database.join(&format!("sqarrow-increments/{}", table.table))
}

impl HiveTable {
    pub(crate) fn cursor_directory(&self, engine: &Engine) -> Result<Location> {
        let name = self.name_or(None)?;
        let mut metastore = self.metastore(engine)?.ok_or_else(|| {
            let cause = format!("{name} cannot be looked up, as no Metastore is configured");
            Error::new(cause, NAME_METASTORE).with_caveat("an import with none keeps its cursor in its [[target-dir]]")
        })?;
        let table = (metastore.table(name.database(), &name.table)?)
            .ok_or_else(|| Error::new(format!("{name} does not exist"), "check its name and its database"))?;
        Ok(match storage::writable(&table) {
            Ok(_) => engine.stores.resolve(&table.storage().location())?,
            Err(_) => directory(&engine.stores.resolve(&metastore.database_location(name.database())?)?, &name),
        })
    }
}

impl TableLoad {
    /// Whether the table has any file of rows. It is not known without a Metastore.
    pub async fn is_filled(&self) -> Result<Option<bool>> {
        match self.existing() {
            Some(table) => self.has_files(table).await.map(Some),
            None => Ok(self.metastore.as_ref().map(|_| false)),
        }
    }

    async fn has_files(&self, table: &Table) -> Result<bool> {
        let own = self.engine.stores.resolve(&table.storage().location())?;
        let is_data = |path: &String| !path.split('/').any(|name| name.starts_with(['.', '_']) && !name.contains('='));
        Ok(own.exists().await? && own.files_below().await?.iter().any(is_data))
    }

    /// The directory that the run's fixed partition values would have in the table.
    pub fn named_partition(&self) -> Option<String> {
        let pairs = self.spec.table.partition.iter().map(|(key, value)| (key.to_lowercase(), Some(value.clone())));
        Some(partition_path::of(&pairs.collect::<Vec<_>>())).filter(|path| !path.is_empty())
    }

    /// Removes the cursors in `directory` if the table has been dropped, created again or emptied since they were written.
    pub(super) async fn drop_stale_cursors(&self, directory: &Location) -> Result<()> {
        let Some(increment) = &self.increment else { return Ok(()) };
        let Some(table) = self.existing() else { return Ok(directory.remove().await?) };
        if increment.trusts_cursor || !directory.exists().await? {
            return Ok(());
        }
        let (listing, has_rows) = (Listing::of_directory(directory).await?, self.has_files(table).await?);
        let Some(manifest) = &listing.manifest else { return Ok(()) };
        let is_stale = match Receipt::read(directory).await? {
            Some(receipt) => receipt.created != table.created() || (receipt.had_rows && !has_rows),
            None if !listing.files.is_empty() => false,
            None => {
                let finished = manifest.last_run.as_ref().and_then(|run| run.finished.parse::<jiff::Timestamp>().ok());
                let is_newer = |(created, run): (i64, jiff::Timestamp)| created > run.as_second() + CREATION_SECONDS;
                !has_rows || table.created().zip(finished).is_some_and(is_newer)
            }
        };
        if is_stale {
            log::info!(
                "Since its last increment, {} has been emptied or created again, so its cursor is dropped.",
                self.name
            );
            directory.remove().await?;
        }
        Ok(())
    }

    /// Whether the files that wait are to replace the table's rows. A full refresh that Hive did not take still is.
    pub(super) async fn overwrites(&self, waiting: &Location) -> Result<bool> {
        if self.spec.overwrite || self.increment.is_none() {
            return Ok(self.spec.overwrite);
        }
        let done = Receipt::read(waiting).await?.unwrap_or_default().refreshes;
        Ok(refreshes(waiting).await?.iter().any(|run| !done.contains(run)))
    }

    /// Once Hive has taken the files from `waiting`.
    pub(super) async fn note_loaded(&self, waiting: &Location) -> Result<()> {
        let database = self.name.database();
        if self.increment.is_none() {
            // The rows that its cursors stood for are gone.
            if self.metastore.is_some() && self.spec.overwrite && self.spec.table.partition.is_empty() {
                let location = self.with_metastore(|metastore| metastore.database_location(database))?;
                directory(&self.engine.stores.resolve(&location)?, &self.name).remove().await?;
            }
            return Ok(());
        }
        let mut receipt = Receipt { version: VERSION, refreshes: refreshes(waiting).await?, ..Receipt::default() };
        if self.metastore.is_some()
            && let Some(table) = self.with_metastore(|metastore| metastore.table(database, &self.name.table))?
        {
            (receipt.created, receipt.had_rows) = (table.created(), self.has_files(&table).await?);
        }
        if (receipt.created.is_some() || !receipt.refreshes.is_empty()) && waiting.exists().await? {
            let (json, file) = (serde_json::to_vec(&receipt).map_err(Error::internal)?, waiting.join(RECEIPT));
            if file.read(1 << 20).await.ok().is_none_or(|old| old != json) {
                file.remove().await?;
                file.write(json).await?;
            }
        }
        Ok(())
    }
}

impl Receipt {
    async fn read(directory: &Location) -> Result<Option<Self>> {
        let file = directory.join(RECEIPT);
        let json = match file.read(1 << 20).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
            json => json?,
        };
        let damaged = |error: serde_json::Error| Error::data(error.to_string(), "add [[full-refresh]]");
        let receipt =
            version::refuse_later(&json, VERSION).and_then(|()| serde_json::from_slice(&json).map_err(damaged));
        receipt.map(Some).map_err(|error| error.during(format_args!("cannot read {file}")))
    }
}

async fn refreshes(directory: &Location) -> Result<Vec<String>> {
    let cursors = crate::state::manifest::Manifest::read(directory).await?.map(|manifest| manifest.cursors);
    Ok(cursors.into_iter().flatten().filter_map(|cursor| cursor.history.refreshed_by).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_receipt_of_version_1_is_read() {
        let receipt: super::Receipt =
            serde_json::from_str(include_str!("../../../../tests/stored/v1-loaded.json")).unwrap();
        assert_eq!((receipt.created, receipt.had_rows), (Some(1_798_606_800), true));
        assert_eq!(receipt.refreshes, ["20261230T050000Z-0000abcd"]);
    }
}
