//! The one place that decides whether a loss fails the run or is counted.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use arrow::array::{Array, RecordBatch};
use sqarrow_formats::text::spell::Spelling;
use sqarrow_formats::{Loss, LossKind, Losses};

use crate::{Error, OnUnrepresentable, Result, Warning};

/// The losses of one kind in one column.
pub type Count = ((String, LossKind), u64);

pub struct Tally {
    on_unrepresentable: OnUnrepresentable,
    strict: bool,
    /// The names of the source's primary key.
    key: Vec<String>,
    counts: Mutex<BTreeMap<(String, LossKind), u64>>,
}

/// The name in reports, what happened to the values, and how to avoid it.
fn explain(kind: LossKind, column: &str) -> (&'static str, &'static str, String) {
    let as_text = format!("--map-column-java {column}=String");
    match kind {
        LossKind::Unrepresentable => {
            ("unrepresentable", "could not be held, and became NULL", format!("{as_text} keeps them"))
        }
        LossKind::ZeroDate => ("zero_date", "were zero dates, and were replaced", format!("{as_text} keeps them")),
        LossKind::DelimiterInValue => (
            "delimiter_in_value",
            "hold a delimiter or quote that nothing protects, so a reader will cut them",
            "add --escaped-by '\\\\' with --optionally-enclosed-by '\"', or use --as-csv or --as-parquetfile"
                .to_owned(),
        ),
        LossKind::NullMarkerInValue => (
            "null_marker_in_value",
            "are spelled as NULL is, so they will read back as NULL",
            "choose another marker with --null-string '\\\\N' and --null-non-string '\\\\N'".to_owned(),
        ),
        LossKind::TimeCutToMillis => {
            ("time_cut_to_millis", "were cut to milliseconds", format!("use --types native, or {as_text}"))
        }
        LossKind::ClockChange => (
            "clock_change",
            "fall in an hour that the time zone skips or repeats, so they may read back an hour off",
            "use --time-zone UTC".to_owned(),
        ),
        LossKind::HiveDelimitersChanged => (
            "hive_delimiters_changed",
            "had line breaks or \\001 dropped or replaced, as was asked",
            "--as-parquetfile keeps them".to_owned(),
        ),
        LossKind::RoundedToColumn => (
            "rounded_to_column",
            "were rounded to the type that the table has",
            "give the table's column a type that holds them".to_owned(),
        ),
        LossKind::JulianInHive => (
            "julian_in_hive",
            "are before 1582-10-15, so Hive will show them some days off, though Spark will not",
            format!("use a text or Avro table, or {as_text}"),
        ),
        LossKind::SeparatorInKey => (
            "separator_in_key",
            "hold `_`, which also joins the parts of the row key, so two rows may get the same key",
            "replace it in a --transform".to_owned(),
        ),
        LossKind::KeyOnlyRow => (
            "key_only_row",
            "are the keys of rows that have no other value, which HBase cannot hold",
            "-D sqoop.hbase.add.row.key=true keeps them".to_owned(),
        ),
        LossKind::RoundedToFloat => (
            "rounded_to_float",
            "were rounded to a float, as was asked",
            "without --map-column-java they are exact".to_owned(),
        ),
    }
}

impl Tally {
    pub fn new(on_unrepresentable: OnUnrepresentable, strict: bool, key: Vec<String>) -> Self {
        Self { on_unrepresentable, strict, key, counts: Mutex::default() }
    }

    /// `batch` holds the rows as they were before the losses.
    pub fn settle(&self, losses: Losses, batch: &RecordBatch) -> Result<()> {
        if let Some(fatal) = losses.0.iter().filter(|loss| self.is_fatal(loss.kind)).min_by_key(|loss| loss.first_row) {
            return Err(self.failure(fatal, batch));
        }
        for loss in losses.0 {
            let column = batch.schema_ref().field(loss.column).name().clone();
            *self.counts.lock().unwrap_or_else(PoisonError::into_inner).entry((column, loss.kind)).or_default() +=
                loss.count;
        }
        Ok(())
    }

    /// The same rules, with nothing counted.
    pub fn afresh(&self) -> Self {
        Self::new(self.on_unrepresentable, self.strict, self.key.clone())
    }

    pub fn counts(&self) -> Vec<Count> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).clone().into_iter().collect()
    }

    pub fn add(&self, counts: &[Count]) {
        let mut all = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.iter().for_each(|(what, count)| *all.entry(what.clone()).or_default() += count);
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let warning = |((column, kind), &count): (&(String, LossKind), &u64)| {
            let (kind, what, remedy) = explain(*kind, column);
            let message = format!("column `{column}`: {count} value(s) {what}; {remedy}");
            Warning { kind, column: column.clone(), count, message }
        };
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).iter().map(warning).collect()
    }

    fn is_fatal(&self, kind: LossKind) -> bool {
        match (kind, self.on_unrepresentable) {
            (LossKind::Unrepresentable, policy) => policy != OnUnrepresentable::Null,
            (LossKind::ZeroDate, OnUnrepresentable::NullForZeroDates) => self.strict,
            (LossKind::ZeroDate, policy) => policy == OnUnrepresentable::Fail,
            (LossKind::HiveDelimitersChanged | LossKind::RoundedToFloat, _) => false,
            _ => self.strict,
        }
    }

    fn failure(&self, loss: &Loss, batch: &RecordBatch) -> Error {
        let column = batch.schema_ref().field(loss.column).name();
        let place = format!("column `{column}`{}", self.name_row(batch, loss));
        match &loss.detail {
            Some(detail) => Error::data(
                format!("{place}: {detail}"),
                format!(
                    "keep such values as text with --map-column-java {column}=String, or make them NULL, and count \
                     them, with --on-unrepresentable null"
                ),
            ),
            None => {
                let (_, what, remedy) = explain(loss.kind, column);
                Error::data(format!("{place}: --strict allows no loss, and values such as this one {what}"), remedy)
            }
        }
    }

    /// By its key if that is read, and otherwise by its first other values.
    fn name_row(&self, batch: &RecordBatch, loss: &Loss) -> String {
        let schema = batch.schema_ref();
        let key: Option<Vec<_>> = self.key.iter().map(|name| schema.index_of(name).ok()).collect();
        let others = || (0..batch.num_columns()).filter(|&column| column != loss.column).take(3).collect();
        let is_usable = |key: &Vec<usize>| key.iter().any(|&column| batch.column(column).is_valid(loss.first_row));
        let term =
            |column: usize| format!("{} = {}", schema.field(column).name(), show(batch.column(column), loss.first_row));
        let terms: Vec<_> = key.filter(is_usable).unwrap_or_else(others).into_iter().map(term).collect();
        if terms.is_empty() { String::new() } else { format!(", in the row where {}", terms.join(" and ")) }
    }
}

/// A value for a message.
pub fn show(array: &dyn Array, row: usize) -> String {
    match Spelling::plain().strings(&array.slice(row, 1)) {
        Ok(text) if text.is_valid(0) => shorten(text.value(0)),
        Ok(_) => "NULL".to_owned(),
        Err(_) => "...".to_owned(),
    }
}

/// On one line, and of a length that a message can bear.
pub fn shorten(text: &str) -> String {
    const SHOWN: usize = 80;
    let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(SHOWN).map(visible).collect();
    if text.chars().nth(SHOWN).is_some() { start + "..." } else { start }
}
