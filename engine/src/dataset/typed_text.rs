//! Text files read on their own terms, with no table to take types from: those of the manifest, or else strings.

use std::io::Read;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::{self as format, Record, RecordReader, Records};
use sqarrow_formats::{ReadAt, Sequential};

use super::text::{self, Nulls};
use super::{Listed, manifest_field};
use crate::tally::shorten;
use crate::values::{batch_of, form, names, type_names};
use crate::{Error, Result, TextLayout, Zone};

pub struct TypedText {
    reader: RecordReader<Box<dyn Read + Send>>,
    layout: TextLayout,
    parsing: Parsing,
    is_ours: bool,
    /// The records that were read to find the columns, and how many of them are not data.
    first: Option<(Records, usize)>,
    pub schema: SchemaRef,
}

impl TypedText {
    pub fn open(listed: &Listed, input: Arc<dyn ReadAt>) -> Result<Self> {
        let name = listed.location.name().to_lowercase();
        let codec = format::codec_of(&name);
        let manifest = listed.manifest.as_deref().filter(|manifest| manifest.text.is_some());
        let is_csv = name.trim_end_matches(format::suffix(codec)).ends_with(".csv");
        let layout = manifest
            .and_then(|manifest| manifest.text.clone())
            .unwrap_or_else(|| if is_csv { TextLayout::csv() } else { TextLayout::default() });
        let parsing = Parsing {
            zone: manifest.map_or(Zone::Utc, |manifest| Zone::Named(manifest.time_zone.clone())).resolve()?,
            booleans: [layout.false_string.clone(), layout.true_string.clone()],
            ..Parsing::default()
        };
        let bytes = format::decompress(codec, Sequential::new(input, 0)).map_err(sqarrow_formats::Error::from)?;
        let mut reader = RecordReader::new(bytes, &layout, manifest.is_some());
        let run = reader.next_records()?.unwrap_or_default();
        let start =
            run.records.iter().position(|record| manifest.is_some() || !text::is_blank(&run, record, layout.csv));
        let fields: Vec<_> = match (manifest, start.map(|start| &run.records[start])) {
            (Some(manifest), _) => manifest.columns.iter().map(manifest_field).collect(),
            (None, Some(record)) => string_fields(&run, record, &layout)?,
            (None, None) => Vec::new(),
        };
        let skipped = start.map_or(run.records.len(), |start| start + usize::from(layout.csv));
        let schema = Arc::new(Schema::new(fields));
        Ok(Self { reader, layout, parsing, is_ours: manifest.is_some(), first: Some((run, skipped)), schema })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (run, skipped) = match self.first.take() {
            Some(first) => first,
            None => match self.reader.next_records()? {
                Some(run) => (run, 0),
                None => return Ok(None),
            },
        };
        let is_data = |record: &&Record| self.is_ours || !text::is_blank(&run, record, self.layout.csv);
        let records: Vec<_> = run.records.iter().skip(skipped).filter(is_data).collect();
        records.iter().try_for_each(|record| self.check(&run, record))?;
        let columns =
            self.schema.fields().iter().enumerate().map(|(index, field)| self.column(&run, &records, index, field));
        batch_of(&self.schema, columns.collect::<Result<_>>()?, records.len()).map(Some)
    }

    fn check(&self, run: &Records, record: &Record) -> Result<()> {
        let (expected, found) = (self.schema.fields().len(), record.field_count());
        let is_padding = |field| self.layout.csv && run.field(record, field).is_some_and(|(bytes, _)| bytes.is_empty());
        let fault = match record.problem {
            Some(problem) => problem.to_string(),
            None if found >= expected && (expected..found).all(is_padding) => return Ok(()),
            None => format!("there are {found} fields, and {expected} are expected"),
        };
        let remedy = match self.is_ours {
            true => "a value may hold a delimiter: import the table again with --escaped-by, or as CSV or Parquet",
            false => "remove any title above the header, and put quotes around values that hold a comma",
        };
        Err(Error::new(format!("line {}: {fault}: {}", record.line, text::show(run, record)), remedy))
    }

    fn column(&self, run: &Records, records: &[&Record], index: usize, field: &Field) -> Result<ArrayRef> {
        let is_string = form::is_string(field);
        let nulls = Nulls {
            layout: &self.layout,
            is_string,
            empty_is_value: is_string || field.data_type() == &DataType::Binary,
        };
        let (texts, invalid) = text::column(run, records, index, &nulls);
        if let Some(&row) = invalid.first() {
            return Err(text::not_utf8(format!("line {}: column `{}` is not UTF-8", records[row].line, field.name())));
        }
        let mut faults = Vec::new();
        let values = self.parsing.column(&texts, field.data_type(), &mut faults)?;
        let Some(&(row, _)) = faults.first() else { return Ok(values) };
        let (value, expected) = (shorten(texts.value(row)), type_names::name(field.data_type()));
        let cause =
            format!("line {}: column `{}`: \"{value}\" is not a valid {expected}", records[row].line, field.name());
        Err(Error::new(cause, "correct the value"))
    }
}

/// Named by a CSV header, and otherwise `c1`, `c2` and so on.
fn string_fields(run: &Records, first: &Record, layout: &TextLayout) -> Result<Vec<Field>> {
    let names = match layout.csv {
        true => text::header(run, first)?,
        false => (1..=first.field_count()).map(|number| format!("c{number}")).collect(),
    };
    if let Some(separator) = text::other_separator(run.source(first), layout.field_terminator).filter(|_| layout.csv) {
        let cause = format!("line {}: the header's separator seems to be {separator}, and not a comma", first.line);
        return Err(Error::new(cause, "save the file with commas"));
    }
    let names = names::distinct(names.iter().map(String::as_str), str::to_owned, str::to_owned);
    Ok(names.into_iter().map(|name| Field::new(name, DataType::Utf8, true)).collect())
}
