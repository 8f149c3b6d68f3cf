//! Text as batches with a schema: the manifest's, the one that is offered, or else strings.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use sqarrow_formats::text::{Record, Records};

use super::{TextFile, manifest_field, text};
use crate::tally::shorten;
use crate::values::{batch_of, form, names, type_names};
use crate::{Error, Result};

pub struct TypedText {
    file: TextFile,
    pub schema: SchemaRef,
}

impl TypedText {
    /// `offered` are the columns to assume where the file names none, if their number is right.
    pub fn new(file: TextFile, offered: &[Field]) -> Self {
        let string = |name: String| Field::new(name, DataType::Utf8, true);
        let fields: Vec<_> = match (&file.spelled.manifest, &file.header, file.peek()) {
            (Some(manifest), ..) => manifest.columns.iter().map(manifest_field).collect(),
            (_, Some((header, _)), _) => {
                names::distinct(header.iter().map(String::as_str), str::to_owned, str::to_owned)
                    .into_iter()
                    .map(string)
                    .collect()
            }
            (.., Some((_, record))) if record.field_count() == offered.len() => offered.to_vec(),
            (.., first) => {
                (1..=first.map_or(0, |(_, record)| record.field_count())).map(|n| string(format!("c{n}"))).collect()
            }
        };
        Self { file, schema: Arc::new(Schema::new(fields)) }
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(run) = self.file.next_run()? else { return Ok(None) };
        run.records.iter().try_for_each(|record| self.check(&run, record))?;
        let columns = self.schema.fields().iter().enumerate().map(|(index, field)| self.column(&run, index, field));
        batch_of(&self.schema, columns.collect::<Result<_>>()?, run.records.len()).map(Some)
    }

    fn check(&self, run: &Records, record: &Record) -> Result<()> {
        let (expected, found) = (
            self.schema.fields().len(),
            text::used_fields(run, record, self.schema.fields().len(), &self.file.spelled.layout),
        );
        let fault = match record.problem {
            Some(problem) => problem.to_string(),
            None if found == expected => return Ok(()),
            None => format!("there are {found} fields, and {expected} are expected"),
        };
        let remedy = match self.file.spelled.manifest {
            Some(_) => "a value may hold a delimiter: import the table again with --escaped-by, or as CSV or Parquet",
            None => "check the separator, and put quotes around values that hold it",
        };
        Err(Error::new(format!("line {}: {fault}: {}", record.line, text::show(run, record)), remedy))
    }

    fn column(&self, run: &Records, index: usize, field: &Field) -> Result<ArrayRef> {
        let spelled = &self.file.spelled;
        let (texts, invalid) =
            text::column(run, index, &spelled.nulls(form::is_string(field), field.data_type() == &DataType::Binary));
        let place = |row: usize| format!("line {}: column `{}`", run.records[row].line, field.name());
        if let Some(&row) = invalid.first() {
            return Err(text::not_utf8(format!("{} is not in the expected encoding", place(row))));
        }
        let mut faults = Vec::new();
        let values = spelled.parsing.column(&texts, field.data_type(), &mut faults)?;
        let Some(&(row, _)) = faults.first() else { return Ok(values) };
        let (value, expected) = (shorten(texts.value(row)), type_names::name(field.data_type()));
        Err(Error::new(format!("{}: \"{value}\" is not a valid {expected}", place(row)), "correct the value"))
    }
}
