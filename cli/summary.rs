//! What is said at the end of a transfer: the closing lines, and the `--report` file.

use std::fs;

use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};
use sqarrow_engine::{Error, IncrementReport, Report, Result, Validated};

use crate::args::Args;
use crate::defaults::Defaults;

pub const IMPORT_CLASS: &str = "mapreduce.ImportJobBase";
const TOOL_CLASS: &str = "tool.ImportTool";
const REPORT_VERSION: u32 = 1;

pub fn log_import(report: &Report, defaults: &Defaults) {
    log_warnings(report);
    let increment = report.increment.as_ref();
    if increment.is_some_and(|increment| report.rows_read + increment.rows_deleted == 0) {
        log::info!(target: TOOL_CLASS, "No new rows detected since last import.");
        log_rewrite(increment);
        // Sqoop counts nothing when an append has nothing to do.
        if !(defaults.is_sqoop && increment.is_some_and(|increment| increment.last_value == increment.previous_value)) {
            log::info!(target: IMPORT_CLASS, "Retrieved 0 records.");
        }
        return log_validation(report.validation.as_ref());
    }
    let per_second = |amount: u64| amount as f64 / report.seconds.max(1e-6);
    let read = if report.rows_read == report.rows {
        String::new()
    } else {
        format!(" (of {} read)", HumanCount(report.rows_read))
    };
    log::info!(
        target: IMPORT_CLASS,
        "Wrote {}{read}, {}{}, to {} in {:.2} s ({} rows/s, {}/s).",
        counted(report.rows as usize, "row"),
        HumanBytes(report.bytes),
        if report.target.starts_with("hbase:") { String::new() } else { format!(" in {}", counted(report.files, "file")) },
        report.hive_table.as_ref().map_or(report.target.clone(), |table| format!("the Hive table `{table}` by way of {}", report.target)),
        report.seconds,
        HumanCount(per_second(report.rows_read) as u64),
        HumanBytes(per_second(report.bytes) as u64),
    );
    log_replaced(report);
    log_splits(report);
    if defaults.is_sqoop {
        let (size, rate) = (sqoop_bytes(report.bytes as f64), sqoop_bytes(per_second(report.bytes)));
        log::info!(target: IMPORT_CLASS, "Transferred {size} in {:.4} seconds ({rate}/sec)", report.seconds);
    }
    log_rewrite(increment);
    log::info!(target: IMPORT_CLASS, "Retrieved {} records.", report.rows);
    log_validation(report.validation.as_ref());
}

pub fn log_copy(args: &Args, report: &Report, is_from_database: bool) {
    log_warnings(report);
    if let Some((load, directory)) = report.load.as_ref().filter(|load| load.rejected > 0).zip(args.get("reject-dir")) {
        log::warn!("{} set aside in {directory}, with the reasons", counted(load.rejected as usize, "bad record"));
    }
    let target = report.hive_table.as_ref().map_or(report.target.clone(), |table| format!("the Hive table `{table}`"));
    let files = match report.files {
        0 => String::new(),
        files => format!(" ({} in {})", HumanBytes(report.bytes), counted(files, "file")),
    };
    let rate = HumanCount((report.rows_read as f64 / report.seconds.max(1e-6)) as u64);
    log::info!(
        "Copied {}{files} to {target} in {:.2} s ({rate} rows/s).",
        counted(report.rows as usize, "row"),
        report.seconds
    );
    log_replaced(report);
    if is_from_database {
        log_splits(report);
    }
    log_rewrite(report.increment.as_ref());
    log_validation(report.validation.as_ref());
    report.increment.iter().for_each(|increment| log_cursor(args, increment));
}

fn log_warnings(report: &Report) {
    for renamed in &report.renamed {
        log::warn!(target: IMPORT_CLASS, "column `{}` is written as `{}`", renamed.from, renamed.to);
    }
    for warning in &report.warnings {
        log::warn!(target: IMPORT_CLASS, "{}", warning.message);
    }
    log_column_notes(report);
    for caveat in report.increment.iter().flat_map(|increment| &increment.caveats) {
        log::warn!(target: TOOL_CLASS, "{caveat}");
    }
}

fn log_splits(report: &Report) {
    let moment = match report.point_in_time {
        true => "The result is one point in time.",
        false if report.resumed_splits > 0 => "The result spans more than one snapshot, since it was resumed.",
        false => "The result is not one point in time: the splits shared no snapshot (see --consistent).",
    };
    log::info!(target: IMPORT_CLASS, "Read as {}: {}. {moment}", counted(report.splits, "split"), report.split_method);
}

