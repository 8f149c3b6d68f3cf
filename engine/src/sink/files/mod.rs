//! A directory as a sink. Files are written to staging, and published all at once.

mod commit;
mod load;
mod partitions;
mod quoting;
mod resume;
mod rewrite;
mod series;
mod spill;
mod staging;
mod workers;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use sqarrow_connectors::store::Location;
use tokio::sync::Semaphore;

use crate::files::publish::{Guard, Leftovers, Publication, new_run_id};
use crate::files::read::Listing;
use crate::files::target::{CatalogTable, FileTarget};
use crate::pipeline::{Input, Load, Needs, Run, Sink, SinkInfo};
use crate::{Error, FileSinkSpec, Format, IfExists, IncrementMode, Result};
use load::FileLoad;
use workers::StagingOrder;

pub struct FileSink {
    directory: Directory,
    target: Option<Arc<FileTarget>>,
    /// Begun early, for a source that follows the target.
    publication: Option<Publication>,
}

/// What the tables of one run have in common.
pub struct SharedRun {
    /// The memory is shared out for this many at a time.
    pub transfers: Arc<Semaphore>,
    /// Set once their parent has been looked at.
    pub leftovers: OnceLock<Leftovers>,
}

/// The settings of a sink, and what it is told of the run.
#[derive(Clone)]
struct Directory {
    run: Run,
    job: FileSinkSpec,
    table: Option<Arc<dyn CatalogTable>>,
    shared: Option<Arc<SharedRun>>,
    /// The files that the run reads.
    inputs: Vec<Location>,
}

impl FileSink {
    pub fn new(run: &Run, job: &FileSinkSpec) -> Self {
        let mut job = job.clone();
        job.output.if_exists = run.job.mode.if_exists();
        Self::of_table(run, job, None)
    }

    /// For the files of a table, which has decided what becomes of the old ones.
    pub(super) fn of_table(run: &Run, job: FileSinkSpec, table: Option<Arc<dyn CatalogTable>>) -> Self {
        let directory = Directory { run: run.clone(), job, table, shared: None, inputs: Vec::new() };
        Self { directory, target: None, publication: None }
    }

    pub fn sharing(mut self, shared: &Arc<SharedRun>) -> Self {
        self.directory.shared = Some(shared.clone());
        self
    }

    /// The guard of a run that reads `inputs`.
    pub(super) fn guard(&mut self, inputs: &[Location]) -> Guard<'_> {
        self.directory.inputs = inputs.to_vec();
        self.directory.guard()
    }

    /// Takes the lock, unless the run is dry. Returns whether the target exists.
    async fn lock(&mut self, location: &Location) -> Result<bool> {
        let (run, if_exists) = (&self.directory.run, self.directory.if_exists()?);
        let mut guard = self.directory.guard();
        if run.job.increment.is_none() {
            // An input that is the target itself is read whole before it is replaced.
            let is_input = guard.sources.extract_if(.., |input| run.engine.stores.is_same(input, location)).count() > 0;
            guard.partition_columns = (!is_input).then(Vec::new);
            guard.can_append = false;
        }
        if run.is_dry {
            return Publication::check(location, if_exists, &guard).await;
        }
        let is_unkeyed = if_exists == IfExists::Fail && run.job.increment.is_some();
        let begun_as = if is_unkeyed { IfExists::Append } else { if_exists };
        let existed =
            self.publication.insert(Publication::begin(location, begun_as, &guard, &new_run_id()).await?).existed;
        if is_unkeyed && existed {
            return Err(Error::new(
                format!("the target {location} already exists"),
                "add [[merge-key]] to replace its changed rows, or [[append]] to keep each version",
            ));
        }
        Ok(existed)
    }
}

