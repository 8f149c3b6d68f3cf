//! `--validate`: the source's count of rows against the target's.

use std::sync::atomic::Ordering::Relaxed;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use sqarrow_connectors::store::Location;

use crate::dataset::{Listing, read_stored};
use crate::import::{Context, Plan};
use crate::manifest::Manifest;
use crate::read::Pool;
use crate::{Error, Format, Result};

#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Validation {
    pub threshold: Threshold,
    /// A failed check is logged, and does not fail the run.
    pub only_log: bool,
    /// An export counts the whole table, as Sqoop does, and not the rows that it added or matched.
    pub whole_table: bool,
}

/// How far the counts may differ.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    #[default]
    Exact,
    Rows(u64),
    /// Of the source's rows.
    Percent(f64),
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Validated {
    pub source_rows: u64,
    pub target_rows: u64,
    pub passed: bool,
}

impl Validation {
    pub(crate) fn judge(&self, source_rows: u64, target_rows: u64) -> Validated {
        let difference = source_rows.abs_diff(target_rows);
        let passed = match self.threshold {
            Threshold::Exact => difference == 0,
            Threshold::Rows(allowed) => difference <= allowed,
            Threshold::Percent(allowed) => difference as f64 * 100.0 <= allowed * source_rows as f64,
        };
        Validated { source_rows, target_rows, passed }
    }

    /// `likely` is the remedy.
    pub(crate) fn enforce(&self, found: &Validated, likely: &str) -> Result<()> {
        let Validated { source_rows, target_rows, passed } = found;
        let cause = format!("validation failed: the source has {source_rows} rows, and the target {target_rows}");
        match (passed, self.only_log) {
            (true, _) => {}
            (false, true) => log::warn!("{cause}; {likely}"),
            (false, false) => {
                let mut error = Error::data(cause, likely);
                error.validation = Some(Box::new(found.clone()));
                return Err(error);
            }
        }
        Ok(())
    }
}

/// How many more rows the server counts than were read. Its statement knows nothing of the splits, and so shares no fault
/// of theirs. `None` if a transform had enough before the end.
pub async fn rows_left_out(plan: &Plan, pool: &Pool) -> Result<Option<i64>> {
    let feed = &plan.feed;
    if plan.needs_all_rows() && feed.finished_splits.load(Relaxed) < plan.splits.splits.len() {
        return Ok(None);
    }
    Ok(Some(pool.count(&feed.scan).await? as i64 - (feed.rows.load(Relaxed) + feed.already_delivered()) as i64))
}

/// `manifest` describes the files in `staged`. Rows that a transform or an earlier increment accounts for are not missed.
pub async fn import(
    context: &Context<'_>,
    plan: &Plan,
    pool: &Pool,
    staged: &Location,
    manifest: &Manifest,
) -> Result<Option<Validated>> {
    let Some(validation) = context.job.validation else { return Ok(None) };
    let left_out = rows_left_out(plan, pool).await?.unwrap_or(0);
    let written: u64 = manifest.files.iter().map(|file| file.rows).sum();
    let is_text = matches!(plan.shape.output.format, Format::Text(_));
    let fields = if is_text { Vec::new() } else { vec![0] };
    let files = Listing::described_by(staged, Some(manifest.clone())).await?.files;
    let counts: Vec<_> =
        files.iter().map(|file| read_stored(file, &plan.shape, fields.clone(), |rows| Ok(rows.len() as u64))).collect();
    let counts = stream::iter(counts).flatten_unordered(context.job.connections.get()).boxed();
    let read_back = counts.try_fold(0, |sum, rows| async move { Ok(sum + rows) }).await?;
    let found = validation.judge(written.saturating_add_signed(left_out), read_back);
    let likely = if read_back > written {
        "values hold line breaks that nothing protects: add [[escaped-by]], or use [[as-csv]] or [[as-parquetfile]]"
    } else if left_out > 0 && context.job.boundary_query.is_some() {
        "rows may lie outside the bounds of [[boundary-query]]: remove it, and leave rows out with [[where]]"
    } else {
        "check that the source gives the same rows each time, or allow for changes with [[validation-threshold]]"
    };
    validation.enforce(&found, likely).map(|()| Some(found))
}
