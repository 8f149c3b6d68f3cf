//! `merge`.

use indicatif::HumanCount;
use sqarrow_engine::{Progress, Report, Result};

use crate::args::Args;
use crate::console::with_bar;
use crate::defaults::Defaults;
use crate::signals::cancel_on_signal;
use crate::summary::{ReportFile, counted, log_replaced, outcome_json};
use crate::{options_file, settings};

pub async fn run(args: &Args, defaults: &Defaults, progress: &Progress) -> Result<()> {
    let report_file = ReportFile::create(args)?;
    let outcome = merge(args, defaults, progress).await;
    report_file.write(outcome_json(outcome.as_ref()));
    let (report, class) = (outcome?, args.tool.log_class());
    report.warnings.iter().for_each(|warning| log::warn!(target: class, "{}", warning.message));
    let (rows, files) = (counted(report.rows as usize, "row"), counted(report.files, "file"));
    log::info!(target: class, "Wrote {rows} (of {} read) in {files}, to {}.", HumanCount(report.rows_read), report.target);
    log_replaced(&report);
    Ok(())
}

async fn merge(args: &Args, defaults: &Defaults, progress: &Progress) -> Result<Report> {
    let (new, old, target) = (args.required("new-data")?, args.required("onto")?, args.required("target-dir")?);
    let (engine, job) = (settings::engine(args)?, settings::merge(args, defaults)?);
    options_file::files_read().iter().for_each(|file| engine.protect(file));
    cancel_on_signal(progress)?;
    with_bar(progress, engine.merge(&job, new, old, target, progress)).await
}
