//! Files that have types as native batches, with what the manifest and Sqoop's properties say about their columns.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::{jdbc, metadata};
use sqarrow_formats::format::{ColumnNotes, ReadOptions, TypedFile};
use sqarrow_formats::native::{Producer, conform, native_schema};
use sqarrow_formats::{from_millis, marks, type_names};

use super::{Batches, Listed, Opened};
use crate::state::manifest::{self, Manifest, manifest_field};
use crate::values::batch_of;
use crate::{Error, Result};

/// With a `sqoop_zone`, the milliseconds that Sqoop's types make of dates and times become dates and times again.
/// A manifest's own zone wins over it.
pub fn read(listed: &Listed, opened: &Opened, sqoop_zone: Option<&TimeZone>) -> Result<(SchemaRef, Batches)> {
    let Opened::Typed(format, file) = opened else { return Err(Error::internal("the file has no schema")) };
    let batches = file.read(&ReadOptions { schema: listed.given_schema(format).as_ref(), needed: None })?;
    let producer = if sqoop_zone.is_some() { Producer::Export } else { Producer::File };
    let stored = Arc::new(native_schema(&batches.schema(), producer));
    let zone = match (&listed.manifest, sqoop_zone) {
        (Some(manifest), Some(_)) => Some(manifest.zone()?),
        (_, zone) => zone.cloned(),
    };
    let field = |(index, own): (usize, &Arc<Field>)| {
        let (field, original) = describe(listed, file.as_ref(), index, own);
        match (own.data_type(), original) {
            (DataType::Int64, Some(original)) if original.is_temporal() && zone.is_some() => {
                field.with_data_type(original)
            }
            (DataType::Timestamp(_, Some(_)), _) if !file.quirks().instants_may_be_local => field,
            // INT96 does not say whether it is an instant, and Hive's Avro says so of all.
            (&DataType::Timestamp(unit, _), Some(DataType::Timestamp(_, zone))) => {
                field.with_data_type(DataType::Timestamp(unit, zone))
            }
            _ => field,
        }
    };
    let schema = Arc::new(Schema::new(stored.fields().iter().enumerate().map(field).collect::<Vec<_>>()));
    let (wanted, zone) = (schema.clone(), zone.unwrap_or(TimeZone::UTC));
    let restore = move |batch: RecordBatch| {
        let columns = batch.columns().iter().zip(wanted.fields()).map(|(array, field)| match array.data_type() {
            same if same == field.data_type() => Ok(array.clone()),
            DataType::Int64 => Ok(from_millis(array, field.data_type(), &zone)?),
            _ => Ok(cast(&cast(array, &DataType::Int64)?, field.data_type())?),
        });
        batch_of(&wanted, columns.collect::<Result<_>>()?, batch.num_rows())
    };
    let batches = Box::new(batches.map(move |batch| restore(conform(&batch?, &stored)?)));
    Ok(match listed.manifest.as_ref().filter(|manifest| manifest.hive_table.is_some()) {
        Some(table) => as_hive_reads(table, &schema, batches),
        None => (schema, batches),
    })
}

/// The table's columns, found by name in any case. One that is newer than the file is NULL.
fn as_hive_reads(table: &Manifest, own: &Schema, batches: Batches) -> (SchemaRef, Batches) {
    let places: Vec<_> = table
        .columns
        .iter()
        .map(|column| own.fields().iter().position(|field| field.name().eq_ignore_ascii_case(&column.name)))
        .collect();
    let field = |(column, place): (&manifest::Column, &Option<usize>)| {
        let mut field = manifest_field(column);
        if let Some(in_file) = place.map(|at| own.field(at)) {
            let mut described = in_file.metadata().clone();
            described.extend(field.metadata().clone());
            field = field.with_data_type(in_file.data_type().clone()).with_metadata(described);
        }
        // A table that Sqoop made has milliseconds in its integers, with nothing to say so.
        if column.sql_type.is_none() {
            field.metadata_mut().remove(metadata::JDBC_TYPE);
        }
        field
    };
    let schema = Arc::new(Schema::new(table.columns.iter().zip(&places).map(field).collect::<Vec<_>>()));
    let wanted = schema.clone();
    let arrange = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let column = |(place, field): (&Option<usize>, &Arc<Field>)| {
            place.map_or_else(|| new_null_array(field.data_type(), batch.num_rows()), |at| batch.column(at).clone())
        };
        batch_of(&wanted, places.iter().zip(wanted.fields()).map(column).collect(), batch.num_rows())
    };
    (schema, Box::new(batches.map(arrange)))
}

/// Adds what is recorded of a field to its metadata. Also gives the type that it had before it was stored, if that is known.
fn describe(listed: &Listed, file: &dyn TypedFile, index: usize, own: &Field) -> (Field, Option<DataType>) {
    let notes = file.notes(index);
    let in_millis = notes.as_ref().filter(|_| own.data_type() == &DataType::Int64).and_then(temporal_type);
    let mut field = own.clone();
    let metadata = field.metadata_mut();
    metadata.extend(in_millis.is_some().then_some((marks::SQOOP_MILLIS, "true")));
    let mut recorded = listed.manifest.iter().flat_map(|manifest| &manifest.columns);
    let original = match (recorded.find(|column| &column.name == own.name()), notes) {
        (Some(column), _) => {
            metadata.extend(manifest_field(column).metadata().clone());
            Some(type_names::of_text(&column.native_type))
        }
        (None, Some(notes)) if file.quirks().has_reliable_notes => {
            metadata.insert(metadata::SOURCE_NAME, notes.source_name);
            metadata.insert(metadata::JDBC_TYPE, notes.jdbc_type.to_string());
            if matches!(notes.jdbc_type, jdbc::NUMERIC | jdbc::DECIMAL) {
                metadata.insert(metadata::NUMBER_AS_TEXT, "true");
            }
            in_millis
        }
        (None, _) => None,
    };
    (field, original)
}

fn temporal_type(notes: &ColumnNotes) -> Option<DataType> {
    match notes.jdbc_type {
        jdbc::DATE => Some(DataType::Date32),
        jdbc::TIME => Some(DataType::Duration(TimeUnit::Microsecond)),
        jdbc::TIMESTAMP => Some(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        _ => None,
    }
}
