//! SequenceFiles as native batches. Their columns come from the manifest, or from whoever reads them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use jiff::tz::TimeZone;
use sqarrow_formats::column::source_column;
use sqarrow_formats::sequence::{File, Record, java};
use sqarrow_formats::type_names;

use super::{Batches, Listed};
use crate::runtime::cpu::blocking;
use crate::state::manifest::{self, Manifest, manifest_field};
use crate::values::batch_of;
use crate::{Error, Fault, Format, Result};

/// `offered` has the native columns of a file that has no manifest. Its times are local to `zone`.
pub fn read(listed: &Listed, file: &File, offered: Vec<Field>, zone: &TimeZone) -> Result<(SchemaRef, Batches)> {
    let (fields, zone) = match listed.manifest.as_deref().filter(|manifest| manifest.is_of(&Format::SequenceFile)) {
        Some(manifest) => (manifest.columns.iter().map(native_field).collect(), manifest.zone()?),
        None => {
            let is_in_file =
                |field: &Field| !listed.partitions.iter().any(|(name, _)| name.eq_ignore_ascii_case(field.name()));
            (offered.into_iter().filter(is_in_file).collect::<Vec<_>>(), zone.clone())
        }
    };
    if fields.is_empty() {
        return Err(Error::new(
            "a SequenceFile does not say which columns it has, and this one has no manifest",
            "export it to a table that has its columns, or give it a manifest with `merge [[jar-file]]`",
        ));
    }
    let schema = Arc::new(Schema::new(fields));
    let (record, wanted) = (record_of(&schema), schema.clone());
    let restore = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let column = |(array, field): (&ArrayRef, &FieldRef)| match field.data_type() {
            moment if moment.is_temporal() => java::restore_moments(array, moment, &zone)
                .map_err(|error| Error::from(error).during(format_args!("column `{}`", field.name()))),
            _ => Ok(array.clone()),
        };
        let columns = batch.columns().iter().zip(wanted.fields()).map(column).collect::<Result<_>>()?;
        batch_of(&wanted, columns, batch.num_rows())
    };
    Ok((schema, Box::new(stored(file, &record)?.map(restore))))
}

pub fn stored(file: &File, record: &Record) -> Result<Batches> {
    let explain = |error| {
        match error {
        sqarrow_formats::Error::OtherColumns { .. } => Error::from(error).or_help(
            "a SequenceFile does not say which columns it has: without a manifest, the table, [[columns]] or [[jar-file]] \
             must have the ones that it was written with, in their order and with their types",
        ),
        _ => error.into(),
    }
    };
    Ok(Box::new(file.read(record)?.map(move |batch| batch.map_err(explain))))
}

/// Why a file of another tool cannot have the manifest's columns, as far as its first records show.
pub async fn difference(file: File, new: &Manifest) -> Result<Option<String>> {
    let record = record_of(&Schema::new(new.columns.iter().map(native_field).collect::<Vec<_>>()));
    match blocking(move || stored(&file, &record)?.next().transpose()).await {
        Err(error) if error.fault() == Fault::Data => Ok(Some(error.to_string())),
        outcome => outcome.map(|_| None),
    }
}

fn native_field(column: &manifest::Column) -> Field {
    let (field, native) = (manifest_field(column), type_names::of_text(&column.native_type));
    if native.is_temporal() { field.with_data_type(native) } else { field }
}

fn record_of(native: &Schema) -> Record {
    let stored = |field: &FieldRef| match field.data_type() {
        moment if moment.is_temporal() => Field::new(field.name(), java::stored_type(moment), true),
        other => Field::new(field.name(), other.clone(), true),
    };
    let sources: Vec<_> = native.fields().iter().map(|field| source_column(field)).collect();
    Record::new(Arc::new(Schema::new(native.fields().iter().map(stored).collect::<Vec<_>>())), &sources)
}
