//! Text as batches with a schema: the manifest's, the one that is offered, or else strings.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use sqarrow_formats::column::is_string;
use sqarrow_formats::text::csv::types::ColumnType;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::{Records, shorten};
use sqarrow_formats::{ReadAt, marks, names, type_names};

use super::{Listed, Reading, TextFile, csv, text};
use crate::state::manifest::manifest_field;
use crate::values::losses::or_allow;
use crate::values::{batch_of, text_casts, text_order};
use crate::{Error, LossKind, Result, TextLayout};

/// A record that does not fit the schema: its place in its run, the column and the value if known, and the reason.
pub type Unreadable = (usize, Option<(String, String)>, String);

/// Takes the records of a run that are left out, or fails.
pub type SetAside = Arc<dyn Fn(&Listed, &TextFile, Records, Vec<Unreadable>) -> Result<()> + Send + Sync>;

pub struct TypedText {
    file: TextFile,
    pub schema: SchemaRef,
    allowed_losses: Option<Vec<LossKind>>,
    /// The columns whose types were inferred, by their positions.
    inferred: HashMap<usize, ColumnType>,
}

impl TypedText {
    pub fn open(listed: &Listed, bytes: Arc<dyn ReadAt>, reading: &Reading) -> Result<Self> {
        let (zone, offered) = (reading.sqoop_zone.clone().unwrap_or(TimeZone::UTC), &reading.offered);
        let (input, watch) = (reading.text.clone().unwrap_or_default(), reading.csv.as_ref().map(csv::Watch::new));
        let file = TextFile::open_watched(listed, bytes, &input, &zone, reading.text.is_none(), watch)?;
        // A lookup has no flags to say that its point starts a fraction.
        let separator = file.options.layout.field_terminator;
        let may_group = file.options.layout.csv && (separator == ';' || (reading.text.is_none() && separator != ','));
        let decimal_mark = input.given_marks().decimal_mark().or(may_group.then_some(','));
        let string = |(index, name): (usize, String)| {
            let marker = file.options.layout.null_string.as_bytes();
            let sample = file
                .peek()
                .into_iter()
                .flat_map(|(run, _)| run.records.iter().filter_map(move |record| run.field(record, index)));
            let field = text_order::of_untyped(name, sample.map(|(bytes, _)| bytes).filter(|&bytes| bytes != marker));
            text_casts::marked(field, decimal_mark)
        };
        let mut fields: Vec<_> = match (&file.options.manifest, &file.header, file.peek()) {
            (Some(manifest), ..) => manifest.columns.iter().map(manifest_field).collect(),
            (_, Some((header, _)), _) => {
                names::distinct(header.iter().map(String::as_str), str::to_owned, str::to_owned)
                    .into_iter()
                    .enumerate()
                    .map(string)
                    .zip(file.column_names())
                    .map(|(field, column)| text::named_for(field, column))
                    .collect()
            }
            (.., Some((_, record))) if record.field_count() == offered.len() => offered.to_vec(),
            (.., first) => (1..=first.map_or(0, |(_, record)| record.field_count()))
                .map(|n| string((n - 1, format!("c{n}"))))
                .collect(),
        };
        // A transform may use the index that pandas writes in front. One that only passes it on needs no column for it.
        let are_numbers = |header_line| {
            file.peek()
                .is_some_and(|(run, _)| run.records.iter().all(|it| csv::data_in(run, it, 0, header_line).is_none()))
        };
        if let Some(first) = fields.first_mut().filter(|first| first.name().is_empty() && file.watch.is_some())
            && are_numbers(None)
        {
            let counts_rows = are_numbers(Some(file.header_line));
            first.metadata_mut().insert(marks::ROW_NUMBERS, if counts_rows { "true" } else { marks::PERHAPS });
        }
        let mut inferred = HashMap::new();
        for (index, field) in fields.iter_mut().enumerate() {
            if let Some(found) = reading.text_types.get(field.name())
                && field.metadata_mut().remove(text_order::MARKER).is_some()
            {
                field.set_data_type(found.data_type.clone());
                inferred.insert(index, found.clone());
            }
        }
        Ok(Self {
            file,
            schema: Arc::new(Schema::new(fields)),
            allowed_losses: reading.allowed_losses.clone(),
            inferred,
        })
    }

