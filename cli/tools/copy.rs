//! `copy`.

use serde_json::json;
use sqarrow_engine::{Format, Progress, Report, Result, SharedJob};

use crate::args::Args;
use crate::console::{print_plan, with_bar};
use crate::settings::{self, Sides};
use crate::signals::cancel_on_signal;
use crate::summary::{self, ReportFile, merge, status_json};
use crate::{options_file, pipe, spelling};

pub async fn run(args: &Args, progress: &Progress, saved: Option<SharedJob>) -> Result<()> {
    spelling::use_flags_of_copy();
    let (report_file, mut report) = (ReportFile::create(args)?, Report::default());
    let outcome = copy(args, progress, saved, &mut report).await;
    let mut figures = status_json(outcome.as_ref().err());
    merge(&mut figures, json!(report));
    report_file.write(figures);
    outcome
}

async fn copy(args: &Args, progress: &Progress, saved: Option<SharedJob>, report: &mut Report) -> Result<()> {
    let (sides, engine) = (Sides::of(args)?, settings::engine(args)?);
    options_file::files_read().iter().for_each(|file| engine.protect(file));
    let mut transfer = settings::transfer(args, &sides, &engine).await?;
    cancel_on_signal(progress)?;
    let mut spooled = None;
    if let Some(pipe) = pipe::path_of(&sides.from) {
        let format =
            args.get("format").filter(|_| sides.to.is_database()).and_then(|name| Format::named(&name.to_lowercase()));
        let spool = pipe::spool(pipe, format, !args.has("input-lines-terminated-by"));
        let file = spooled.insert(progress.unless_cancelled(spool).await?);
        transfer.read_local_file(&file.url, file.may_be_csv);
    }
    if args.has("dry-run") {
        return print_plan(&progress.unless_cancelled(engine.explain_transfer(transfer, saved)).await?);
    }
    let outcome;
    (*report, outcome) = with_bar(progress, engine.transfer(transfer, saved, progress)).await;
    match &outcome {
        Ok(()) => summary::log_copy(args, report, sides.from.is_database()),
        // What was staged is gone, and only a table may have kept rows.
        Err(_) => (report.rows, report.files, report.bytes) = (report.load.as_ref().map_or(0, |load| load.rows), 0, 0),
    }
    outcome
}
