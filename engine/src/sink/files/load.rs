//! One try at loading a directory: from its lock to the files in staging.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use sqarrow_connectors::store::Location;
use tokio::sync::OwnedSemaphorePermit;

use super::resume::Notes;
use super::staging::Staging;
use super::workers::{StagingOrder, tries};
use super::{Directory, quoting};
use crate::files::append::{self, Existing};
use crate::files::changes::Changes;
use crate::files::key_encoder::KeyEncoder;
use crate::files::publish::{self, Guard, Leftovers, Publication, new_run_id};
use crate::files::read::{Listed, Listing, count_stored};
use crate::files::rewrite::Rewrite;
use crate::files::shape::Shape;
use crate::files::target::FileTarget;
use crate::pipeline::{
    Attempt, Batch, Counted, Input, Load, LoadPlan, NextCursor, Order, Receipt, ScanState, Staged, Task, Work,
};
use crate::runtime::cpu::{self, compute};
use crate::state::Origin;
use crate::state::manifest::Manifest;
use crate::{Error, IfExists, LossKind, RanOn, Report, Result};

pub struct FileLoad {
    pub(super) directory: Directory,
    pub(super) target: Arc<FileTarget>,
    pub(super) input: Arc<Input>,
    pub(super) shape: Arc<Shape>,
    explanation: String,
    pub(super) publication: Option<Publication>,
    pub(super) staging: Option<Staging>,
    pub(super) existing: Existing,
    pub(super) first_number: u64,
    pub(super) notes: Option<Notes>,
    /// The keys of the new rows and the files that they may be in, if the sink itself merges.
    pub(super) merging: Option<(Arc<Changes>, Vec<Listed>)>,
    is_remote: bool,
    /// Staging may hold files of tries that failed.
    has_strays: AtomicBool,
    /// Of the staged files.
    pub(super) manifest: Manifest,
    /// The paths of the target's files that leave it.
    pub(super) removed: Vec<String>,
    /// Its share of the memory, among the tables of one run.
    pub(super) turn: Option<OwnedSemaphorePermit>,
}

impl FileLoad {
    pub(super) async fn new(directory: Directory, target: Arc<FileTarget>, input: &Arc<Input>) -> Result<Self> {
        let (run, plan) = (&input.run, input.scan.plan());
        let (shape, manifest) = match plan.stored_as.clone() {
            Some(stored) => stored,
            None => target
                .shape(&input.schema, input.source.name.as_deref())
                .map(|shape| (shape.clone(), shape.manifest()))?,
        };
        let mut load = Self {
            directory,
            target,
            input: input.clone(),
            shape,
            explanation: String::new(),
            publication: None,
            staging: None,
            existing: Existing::default(),
            first_number: 0,
            notes: None,
            merging: None,
            is_remote: false,
            has_strays: false.into(),
            manifest,
            removed: Vec::new(),
            turn: None,
        };
        if let Some(order) = run.handed::<StagingOrder>()? {
            load.follow_order(order)?;
            return Ok(load);
        }
        if let Some(table) = &load.target.table {
            table
                .check(load.shape.fixed_directory()?.as_deref(), load.origin().filter(|_| load.is_guarded_by_plan()))
                .await?;
        }
        load.merge_key()?;
        if run.is_dry {
            load.explanation = load.explain().await?;
        }
        Ok(load)
    }

    /// Whether the target was locked, and passed by its guard, before the source was planned.
    fn follows(&self) -> bool {
        self.input.run.job.increment.is_some() || self.input.scan.plan().stored_as.is_some()
    }

    /// Whether the guard needs what only the plan knows. A full refresh is a replace, though it follows its target.
    fn is_guarded_by_plan(&self) -> bool {
        !self.follows() || self.input.run.job.is_full_refresh()
    }

    fn origin(&self) -> Option<&Origin> {
        self.input.scan.plan().provenance.origin.as_ref()
    }

    /// The key by which the sink itself merges.
    fn merge_key(&self) -> Result<Option<Arc<KeyEncoder>>> {
        let position = |name: &String| self.shape.position(name).map_err(|error| error.during("[[merge-key]]"));
        let columns = self.input.run.job.mode.key().iter().map(position).collect::<Result<Vec<_>>>()?;
        Ok((!columns.is_empty()).then(|| Arc::new(KeyEncoder { shape: self.shape.clone(), columns })))
    }

    pub(super) fn staging_at(&self, directory: Location) -> Staging {
        let (input, run) = (&self.input, &self.input.run);
        let staging = Staging::at(directory, self.shape.clone(), input.losses.clone(), &run.budget, &run.progress);
        Staging { key: input.scan.plan().merge_key.clone(), ..staging }
    }

    pub(super) fn staging(&self) -> Result<&Staging> {
        self.staging.as_ref().ok_or_else(|| Error::internal("the load has not begun"))
    }

