//! What an increment's target holds before the run.

use std::sync::Arc;

use arrow::array::Array;
use futures::TryStreamExt;
use sqarrow_connectors::store::Location;

use super::identity::Identity;
use super::{Cursor, Run};
use crate::dataset::Listing;
use crate::keys::Speller;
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

pub struct Target<'a> {
    pub kind: Kind,
    pub location: &'a Location,
    /// How messages name it.
    pub label: String,
    pub listing: &'a Listing,
    pub has_rows: bool,
    /// Whether a row that is taken again replaces its old self.
    pub merges: bool,
    /// Files that are only added to may be taken away by their readers, but a table or a merge should equal its source.
    pub should_be_whole: bool,
}

impl<'a> Target<'a> {
    pub async fn of(run: &'a Run<'_>, listing: &'a Listing) -> Result<Self> {
        let (context, merges) = (run.context, !run.increment.merge_key.is_empty());
        let mut target = Self {
            kind: if context.hive.is_some() { Kind::Table } else { Kind::Directory },
            location: &run.target,
            label: context.hive.map_or(run.target.to_string(), |load| load.name.to_string()),
            listing,
            has_rows: listing.files.iter().any(|listed| listed.recorded().map_or(listed.bytes, |file| file.rows) > 0),
            merges,
            should_be_whole: merges || context.hive.is_some(),
        };
        if let Some(load) = context.hive.filter(|_| context.registered().is_none()) {
            let has_rows = load.has_rows(context.engine).await?;
            target.kind = Kind::LoadedTable;
            target.should_be_whole = has_rows.is_some();
            target.has_rows |= has_rows == Some(true) || target.cursors().iter().any(|cursor| cursor.value.is_some());
        }
        Ok(target)
    }

    pub fn unstored(run: &'a Run<'_>, listing: &'a Listing) -> Self {
        let (kind, label) = (Kind::Unstored, "the table".to_owned());
        Self { kind, location: &run.target, label, listing, has_rows: true, merges: true, should_be_whole: false }
    }

    pub fn cursors(&self) -> &'a [Cursor] {
        self.listing.manifest.as_ref().map_or(&[], |manifest| &manifest.cursors)
    }

    /// The cursors besides the one with the id `own`.
    pub fn others(&self, own: Option<&String>) -> Vec<&'a Cursor> {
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

    /// How many of its rows have NULL in the one column of `speller`. `None` if damaged text cannot tell.
    pub async fn count_nulls(&self, speller: Speller) -> Result<Option<u64>> {
        let (speller, mut count) = (Arc::new(speller), 0);
        for listed in &self.listing.files {
            let add =
                |count, texts: crate::keys::Texts| async move { Ok(count + texts.columns[0].0.null_count() as u64) };
            count = match speller.of_file(listed).try_fold(count, add).await {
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
