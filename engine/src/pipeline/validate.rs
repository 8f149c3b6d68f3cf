//! Validation: the source's own count of its rows against the target's.

use super::{Input, Load};
use crate::{Error, Report, Result, SourceSpec, Validation};

/// Rows that a transform accounts for are not missed. Unless the reading `is_complete`, the source is not asked.
pub async fn compare(
    validation: Validation,
    input: &Input,
    load: &dyn Load,
    is_complete: bool,
    report: &mut Report,
) -> Result<()> {
    let left_out = if is_complete { input.scan.count().await? as i64 - report.rows_read as i64 } else { 0 };
    let counted = load.count().await.map_err(Error::of_staged_files)?;
    let found = validation.judge(counted.given.saturating_add_signed(left_out), counted.found);
    let remedy = counted.remedy.unwrap_or(match &input.run.job.source {
        SourceSpec::Database(source) if left_out > 0 && source.boundary_query.is_some() => {
            "rows may lie outside the bounds of [[boundary-query]]: remove it, and leave rows out with [[where]]"
        }
        _ => "check that the source gives the same rows each time, or allow for changes with [[validation-threshold]]",
    });
    validation.enforce(report.validation.insert(found), remedy).map_err(Error::of_staged_files)
}
