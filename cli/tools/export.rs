//! `export`.

use indicatif::HumanCount;
use serde_json::json;
use sqarrow_engine::{ExportMode, ExportReport, Progress, Result};

use crate::args::Args;
use crate::console::{print_plan, with_bar};
use crate::defaults::Defaults;
use crate::settings;
use crate::signals::cancel_on_signal;
use crate::summary::{ReportFile, counted, log_validation, merge, status_json};

const CLASS: &str = "mapreduce.ExportJobBase";

pub async fn run(args: &Args, defaults: &Defaults, progress: &Progress) -> Result<()> {
    let (report_file, mut report) = (ReportFile::create(args)?, ExportReport::default());
    let outcome = export(args, defaults, progress, &mut report).await;
    let mut figures = status_json(outcome.as_ref().err());
    merge(&mut figures, json!({ "table": args.get("table").or(args.get("call")) }));
    merge(&mut figures, json!(report));
    report_file.write(figures);
    outcome
}

async fn export(args: &Args, defaults: &Defaults, progress: &Progress, report: &mut ExportReport) -> Result<()> {
    let engine = settings::engine(args)?;
    let job = settings::export(args, defaults, settings::database(args, defaults, &engine).await?)?;
    let (source, destination) = (settings::export_source(args, defaults)?, settings::destination(args)?);
    if args.has("dry-run") {
        return print_plan(&engine.explain_export(&job, &source, &destination).await?);
    }
    cancel_on_signal(progress)?;
    let outcome;
    (*report, outcome) = with_bar(progress, engine.export(&job, &source, &destination, progress)).await;
    for warning in &report.warnings {
        log::warn!(target: CLASS, "{}", warning.message);
    }
    if let Some(directory) = args.get("reject-dir").filter(|_| report.rejected > 0) {
        log::warn!(target: CLASS, "{} set aside in {directory}, with the reasons", counted(report.rejected as usize, "bad record"));
    }
    if outcome.is_ok() {
        let rate = HumanCount((report.rows as f64 / report.seconds.max(1e-6)) as u64);
        let (rows, files) = (
            counted(report.rows as usize, "row"),
            counted(report.files, if args.has("hbase-table") { "region" } else { "file" }),
        );
        log::info!(target: CLASS, "Committed {rows} from {files} in {:.2} s ({rate} rows/s).", report.seconds);
    }
    if report.unmatched > 0 && matches!(job.mode, ExportMode::Update(_)) {
        log::info!(target: CLASS, "{} matched no row.", counted(report.unmatched as usize, "update"));
    }
    if outcome.is_ok() || defaults.is_sqoop {
        log::info!(target: CLASS, "Exported {} records.", report.rows);
    }
    log_validation(report.validation.as_ref());
    outcome
}
