//! Writing batches to files in a staging directory.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use sqarrow_connectors::store::{FileWriter, Location};

use super::partitions;
use super::series::FileSeries;
use crate::files::key_encoder::KeyEncoder;
use crate::files::shape::Shape;
use crate::runtime::memory::{BatchStream, Budget};
use crate::runtime::mutex::Locked;
use crate::state::manifest;
use crate::values::keys::KeyRange;
use crate::values::losses::LossCounter;
use crate::{Error, Progress, Result};

const MAX_PARTITIONS: usize = 100_000;

/// Where and how a run's files are written.
#[derive(Clone)]
pub struct Staging {
    pub directory: Location,
    /// In an object store, what makes the names of this run's files differ from all others.
    pub tag: Option<String>,
    /// In an object store, where files are uploaded to, to be completed when they are published.
    pub deferred_to: Option<Location>,
    /// Whether a failed try may have left files of the same names.
    pub overwrites: bool,
    pub shape: Arc<Shape>,
    pub losses: Arc<LossCounter>,
    pub budget: Budget,
    pub progress: Progress,
    /// Whether there are more cores than writers.
    pub has_idle_cores: bool,
    /// The merge key, of whose first column each file's range is noted.
    pub key: Option<Arc<KeyEncoder>>,
    /// The partitions that any writer has met.
    pub partitions: Arc<Mutex<HashSet<String>>>,
}

impl Staging {
    pub fn at(
        directory: Location,
        shape: Arc<Shape>,
        losses: Arc<LossCounter>,
        budget: &Budget,
        progress: &Progress,
    ) -> Self {
        let (budget, progress) = (budget.clone(), progress.clone());
        Self {
            directory,
            tag: None,
            deferred_to: None,
            overwrites: false,
            shape,
            losses,
            budget,
            progress,
            has_idle_cores: false,
            key: None,
            partitions: Arc::default(),
        }
    }

    /// `directory` is empty, or ends in `/`.
    pub async fn make_partition(&self, directory: &str) -> Result<()> {
        for (end, _) in directory.match_indices('/') {
            self.directory.join(&directory[..end]).make_dir().await?;
        }
        Ok(())
    }

    /// Counts a partition against the limit for the whole run.
    pub(super) fn meet_partition(&self, directory: &str) -> Result<()> {
        let mut all = self.partitions.locked();
        all.insert(directory.to_owned());
        if all.len() > MAX_PARTITIONS {
            return Err(Error::new(
                "[[partition-by]] would make more than 100,000 partitions, which is the limit",
                "partition by something coarser, such as a date made with [[transform]]",
            ));
        }
        Ok(())
    }

    /// Takes a worker's file, which has the same `path` below another directory. An object is in its place already.
    pub async fn adopt(&self, from: &Location, path: &str) -> Result<()> {
        let partition = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        self.meet_partition(partition)?;
        if from.is_in_object_store() {
            return Ok(());
        }
        self.make_partition(partition).await?;
        let staged = self.directory.join(path);
        if self.overwrites {
            staged.remove().await?;
        }
        Ok(from.join(path).rename(&staged).await?)
    }

    pub(super) async fn create(&self, path: &str) -> Result<Box<dyn FileWriter>> {
        let staged = self.directory.join(path);
        if self.overwrites {
            staged.remove().await?;
        }
        Ok(match &self.deferred_to {
            Some(target) => staged.create_deferred(&target.join(path)).await?,
            None => staged.create().await?,
        })
    }

    pub(super) fn key_range(&self, batch: &RecordBatch) -> Result<Option<KeyRange>> {
        let Some(key) = &self.key else { return Ok(None) };
        self.shape.field_of(key.columns[0]).map_or(Ok(None), |field| key.range(batch.column(field)))
    }

    /// Writes one stream as the files numbered `number`. With no rows there is no file, unless `even_if_empty`.
    pub async fn write(
        self: Arc<Self>,
        number: u64,
        mut batches: BatchStream,
        even_if_empty: bool,
    ) -> Result<Vec<manifest::File>> {
        let Some(directory) = self.shape.fixed_directory()? else {
            return partitions::write(self, number, batches).await;
        };
        self.make_partition(&directory).await?;
        let shape = self.shape.clone();
        let mut series = FileSeries::new(self, directory, number, 0);
        if even_if_empty {
            series.start_file()?;
        }
        while let Some(batch) = batches.try_next().await? {
            series.write(&shape.pad(&batch.rows)?.project(&shape.in_files)?).await?;
        }
        series.finish().await
    }

    /// Removes whatever is not among `files`, such as what the tries that failed have left.
    pub async fn sweep(&self, files: &[manifest::File]) -> Result<()> {
        let parents = files.iter().flat_map(|file| file.path.match_indices('/').map(|(end, _)| &file.path[..end]));
        let wanted: HashSet<_> = files.iter().map(|file| file.path.as_str()).chain(parents).collect();
        let mut pending = vec![String::new()];
        while let Some(directory) = pending.pop() {
            for entry in self.directory.join(&directory).list().await? {
                let path = format!("{directory}{}", entry.name);
                match wanted.contains(path.as_str()) {
                    true => pending.extend(entry.is_dir.then(|| path + "/")),
                    false => self.directory.join(&path).remove().await?,
                }
            }
        }
        Ok(())
    }
}
