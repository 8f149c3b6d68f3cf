//! Types for files that have none, from all their values, and those that the user asks for.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::names::position;
use sqarrow_formats::mapped::Rules;
use sqarrow_formats::text::csv::types::TypeInference;
use sqarrow_formats::{Losses, marks};

use super::typed_text::{SetAside, TypedText};
use super::{Dataset, Listed, Listing, Opened, Reading, csv, opened, unreadable};
use crate::job::type_mapping;
use crate::runtime::cpu::blocking;
use crate::values::{batch_of, text_order};
use crate::{Error, Format, Result, TextInput, TypeMapping};

impl Dataset {
    /// As [`Dataset::of`], but text that has no manifest is first read through, for types that hold all its values.
    /// `mappings` override any type, and the `stored` columns of the target those that were inferred, where they are of the
    /// same kind or text. A value that would change by that is an error.
    pub async fn typed(
        listing: Listing,
        location: &str,
        mut reading: Reading,
        mappings: &[TypeMapping],
        stored: &[Field],
    ) -> Result<Self> {
        reading.start_csv(&listing);
        let inference = text_types(&listing, &reading).await?;
        let empty = inference.empty_columns();
        reading.text_types = Arc::new(inference.finish());
        let mut dataset = Self::of(listing, location, reading).await?;
        let is_inferred = dataset.listing.manifest.is_none()
            && Format::named(dataset.format).is_some_and(|format| format.capabilities().is_text);
        let as_stored = |field: &FieldRef| {
            let to = stored[position(field.name(), stored.iter().map(|own| own.name().as_str()))?].data_type();
            let is_alike = field.data_type().is_numeric() && to.is_numeric();
            let is_open = empty.contains(field.name()) && (to.is_primitive() || to == &DataType::Boolean);
            (is_inferred && (is_alike || is_open || to == &DataType::Utf8)).then(|| to.clone())
        };
        let asked = type_mapping::resolve_fields(mappings, dataset.schema.fields(), location)?;
        let asked: Vec<_> =
            asked.into_iter().zip(dataset.schema.fields()).map(|(to, field)| to.or_else(|| as_stored(field))).collect();
        let fields = || dataset.schema.fields().iter().zip(&asked);
        // Strings and bytes are to have the text as it is written, and not a type's own.
        let is_verbatim = |(_, to): &(_, &Option<DataType>)| matches!(to, Some(DataType::Utf8 | DataType::Binary));
        let verbatim: Vec<_> = fields().filter(is_verbatim).map(|(field, _)| field.name().clone()).collect();
        if !verbatim.is_empty() {
            let Self { mut listing, mut reading, .. } = dataset;
            Arc::make_mut(&mut reading.text_types).retain(|name, _| !verbatim.contains(name));
            let is_typed = |field: &Field| field.data_type() != &DataType::Utf8 && verbatim.contains(field.name());
            retype(&mut listing.files, |field| is_typed(field).then(|| as_text(field, false)));
            dataset = Self::of(listing, location, reading).await?;
        }
        let mapped = |(field, to): (&FieldRef, Option<DataType>)| {
            let Some(to) = to.filter(|to| to != field.data_type()) else { return field.clone() };
            let mut mapped = Field::new(field.name(), to, true);
            let name = field.metadata().get(metadata::SOURCE_NAME);
            mapped.metadata_mut().extend(name.map(|name| (metadata::SOURCE_NAME, name.clone())));
            Arc::new(mapped)
        };
        dataset.schema =
            Arc::new(Schema::new(dataset.schema.fields().iter().zip(asked).map(mapped).collect::<Vec<_>>()));
        Ok(dataset)
    }

    /// Converts a batch to the types that mappings ask for. Its file has `rows_before` it.
    pub(super) fn map_types(&self, batch: RecordBatch, rows_before: usize) -> Result<RecordBatch> {
        if Arc::ptr_eq(&self.schema, &self.unmapped) {
            return Ok(batch);
        }
        let column = |(array, to): (_, &FieldRef)| {
            let zone = self.reading.sqoop_zone.clone().unwrap_or(TimeZone::UTC);
            let mut losses = Losses::default();
            let converted = Rules { exact: vec![to.name().clone()], zone }.convert(array, to, 0, &mut losses)?;
            let Some(loss) = losses.0.pop() else { return Ok(converted) };
            let (row, detail) = (rows_before + loss.first_row + 1, loss.detail.unwrap_or_default());
            let cause = format!("row {row}: column `{}`: {detail}", to.name());
            Err(Error::data(cause, "correct the value, or give the column another type with [[map-type]]"))
        };
        let columns = batch.columns().iter().zip(self.schema.fields()).map(column).collect::<Result<_>>()?;
        batch_of(&self.schema, columns, batch.num_rows())
    }
}

