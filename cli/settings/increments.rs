//! The settings of increments, merges and validation.

use std::time::Duration;

use sqarrow_engine::{
    Error, Increment, IncrementMode, Lookback, LossKind, Merge, Result, Start, TextLayout, Threshold, Validation,
};

use super::{A_SIZE, text};
use crate::args::Args;
use crate::defaults::Defaults;
use crate::literals::size;

pub fn increment(args: &Args, defaults: &Defaults) -> Result<Option<Increment>> {
    let modes = [("append", IncrementMode::Append), ("lastmodified", IncrementMode::LastModified)];
    let Some(mode) = args.choice("incremental", &modes)? else {
        for flag in
            ["check-column", "last-value", "merge-key", "lookback", "detect-deletes", "full-refresh", "trust-cursor"]
                .into_iter()
                .filter(|flag| args.has(flag))
        {
            if !defaults.is_sqoop {
                return Err(Error::new(format!("--{flag} belongs to an increment"), "add --incremental, or remove it"));
            }
            log::warn!("--{flag} has no effect without --incremental, so all rows are imported");
        }
        return Ok(None);
    };
    let unchecked = || Error::new("--incremental needs --check-column", "name the number or time that tells new rows");
    let mut increment = Increment::new(mode, args.get("check-column").ok_or_else(unchecked)?);
    increment.start = match args.get("last-value").map(str::trim) {
        None => Start::Target,
        Some("") => return Err(Error::new("--last-value is empty", "check for an unset variable in the command")),
        Some(word) if ["none", "null"].iter().any(|none| word.eq_ignore_ascii_case(none)) => Start::Beginning,
        Some(value) => Start::Value(value.to_owned()),
    };
    increment.lookback =
        args.parsed("lookback", "a time such as 90s, 30m, 2h or 1d, or a count of values", lookback)?;
    increment.merge_key = args.list("merge-key");
    increment.detect_deletes = args.has("detect-deletes");
    increment.full_refresh = args.has("full-refresh");
    increment.trusts_cursor = args.has("trust-cursor");
    increment.merges_to_one_file = defaults.merges_to_one_file;
    increment.reports_local_time = defaults.reports_local_time;
    increment.skips_empty_target = defaults.skips_empty_target;
    increment.joins_any_target = defaults.joins_any_target;
    increment.trusts_last_value = defaults.trusts_last_value;
    increment.waits_for_clock = defaults.waits_for_clock;
    increment.keeps_aged_rows = defaults.keeps_aged_rows;
    if args.has("merge-key") && increment.merge_key.is_empty() {
        return Err(Error::new("--merge-key is empty", "check for an unset variable in the command"));
    }
    let appends = mode == IncrementMode::Append || args.has("append");
    if defaults.append_drops_merge_key && appends && args.has("merge-key") && !increment.detect_deletes {
        log::warn!("--merge-key has no effect on an append, as in Sqoop");
        increment.merge_key.clear();
    }
    Ok(Some(increment))
}

fn lookback(text: &str) -> Option<Lookback> {
    let text = text.trim().to_lowercase();
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let seconds = match unit.trim() {
        "" => return count.parse().ok().map(Lookback::Values),
        "s" | "sec" | "second" | "seconds" => 1,
        "m" | "min" | "minute" | "minutes" => 60,
        "h" | "hour" | "hours" => 3600,
        "d" | "day" | "days" => 86_400,
        _ => return None,
    };
    Some(Lookback::Time(Duration::from_secs(count.parse::<u64>().ok()?.checked_mul(seconds)?)))
}

pub fn validation(args: &Args, defaults: &Defaults) -> Result<Option<Validation>> {
    let class = |name: &str| name.trim().rsplit("sqoop.validation.").next().unwrap_or_default().to_lowercase();
    let threshold = |text: &str| match text.trim().strip_suffix('%') {
        _ if class(text) == "absolutevalidationthreshold" => Some(Threshold::Exact),
        Some(percent) => {
            percent.trim().parse().ok().filter(|percent| (0.0..=100.0).contains(percent)).map(Threshold::Percent)
        }
        None => text.trim().parse().ok().map(Threshold::Rows),
    };
    let only_logs = |text: &str| match class(text).trim_end_matches("onfailurehandler") {
        "abort" => Some(false),
        "log" => Some(true),
        _ => None,
    };
    let no_java = |choices: &str| format!("{choices}; other Java classes cannot run here");
    args.parsed("validator", &no_java("Sqoop's RowCountValidator"), |text| {
        (class(text) == "rowcountvalidator").then_some(())
    })?;
    let mut validation = Validation::default();
    validation.threshold = args
        .parsed("validation-threshold", &no_java("a number of rows, or a percentage"), threshold)?
        .unwrap_or_default();
    validation.only_log =
        args.parsed("validation-failurehandler", &no_java("abort or log"), only_logs)?.unwrap_or(false);
    validation.whole_table = defaults.validates_whole_table;
    if !args.has("validate") {
        for flag in
            ["validator", "validation-threshold", "validation-failurehandler"].into_iter().filter(|flag| args.has(flag))
        {
            defaults.without_effect(format!("--{flag} has no effect without --validate"), "add --validate")?;
        }
        return Ok(None);
    }
    match ["where", "query", "incremental"].into_iter().find(|flag| defaults.strict_queries && args.has(flag)) {
        Some(flag) => {
            Err(Error::new(format!("--validate does not go with --{flag}"), "run the same command as `sqarrow`"))
        }
        None => Ok(Some(validation)),
    }
}

pub fn merge(args: &Args, defaults: &Defaults) -> Result<Merge> {
    args.required("merge-key")?;
    let mut job = Merge::new(args.list("merge-key"));
    job.columns = args.list("columns");
    text::check_effects(args, defaults)?;
    job.text = text::layout(args, if args.has("as-csv") { TextLayout::csv() } else { TextLayout::default() })?;
    job.jar = args.get("jar-file").map(Into::into);
    job.class_name = args.string("class-name");
    job.time_zone = super::time_zone(args, defaults);
    job.codec = super::import::named_codec(args)?;
    job.replace = args.has("delete-target-dir");
    job.allowed_losses = super::allowed_losses(args, defaults.merge_losses)?;
    if let Some(other) = job.allowed_losses.iter().find(|kind| **kind != LossKind::RepeatedKey) {
        let cause = format!("--allow-loss cannot be `{}`", other.name());
        return Err(Error::new(cause, "a merge has only the kind repeated_key"));
    }
    job.as_one_file = defaults.merges_to_one_file;
    job.memory_limit = args.parsed("memory-limit", A_SIZE, size)?.unwrap_or(job.memory_limit);
    Ok(job)
}
