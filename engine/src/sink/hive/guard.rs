//! What must hold before Hive itself is left to load a table, and to remove its old rows.

use sqarrow_connectors::store::Location;

use super::{Route, TableLoad};
use crate::files::publish::{self, Guard, Owner};
use crate::{Error, Result, WriteMode};

impl TableLoad {
    /// Whether the files are written to the very directory that the new external table is to have.
    pub fn is_in_place(&self) -> bool {
        let resolve = |path: &String| self.engine.stores.resolve(path).ok();
        let places = self.spec.external_directory.as_ref().and_then(resolve).zip(resolve(&self.directory));
        self.route == Route::LoadData && places.is_some_and(|(one, other)| self.engine.stores.is_same(&one, &other))
    }

    /// Refuses a merge that Hive itself would have to make, and with `must_be_empty` rows that no mode deals with.
    pub async fn check_mode(&self, mode: &WriteMode, must_be_empty: bool) -> Result<()> {
        if !mode.key().is_empty() && self.route != Route::Direct {
            let cause = format!("{} must be loaded by Hive itself, so it cannot be merged into", self.name);
            return Err(Error::new(cause, "merge into a text, Parquet or Avro table, through the Metastore"));
        }
        let cause = match must_be_empty && *mode == WriteMode::Create && !self.replaces() && self.increment.is_none() {
            true => match self.is_filled().await? {
                Some(true) => "already has rows",
                None => "may have rows, and no Metastore is configured that could say",
                Some(false) => return Ok(()),
            },
            false => return Ok(()),
        };
        let remedy = "add to them with [[append]], replace them with [[replace]], or merge by a [[merge-key]]";
        Err(Error::new(format!("{} {cause}", self.name), remedy))
    }

    /// Refuses a load that would empty a directory that no replace may, or that has the table itself.
    pub async fn check_overwrite(&self, mut guard: Guard<'_>) -> Result<()> {
        if let Some(path) = self.spec.external_directory.as_ref().filter(|_| guard.is_consumed) {
            let (waiting, table) = (self.location()?, self.engine.stores.resolve(path)?);
            if self.engine.stores.holds(&waiting, &table) {
                return Err(Error::new(
                    format!("{waiting} is removed once Hive has loaded it, and {} would go with it", self.name),
                    "name a [[target-dir]] apart from the [[external-table-dir]]",
                ));
            }
        }
        if self.route == Route::Direct || !self.spec.overwrite {
            return Ok(());
        }
        match (self.existing(), &self.spec.external_directory) {
            // Its layout may be one that only Hive knows, and its place one that only Hive can reach.
            (Some(table), _) => {
                self.engine.stores.resolve(&table.storage().location()).map_or(Ok(()), |own| guard.check_place(&own))
            }
            (None, Some(path)) => {
                let directory = self.engine.stores.resolve(path)?;
                // With no Metastore to ask, the table may well be there already.
                guard.owner = if self.metastore.is_none() { Owner::HiveTable } else { Owner::Unknown };
                match self.spec.table.partition.is_empty() && directory.exists().await? {
                    true => guard.check_replace(&directory).await.map(drop),
                    false => Ok(()),
                }
            }
            (None, None) => Ok(()),
        }
    }

    /// Closes the directory that sqarrow has chosen for the waiting rows. Returns those that it made for an increment.
    pub async fn make_private(&self, directory: &Location) -> Result<Vec<Location>> {
        if let Some(scratch) = &self.scratch {
            return scratch.create().await.map(|()| Vec::new());
        }
        if self.route == Route::Direct || self.metastore.is_none() {
            return Ok(Vec::new());
        }
        let created = publish::make_dirs(directory).await?;
        match (&self.spec.table.beeline, self.existing()) {
            (None, _) => directory.set_mode(0o700).await?,
            // HiveServer2 may work as a user of its own, who can read what the table's readers can.
            (Some(_), Some(table)) => {
                if let Ok(own) = self.engine.stores.resolve(&table.storage().location()) {
                    publish::narrow_to(directory, &own).await?;
                }
            }
            (Some(_), None) => {}
        }
        Ok(created)
    }
}
