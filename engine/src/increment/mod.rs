//! Incremental imports: the rows from a cursor on, added to a target or merged into it.

mod audit;
mod checks;
mod cursor;
mod dedup;
mod definition;
mod delivered;
mod drift;
pub mod evolution;
mod exclusion;
mod identity;
mod job;
mod joining;
mod key_lists;
mod merging;
mod overlap;
mod plan;
mod recipe;
mod row_count;
mod sample;
mod start;
mod takeover;
mod target;
mod tool;
mod unstored;
mod window;
pub mod zone;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_connectors::db;
use sqarrow_connectors::store::Location;

pub use cursor::Cursor;
pub use dedup::{DedupFilter, DedupOrder, DedupOutcome};
pub use delivered::{Delivered, Loading, PIECE_BYTES};
pub use job::{Increment, IncrementMode, IncrementReport, Lookback, Start};
pub use joining::check_plain;
pub use recipe::Recipe;
pub use tool::{CursorInfo, CursorMove, CursorTarget};
pub use unstored::Unstored;

use crate::dataset::Listing;
use crate::import::append::Existing;
use crate::import::{Context, explain, open_pool, run};
use crate::manifest::{self, Manifest};
use crate::merge::{Old, Policy, Rewriter};
use crate::publish::{self, Publication, new_run_id};
use crate::read::Pool;
use crate::sink::FileSink;
use crate::{Error, IfExists, Progress, Report, Result, Runner, RunningJob, Source};
use checks::{Checks, Outcome, check_key_is_exact};
use drift::Drift;
use plan::Planned;
use takeover::Takeover;
use target::Target;

pub struct Run<'a> {
    pub context: &'a Context<'a>,
    pub increment: &'a Increment,
    pub source: &'a Source,
    pub target: Location,
    pub progress: &'a Progress,
}

/// All that waits to be published.
struct Staged {
    report: Report,
    manifest: Manifest,
    /// The entries of the old manifest.
    earlier: Vec<manifest::File>,
    removed: Vec<String>,
    cursor: Cursor,
    is_news: bool,
}