#[async_trait]
impl Sink for FileSink {
    async fn describe(&mut self, needs: Needs) -> Result<SinkInfo> {
        self.directory.inputs = needs.inputs;
        let Directory { run, job, table, .. } = &mut self.directory;
        if job.creates_if_empty && job.output.if_exists == IfExists::Fail && table.is_none() {
            let location = run.engine.stores.resolve(&job.path)?;
            if location.entry().await?.is_some_and(|entry| entry.is_dir) && location.list().await?.is_empty() {
                job.output.if_exists = IfExists::Append;
            }
        }
        let Directory { run, job, table, .. } = self.directory.clone();
        let mut target = FileTarget::new(run.engine.stores.resolve(&job.path)?, &job.output, &run.zone);
        target.is_replaced |= run.job.is_full_refresh();
        target.table = table;
        if let Some(order) = run.handed::<StagingOrder>()? {
            target.layout = order.layout;
        } else {
            run.job.options.runner.check_reach("the target", &target.location)?;
            if needs.follows_target && self.lock(&target.location).await? && run.job.increment.is_some() {
                target.listing = Listing::of_directory(&target.location).await?;
            }
            self.directory.if_exists()?;
            if let Some(layout) = quoting::layout_to_follow(&self.directory, &target.location).await? {
                target.output.format = Format::Text(layout);
            }
        }
        let info = SinkInfo::of_files(target);
        self.target.clone_from(&info.files);
        Ok(info)
    }

    async fn prepare(&mut self, input: &Arc<Input>) -> Result<Box<dyn Load>> {
        let target = self.target.take().ok_or_else(|| Error::internal("the target has not been described"))?;
        let mut load = FileLoad::new(self.directory.clone(), target, input).await?;
        load.publication = self.publication.take();
        Ok(Box::new(load))
    }

    async fn abort(&mut self, reason: Error) -> Error {
        self.directory.abort(self.publication.take(), reason).await
    }
}

impl Directory {
    /// What the publication does with the files that are there.
    fn if_exists(&self) -> Result<IfExists> {
        let (output, refuse) = (&self.job.output, |cause: &str, remedy: &str| Err(Error::new(cause, remedy)));
        let Some(increment) = &self.run.job.increment else {
            return match output.if_exists {
                IfExists::ReplacePartitions if self.table.is_none() && output.partition_by.is_empty() => refuse(
                    "[[overwrite-partitions]] needs partitions",
                    "add [[partition-by]], or use [[delete-target-dir]]",
                ),
                if_exists => Ok(if_exists),
            };
        };
        let merges = !increment.merge_key.is_empty();
        let is_one_partition =
            self.table.as_ref().is_some_and(|table| table.owns_directory() && table.fixed_partition().is_some());
        match output.if_exists {
            _ if increment.detect_deletes && !merges => refuse("[[detect-deletes]] needs a key", "add [[merge-key]]"),
            _ if increment.full_refresh && is_one_partition => Ok(IfExists::ReplacePartitions),
            IfExists::Fail | IfExists::Append | IfExists::Replace if increment.full_refresh => Ok(IfExists::Replace),
            IfExists::Replace => refuse(
                "[[delete-target-dir]] would leave only the last increment",
                "remove it, or start afresh with [[full-refresh]]",
            ),
            IfExists::ReplacePartitions => refuse(
                "[[overwrite-partitions]] would leave only the increment's rows in a partition",
                "use [[merge-key]]",
            ),
            IfExists::Append if merges => refuse("[[append]] and [[merge-key]] exclude each other", "remove one"),
            IfExists::Fail if increment.mode == IncrementMode::LastModified && !merges => Ok(IfExists::Fail),
            _ => Ok(IfExists::Append),
        }
    }

    fn guard(&self) -> Guard<'_> {
        let mut guard = Guard::new(&self.run.engine);
        guard.sources.extend(self.inputs.iter().cloned());
        guard.keeps_origin = self.job.is_named_after_table;
        guard.is_parent_checked = self.shared.is_some();
        self.table.iter().for_each(|table| table.adjust(&mut guard));
        guard
    }

    async fn abort(&self, publication: Option<Publication>, reason: Error) -> Error {
        let reason = match publication {
            Some(publication) => publication.abort(reason).await,
            None => reason,
        };
        if let Some(table) = &self.table {
            table.clear_up().await;
        }
        reason
    }
}
