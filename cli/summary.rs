//! What is said at the end of a transfer: the closing lines, and the `--report` file.

use std::fs;

use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};
use sqarrow_engine::{Error, Report, Result};

use crate::args::Args;
use crate::defaults::Defaults;

pub const IMPORT_CLASS: &str = "mapreduce.ImportJobBase";
const REPORT_VERSION: u32 = 1;

pub fn log_import(report: &Report, defaults: &Defaults) {
    for renamed in &report.renamed {
        log::warn!(target: IMPORT_CLASS, "column `{}` is written as `{}`", renamed.from, renamed.to);
    }
    for warning in &report.warnings {
        log::warn!(target: IMPORT_CLASS, "{}", warning.message);
    }
    let per_second = |amount: u64| amount as f64 / report.seconds.max(1e-6);
    let read = if report.rows_read == report.rows {
        String::new()
    } else {
        format!(" (of {} read)", HumanCount(report.rows_read))
    };
    log::info!(
        target: IMPORT_CLASS,
        "Wrote {}{read}, {} in {}, to {} in {:.2} s ({} rows/s, {}/s).",
        counted(report.rows as usize, "row"),
        HumanBytes(report.bytes),
        counted(report.files, "file"),
        report.target,
        report.seconds,
        HumanCount(per_second(report.rows_read) as u64),
        HumanBytes(per_second(report.bytes) as u64),
    );
    let moment = match report.point_in_time {
        true => "The result is one point in time.",
        false => "The result is not one point in time: the splits shared no snapshot (see --consistent).",
    };
    log::info!(target: IMPORT_CLASS, "Read as {}: {}. {moment}", counted(report.splits, "split"), report.split_method);
    if defaults.is_sqoop {
        let (size, rate) = (sqoop_bytes(report.bytes as f64), sqoop_bytes(per_second(report.bytes)));
        log::info!(target: IMPORT_CLASS, "Transferred {size} in {:.4} seconds ({rate}/sec)", report.seconds);
    }
    log::info!(target: IMPORT_CLASS, "Retrieved {} records.", report.rows);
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
    json
}

pub fn status_json(failure: Option<&Error>) -> Value {
    json!({ "status": if failure.is_none() { "succeeded" } else { "failed" }, "error": failure.map(ToString::to_string) })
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
        file.store("").map(|()| file)
    }

    /// The run's outcome stands whatever happens here.
    pub fn write(&self, figures: Value) {
        let mut report =
            json!({ "version": REPORT_VERSION, "tool": self.args.tool.name(), "dry_run": self.args.has("dry-run") });
        merge(&mut report, figures);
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