    /// The guard, with all that the plan adds. It refuses a target that has another table's rows.
    async fn guard(&self) -> Result<Guard<'_>> {
        let (mut guard, shape, location) = (self.directory.guard(), &self.shape, &self.target.location);
        if !self.is_guarded_by_plan() {
            return Ok(guard);
        }
        guard.partition = shape.fixed_directory()?.filter(|directory| !directory.is_empty());
        guard.partition_columns =
            Some(shape.in_paths.iter().map(|&column| shape.stored_name(column).to_owned()).collect());
        let (if_exists, endpoint) = (self.directory.if_exists()?, &self.input.scan.plan().provenance.endpoint);
        if let Some(origin) = self.origin().filter(|_| guard.keeps_origin && if_exists != IfExists::Append) {
            origin.check(location).await?;
            if let Some(endpoint) = endpoint.as_ref().filter(|_| if_exists != IfExists::Fail) {
                origin.check_namesakes(endpoint, location).await?;
            }
        }
        Ok(guard)
    }

    async fn explain(&self) -> Result<String> {
        let (shape, location, if_exists) = (&self.shape, &self.target.location, self.directory.if_exists()?);
        let mut text = shape.explain();
        let guard = self.guard().await?;
        let action = match if_exists {
            _ if !Publication::check(location, if_exists, &guard).await? => "created",
            _ if !self.input.run.job.mode.key().is_empty() => "merged into",
            IfExists::Append | IfExists::Fail => "added to",
            IfExists::ReplacePartitions => "replaced in the partitions that are written",
            IfExists::Replace => "replaced",
        };
        text += &format!(
            "Target: {location}, to be {action}\nFormat: {}, codec {}\n",
            shape.output.format.name(),
            shape.codec
        );
        text += &publish::explain(location, if_exists, &guard).await?;
        Ok(text + &self.target.table.as_ref().map_or(Ok(String::new()), |table| table.explain())?)
    }

    /// Takes the lock for a source that does not follow the target.
    async fn lock(&mut self) -> Result<()> {
        let (run, shared) = (&self.input.run, self.directory.shared.as_ref());
        if let Some(shared) = shared {
            self.turn = shared.transfers.clone().acquire_owned().await.ok();
        }
        // After a cancellation, tables that are still to come must not so much as take their lock.
        run.progress.unless_cancelled(async { Ok(()) }).await?;
        let alone = if run.job.options.resume { Leftovers::Resume } else { Leftovers::Remove };
        let leftovers = shared.and_then(|shared| shared.leftovers.get().copied()).unwrap_or(alone);
        let (target, guard) = (&self.target, self.guard().await?);
        let begun =
            Publication::begin_with(&target.location, target.output.if_exists, &guard, &new_run_id(), leftovers)
                .await?;
        self.publication = Some(begun);
        Ok(())
    }

    /// Finds the old files that stay, and refuses new ones that could not join them.
    async fn look_at_old_files(&mut self, existed: bool) -> Result<()> {
        let (target, if_exists) = (self.target.clone(), self.directory.if_exists()?);
        let keeps_files = existed && if_exists != IfExists::Replace;
        let listed;
        let listing = match keeps_files && !self.follows() {
            true => {
                quoting::confirm(&self.directory, &target).await?;
                listed = Listing::of_directory(&target.location).await?;
                &listed
            }
            false => &target.listing,
        };
        self.existing = match target.owner() {
            _ if !keeps_files => Existing::default(),
            Some(_) => Existing::beside(listing, &self.manifest),
            None if self.follows() => Existing::of(listing),
            None => append::check(&target.location, listing, &self.manifest).await?,
        };
        // Where delimiters may be in values, they may be in all the old ones.
        if keeps_files && target.table.is_none() && !self.input.run.job.allows(LossKind::DelimiterInValue) {
            append::check_foreign_text(&target.location, listing, &self.manifest).await?;
        }
        if if_exists != IfExists::ReplacePartitions || self.follows() {
            self.first_number = self.existing.next_number;
        }
        if !self.follows() {
            self.existing.check_lineage(self.input.scan.plan().provenance.lineage.as_ref(), &target.location)?;
        }
        self.merging =
            self.merge_key()?.map(|key| (Arc::new(Changes::new(key, &listing.files)), listing.files.clone()));
        Ok(())
    }
}

#[async_trait]
impl Load for FileLoad {
    fn plan(&self) -> LoadPlan {
        let merges = !self.input.run.job.mode.key().is_empty();
        LoadPlan {
            explanation: self.explanation.clone(),
            obstacle: merges.then_some("a merge sorts all keys in one place"),
        }
    }

