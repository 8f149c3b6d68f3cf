//! A directory as the target of a run: what its source may know of it.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use jiff::tz::TimeZone;
use sqarrow_connectors::store::Location;

use super::layout::Layout;
use super::publish::{Guard, Publication};
use super::read::Listing;
use super::shape::Shape;
use crate::state::Origin;
use crate::state::manifest::{self, Manifest};
use crate::{IfExists, Output, Progress, Replaced, Result};

#[derive(Clone)]
pub struct FileTarget {
    pub location: Location,
    pub output: Output,
    pub zone: TimeZone,
    /// What it holds, if the source follows it.
    pub listing: Listing,
    /// Its old files all go, so the new ones need not be like them.
    pub is_replaced: bool,
    /// The table that the files are for.
    pub table: Option<Arc<dyn CatalogTable>>,
    /// How that table wants its columns, where it is not to be asked.
    pub layout: Option<Layout>,
}

/// A table in a catalog, such as Hive's, whose rows are the files of a directory.
#[async_trait]
pub trait CatalogTable: Send + Sync {
    /// As `database.name`.
    fn full_name(&self) -> String;

    /// How messages name it.
    fn label(&self) -> String;

    /// Whether the directory is its own. Otherwise files only wait there to be loaded.
    fn owns_directory(&self) -> bool;

    /// The one partition that gets rows, as a path.
    fn fixed_partition(&self) -> Option<String>;

    fn has_no_lists(&self) -> bool;

    /// Whether the column of this name holds text, if its type is decided.
    fn holds_text(&self, column: &str) -> Option<bool>;

    /// The files that hold rows of `source` as the table wants them.
    fn layout(&self, source: &Schema) -> Result<Layout>;

    /// The source's columns that it gains by that layout.
    fn added_columns(&self) -> Result<Vec<usize>>;

    /// Whether it has rows that are not in the directory, if that can be known.
    async fn has_rows(&self) -> Result<Option<bool>>;

    /// Tells the directory's guard whose it is.
    fn adjust(&self, guard: &mut Guard<'_>);

    /// Refuses rows from `origin` that must not go to it. `partition` is the directory that all go to, if there is one.
    async fn check(&self, partition: Option<&str>, origin: Option<&Origin>) -> Result<()>;

    /// Its part of a dry run.
    fn explain(&self) -> Result<String>;

    /// Publishes the files, together with its entries in the catalog.
    async fn publish(
        &self,
        files: Publication,
        manifest: Manifest,
        earlier: Vec<manifest::File>,
    ) -> Result<Option<Replaced>>;

    /// Takes in the files that wait for it, once the directory is as it will be.
    async fn load(&self, progress: &Progress) -> Result<()>;

    /// Removes what was made for a run that has failed.
    async fn clear_up(&self);
}

impl FileTarget {
    pub fn new(location: Location, output: &Output, zone: &TimeZone) -> Self {
        Self {
            location,
            output: output.clone(),
            zone: zone.clone(),
            listing: Listing::default(),
            is_replaced: output.if_exists == IfExists::Replace,
            table: None,
            layout: None,
        }
    }

    /// The table whose own directory it is.
    pub fn owner(&self) -> Option<&dyn CatalogTable> {
        self.table.as_deref().filter(|table| table.owns_directory())
    }

    pub fn layout(&self, schema: &Schema) -> Result<Option<Layout>> {
        Ok(self.table.as_ref().map(|table| table.layout(schema)).transpose()?.or(self.layout.clone()))
    }

    /// How rows of `schema` are stored in it. `name` is their table's, if they have one.
    pub fn shape(&self, schema: &SchemaRef, name: Option<&str>) -> Result<Arc<Shape>> {
        Ok(Arc::new(match self.layout(schema)? {
            Some(layout) => layout.shape(schema, &self.output, &self.zone)?,
            None => Shape::new(schema.clone(), &self.output, self.zone.clone(), name)?,
        }))
    }
}
