//! Running one table's plan: read, transform, write, publish.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use futures::future::OptionFuture;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::append::{self, Existing};
use super::plan::{Context, Plan, table_name};
use super::quoting;
use super::remote::{self, Workers};
use super::resume::Notes;
use super::splits::Splits;
use crate::cpu::Task;
use crate::dataset::Listing;
use crate::increment::{self, Recipe};
use crate::manifest::{self, Manifest};
use crate::memory::Pieces;
use crate::publish::{Leftovers, Origin, Publication, new_run_id};
use crate::read::Pool;
use crate::sink::FileSink;
use crate::{Error, IfExists, Progress, RanOn, Report, Result, SplitStrategy, validate};

/// What the tables of one run have in common.
pub struct Company {
    /// The memory is shared out for this many at a time.
    pub transfers: Semaphore,
    pub leftovers: Leftovers,
}

pub async fn run(
    context: &Context<'_>,
    plan: &Plan,
    pool: &Arc<Pool>,
    company: Option<&Company>,
    progress: &Progress,
) -> Result<Report> {
    let turn = OptionFuture::from(company.map(|company| company.transfers.acquire())).await;
    let (started, output) = (Instant::now(), &context.job.output);
    // After a cancellation, tables that are still to come must not so much as take their lock.
    progress.unless_cancelled(async { Ok(()) }).await?;
    let alone = if context.job.resume { Leftovers::Resume } else { Leftovers::Remove };
    let leftovers = company.map_or(alone, |company| company.leftovers);
    let mut guard = context.guard_for(plan).await?;
    guard.is_parent_checked = company.is_some();
    let publication = Publication::begin_with(&plan.target, output.if_exists, &guard, &new_run_id(), leftovers).await?;
    let work = async {
        if publication.existed && output.if_exists != IfExists::Replace {
            quoting::confirm(context, plan).await?;
        }
        let existing = match output.if_exists {
            IfExists::Append | IfExists::ReplacePartitions if publication.existed => match context.registered() {
                Some(_) => Existing::beside(&Listing::of_directory(&plan.target).await?, &plan.shape.manifest()),
                None => append::check(&plan.target, &plan.shape.manifest()).await?,
            },
            _ => Existing::default(),
        };
        increment::check_plain(context, plan, &existing.cursors)?;
        let first_number = if output.if_exists == IfExists::Append { existing.next_number } else { 0 };
        let sink = Arc::new(sink(context, plan, &publication, progress));
        let notes =
            if context.job.resume { Some(Notes::open(context, plan, &publication, first_number).await?) } else { None };
        let _until_written = turn;
        let mut files = transfer(context, plan, pool, &sink, notes.as_ref(), first_number).await?;
        // One empty file tells readers the schema.
        // In a fixed partition, it also takes the place of the old rows.
        if files.is_empty() && first_number == 0 {
            files = sink.write(0, stream::empty().boxed(), true).await?;
        }
        let (mut report, mut manifest) = conclude(context, plan, pool, &publication, files).await?;
        notes.iter().for_each(|notes| notes.account(&mut report, &mut manifest));
        Ok(((report, manifest), existing))
    };
    let ((mut report, manifest), existing) = match progress.unless_cancelled(work).await {
        Ok(outcome) => outcome,
        Err(error) => {
            release(context).await;
            return Err(publication.abort(error).await);
        }
    };
    report.replaced =
        context.publish(publication, Manifest { cursors: existing.cursors, ..manifest }, existing.files).await?;
    report.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}

pub fn sink(context: &Context<'_>, plan: &Plan, publication: &Publication, progress: &Progress) -> FileSink {
    let writers = if plan.needs_all_rows() { 1 } else { context.job.connections.get().min(plan.splits.splits.len()) };
    let merges_as_one = context.job.increment.as_ref().is_some_and(|increment| increment.like_sqoop);
    FileSink {
        deferred_to: publication.deferring().filter(|_| context.job.validation.is_none() && !merges_as_one),
        has_idle_cores: rayon::current_num_threads() > 2 * writers,
        ..FileSink::new(publication, plan.shape.clone(), plan.tally.clone(), &context.budget, progress)
    }
}

