//! `verify`.

use serde_json::json;
use sqarrow_engine::{Error, Progress, Result, SplitStrategy, Verified};

use crate::args::Args;
use crate::console::{print, with_bar};
use crate::defaults::Defaults;
use crate::settings;
use crate::signals::unless_signalled;
use crate::summary::{ReportFile, merge, status_json};

pub async fn run(args: &Args, defaults: &Defaults, progress: &Progress) -> Result<()> {
    let (report_file, mut found) = (ReportFile::create(args)?, Verified::default());
    let outcome = verify(args, defaults, progress, &mut found).await;
    let mut figures = status_json(outcome.as_ref().err());
    merge(&mut figures, json!(found));
    report_file.write(figures);
    outcome
}

async fn verify(args: &Args, defaults: &Defaults, progress: &Progress, found: &mut Verified) -> Result<()> {
    let engine = settings::engine(args)?;
    let mut job = settings::import(args, defaults, settings::database(args, defaults, &engine).await?)?;
    job.split_strategy = SplitStrategy::Auto;
    let (path, source) = (args.required("target-dir")?, settings::source(args, &crate::defaults::SQARROW, &job)?);
    *found =
        with_bar(progress, unless_signalled(engine.verify(&job, &source, path, &args.list("key"), progress))).await?;
    found.warnings.iter().for_each(|warning| log::warn!("{}", warning.message));
    let Verified { source_rows, target_rows, missing, extra, changed, examples, .. } = &*found;
    let totals = format!("{missing} missing, {extra} extra, {changed} changed");
    let lines: String = examples.iter().map(|line| format!("{line}\n")).collect();
    print(&format!("{lines}The source has {source_rows} rows, and the files {target_rows}: {totals}.\n"))?;
    match missing + extra + changed {
        0 => Ok(()),
        _ => Err(Error::new(
            format!("{path} differs from the source: {totals}"),
            "if the source has changed since, import again",
        )
        .with_fault(sqarrow_engine::Fault::Data)),
    }
}
