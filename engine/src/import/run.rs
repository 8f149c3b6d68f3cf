//! Running one table's plan: read, transform, write, publish.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};

use super::append::{self, Existing};
use super::plan::{Context, Plan, table_name};
use crate::cpu::Task;
use crate::job::zone_name;
use crate::manifest::{self, Manifest};
use crate::memory::Pieces;
use crate::publish::{Publication, new_run_id};
use crate::read::Pool;
use crate::sink::FileSink;
use crate::{Format, IfExists, Progress, Report, Result, SplitStrategy};

pub async fn run(
    context: &Context<'_>,
    plan: &Plan,
    pool: &Arc<Pool>,
    progress: &Progress,
    started: Instant,
) -> Result<Report> {
    let output = &context.job.output;
    let (mut manifest, run_id) = (blank_manifest(context, plan), new_run_id());
    // After a cancellation, tables that are still to come must not so much as take their lock.
    progress.unless_cancelled(async { Ok(()) }).await?;
    let publication = Publication::begin(&plan.target, output.if_exists, &run_id).await?;
    let work = async {
        let existing = match output.if_exists {
            IfExists::Append | IfExists::ReplacePartitions if publication.existed => {
                append::check(&plan.target, &manifest).await?
            }
            _ => Existing::default(),
        };
        let first_number = if output.if_exists == IfExists::Append { existing.next_number } else { 0 };
        let sink = Arc::new(FileSink {
            directory: publication.directory(),
            shape: plan.shape.clone(),
            tally: plan.tally.clone(),
            budget: context.budget.clone(),
            progress: progress.clone(),
            has_idle_cores: rayon::current_num_threads() > 2 * writers(context, plan),
            partitions: Default::default(),
        });
        let mut files = transfer(context, plan, pool, &sink, first_number).await?;
        // One empty file tells readers the schema.
        if files.is_empty() && existing.next_number == 0 {
            files = sink.write(0, stream::empty().boxed(), true).await?;
        }
        Ok((files, existing.files))
    };
    let (files, earlier) = match progress.unless_cancelled(work).await {
        Ok(outcome) => outcome,
        Err(error) => return Err(publication.abort(error).await),
    };

    let is_one_statement =
        plan.splits.splits.len() == 1 && plan.relations().count() == 1 && !context.endpoint.read_uncommitted;
    let point_in_time = is_one_statement || pool.readers.share_a_snapshot();
    if let Some(key) = plan.splits.movable_key.as_ref().filter(|_| !point_in_time) {
        log::warn!(
            "{} was split by {key}, which is outside its primary key, with no shared snapshot: a row whose key changed \
             meanwhile may be missing or repeated; use --consistent",
            plan.relation.label()
        );
    }
    let mut report = Report {
        target: plan.target.to_string(),
        rows: files.iter().map(|file| file.rows).sum(),
        rows_read: plan.feed.rows.load(Relaxed),
        bytes: files.iter().map(|file| file.bytes).sum(),
        files: files.len(),
        splits: plan.splits.splits.len(),
        split_method: plan.splits.method.clone(),
        seconds: 0.0,
        point_in_time,
        warnings: plan.tally.warnings(),
        renamed: plan.shape.renamed(),
        avro_schema: plan.shape.avro_schema(),
    };
    manifest.files = files;
    manifest.last_run = Some(manifest::Run {
        id: run_id,
        finished: format!("{:.0}", jiff::Timestamp::now()),
        database: context.endpoint.to_string(),
        table: table_name(&plan.relation).map(str::to_owned),
        codec: plan.shape.codec,
        point_in_time,
    });
    publication.commit(manifest, earlier, output.success_marker).await?;
    report.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}

fn needs_all_rows(plan: &Plan) -> bool {
    plan.stage.as_ref().is_some_and(|stage| !stage.query.is_row_wise)
}

fn writers(context: &Context<'_>, plan: &Plan) -> usize {
    if needs_all_rows(plan) { 1 } else { context.job.connections.get().min(plan.splits.splits.len()) }
}

async fn transfer(
    context: &Context<'_>,
    plan: &Plan,
    pool: &Arc<Pool>,
    sink: &Arc<FileSink>,
    first_number: u64,
) -> Result<Vec<manifest::File>> {
    if let Some(stage) = &plan.stage {
        plan.lookups.load(stage, Some(pool)).await?;
    }
    let connections = context.job.connections.get();
    let mut streams: Vec<Pieces> =
        plan.splits.splits.iter().map(|split| pool.read(plan.feed.clone(), split.clone())).collect();
    if needs_all_rows(plan) {
        streams = vec![stream::iter(streams).flatten_unordered(connections).boxed()];
    }
    // Scripts written for Sqoop count on a file for each split.
    let even_if_empty = context.job.split_strategy != SplitStrategy::Auto;
    let (stage, sink) = (plan.stage.clone(), sink.clone());
    let write = move |(number, pieces): (u64, Pieces)| {
        let pieces = match &stage {
            Some(stage) => stage.apply(pieces),
            None => pieces,
        };
        Task::spawn(sink.clone().write(number, pieces, even_if_empty)).join()
    };
    let writes: Vec<_> = (first_number..).zip(streams).collect();
    stream::iter(writes).map(write).buffer_unordered(connections).boxed().try_concat().await
}

fn blank_manifest(context: &Context<'_>, plan: &Plan) -> Manifest {
    let (shape, output) = (&plan.shape, &plan.shape.output);
    Manifest {
        version: manifest::VERSION,
        format: output.format.name().to_owned(),
        types: output.types,
        text: if let Format::Text(layout) = &output.format { Some(layout.clone()) } else { None },
        time_zone: zone_name(&context.zone),
        columns: shape.columns(&shape.in_files),
        partition_columns: shape.columns(&shape.in_paths),
        files: Vec::new(),
        last_run: None,
    }
}