    async fn begin(&mut self, mut work: Work, scan: ScanState, place: RanOn) -> Result<Work> {
        if self.publication.is_none() {
            self.lock().await?;
        } else if self.is_guarded_by_plan() {
            Publication::check(&self.target.location, self.directory.if_exists()?, &self.guard().await?).await?;
        }
        let (input, key) = (self.input.clone(), self.merge_key()?);
        let (run, publication) =
            (&input.run, self.publication.as_mut().ok_or_else(|| Error::internal("there is no lock"))?);
        for copied in &input.scan.plan().copied {
            publication.inherit_access(copied).await?;
        }
        let reads_back = scan.reads_back || run.job.options.validation.is_some();
        let (deferred_to, tag) = (publication.deferring().filter(|_| !reads_back), publication.tag());
        let (existed, directory, notes) = (publication.existed, publication.directory(), publication.notes());
        let has_idle_cores = rayon::current_num_threads() > 2 * run.connections().min(work.tasks.len());
        let staging = self.staging_at(directory.clone());
        self.staging = Some(Staging { tag, deferred_to, has_idle_cores, key: key.or(staging.key.clone()), ..staging });
        self.is_remote = place != RanOn::Local;
        run.progress.unless_cancelled(self.look_at_old_files(existed)).await?;
        // A second try would note its keys again.
        work.is_repeatable = self.merging.is_none();
        if run.job.options.resume {
            let notes = run.progress.unless_cancelled(Notes::open(self, notes, &directory)).await?;
            work = notes.work();
            self.has_strays = notes.is_taken_over.into();
            self.notes = Some(notes);
        }
        Ok(work)
    }

    async fn write(&self, task: &Task, attempt: &Attempt) -> Result<Receipt> {
        let (staging, mut rows) = (Arc::new(self.staging_of(attempt).await?), self.input.read(&task.splits, attempt));
        if let Some(((changes, _), key)) = self.merging.clone().zip(staging.key.clone()) {
            let note = move |batch: Batch| {
                let (changes, key) = (changes.clone(), key.clone());
                compute(move || changes.note_changed(batch.rows.project(&key.columns)?.columns()).map(|()| batch))
            };
            rows = rows.and_then(note).boxed();
        }
        let number = self.first_number + task.number as u64;
        let files =
            cpu::Task::spawn(staging.write(number, rows, self.directory.job.writes_empty_splits)).join().await?;
        Ok(Receipt { files, ..Receipt::default() })
    }

    async fn keep(&self, task: &Task, attempt: &Attempt, receipt: &Receipt) -> Result<()> {
        self.has_strays.fetch_or(attempt.follows_failure, Relaxed);
        if self.is_remote {
            let staging = self.staging_of(attempt).await?;
            for file in &receipt.files {
                staging.adopt(&tries(&staging.directory).join(&attempt.id), &file.path).await?;
            }
        }
        match &self.notes {
            Some(notes) => notes.record(task.number, receipt).await,
            None => Ok(()),
        }
    }

    async fn finish(&mut self, receipts: Vec<Receipt>, report: &mut Report) -> Result<()> {
        let mut files: Vec<_> = receipts.into_iter().flat_map(|receipt| receipt.files).collect();
        // An increment that has found nothing adds no file.
        let is_idle = self.input.run.job.increment.is_some() && files.iter().all(|file| file.rows == 0);
        if is_idle && !files.is_empty() {
            files.clear();
            self.has_strays = true.into();
        }
        if self.has_strays.load(Relaxed) {
            self.staging()?.sweep(&files).await?;
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let source = self.file_source();
        files.iter_mut().for_each(|file| file.source.clone_from(&source));
        self.manifest.files = files;
        self.notes.iter().for_each(|notes| notes.account(report));
        self.describe_files(report);
        Ok(())
    }

    async fn count(&self) -> Result<Counted> {
        let (staged, at_once) = (&self.staging()?.directory, self.input.run.connections());
        let found = count_stored(staged, self.manifest.clone(), &self.shape, at_once).await?;
        let given = self.manifest.files.iter().map(|file| file.rows).sum();
        let remedy = "values hold line breaks that nothing protects: add [[escaped-by]], or use [[as-csv]] or [[as-parquetfile]]";
        Ok(Counted { given, found, remedy: (found > given).then_some(remedy) })
    }

    async fn merge(&mut self, rewrite: Option<Rewrite>, report: &mut Report) -> Result<Option<Staged>> {
        self.stage(rewrite, report).await.map(Some)
    }

    async fn commit(&mut self, cursor: Option<NextCursor>, report: &mut Report) -> Result<()> {
        self.publish(cursor, report).await
    }

    async fn abort(&mut self, reason: Error, _report: &mut Report) -> Error {
        self.directory.abort(self.publication.take(), reason).await
    }

    async fn hand_over(&self, order: &mut Order) -> Result<()> {
        self.add_to_order(order).await
    }
}
