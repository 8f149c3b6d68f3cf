//! Telling the Metastore of files that are about to be published.
//!
//! The table and its new partitions are made first, while they are empty, and its statistics go first too. So the
//! publication stays the one moment at which rows appear, and a crash leaves nothing that is wrong.

use std::collections::{BTreeSet, HashSet};

use sqarrow_connectors::hive::{Partition, Table, partition_path, storage};
use sqarrow_connectors::store::Location;

use super::TableLoad;
use crate::error::RetryScope;
use crate::files::publish::{self, Publication};
use crate::state::manifest::{self, Manifest};
use crate::{Error, IfExists, Replaced, Result};

/// What must be taken back if the files are not published.
#[derive(Default)]
struct Changes {
    dropped: Option<(Table, Vec<Partition>)>,
    created: bool,
    altered: bool,
    /// The table as it now is.
    table: Option<Table>,
    added: Vec<String>,
}

impl TableLoad {
    /// Refuses, before rows move, partitions that a run could not write to.
    pub fn check_partitions(&self, fixed: Option<&str>) -> Result<()> {
        let Some(table) = self.existing().filter(|table| !table.partition_columns().is_empty()) else { return Ok(()) };
        let names = match fixed {
            _ if self.increment.as_ref().is_some_and(|increment| !increment.merge_key.is_empty()) => {
                self.with_metastore(|metastore| metastore.partition_names(table))?
            }
            directory => directory.map(|directory| directory.trim_end_matches('/').to_owned()).into_iter().collect(),
        };
        self.usual_partitions(table, &names).map(drop)
    }

    /// Those of `names` that exist. It fails for one that lies elsewhere, or has files of another kind.
    fn usual_partitions(&self, table: &Table, names: &[String]) -> Result<Vec<Partition>> {
        let (root, own) = (self.location()?, table.storage());
        let partitions = self.with_metastore(|metastore| metastore.partitions(table, names))?;
        for partition in &partitions {
            let (name, theirs) = (partition_name(table, &partition.values()), partition.storage());
            let is_same_type =
                theirs.columns().iter().zip(own.columns()).all(|(theirs, own)| theirs.hive_type == own.hive_type);
            let fault = match self.engine.stores.resolve(&theirs.location())? {
                location if !self.engine.stores.is_same(&location, &root.join(&name)) => {
                    format!("lies elsewhere, at {location}")
                }
                _ if storage::readable(table, &theirs) != storage::readable(table, &own) => {
                    "has another format than the table".to_owned()
                }
                _ if !is_same_type && !self.replaces() => "has other types than the table".to_owned(),
                _ => continue,
            };
            return Err(Error::new(
                format!("the partition {name} of {} {fault}", self.name),
                "bring it into line with ALTER TABLE, or drop it",
            ));
        }
        Ok(partitions)
    }

    /// Publishes, with the table and its partitions.
    pub async fn commit(
        &self,
        publication: Publication,
        manifest: Manifest,
        earlier: Vec<manifest::File>,
    ) -> Result<Option<Replaced>> {
        let paths = manifest.files.iter().map(|file| &file.path).chain(&publication.removed);
        let touched: BTreeSet<_> = paths.filter_map(|path| Some(path.rsplit_once('/')?.0.to_owned())).collect();
        let (touched, root, mut changes) = (Vec::from_iter(touched), self.location()?, Changes::default());
        let outcome = match self.prepare(&touched, &mut changes) {
            Ok(()) => publication.commit(manifest, earlier, self.output.success_marker).await,
            Err(error) => Err(publication.abort(error.at_most(RetryScope::Nothing)).await),
        };
        let (afterwards, what) = match outcome {
            Ok(_) => (
                self.tidy(&changes, &root, &touched).await,
                "the rows are published, but the table's sizes or emptied partitions were not updated",
            ),
            Err(_) => (self.undo(&changes, &root).await, "the table or its new partitions may be left behind, empty"),
        };
        if let Err(error) = afterwards {
            log::warn!("{what}: {error}");
        }
        outcome
    }

    /// Creates the table with no rows, unless it exists.
    pub fn create(&self) -> Result<()> {
        if self.existing().is_some() { Ok(()) } else { self.prepare(&[], &mut Changes::default()) }
    }

