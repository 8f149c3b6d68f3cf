//! Writing batches to files in a staging directory.

mod files;
pub mod partition_path;
mod partitions;
mod shape;
mod spill;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use sqarrow_connectors::store::Location;

pub use shape::Shape;

use crate::memory::{Budget, Pieces};
use crate::tally::Tally;
use crate::{Progress, Result, manifest};
use files::FileSeries;

pub struct FileSink {
    pub directory: Location,
    pub shape: Arc<Shape>,
    pub tally: Arc<Tally>,
    pub budget: Budget,
    pub progress: Progress,
    /// Whether there are more cores than writers.
    pub has_idle_cores: bool,
    /// The partitions that any writer has met.
    pub partitions: Mutex<HashSet<String>>,
}

impl FileSink {
    /// Writes one stream as the files numbered `number`. With no rows there is no file, unless `even_if_empty`.
    pub async fn write(
        self: Arc<Self>,
        number: u64,
        mut pieces: Pieces,
        even_if_empty: bool,
    ) -> Result<Vec<manifest::File>> {
        if !self.shape.in_paths.is_empty() {
            return partitions::write(self, number, pieces).await;
        }
        let mut series = FileSeries::new(self, String::new(), number, 0);
        if even_if_empty {
            series.start_file()?;
        }
        while let Some(piece) = pieces.try_next().await? {
            series.write(&piece.batch).await?;
        }
        series.finish().await
    }
}
