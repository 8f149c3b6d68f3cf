//! What an increment's target holds before the run.

use std::sync::Arc;

use arrow::array::Array;
use futures::TryStreamExt;
use sqarrow_connectors::store::Location;

use super::IncrementRun;
use super::identity::Identity;
use crate::files::key_encoder::KeyEncoder;
use crate::files::read::{Listed, Listing};
use crate::state::cursor::Cursor;
use crate::state::manifest;
use crate::{Error, Fault, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Directory,
    /// A Hive table whose own directory is written.
    Table,
    /// One that Hive loads. The directory has only its cursors, and files that wait.
    LoadedTable,
    /// It has no manifest, and a row may be written to it twice.
    Unstored,
}

pub struct Target {
    pub kind: Kind,
    pub location: Option<Location>,
    /// How messages name it.
    pub label: String,
    pub listing: Listing,
    pub has_rows: bool,
    /// Whether a row that is taken again replaces its old self.
    pub merges: bool,
    /// Files that are only added to may be taken away by their readers, but a table or a merge should equal its source.
    pub should_be_whole: bool,
}

pub fn has_rows(listed: &Listed) -> bool {
    listed.recorded().map_or(listed.bytes, |file| file.rows) > 0
}

impl Target {
    pub async fn of(run: &IncrementRun<'_>) -> Result<Self> {
        let Some(files) = &run.context.target.files else {
            let (kind, label, listing) = (Kind::Unstored, "the table".to_owned(), Listing::default());
            let table = run.context.target.table.as_ref();
            return Ok(Self {
                kind,
                location: None,
                label,
                listing,
                has_rows: table.is_none_or(|table| table.has_rows),
                merges: true,
                should_be_whole: table.is_some(),
            });
        };
        let (merges, listing) = (!run.increment.merge_key.is_empty(), files.listing.clone());
        let mut target = Self {
            kind: if files.table.is_some() { Kind::Table } else { Kind::Directory },
            location: Some(files.location.clone()),
            label: files.table.as_ref().map_or(files.location.to_string(), |table| table.label()),
            has_rows: listing.files.iter().any(has_rows),
            listing,
            merges,
            should_be_whole: merges || files.table.is_some(),
        };
        if let Some(table) = files.table.as_ref().filter(|table| !table.owns_directory()) {
            let has_rows = table.has_rows().await?;
            target.kind = Kind::LoadedTable;
            target.should_be_whole = has_rows.is_some();
            target.has_rows |= has_rows == Some(true) || target.cursors().iter().any(|cursor| cursor.value.is_some());
        }
        Ok(target)
    }

    /// Its directory, which any target has that has cursors.
    pub fn directory(&self) -> Result<&Location> {
        self.location.as_ref().ok_or_else(|| Error::internal("the target has no files"))
    }

    pub fn cursors(&self) -> &[Cursor] {
        self.listing.manifest.as_ref().map_or(&[], |manifest| &manifest.cursors)
    }

    pub fn last_run(&self) -> Option<&manifest::Run> {
        self.listing.manifest.as_ref()?.last_run.as_ref()
    }

    /// The last run, if it left no cursor.
    pub fn last_plain_run(&self) -> Option<&manifest::Run> {
        self.last_run().filter(|run| self.cursors().iter().all(|cursor| cursor.run != run.id))
    }

    /// The cursors besides the one with the id `own`.
    pub fn others(&self, own: Option<&String>) -> Vec<&Cursor> {
        self.cursors().iter().filter(|cursor| Some(&cursor.source) != own).collect()
    }

    /// Whether its rows are in its files.
    pub fn is_readable(&self) -> bool {
        matches!(self.kind, Kind::Directory | Kind::Table)
    }

    /// The rows of files that have left, where no file that something else wrote can have taken their place.
    pub fn rows_lost(&self) -> u64 {
        let is_rewritten = self.listing.files.iter().any(|listed| listed.entry().is_none());
        if self.is_readable() && !is_rewritten { self.listing.rows_gone() } else { 0 }
    }

    /// How many of its rows have NULL in the one column of `encoder`. `None` if damaged text cannot tell.
    pub async fn count_nulls(&self, encoder: KeyEncoder) -> Result<Option<u64>> {
        let (encoder, mut count) = (Arc::new(encoder), 0);
        for listed in &self.listing.files {
            let add = |count, texts: crate::values::keys::Texts| async move {
                Ok(count + texts.columns[0].0.null_count() as u64)
            };
            count = match encoder.of_file(listed).try_fold(count, add).await {
                Err(error) if error.fault() == Fault::Data => return Ok(None),
                counted => counted?,
            };
        }
        Ok(Some(count))
    }

    /// A full refresh must replace all of this source's rows, and no other's. `partition` is the fixed one's directory.
    pub fn check_refresh(&self, identity: &Identity, own: Option<&String>, partition: Option<&str>) -> Result<()> {
        let others = self.others(own);
        // The only cursor, on the same table, is this command's own from before it was edited.
        let is_edited = own.is_none() && matches!(others[..], [only] if identity.may_succeed(only));
        let is_apart = |cursor: &Cursor| {
            self.kind == Kind::Table
                && partition.zip(cursor.history.partition.as_deref()).is_some_and(|(one, other)| one != other)
        };
        if let Some(other) = others.iter().find(|cursor| self.has_rows && !is_edited && !is_apart(cursor)) {
            return Err(Error::new(
                format!(
                    "{} has rows of another source, {}, which a refresh would remove",
                    self.label,
                    other.describe_source()
                ),
                format!(
                    "if they may go, forget that cursor with `sqarrow cursor [[forget]] {}`; after the refresh, add that \
                     source again with [[last-value]] none",
                    other.source
                ),
            ));
        }
        let Some(partition) = partition else { return Ok(()) };
        let is_all_there =
            self.is_readable() && self.listing.files.iter().all(|file| file.relative.starts_with(partition));
        let mut mine = self.cursors().iter().filter(|cursor| is_edited || Some(&cursor.source) == own);
        match !is_all_there && mine.any(|cursor| cursor.history.partition.as_deref() != Some(partition)) {
            true => Err(Error::new(
                format!(
                    "{} has this source's rows in other partitions, which a refresh of one would repeat",
                    self.label
                ),
                "drop those partitions, and forget the cursor with `sqarrow cursor [[forget]]`",
            )),
            false => Ok(()),
        }
    }
}