impl Run<'_> {
    pub async fn explain(&self, job: Option<&mut RunningJob>) -> Result<String> {
        let existed = Publication::check(&self.target, self.if_exists()?, &self.context.guard()).await?;
        let listing = if existed { Listing::of_directory(&self.target).await? } else { Listing::default() };
        let target = Target::of(self, &listing).await?;
        let context = &zone::of_cursor(self.context, target.cursors(), job.as_deref());
        let mut database = db::connect(&context.endpoint).await?;
        let planned = Planned::new(&self.with(context), database.as_mut(), &target, job, None).await?;
        let mut lines = vec![format!("Increment: {} row(s), where {}", planned.window.rows, planned.window.condition)];
        lines.extend(target.merges.then(|| format!("Merged by: {}", self.increment.merge_key.join(", "))));
        let merges_here = planned.changes.is_some() && !matches!(self.context.job.runner, Runner::Local);
        lines.extend(merges_here.then(|| "Old files are merged on the submitting machine".to_owned()));
        lines.extend(planned.report.caveats.iter().map(|caveat| format!("Note: {caveat}")));
        let replaced = publish::explain(&self.target, self.if_exists()?, &self.context.guard()).await?;
        Ok(explain(self.context, &planned.plan, existed) + &replaced + &lines.join("\n") + "\n")
    }

    pub async fn run(&self, mut job: Option<&mut RunningJob>) -> Result<Report> {
        if let Some(job) = &mut job {
            job.look_up_last_run(self.context.engine).await?;
        }
        // The second try reads all rows, and so finds no drift.
        let mut drift = None;
        loop {
            match self.try_once(job.as_deref_mut(), drift).await? {
                Ok(report) => return Ok(report),
                Err(found) => drift = Some(found),
            }
        }
    }

    /// The lock comes first, since the cursor is read from the target. A merge that finds a drift publishes nothing.
    async fn try_once(&self, mut job: Option<&mut RunningJob>, drift: Option<Drift>) -> Result<Result<Report, Drift>> {
        let if_exists = self.if_exists()?;
        let is_unkeyed = if_exists == IfExists::Fail;
        let begun_as = if is_unkeyed { IfExists::Append } else { if_exists };
        let mut publication = Publication::begin(&self.target, begun_as, &self.context.guard(), &new_run_id()).await?;
        let stage = async {
            if is_unkeyed && publication.existed {
                return Err(Error::new(
                    format!("the target {} already exists", self.target),
                    "add [[merge-key]] to replace its changed rows, or [[append]] to keep each version",
                ));
            }
            let staged = self.stage(&publication, job.as_deref_mut(), drift).await?;
            if let (Some(job), Ok(staged)) = (&mut job, &staged) {
                job.announce(&staged.cursor, &self.target, &publication.directory()).await?;
            }
            Ok(staged)
        };
        let Staged { mut report, manifest, earlier, removed, is_news, .. } =
            match self.progress.unless_cancelled(stage).await {
                Ok(Ok(staged)) => staged,
                Ok(Err(drift)) => {
                    publication.abort(Error::interrupted()).await;
                    return Ok(Err(drift));
                }
                Err(error) => {
                    run::release(self.context).await;
                    return Err(publication.abort(error).await);
                }
            };
        if is_news {
            publication.removed = removed;
            report.replaced = self.context.publish(publication, manifest, earlier).await?;
        } else {
            publication.abort(Error::interrupted()).await;
        }
        if let Some(job) = job {
            job.confirm().await;
        }
        Ok(Ok(report))
    }

    fn check_start(&self) -> Result<()> {
        match self.increment.start {
            Start::Value(_) if self.increment.full_refresh => {
                Err(Error::new("[[full-refresh]] takes all rows, and [[last-value]] only some", "remove one"))
            }
            _ => Ok(()),
        }
    }

    fn if_exists(&self) -> Result<IfExists> {
        let (increment, merges) = (self.increment, !self.increment.merge_key.is_empty());
        let refuse = |cause: &str, remedy: &str| Err(Error::new(cause, remedy));
        self.check_start()?;
        let is_one_partition = self.context.registered().is_some_and(|load| load.fixed_partition().is_some());
        match self.context.job.output.if_exists {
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

    async fn stage(
        &self,
        publication: &Publication,
        job: Option<&mut RunningJob>,
        drift: Option<Drift>,
    ) -> Result<Result<Staged, Drift>> {
        let listing = if publication.existed { Listing::of_directory(&self.target).await? } else { Listing::default() };
        let cursors = listing.manifest.as_ref().map_or(&[][..], |manifest| &manifest.cursors);
        let context = zone::of_cursor(self.context, cursors, job.as_deref());
        self.with(&context).stage_beside(listing, publication, job, drift).await
    }

    fn with<'b>(&'b self, context: &'b Context<'b>) -> Run<'b> {
        let Self { increment, source, progress, .. } = *self;
        Run { context, increment, source, target: self.target.clone(), progress }
    }

    async fn stage_beside(
        &self,
        listing: Listing,
        publication: &Publication,
        job: Option<&mut RunningJob>,
        drift: Option<Drift>,
    ) -> Result<Result<Staged, Drift>> {
        let (context, is_refresh) = (self.context, self.increment.full_refresh);
        let (target, mut database) = (Target::of(self, &listing).await?, db::connect(&context.endpoint).await?);
        let planned = Planned::new(self, database.as_mut(), &target, job, drift).await?;
        let plans: Vec<_> = [&planned.plan].into_iter().chain(&planned.key_scan).collect();
        let pool = open_pool(context, database.as_mut(), &plans, self.progress).await?;
        let checks = Checks { run: self, target: &target, planned: &planned, pool: &pool };
        joining::check(self, &target, &planned, &pool).await?;
        Takeover { run: self, target: &target, planned: &planned, pool: &pool }.check(database.as_mut()).await?;
        let (lookups, doubt) = checks.transform().await?;
        let doubt = match doubt.or_else(|| definition::drift(self, &target, &planned)) {
            Some(drift) if target.merges => return Ok(Err(drift)),
            doubt => doubt,
        };

        let (plan, nothing) = (&planned.plan, Listing::default());
        let staying = if self.if_exists()? == IfExists::Replace { &nothing } else { &listing };
        let existing = if context.registered().is_some() {
            Existing::beside(staying, &plan.shape.manifest())
        } else {
            Existing::of(staying)
        };
        let mut sink = FileSink { key: planned.key.clone(), ..run::sink(context, plan, publication, self.progress) };
        sink.deferred_to.take_if(|_| doubt.is_some() || checks.may_read_staged_files());
        let sink = Arc::new(sink);
        let mut files = run::transfer(context, plan, &pool, &sink, None, existing.next_number).await?;
        planned.key.as_deref().map_or(Ok(()), |key| check_key_is_exact(key, &plan.tally))?;
        if files.iter().all(|file| file.rows == 0) {
            for file in files.drain(..) {
                sink.directory.join(&file.path).remove().await?;
            }
        }
        let (mut report, mut manifest) = run::conclude(context, plan, &pool, publication, files).await?;
        checks.bounds().await?;
        checks.appended_rows(report.rows_read)?;
        let mut figures =
            IncrementReport { already_delivered: plan.feed.already_delivered(), ..planned.report.clone() };
        let old = if is_refresh { &nothing } else { &listing };
        checks.note_excluded().await?;
        let mut removed = self.merge(&planned, &pool, &sink, old, &mut manifest, &mut figures).await?;
        let outcome = Outcome { staged: &sink.directory, manifest: &manifest, removed: &removed };
        checks.other_shards(&figures, &outcome).await?;
        checks.plain_import(&outcome).await?;
        if let Some(drift) = checks.drift(&figures, &outcome).await? {
            return if target.merges { Ok(Err(drift)) } else { Err(drift.refusal(&target)) };
        }
        if let Some(doubt) = &doubt {
            checks.confirm(doubt, &outcome).await?;
        }
        checks.validate(&outcome, &mut report).await?;
        let mut cursor = Cursor { run: publication.run.clone(), ..planned.next_cursor() };
        cursor.key_lists = checks.key_lists(&cursor, report.rows_read, &outcome, &publication.directory()).await?;
        let is_changed = is_refresh || !(manifest.files.is_empty() && removed.is_empty());
        // One empty file tells readers the schema. In a refresh, it also takes the place of a partition's old rows.
        if manifest.files.is_empty()
            && (context.hive.is_none() || is_refresh)
            && old.files.iter().all(|listed| removed.contains(&listed.relative))
        {
            manifest.files = sink.clone().write(existing.next_number, stream::empty().boxed(), true).await?;
        }

        let delivered = planned.overlap.store(&publication.directory(), &publication.run, &context.budget).await?;
        // Its hashes are of the source's values, so a reader could find by trial those that the transform hides.
        if let Some(file) = delivered.as_ref().filter(|_| plan.hides_values() && !self.target.is_in_object_store()) {
            publication.directory().join(&file.name).set_mode(0o600).await?;
        }
        cursor.delivered = delivered;
        cursor.recipe.iter_mut().for_each(|recipe| recipe.lookups.clone_from(&lookups));
        if is_refresh {
            cursor.history.refreshed_by = Some(publication.run.clone());
        }
        let is_superseded = |old: &Cursor| {
            Some(&old.source) == planned.supersedes.as_ref()
                || (is_refresh && old.history.partition == cursor.history.partition)
        };
        let (old, others): (Vec<_>, _) = existing.cursors.into_iter().partition(is_superseded);
        for name in old.iter().flat_map(Cursor::files).filter(|name| cursor.files().all(|kept| kept != *name)) {
            removed.extend(self.target.join(name).exists().await?.then(|| name.clone()));
        }
        manifest.cursors = [others, vec![cursor.clone()]].concat();
        // Sqoop leaves the target alone, and does not even create it, when it finds nothing to append.
        let is_idle_append = self.increment.like_sqoop
            && self.increment.mode == IncrementMode::Append
            && old.is_empty()
            && context.hive.is_none();
        let is_news = is_changed || !(is_idle_append || old.iter().any(|old| old.is_like(&cursor)));
        report.increment = Some(figures);
        Ok(Ok(Staged { report, manifest, earlier: existing.files, removed, cursor, is_news }))
    }

    /// Writes again the old files that lose rows or have an old schema. Returns the paths that leave the target.
    async fn merge(
        &self,
        planned: &Planned,
        pool: &Arc<Pool>,
        sink: &Arc<FileSink>,
        listing: &Listing,
        manifest: &mut Manifest,
        figures: &mut IncrementReport,
    ) -> Result<Vec<String>> {
        let mut old: Vec<_> = listing.files.iter().cloned().map(Old::new).collect();
        if let Some(changes) = &planned.changes {
            let deletes = planned.key_scan.is_some();
            if let Some(scan) = &planned.key_scan {
                let note = |piece: crate::memory::Batch| {
                    let changes = changes.clone();
                    crate::cpu::compute(move || changes.note_present(piece.batch.columns()))
                };
                pool.read_all(&scan.feed, &scan.splits.splits).try_for_each_concurrent(2, note).await?;
            }
            let policy = if deletes { Policy::ReplaceAndDelete } else { Policy::Replace };
            let counts = changes.apply(&mut old, policy, &self.context.budget).await?;
            (figures.rows_replaced, figures.rows_deleted) = (counts.replaced, counts.deleted);
        }
        let has_news = !manifest.files.is_empty() || old.iter().any(Old::loses_rows);
        let merges = planned.changes.is_some() && !self.increment.merge_key.is_empty();
        let as_one = self.increment.like_sqoop && merges && !old.is_empty() && has_news;
        let is_touched = |(old, is_outdated): &(Old, &bool)| as_one || **is_outdated || old.loses_rows();
        let mut old: Vec<_> =
            old.into_iter().zip(&planned.is_outdated).filter(is_touched).map(|(old, _)| old).collect();
        figures.files_rewritten = old.len();
        let mut removed = Vec::new();
        for listed in old.iter().map(|old| &old.listed) {
            // Hadoop would check a new file of the same name against it.
            let checksums = format!("{}.{}.crc", listed.directory(), listed.location.name());
            removed.extend(self.target.join(&checksums).exists().await?.then_some(checksums));
            removed.push(listed.relative.clone());
        }

        let mut fresh = Vec::new();
        if as_one {
            manifest.files.sort_by(|a, b| a.path.cmp(&b.path));
            fresh = Listing::described_by(&sink.directory, Some(manifest.clone())).await?.files;
            old.extend(fresh.iter().cloned().map(Old::new));
            manifest.files.clear();
        }
        let first_number =
            if as_one { 0 } else { Existing::of(listing).next_number + planned.plan.splits.splits.len() as u64 };
        let rewriter = Rewriter { as_one, first_number, at_once: self.context.job.connections.get() };
        manifest.files.extend(rewriter.rewrite(sink, old).await?);
        for listed in fresh {
            listed.location.remove().await?;
        }
        Ok(removed)
    }
}