    fn prepare(&self, touched: &[String], changes: &mut Changes) -> Result<()> {
        let (definition, database, name) = (self.definition()?, self.name.database(), &self.name.table);
        if self.existing().is_none() {
            let owner = self.with_metastore(|metastore| Ok(metastore.user().to_owned()))?;
            let table = self.new_table(definition, &owner)?;
            self.with_metastore(|metastore| {
                if let Some(old) = &self.found {
                    let names =
                        if old.partition_columns().is_empty() { Vec::new() } else { metastore.partition_names(old)? };
                    let partitions = metastore.partitions(old, &names)?;
                    metastore.drop_table(database, name)?;
                    changes.dropped = Some((old.clone(), partitions));
                }
                metastore.create_table(&table)
            })?;
            changes.created = true;
        }
        // It may have been changed during the run, and Hive 4 may put a new one in another place.
        let outline =
            |table: &Table| (table.storage().columns(), table.partition_columns(), storage::writable(table).is_ok());
        let root = self.location()?;
        let is_as_planned = |table: &Table| {
            self.engine
                .stores
                .resolve(&table.storage().location())
                .is_ok_and(|location| self.engine.stores.is_same(&location, &root))
                && self
                    .existing()
                    .map_or(storage::writable(table).is_ok(), |planned| outline(planned) == outline(table))
        };
        let table = self
            .with_metastore(|metastore| metastore.table(database, name))?
            .filter(is_as_planned)
            .ok_or_else(|| {
                Error::new(
                    format!("{} is not as it was planned: it was altered, or the Metastore moved it", self.name),
                    "run the job again, or create the table first",
                )
            })?;
        let present = self.usual_partitions(&table, touched)?;
        let table = changes.table.insert(
            table
                .with_added(&definition.in_files()[definition.columns.len() - definition.added..])
                .without_statistics(),
        );
        let known: HashSet<_> = present.iter().map(|partition| partition_name(table, &partition.values())).collect();
        changes.added = touched.iter().filter(|name| !known.contains(*name)).cloned().collect();
        changes.altered = definition.added > 0;
        let added: Vec<_> = changes
            .added
            .iter()
            .map(|name| table.partition(&partition_path::values(name), &root.join(name).to_string()))
            .collect();
        self.with_metastore(|metastore| {
            metastore.alter_table(table, false)?;
            metastore.alter_partitions(
                table,
                &present.iter().map(|partition| partition.refreshed(table)).collect::<Vec<_>>(),
                false,
            )?;
            metastore.add_partitions(table, &added)
        })
    }

    /// Drops the partitions that have lost their directories, and has the files of the others measured.
    async fn tidy(&self, changes: &Changes, root: &Location, touched: &[String]) -> Result<()> {
        let Some(table) = &changes.table else { return Ok(()) };
        let is_partitioned = !table.partition_columns().is_empty();
        let (mut gone, mut kept) = (Vec::new(), Vec::new());
        for name in touched {
            if root.join(name).exists().await? { &mut kept } else { &mut gone }.push(name.clone());
        }
        self.with_metastore(|metastore| {
            if is_partitioned && self.output.if_exists == IfExists::Replace {
                gone.extend(
                    metastore.partition_names(table)?.into_iter().filter(|name| touched.binary_search(name).is_err()),
                );
            }
            gone.iter().try_for_each(|name| metastore.drop_partition(table, &partition_path::values(name)))?;
            let partitions: Vec<_> =
                metastore.partitions(table, &kept)?.iter().map(|partition| partition.refreshed(table)).collect();
            metastore.alter_partitions(table, &partitions, true)?;
            if is_partitioned { Ok(()) } else { metastore.alter_table(table, true) }
        })
    }

    async fn undo(&self, changes: &Changes, root: &Location) -> Result<()> {
        self.with_metastore(|metastore| {
            match (&changes.table, self.existing()) {
                _ if changes.created => metastore.drop_table(self.name.database(), &self.name.table)?,
                (Some(table), Some(before)) => {
                    changes
                        .added
                        .iter()
                        .try_for_each(|name| metastore.drop_partition(table, &partition_path::values(name)))?;
                    changes.altered.then(|| metastore.alter_table(&before.without_statistics(), true)).transpose()?;
                }
                _ => {}
            }
            let Some((table, partitions)) = &changes.dropped else { return Ok(()) };
            metastore.create_table(table)?;
            metastore.add_partitions(table, partitions)
        })?;
        let directories = changes
            .added
            .iter()
            .flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]).chain([name.as_str()]));
        publish::remove_if_empty(
            &directories.collect::<BTreeSet<_>>().iter().map(|name| root.join(name)).collect::<Vec<_>>(),
        )
        .await;
        Ok(())
    }
}

fn partition_name(table: &Table, values: &[String]) -> String {
    let pairs: Vec<_> =
        table.partition_columns().into_iter().map(|column| column.name).zip(values.iter().cloned().map(Some)).collect();
    partition_path::of(&pairs).trim_end_matches('/').to_owned()
}