/// Reads all delimited text that has no manifest, as strings.
async fn text_types(listing: &Listing, reading: &Reading) -> Result<TypeInference> {
    let input = reading.text.clone().unwrap_or_default();
    let mut inference = TypeInference::new(input.given_marks(), input.date_formats.clone());
    for listed in listing.files.iter().filter(|listed| listed.entry().is_none()) {
        let Opened::Text(bytes) = listed.open(reading.text.as_ref()).await? else { continue };
        let (own, reading) = (listed.clone(), reading.clone());
        let observe = move || {
            let mut text = TypedText::open(&own, bytes, &reading)?;
            let layout = text.layout().clone();
            // Bad records are set aside when the rows are read.
            let skip = reading.set_aside.map(|_| Arc::new(|_: &Listed, _: &_, _, _| Ok(())) as SetAside);
            inference.observe_separator(layout.field_terminator);
            while let Some(batch) = text.next_batch(&own, skip.as_ref())? {
                let columns = text.schema.fields().iter().zip(batch.columns());
                for (field, values) in columns.filter(|(field, _)| field.metadata().contains_key(text_order::MARKER)) {
                    let values = values.as_string::<i32>().iter().flatten();
                    inference.observe(field.name(), values.filter(|&value| value != layout.null_non_string));
                }
            }
            Ok(inference)
        };
        inference = blocking(observe).await.map_err(|error| unreadable(&listed.location, error))?;
    }
    Ok(inference)
}

impl Reading {
    /// Has the layout of CSV worked out, unless that has been begun or the user's settings are all that counts.
    pub(super) fn start_csv(&mut self, listing: &Listing) {
        if self.csv.is_none() && self.text.is_none() {
            self.csv = Some(csv::Inference::new(listing.files.clone(), TextInput::default(), Default::default(), None));
        }
    }
}

/// Gives one schema to all files whose format names columns and has no types, unless they have one or a manifest.
pub async fn infer_schema(mut files: Vec<&mut Listed>, text: Option<&TextInput>) -> Result<()> {
    for format in Format::all() {
        let Some(mut inference) = format.implementation().inference() else { continue };
        let needs_it = |listed: &&mut &mut Listed| {
            Format::of_file_name(listed.location.name()).as_ref() == Some(&format)
                && listed.given_schema(&format).is_none()
                && !listed.is_delimited(text)
        };
        let mut files: Vec<_> = files.iter_mut().filter(needs_it).collect();
        if !files.is_empty() {
            log::info!("Reading {} file(s) through once, to find their columns and types.", files.len());
        }
        for listed in &files {
            let (input, format) = (opened::input(&listed.location).await?, format.clone());
            let observe = move || {
                if Format::recognise(&input)? == format {
                    inference.observe(&input)?;
                }
                Ok(inference)
            };
            inference = blocking(observe).await.map_err(|error| unreadable(&listed.location, error))?;
        }
        let schema = Arc::new(inference.finish());
        files.iter_mut().for_each(|listed| listed.schema = Some(schema.clone()));
    }
    Ok(())
}

/// Replaces the fields of inferred schemas for which `other` has one.
pub fn retype(files: &mut [Listed], other: impl Fn(&Field) -> Option<Field>) {
    for schema in files.iter_mut().filter_map(|listed| listed.schema.as_mut()) {
        let fields = schema.fields().iter().map(|field| other(field).map_or(field.clone(), Arc::new));
        *schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    }
}

/// Gives inferred schemas the order of the `stored` columns, and those that they lack, whose values are then NULL.
pub fn arrange(files: &mut [Listed], stored: &[Field]) {
    for schema in
        files.iter_mut().filter_map(|listed| listed.schema.as_mut()).filter(|schema| !schema.fields().is_empty())
    {
        let own = |field: &Field| schema.field_with_name(field.name()).unwrap_or(field).clone();
        let others = schema.fields().iter().filter(|field| stored.iter().all(|known| known.name() != field.name()));
        *schema =
            Arc::new(Schema::new(stored.iter().map(own).map(Arc::new).chain(others.cloned()).collect::<Vec<_>>()));
    }
}

/// A field that has each value as it is written. Only if `is_json` does a string keep its quotes.
pub fn as_text(field: &Field, is_json: bool) -> Field {
    let mut text = Field::new(field.name(), DataType::Utf8, true);
    text.metadata_mut().extend(is_json.then_some((marks::EXTENSION, marks::JSON)));
    text
}