/// Moves the rows to files in staging, here or on the cluster.
pub async fn transfer(
    context: &Context<'_>,
    plan: &Plan,
    pool: &Arc<Pool>,
    sink: &Arc<FileSink>,
    notes: Option<&Notes>,
    first_number: u64,
) -> Result<Vec<manifest::File>> {
    context.job.runner.log_staying(remote::obstacle(plan));
    let workers = match remote::cluster_for(context, plan) {
        Some(cluster) => Some(Workers::new(cluster, context, plan, pool, sink).await?),
        None if plan.needs_all_rows() || plan.feed.dedup.get().is_some() => {
            return transfer_as_one(context, plan, pool, sink, first_number).await;
        }
        None => None,
    };
    let outcome = Splits { context, plan, pool, sink, notes, workers }.transfer(first_number).await;
    release(context).await;
    outcome
}

/// No worker may write once staging is read, or removed.
pub async fn release(context: &Context<'_>) {
    if let Some(cluster) = context.cluster {
        cluster.release().await;
    }
}

/// For rows that have effects beyond their own split's files, so that a failure must start them all again.
async fn transfer_as_one(
    context: &Context<'_>,
    plan: &Plan,
    pool: &Arc<Pool>,
    sink: &Arc<FileSink>,
    first_number: u64,
) -> Result<Vec<manifest::File>> {
    let (sink, even_if_empty) = (sink.clone(), writes_empty_splits(context));
    let write =
        move |(number, pieces): (u64, Pieces)| Task::spawn(sink.clone().write(number, pieces, even_if_empty)).join();
    let writes: Vec<_> = (first_number..).zip(plan.streams(pool).await?).collect();
    stream::iter(writes).map(write).buffer_unordered(context.job.connections.get()).boxed().try_concat().await
}

/// Scripts written for Sqoop count on a file for each split.
pub fn writes_empty_splits(context: &Context<'_>) -> bool {
    context.job.split_strategy != SplitStrategy::Auto
}

/// Validates the staged `files` if that is asked for, and describes them.
pub async fn conclude(
    context: &Context<'_>,
    plan: &Plan,
    pool: &Pool,
    publication: &Publication,
    mut files: Vec<manifest::File>,
) -> Result<(Report, Manifest)> {
    let is_remote = remote::cluster_for(context, plan).is_some();
    let point_in_time = plan.is_point_in_time(context, pool);
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let run = manifest::Run {
        id: publication.run.clone(),
        finished: format!("{:.0}", jiff::Timestamp::now()),
        database: context.endpoint.to_string(),
        table: table_name(&plan.relation).map(str::to_owned),
        origin: Some(Origin::of(&context.endpoint, &plan.relation)),
        recipe: Some(Recipe::of(context, plan)),
        codec: plan.shape.codec,
        point_in_time,
    };
    let manifest = Manifest { files, last_run: Some(run), ..plan.shape.manifest() };
    let report = Report {
        target: plan.target.to_string(),
        rows_read: plan.feed.rows.load(Relaxed),
        splits: plan.splits.splits.len(),
        split_method: plan.splits.method.clone(),
        point_in_time,
        runner: if is_remote { RanOn::Spark } else { RanOn::Local },
        warnings: plan.tally.warnings(),
        renamed: plan.shape.renamed(),
        numbers_as_text: plan.numbers_as_text(),
        large_objects: plan.large_objects(),
        avro_schema: plan.shape.avro_schema(),
        validation: validate::import(context, plan, pool, &publication.directory(), &manifest)
            .await
            .map_err(Error::of_staged_files)?,
        ..Report::of_files(&manifest.files)
    };
    Ok((report, manifest))
}
