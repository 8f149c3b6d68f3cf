//! Parquet and Avro as native batches, with what the manifest and Sqoop's properties say about their columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, TimeUnit};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::{jdbc, metadata};
use sqarrow_formats::calendar::{self, MICROS_PER_DAY};

use super::{Batches, Listed, Opened, manifest_field};
use crate::manifest::{self, Manifest};
use crate::values::native::conform;
use crate::values::{batch_of, type_names};
use crate::{Error, Result};

/// With a `sqoop_zone`, the milliseconds that Sqoop's types make of dates and times become dates and times again.
/// A manifest's own zone wins over it.
pub fn read(listed: &Listed, opened: &Opened, sqoop_zone: Option<&TimeZone>) -> Result<(SchemaRef, Batches)> {
    let batches = match opened {
        Opened::Parquet(file) => file.read()?,
        Opened::Avro(file) => file.read()?,
        Opened::Sequence(_) | Opened::Text(_) => return Err(Error::internal("the file has no schema")),
    };
    let stored = Arc::new(opened.native_schema().unwrap_or_else(Schema::empty));
    let zone = match (&listed.manifest, sqoop_zone) {
        (Some(manifest), Some(_)) => Some(manifest.zone()?),
        (_, zone) => zone.cloned(),
    };
    let field = |(index, field): (usize, &Arc<Field>)| {
        let (facts, original) = facts(listed, opened, index, field.name());
        let is_millis = field.data_type() == &DataType::Int64 && zone.is_some();
        // INT96 does not say whether it is an instant, and Hive's Avro says so of all.
        let is_timestamp = |data_type: &DataType| matches!(data_type, DataType::Timestamp(..));
        let original = original.filter(|original| {
            (is_millis && original.is_temporal()) || (is_timestamp(original) && is_timestamp(field.data_type()))
        });
        let is_uuid = match opened {
            Opened::Parquet(file) => file.is_uuid(index),
            Opened::Avro(file) => file.is_uuid(index),
            Opened::Sequence(_) | Opened::Text(_) => false,
        };
        let original = original.or(is_uuid.then_some(DataType::Utf8));
        Field::new(field.name(), original.unwrap_or(field.data_type().clone()), true).with_metadata(facts)
    };
    let schema = Arc::new(Schema::new(stored.fields().iter().enumerate().map(field).collect::<Vec<_>>()));
    let (wanted, zone) = (schema.clone(), zone.unwrap_or(TimeZone::UTC));
    let restore = move |batch: RecordBatch| {
        let columns = batch.columns().iter().zip(wanted.fields()).map(|(array, field)| match array.data_type() {
            same if same == field.data_type() => Ok(array.clone()),
            DataType::Binary => {
                Ok(Arc::new(array.as_binary::<i32>().iter().map(|bytes| bytes.map(uuid)).collect::<StringArray>())
                    as ArrayRef)
            }
            DataType::Int64 => from_millis(array, field.data_type(), &zone),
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
        field.set_data_type(place.map_or(field.data_type(), |at| own.field(at).data_type()).clone());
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

fn uuid(bytes: &[u8]) -> String {
    let spell =
        |(index, byte): (usize, &u8)| format!("{}{byte:02x}", if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" });
    bytes.iter().enumerate().map(spell).collect()
}

/// A field's metadata, and the type that it had before it was stored if that is known.
fn facts(listed: &Listed, opened: &Opened, index: usize, name: &str) -> (HashMap<String, String>, Option<DataType>) {
    if let Some(column) =
        listed.manifest.iter().flat_map(|manifest| &manifest.columns).find(|column| column.name == name)
    {
        let facts = manifest_field(column).metadata().iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        return (facts, Some(type_names::of_text(&column.native_type)));
    }
    let Some(notes) = (if let Opened::Avro(file) = opened { file.notes(index) } else { None }) else {
        return Default::default();
    };
    let is_bare = opened.native_schema().is_some_and(|schema| schema.field(index).data_type() == &DataType::Int64);
    let original = match notes.jdbc_type {
        jdbc::DATE => Some(DataType::Date32),
        jdbc::TIME => Some(DataType::Duration(TimeUnit::Microsecond)),
        jdbc::TIMESTAMP => Some(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        _ => None,
    };
    let mut facts = HashMap::from([
        (metadata::SOURCE_NAME.to_owned(), notes.source_name),
        (metadata::JDBC_TYPE.to_owned(), notes.jdbc_type.to_string()),
    ]);
    if matches!(notes.jdbc_type, jdbc::NUMERIC | jdbc::DECIMAL) {
        facts.insert(metadata::NUMBER_AS_TEXT.to_owned(), "true".to_owned());
    }
    (facts, original.filter(|_| is_bare))
}

/// Sqoop's form of a date, a time or a timestamp: the instant at which the zone's clocks show it.
pub fn from_millis(millis: &ArrayRef, to: &DataType, zone: &TimeZone) -> Result<ArrayRef> {
    let local = |millis: i64| millis.checked_add(calendar::offset_at(zone, millis.saturating_mul(1000)) / 1000);
    let convert = |millis: i64| {
        let value = match to {
            DataType::Timestamp(_, Some(_)) => millis.checked_mul(1000),
            DataType::Date32 => local(millis).map(|local| local.div_euclid(MICROS_PER_DAY / 1000)),
            _ => local(millis).and_then(|local| local.checked_mul(1000)),
        };
        value.ok_or_else(|| Error::data(format!("{millis} is beyond any time in milliseconds"), "correct the value"))
    };
    let values = millis.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(convert)?;
    let strict = arrow::compute::CastOptions { safe: false, ..Default::default() };
    let whole = arrow::compute::cast_with_options(
        &values,
        if to == &DataType::Date32 { &DataType::Int32 } else { &DataType::Int64 },
        &strict,
    )?;
    Ok(cast(&whole, to)?)
}
