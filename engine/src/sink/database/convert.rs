//! From a run of records to rows that are ready to send, and the records that cannot be.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::fit::{
    Findings, Fitter, ValueError, ValueErrors, is_number, text_of, with_longitude_first,
};
use sqarrow_connectors::db::write::TargetColumn;
use sqarrow_formats::column::is_string;
use sqarrow_formats::scalar;
use sqarrow_formats::text::notation::Date;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::{Record, Records};

use super::advice;
use super::ledger::Ledger;
use super::mapping::{Mapping, Slot};
use super::rows::{BadRecord, Place, RecordRun, Rows};
use crate::files::read::csv::Inference;
use crate::files::read::records::Original;
use crate::files::read::{TextOptions, partition_column, text};
use crate::values::losses::or_allow;
use crate::{EpochUnits, LossKind, Result};

/// All that is the same for the runs of one input.
pub struct Converter {
    pub mapping: Mapping,
    /// Those that the mapping fills, in its order.
    pub columns: Vec<TargetColumn>,
    /// The input's own, where it has any.
    pub fields: Vec<Field>,
    pub partitions: Vec<(Field, Option<String>)>,
    pub parsing: Parsing,
    /// For CSV, whose values may be in another notation than `parsing` reads.
    pub inference: Option<Arc<Inference>>,
    pub epoch_units: EpochUnits,
    pub assume_sqoop_millis: bool,
    /// Whether nothing names the zone of times with no offset, so that it is UTC.
    pub assumes_utc: bool,
    /// Whether the rows come from a transform.
    pub is_result: bool,
    pub allowed: Vec<LossKind>,
    pub ledger: Arc<Ledger>,
}

/// The first fault of each bad record.
struct Faults {
    run: Arc<RecordRun>,
    found: BTreeMap<usize, BadRecord>,
}

impl Faults {
    fn add(&mut self, index: usize, field: Option<(String, String)>, (reason, help): (String, String)) {
        self.found.entry(index).or_insert_with(|| BadRecord {
            place: Place { run: self.run.clone(), index },
            field,
            reason,
            help,
        });
    }
}

impl Converter {
    pub fn convert(&self, run: RecordRun) -> Result<(Rows, Vec<BadRecord>)> {
        let run = Arc::new(run);
        let mut faults = Faults { run: run.clone(), found: BTreeMap::new() };
        let text = match (&run.original, &run.input.text) {
            (Original::Text(records), Some((options, _))) => Some((records, options)),
            _ => None,
        };
        if let Some((records, options)) = text {
            records
                .records
                .iter()
                .enumerate()
                .for_each(|(index, record)| self.check_record(records, record, index, options, &mut faults));
        }
        let mut arrays = Vec::new();
        let fitter = Fitter {
            parsing: &self.parsing,
            epoch_units: &self.epoch_units,
            assume_sqoop_millis: self.assume_sqoop_millis,
        };
        for (&(_, slot), column) in self.mapping.columns.iter().zip(&self.columns) {
            let mut found = Findings::default();
            let (sent, values) = match (slot, &run.original, text) {
                (Slot::Partition(index), ..) => {
                    let (field, value) = &self.partitions[index];
                    let values = partition_column(field, value.as_deref(), run.original.len())?;
                    (fitter.typed(&values, field, column, &mut found)?, values)
                }
                (Slot::Field(index), _, Some((records, options))) => {
                    let values = self.text_column(records, index, column, options, &mut found.errors, &mut faults);
                    (
                        fitter.text(
                            &self.in_plain_notation(&values, column)?,
                            self.fields.get(index),
                            column,
                            &mut found,
                        )?,
                        values,
                    )
                }
                (Slot::Field(index), Original::Typed(batch), _) => {
                    let values = batch.column(index).clone();
                    let (plain, field) = (self.in_plain_notation(&values, column)?, &self.fields[index]);
                    // A transform has only passed on the text of a file's bytes.
                    let is_text = column.data_type == DataType::Binary
                        && self.inference.as_ref().is_some_and(|inference| inference.covers(&column.name))
                        && plain.data_type() == &DataType::Utf8
                        && self.is_result;
                    match is_text {
                        true => (fitter.text(&plain, Some(field), column, &mut found)?, values),
                        false => (fitter.typed(&plain, field, column, &mut found)?, values),
                    }
                }
                _ => return Err(crate::Error::internal("text has no settings")),
            };
            let field = if let Slot::Field(index) = slot { self.fields.get(index) } else { None };
            let sent = with_longitude_first(sent, field, column);
            self.announce_zone(&values, column);
            self.report_errors(found, &values, slot, column, &mut faults);
            if column.limits.empty_is_null {
                self.check_empty(&sent, column, &mut faults);
            }
            arrays.push((column.name.clone(), sent, true));
        }

        let mut batch = RecordBatch::try_from_iter_with_nullable(arrays)?;
        let is_good = |index: &usize| !faults.found.contains_key(index);
        if !faults.found.is_empty() {
            let good: BooleanArray = (0..batch.num_rows()).map(|index| Some(is_good(&index))).collect();
            batch = arrow::compute::filter_record_batch(&batch, &good)?;
        }
        let places: Vec<_> =
            (0..run.original.len()).filter(is_good).map(|index| Place { run: run.clone(), index }).collect();
        // The records take about as much again as their values do.
        let bytes = 2 * batch.get_array_memory_size() + 16 * places.len();
        Ok((Rows { batch, places, bytes }, faults.found.into_values().collect()))
    }