/// The columns that are exact, but not what a reader may take them for.
fn log_column_notes(report: &Report) {
    let list = |names: &[String]| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    if let Some(first) = report.numbers_as_text.first() {
        log::info!(
            target: IMPORT_CLASS,
            "The numbers of {} are written as text, which readers compare and sort as text. A new target can have \
             decimals, as with --map-type '{first}=decimal(38,10)'.",
            list(&report.numbers_as_text)
        );
    }
    if let Some(first) = report.large_objects.first() {
        log::info!(
            target: IMPORT_CLASS,
            "The numbers of {} may name large objects, whose contents are not imported; --map-type {first}=binary reads those.",
            list(&report.large_objects)
        );
    }
}

pub fn log_replaced(report: &Report) {
    if let Some(replaced) = &report.replaced {
        let (files, bytes) = (counted(replaced.files as usize, "old file"), HumanBytes(replaced.bytes));
        let place = replaced.trash.as_ref().map(|trash| format!(", to the trash at {trash}")).unwrap_or_default();
        log::info!(target: IMPORT_CLASS, "Removed {files} ({bytes}){place}.");
    }
}

fn log_rewrite(increment: Option<&IncrementReport>) {
    if let Some(merged) = increment.filter(|increment| increment.files_rewritten > 0) {
        let (replaced, deleted) = (counted(merged.rows_replaced as usize, "row"), HumanCount(merged.rows_deleted));
        log::info!(target: TOOL_CLASS, "Replaced {replaced} and deleted {deleted}, by rewriting {}.", counted(merged.files_rewritten, "file"));
    }
}

/// Scripts cut the last value from these lines, so no other line may name its flag.
pub fn log_cursor(args: &Args, increment: &IncrementReport) {
    let Some(value) = &increment.last_value else { return };
    if let Some(previous) = &increment.previous_value {
        log::info!(target: TOOL_CLASS, "Lower bound value: {previous}");
    }
    log::info!(target: TOOL_CLASS, "Upper bound value: {value}");
    log::info!(target: TOOL_CLASS, "Incremental import complete! The next one starts from:");
    log::info!(target: TOOL_CLASS, " --incremental {}", args.get("incremental").unwrap_or_default().to_lowercase());
    log::info!(target: TOOL_CLASS, "  --check-column {}", args.get("check-column").unwrap_or_default());
    log::info!(target: TOOL_CLASS, "  --last-value {value}");
}

pub fn log_validation(validation: Option<&Validated>) {
    if let Some(Validated { source_rows, target_rows, .. }) = validation.filter(|validation| validation.passed) {
        log::info!(target: "mapreduce.JobBase", "The source has {source_rows} rows, and the target {target_rows}.");
        log::info!(target: "mapreduce.JobBase", "Data successfully validated");
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

fn sqoop_bytes(bytes: f64) -> String {
    let (unit, name) = [(1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")]
        .into_iter()
        .find(|(unit, _)| bytes > f64::from(*unit))
        .unwrap_or((1, "bytes"));
    format!("{} {name}", (bytes / f64::from(unit) * 1e4).round() / 1e4)
}

/// A failure has the same fields as a success, with nothing counted.
pub fn outcome_json(outcome: Result<&Report, &Error>) -> Value {
    let mut json = status_json(outcome.err());
    merge(&mut json, json!(outcome.unwrap_or(&Report::default())));
    if let Err(error) = outcome {
        json["validation"] = json!(error.validation());
    }
    json
}

pub fn status_json(failure: Option<&Error>) -> Value {
    json!({ "status": if failure.is_none() { "succeeded" } else { "failed" }, "error": failure.map(ToString::to_string), "fault": failure.map(Error::fault) })
}

pub fn merge(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

pub struct ReportFile<'a> {
    args: &'a Args,
    path: Option<&'a str>,
}

impl<'a> ReportFile<'a> {
    /// Empties the file before the run, so that a bad path is found while nothing is published, and so that no
    /// earlier report can be taken for this one.
    pub fn create(args: &'a Args) -> Result<Self> {
        let file = Self { args, path: args.get("report").map(|path| path.strip_prefix("file://").unwrap_or(path)) };
        file.path.map_or(Ok(()), |path| crate::report_path::check(args, path))?;
        file.store("").map(|()| file)
    }

    /// The run's outcome stands whatever happens here.
    pub fn write(&self, figures: Value) {
        let mut report =
            json!({ "version": REPORT_VERSION, "tool": self.args.tool.name(), "dry_run": self.args.has("dry-run") });
        merge(&mut report, figures);
        crate::spelling::with_flags_in_report(&mut report, false);
        if let Err(error) = self.store(&format!("{report:#}\n")) {
            log::warn!("{error}");
        }
    }

    fn store(&self, text: &str) -> Result<()> {
        let Some(path) = self.path else { return Ok(()) };
        fs::write(path, text).map_err(|error| {
            Error::new(
                format!("cannot write the --report {path}: {error}"),
                "name a local file in a directory that exists",
            )
        })
    }
}
