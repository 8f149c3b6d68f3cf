//! From a run of records to rows that are ready to send, and the records that cannot be.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::db::write::TargetColumn;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::spell::Spelling;
use sqarrow_formats::text::{Record, Records};

use super::advice;
use super::ledger::Ledger;
use super::mapping::{Mapping, Slot};
use super::rows::{Bad, Original, Place, Rows, Run};
use crate::dataset::{Spelled, from_millis, partition_column, text};
use crate::tally::or_allow;
use crate::values::fit::{Misfit, Misfits, fit, is_number};
use crate::{LossKind, Result};

/// All that is the same for the runs of one input.
pub struct Converter {
    pub mapping: Mapping,
    /// Those that the mapping fills, in its order.
    pub columns: Vec<TargetColumn>,
    /// The input's own, where it has any.
    pub fields: Vec<Field>,
    pub partitions: Vec<(Field, Option<String>)>,
    pub parsing: Parsing,
    pub allowed: Vec<LossKind>,
    pub ledger: Arc<Ledger>,
}

/// The first fault of each bad record.
struct Faults {
    run: Arc<Run>,
    found: BTreeMap<usize, Bad>,
}

impl Faults {
    fn add(&mut self, index: usize, field: Option<(String, String)>, (reason, help): (String, String)) {
        self.found.entry(index).or_insert_with(|| Bad {
            place: Place { run: self.run.clone(), index },
            field,
            reason,
            help,
        });
    }
}

impl Converter {
    pub fn convert(&self, run: Run) -> Result<(Rows, Vec<Bad>)> {
        let run = Arc::new(run);
        let mut faults = Faults { run: run.clone(), found: BTreeMap::new() };
        let text = match (&run.original, &run.input.text) {
            (Original::Text(records), Some((spelled, _))) => Some((records, spelled)),
            _ => None,
        };
        if let Some((records, spelled)) = text {
            records
                .records
                .iter()
                .enumerate()
                .for_each(|(index, record)| self.check_record(records, record, index, spelled, &mut faults));
        }
        let mut arrays = Vec::new();
        for (&(_, slot), column) in self.mapping.columns.iter().zip(&self.columns) {
            let mut misfits = Misfits::new();
            let values = match (slot, &run.original, text) {
                (Slot::Partition(index), ..) => {
                    let (field, value) = &self.partitions[index];
                    partition_column(field, value.as_deref(), run.original.len())?
                }
                (Slot::Field(index), _, Some((records, spelled))) => {
                    self.text_column(records, index, column, spelled, &mut misfits, &mut faults)
                }
                (Slot::Field(index), Original::Typed(batch), _) => self.typed_column(batch, index, column)?,
                _ => return Err(crate::Error::internal("text has no settings")),
            };
            let sent =
                fit(&values, column, &self.parsing, text.is_some() && matches!(slot, Slot::Field(_)), &mut misfits)?;
            self.settle(misfits, &values, slot, column, &mut faults);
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

    fn check_record(&self, records: &Records, record: &Record, index: usize, spelled: &Spelled, faults: &mut Faults) {
        let expected = self.mapping.field_count;
        let found = text::used_fields(records, record, expected, &spelled.layout);
        if let Some(problem) = record.problem {
            return faults.add(index, None, advice::on_quoting(problem));
        }
        if found == expected {
            return;
        }
        let separator = text::other_separator(records.source(record), spelled.layout.field_terminator);
        let is_other_layout = separator.is_some_and(|(_, count)| count + 1 >= expected && found < expected);
        let loss = match found > expected {
            true => self.mapping.takes_more.then_some(LossKind::IgnoredFields),
            false => (!spelled.layout.csv && !is_other_layout).then_some(LossKind::ShortRow),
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
    fn check_strings(&self, texts: &StringArray, column: &TargetColumn, spelled: &Spelled, faults: &mut Faults) {
        for (row, text) in texts.iter().enumerate().filter_map(|(row, text)| Some((row, text?))) {
            let Some((kind, reason, remedy)) = text::doubt(text, spelled) else { continue };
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
                        or_allow("replace it in a --transform", kind),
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
        spelled: &Spelled,
        misfits: &mut Misfits,
        faults: &mut Faults,
    ) -> ArrayRef {
        // NULL is spelled by the kind of column that the text was written from, where that is known.
        let is_string = self
            .fields
            .get(index)
            .filter(|_| spelled.manifest.is_some())
            .map_or_else(|| column.data_type == DataType::Utf8 && !is_number(column), crate::values::form::is_string);
        let mut nulls = spelled.nulls(is_string, column.data_type == DataType::Binary);
        nulls.empty_is_value &=
            matches!(column.data_type, DataType::Utf8 | DataType::Binary) && !column.limits.no_empty;
        let (texts, invalid) = text::column(records, index, &nulls);
        misfits.extend(invalid.into_iter().map(|row| (row, Misfit::NotText)));
        if is_string && !spelled.is_certain {
            self.check_strings(&texts, column, spelled, faults);
        }
        Arc::new(texts)
    }

    fn typed_column(&self, batch: &RecordBatch, index: usize, column: &TargetColumn) -> Result<ArrayRef> {
        let values = batch.column(index);
        // Sqoop's own Parquet has milliseconds, with nothing to say so.
        let is_undescribed = !self.fields[index].metadata().contains_key(metadata::JDBC_TYPE);
        match values.data_type() == &DataType::Int64 && column.data_type.is_temporal() && is_undescribed {
            true => from_millis(values, &column.data_type, &self.parsing.zone),
            false => Ok(values.clone()),
        }
    }

    fn settle(&self, mut misfits: Misfits, values: &ArrayRef, slot: Slot, column: &TargetColumn, faults: &mut Faults) {
        misfits.dedup();
        for (row, misfit) in misfits {
            if misfit == Misfit::TooPrecise && self.allowed.contains(&LossKind::Rounded) {
                self.ledger.count(LossKind::Rounded, &column.name, 1);
                continue;
            }
            let value = match (&faults.run.original, slot) {
                (Original::Text(records), Slot::Field(index)) => {
                    String::from_utf8_lossy(records.field(&records.records[row], index).unwrap_or_default().0)
                        .into_owned()
                }
                _ if values.is_null(row) => "NULL".to_owned(),
                _ => match values.as_string_opt::<i32>() {
                    Some(strings) => strings.value(row).to_owned(),
                    None => Spelling::plain()
                        .strings(&values.slice(row, 1))
                        .map(|text| text.value(0).to_owned())
                        .unwrap_or_default(),
                },
            };
            let is_first_line = faults.run.input.text.as_ref().is_some_and(|(_, header)| header.is_none())
                && faults.run.start + row as u64 == 0;
            let advice = advice::on_value(misfit, &value, column, is_first_line);
            faults.add(row, Some((column.name.clone(), value)), advice);
        }
    }
}