    fn in_plain_notation(&self, values: &ArrayRef, column: &TargetColumn) -> Result<ArrayRef> {
        let Some((inference, texts)) = self.inference.as_ref().zip(values.as_string_opt()) else {
            return Ok(values.clone());
        };
        Ok(inference.rewrite(&column.name, texts)?.map_or_else(|| values.clone(), |texts| Arc::new(texts)))
    }

    /// Says so if UTC is assumed to make instants of wall-clock times, or the reverse. Of text, the first value tells.
    fn announce_zone(&self, values: &ArrayRef, column: &TargetColumn) {
        let (DataType::Timestamp(_, to), true) = (&column.data_type, self.assumes_utc) else { return };
        let has_offset = match values.data_type() {
            DataType::Timestamp(_, zone) => Some(zone.is_some()),
            DataType::Date32 => Some(false),
            _ => values.as_string_opt::<i32>().and_then(|texts| texts.iter().flatten().next()).and_then(|text| {
                self.parsing
                    .has_offset(text.trim())
                    .or_else(|| Date::split(text).map(|date| date.clock.contains(['+', 'Z', 'U'])))
            }),
        };
        let what = match (has_offset, to) {
            (Some(false), Some(_)) => "times with no offset are taken to be in UTC",
            (Some(true), None) => "instants are stored as the time that they are in UTC",
            _ => return,
        };
        self.ledger.announce(format!("Column `{}`: {what}. [[time-zone]] names another zone.", column.name));
    }

    fn check_record(
        &self,
        records: &Records,
        record: &Record,
        index: usize,
        options: &TextOptions,
        faults: &mut Faults,
    ) {
        let expected = self.mapping.field_count;
        let found = text::used_fields(records, record, expected, &options.layout);
        if let Some(problem) = record.problem {
            return faults.add(index, None, advice::on_quoting(problem, records.source(record)));
        }
        if found == expected {
            return;
        }
        let separator = text::other_separator(records.source(record), options.layout.field_terminator);
        let is_other_layout = separator.is_some_and(|(_, count)| count + 1 >= expected && found < expected);
        let loss = match found > expected {
            true => self.mapping.takes_more.then_some(LossKind::IgnoredFields),
            false => (!options.layout.csv && !is_other_layout).then_some(LossKind::ShortRow),
        };
        match loss {
            Some(kind) if self.allowed.contains(&kind) => self.ledger.count(kind, "", 1),
            _ => {
                let (reason, help) =
                    advice::on_field_count(found, expected, separator, faults.run.start + index as u64 == 0);
                let help = loss
                    .filter(|kind| *kind == LossKind::IgnoredFields)
                    .map_or(help.clone(), |kind| or_allow(&help, kind));
                faults.add(index, None, (reason, help));
            }
        }
    }

    /// Finds the strings that most likely stand for something else, in text that nothing describes.
    fn check_strings(&self, texts: &StringArray, column: &TargetColumn, options: &TextOptions, faults: &mut Faults) {
        for (row, text) in texts.iter().enumerate().filter_map(|(row, text)| Some((row, text?))) {
            let Some((kind, reason, remedy)) = text::doubt(text, options) else { continue };
            match self.allowed.contains(&kind) {
                true => self.ledger.count(kind, &column.name, 1),
                false => faults.add(
                    row,
                    Some((column.name.clone(), text.to_owned())),
                    (reason.to_owned(), or_allow(remedy, kind)),
                ),
            }
        }
    }

    fn check_empty(&self, sent: &ArrayRef, column: &TargetColumn, faults: &mut Faults) {
        let kind = LossKind::EmptyAsNull;
        let (texts, bytes) = (sent.as_string_opt::<i32>(), sent.as_binary_opt::<i32>());
        let is_empty = |row| {
            texts.is_some_and(|texts| texts.value(row).is_empty())
                || bytes.is_some_and(|bytes| bytes.value(row).is_empty())
        };
        for row in (0..sent.len()).filter(|&row| sent.is_valid(row) && is_empty(row)) {
            match self.allowed.contains(&kind) {
                true => self.ledger.count(kind, &column.name, 1),
                false => faults.add(
                    row,
                    Some((column.name.clone(), String::new())),
                    (
                        "is empty, which Oracle would store as NULL".to_owned(),
                        or_allow("replace it in a [[transform]]", kind),
                    ),
                ),
            }
        }
    }

