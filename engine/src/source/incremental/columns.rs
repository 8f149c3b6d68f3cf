//! How the columns that an increment reads become those that its target stores.

use std::sync::Arc;

use futures::future::OptionFuture;
use sqarrow_connectors::store::Location;

use crate::files::shape::Shape;
use crate::pipeline::ScanRequest;
use crate::source::database::{Table, TableScan, table_name};
use crate::{Error, Format, Output, Result};

/// A scan of the source, with the files that its rows go to.
pub struct Plan {
    pub scan: TableScan,
    pub shape: Arc<Shape>,
}

impl std::ops::Deref for Plan {
    type Target = TableScan;

    fn deref(&self) -> &TableScan {
        &self.scan
    }
}

impl Plan {
    pub(super) async fn load_lookups(&self) -> Result<()> {
        OptionFuture::from(self.stage.as_ref().map(|stage| stage.load_lookups())).await.unwrap_or(Ok(()))
    }

    pub(super) fn location(&self) -> Result<&Location> {
        let files = self.table.context.target.files.as_ref();
        files.map(|files| &files.location).ok_or_else(|| Error::internal("the target has no files"))
    }

    /// The columns of the shape's input that come from the source and reach the target.
    pub(super) fn stored_columns(&self) -> impl Iterator<Item = usize> {
        let given = self.stage.as_ref().map_or(&self.feed.schema, |stage| &stage.schema).fields().len();
        (0..given).filter(|column| self.shape.field_of(*column).is_some() || self.shape.in_paths.contains(column))
    }

    /// The feed's column that a column of the shape's input is a plain copy of.
    pub(super) fn origin(&self, column: usize) -> Option<usize> {
        match &self.stage {
            Some(stage) => stage.query.columns.binary_search(&(*stage.query.origins.get(column)?)?).ok(),
            None => Some(column).filter(|&column| column < self.feed.schema.fields().len()),
        }
    }

    /// The same for several, which must all be copies.
    pub(super) fn origins(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().filter_map(|&column| self.origin(column)).collect()
    }

    /// The columns of the relation that reach the target as they are.
    pub(super) fn shown_columns(&self) -> Vec<usize> {
        let read = &self.projection[..self.feed.schema.fields().len()];
        read.iter().copied().filter(|&column| self.stage.is_none() || self.copies_of(&[column]).is_some()).collect()
    }

    /// Whether a transform reads a column that the target does not show.
    pub(super) fn hides_values(&self) -> bool {
        self.shown_columns().len() < self.feed.schema.fields().len()
    }

    /// The stored copies of these columns of the relation, if there are any and each has one.
    pub(super) fn copies_of(&self, columns: &[usize]) -> Option<Vec<usize>> {
        let copy = |&wanted: &usize| {
            self.stored_columns().find(|&column| self.origin(column).is_some_and(|at| self.projection[at] == wanted))
        };
        columns.iter().map(copy).collect::<Option<Vec<_>>>().filter(|copies| !copies.is_empty())
    }
}

/// How the target stores the rows. One with no files is taken to keep their native types.
pub fn shape(table: &Table, request: &ScanRequest) -> Result<Arc<Shape>> {
    let (context, name) = (&table.context, table_name(&table.whole));
    let native = Output { format: Format::ArrowIpc, ..Output::default() };
    match &context.target.files {
        Some(files) => files.shape(&request.schema, name),
        None => Shape::new(request.schema.clone(), &native, context.run.zone.clone(), name).map(Arc::new),
    }
}
