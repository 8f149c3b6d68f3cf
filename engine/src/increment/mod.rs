//! Incremental imports: the rows from a cursor on, added to a target or merged into it.

mod cursor;
mod delivered;
pub mod evolution;
mod job;
mod overlap;
mod plan;
mod sieve;
mod start;
mod unstored;
mod window;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_connectors::db;
use sqarrow_connectors::store::Location;
use sqarrow_formats::LossKind;

pub use cursor::Cursor;
pub use delivered::{Delivered, Loading, PIECE_BYTES};
pub use job::{Increment, IncrementMode, IncrementReport, Lookback, Start};
pub use sieve::{Sieve, SieveOrder, Sifted};
pub use unstored::Unstored;

use crate::dataset::Listing;
use crate::import::append::Existing;
use crate::import::{Context, explain, open_pool, run};
use crate::keys::Speller;
use crate::manifest::{self, Manifest};
use crate::merge::{Old, Policy, Rewriter};
use crate::publish::{Publication, new_run_id};
use crate::read::Pool;
use crate::sink::FileSink;
use crate::tally::Tally;
use crate::{Error, IfExists, Progress, Report, Result, Runner, RunningJob, Source};
use plan::Planned;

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
        let planned = Planned::new(self, db::connect(&self.context.endpoint).await?.as_mut(), &listing, job).await?;
        let mut lines = vec![format!("Increment: {} row(s), where {}", planned.window.rows, planned.window.condition)];
        lines.extend(planned.key.map(|_| format!("Merged by: {}", self.increment.merge_key.join(", "))));
        let merges_here = planned.changes.is_some() && !matches!(self.context.job.runner, Runner::Local);
        lines.extend(merges_here.then(|| "Old files are merged on the submitting machine".to_owned()));
        lines.extend(planned.report.caveats.iter().map(|caveat| format!("Note: {caveat}")));
        Ok(explain(self.context, &planned.plan, existed) + &lines.join("\n") + "\n")
    }

    /// The lock comes first, since the cursor is read from the target.
    pub async fn run(&self, mut job: Option<&mut RunningJob>) -> Result<Report> {
        let if_exists = self.if_exists()?;
        if let Some(job) = &mut job {
            job.look_up_last_run(self.context.engine).await?;
        }
        let begun = Publication::begin(&self.target, if_exists, &self.context.guard(), &new_run_id()).await;
        let mut publication =
            begun.map_err(|error| match if_exists == IfExists::Fail && error.to_string().ends_with("exists") {
                true => Error::new(
                    error.to_string(),
                    "add --merge-key to replace its changed rows, or --append to keep each version",
                ),
                false => error,
            })?;
        let stage = async {
            let staged = self.stage(&publication, job.as_deref_mut()).await?;
            if let Some(job) = &mut job {
                job.announce(&staged.cursor, &self.target, &publication.directory()).await?;
            }
            Ok(staged)
        };
        let Staged { report, manifest, earlier, removed, is_news, .. } =
            match self.progress.unless_cancelled(stage).await {
                Ok(staged) => staged,
                Err(error) => {
                    run::release(self.context).await;
                    return Err(publication.abort(error).await);
                }
            };
        if is_news {
            publication.removed = removed;
            self.context.publish(publication, manifest, earlier).await?;
        } else {
            publication.abort(Error::interrupted()).await;
        }
        if let Some(job) = job {
            job.confirm().await;
        }
        Ok(report)
    }

    fn if_exists(&self) -> Result<IfExists> {
        let (increment, merges) = (self.increment, !self.increment.merge_key.is_empty());
        let refuse = |cause: &str, remedy: &str| Err(Error::new(cause, remedy));
        match self.context.job.output.if_exists {
            _ if increment.detect_deletes && !merges => refuse("--detect-deletes needs a key", "add --merge-key"),
            IfExists::Replace => refuse("--delete-target-dir would leave only the last increment", "remove it"),
            IfExists::ReplacePartitions => {
                refuse("--overwrite-partitions would leave only the increment's rows in a partition", "use --merge-key")
            }
            IfExists::Append if merges => refuse("--append and --merge-key exclude each other", "remove one"),
            IfExists::Fail if increment.mode == IncrementMode::LastModified && !merges => Ok(IfExists::Fail),
            _ => Ok(IfExists::Append),
        }
    }

    async fn stage(&self, publication: &Publication, job: Option<&mut RunningJob>) -> Result<Staged> {
        let context = self.context;
        let listing = if publication.existed { Listing::of_directory(&self.target).await? } else { Listing::default() };
        let mut database = db::connect(&context.endpoint).await?;
        let planned = Planned::new(self, database.as_mut(), &listing, job).await?;
        let plans: Vec<_> = [&planned.plan].into_iter().chain(&planned.key_scan).collect();
        let pool = open_pool(context, database.as_mut(), &plans, self.progress).await?;

        let plan = &planned.plan;
        let existing = if context.registered().is_some() {
            Existing::beside(&listing, &plan.shape.manifest())
        } else {
            Existing::of(&listing)
        };
        let sink =
            Arc::new(FileSink { key: planned.key.clone(), ..run::sink(context, plan, publication, self.progress) });
        let mut files = run::transfer(context, plan, &pool, &sink, None, existing.next_number).await?;
        planned.key.as_deref().map_or(Ok(()), |key| check_key_is_exact(key, &plan.tally))?;
        if files.iter().all(|file| file.rows == 0) {
            for file in files.drain(..) {
                sink.directory.join(&file.path).remove().await?;
            }
        }
        let (mut report, mut manifest) = run::conclude(context, plan, &pool, publication, files).await?;
        let mut figures = IncrementReport { already_delivered: plan.feed.sifted_out(), ..planned.report.clone() };
        let mut removed = self.merge(&planned, &pool, &sink, &listing, &mut manifest, &mut figures).await?;
        let is_changed = !(manifest.files.is_empty() && removed.is_empty());
        // One empty file tells readers the schema.
        if manifest.files.is_empty()
            && context.hive.is_none()
            && listing.files.iter().all(|listed| removed.contains(&listed.relative))
        {
            manifest.files = sink.clone().write(existing.next_number, stream::empty().boxed(), true).await?;
        }

        let delivered = planned.overlap.store(&publication.directory(), &publication.run, &context.budget).await?;
        let cursor = Cursor { run: publication.run.clone(), delivered, ..planned.next_cursor() };
        let (old, others): (Vec<_>, _) = existing.cursors.into_iter().partition(|old| old.source == cursor.source);
        for file in old.iter().filter_map(|old| old.delivered.as_ref()) {
            removed.extend(self.target.join(&file.name).exists().await?.then(|| file.name.clone()));
        }
        manifest.cursors = [others, vec![cursor.clone()]].concat();
        // Sqoop leaves the target alone, and does not even create it, when it finds nothing to append.
        let is_idle_append = self.increment.like_sqoop
            && self.increment.mode == IncrementMode::Append
            && old.is_empty()
            && context.hive.is_none();
        let is_news = is_changed || !(is_idle_append || old.iter().any(|old| old.is_like(&cursor)));
        report.increment = Some(figures);
        Ok(Staged { report, manifest, earlier: existing.files, removed, cursor, is_news })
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
            if let Some(scan) = &planned.key_scan {
                let note = |piece: crate::memory::Piece| {
                    let changes = changes.clone();
                    crate::cpu::compute(move || changes.note_present(piece.batch.columns()))
                };
                pool.read_all(&scan.feed, &scan.splits.splits).try_for_each_concurrent(2, note).await?;
            }
            let policy = if planned.key_scan.is_some() { Policy::ReplaceAndDelete } else { Policy::Replace };
            let counts = changes.apply(&mut old, policy, &self.context.budget).await?;
            (figures.rows_replaced, figures.rows_deleted) = (counts.replaced, counts.deleted);
        }
        let has_news = !manifest.files.is_empty() || old.iter().any(Old::loses_rows);
        let as_one = self.increment.like_sqoop && planned.changes.is_some() && !old.is_empty() && has_news;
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

/// Two keys that are stored alike would later take each other's rows away.
fn check_key_is_exact(key: &Speller, tally: &Tally) -> Result<()> {
    use LossKind::{HiveDelimitersChanged, RoundedToColumn, RoundedToFloat, TimeCutToMillis};
    let is_of_key = |name: &String| key.columns.iter().any(|&column| key.shape.input.field(column).name() == name);
    let is_changed =
        |kind: &LossKind| matches!(kind, HiveDelimitersChanged | RoundedToColumn | RoundedToFloat | TimeCutToMillis);
    match tally.counts().into_iter().find(|((name, kind), _)| is_of_key(name) && is_changed(kind)) {
        Some(((name, _), count)) => Err(Error::data(
            format!(
                "{count} value(s) of the merge key `{name}` cannot be stored exactly, so rows could be taken for each other"
            ),
            "store that column in a type that holds it, such as text, or merge by another key",
        )),
        None => Ok(()),
    }
}