    fn text_column(
        &self,
        records: &Records,
        index: usize,
        column: &TargetColumn,
        options: &TextOptions,
        errors: &mut ValueErrors,
        faults: &mut Faults,
    ) -> ArrayRef {
        // NULL is written by the kind of column that the text was written from, where that is known.
        let is_string = self
            .fields
            .get(index)
            .filter(|_| options.manifest.is_some())
            .map_or_else(|| column.data_type == DataType::Utf8 && !is_number(column), is_string);
        let mut nulls = options.nulls(is_string, column.data_type == DataType::Binary);
        nulls.empty_is_value &=
            matches!(column.data_type, DataType::Utf8 | DataType::Binary) && !column.limits.no_empty;
        let (texts, invalid) = text::column(records, index, &nulls);
        errors.extend(invalid.into_iter().map(|row| (row, ValueError::NotText)));
        if is_string && !options.is_certain {
            self.check_strings(&texts, column, options, faults);
        }
        Arc::new(texts)
    }

    fn report_errors(
        &self,
        found: Findings,
        values: &ArrayRef,
        slot: Slot,
        column: &TargetColumn,
        faults: &mut Faults,
    ) {
        let Findings { mut errors, mismatches } = found;
        for (row, mismatch) in mismatches {
            let value = self.value(&faults.run, values, slot, row);
            faults.add(row, Some((column.name.clone(), value)), mismatch.advice(values.data_type(), column));
        }
        errors.sort_by_key(|&(row, _)| row);
        errors.dedup();
        for (row, error) in errors {
            if error == ValueError::TooPrecise && self.allowed.contains(&LossKind::Rounded) {
                self.ledger.count(LossKind::Rounded, &column.name, 1);
                continue;
            }
            let value = self.value(&faults.run, values, slot, row);
            let is_first_line = faults.run.input.text.as_ref().is_some_and(|(_, header)| header.is_none())
                && faults.run.start + row as u64 == 0;
            let source = advice::Source {
                options: faults.run.input.text.as_ref().map(|(options, _)| options),
                parsing: &self.parsing,
                is_inferred: self.inference.as_ref().is_some_and(|inference| inference.covers(&column.name)),
                is_first_line,
            };
            let advice = match error {
                ValueError::TooPrecise
                    if column.data_type == DataType::Date32
                        && matches!(values.data_type(), DataType::Timestamp(_, Some(_))) =>
                {
                    (
                        "is an instant, and no midnight in the zone of the run".to_owned(),
                        "name its own zone with [[time-zone]], or cast it to a date in a [[transform]]".to_owned(),
                    )
                }
                ValueError::TooPrecise if scalar::has_nanoseconds(values.data_type()) => on_nanoseconds(values, column),
                ValueError::TooPrecise if let Some(alteration) = &column.limits.alteration => {
                    alteration.explain(&column.sql_type)
                }
                ValueError::TooPrecise if column.limits.alters_text.is_some() && column.data_type == DataType::Utf8 => {
                    (
                        format!(
                            "looks like a number, which SQLite would store in {} with other digits",
                            column.sql_type
                        ),
                        "make the column TEXT".to_owned(),
                    )
                }
                _ => advice::on_value(error, &value, column, &source),
            };
            faults.add(row, Some((column.name.clone(), value)), advice);
        }
    }

    /// As its file has it, for a message.
    fn value(&self, run: &RecordRun, values: &ArrayRef, slot: Slot, row: usize) -> String {
        let field = match (&run.original, slot) {
            (Original::Text(records), Slot::Field(index)) => {
                let (bytes, _) = records.field(&records.records[row], index).unwrap_or_default();
                return String::from_utf8_lossy(bytes).into_owned();
            }
            _ if values.is_null(row) => return "NULL".to_owned(),
            (_, Slot::Field(index)) => &self.fields[index],
            (_, Slot::Partition(index)) => &self.partitions[index].0,
        };
        text_of(&values.slice(row, 1), field, true).map(|text| text.value(0).to_owned()).unwrap_or_default()
    }
}

fn on_nanoseconds(values: &ArrayRef, column: &TargetColumn) -> (String, String) {
    let remedy = match values.data_type() {
        DataType::Timestamp(..) => {
            "cut it in a [[transform]], as with date_trunc('microsecond', ...), or keep it as text"
        }
        _ => "keep it in a column of text",
    };
    (format!("has more digits than {} keeps, and would be cut", column.sql_type), or_allow(remedy, LossKind::Rounded))
}