    pub fn layout(&self) -> &TextLayout {
        &self.file.options.layout
    }

    /// Without `set_aside`, the first unreadable record is an error.
    pub fn next_batch(&mut self, listed: &Listed, set_aside: Option<&SetAside>) -> Result<Option<RecordBatch>> {
        let Some(run) = self.file.next_run()? else { return Ok(None) };
        let (expected, mut faults) = (self.schema.fields().len(), BTreeMap::new());
        for (index, record) in run.records.iter().enumerate() {
            let found = text::used_fields(&run, record, expected, &self.file.options.layout);
            let miscount =
                || (found != expected).then(|| format!("there are {found} fields, and {expected} are expected"));
            faults.extend(
                record
                    .problem
                    .map(|problem| problem.to_string())
                    .or_else(miscount)
                    .map(|reason| (index, (index, None, reason))),
            );
        }
        let columns =
            self.schema.fields().iter().enumerate().map(|(index, field)| self.column(&run, index, field, &mut faults));
        let batch = batch_of(&self.schema, columns.collect::<Result<_>>()?, run.records.len())?;
        let Some((_, first)) = faults.first_key_value() else { return Ok(Some(batch)) };
        let set_aside = set_aside.ok_or_else(|| self.error(&run, first))?;
        let readable: BooleanArray = (0..batch.num_rows()).map(|row| Some(!faults.contains_key(&row))).collect();
        set_aside(listed, &self.file, run, faults.into_values().collect())?;
        Ok(Some(arrow::compute::filter_record_batch(&batch, &readable)?))
    }

    fn column(
        &self,
        run: &Records,
        index: usize,
        field: &Field,
        found: &mut BTreeMap<usize, Unreadable>,
    ) -> Result<ArrayRef> {
        let options = &self.file.options;
        let (mut texts, invalid) =
            text::column(run, index, &options.nulls(is_string(field), field.data_type() == &DataType::Binary));
        let mut faults = Vec::new();
        // A query would take the numbers that stand for NaN and the infinities as they are.
        let mut parsing = Parsing { non_finite: false, ..options.parsing.clone() };
        if let Some(inferred) = self.inferred.get(&index) {
            (texts, parsing.decimal_separator) = (inferred.normalise(texts), '.');
        }
        let values = parsing.column(&texts, field.data_type(), &mut faults)?;
        let not_text = invalid.into_iter().map(|row| (row, "is not UTF-8, or whichever encoding was named".to_owned()));
        let not_valid =
            faults.into_iter().map(|(row, _)| (row, format!("is not a valid {}", type_names::name(field.data_type()))));
        let allowed = self.allowed_losses.as_ref().filter(|_| is_string(field) && !options.is_certain);
        let doubtful = allowed.into_iter().flat_map(|allowed| {
            texts.iter().enumerate().filter_map(move |(row, value)| {
                let (kind, reason, remedy) =
                    text::doubt(value?, options).filter(|(kind, ..)| !allowed.contains(kind))?;
                Some((row, format!("{reason}; in an export, {}", or_allow(remedy, kind))))
            })
        });
        for (row, reason) in not_text.chain(not_valid).chain(doubtful) {
            let value = String::from_utf8_lossy(run.field(&run.records[row], index).unwrap_or_default().0).into_owned();
            found.entry(row).or_insert((row, Some((field.name().clone(), value)), reason));
        }
        Ok(values)
    }

    fn error(&self, run: &Records, (index, field, reason): &Unreadable) -> Error {
        let record = &run.records[*index];
        let Some((column, value)) = field else {
            let remedy = match self.file.options.manifest {
                Some(_) => {
                    "a value may hold a delimiter: import the table again with [[escaped-by]], or as CSV or Parquet"
                }
                None => "check the separator, and put quotes around values that hold it",
            };
            return Error::at_line(record.line, format!("{reason}: {}", text::show(run, record)), remedy);
        };
        let is_text = std::str::from_utf8(run.source(record)).is_ok();
        let remedy = if is_text {
            "correct the value"
        } else {
            "name the file's encoding with [[input-encoding]], or save it as UTF-8"
        };
        Error::at_line(record.line, format!("column `{column}`: \"{}\" {reason}", shorten(value)), remedy)
            .of_column(column)
    }
}
