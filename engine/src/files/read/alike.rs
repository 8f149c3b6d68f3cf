//! Bringing several files to one schema, for a query that reads them as one table.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use sqarrow_connectors::db::fit;
use sqarrow_formats::extension::Extension;
use sqarrow_formats::native::{Producer, cast_exactly, native_type};
use sqarrow_formats::{marks, type_names};

use super::{Batches, Opened};
use crate::values::batch_of;
use crate::{Error, Result};

/// Moves the reference system of each column of geometry into its values.
pub fn with_srids((schema, batches): (SchemaRef, Batches)) -> (SchemaRef, Batches) {
    let system = |field: &FieldRef| match Extension::of(field) {
        Some(Extension::Geometry { metadata }) if field.data_type() == &DataType::Binary => Some(metadata),
        _ => None,
    };
    let systems: Vec<_> = schema.fields().iter().map(system).collect();
    if systems.iter().all(Option::is_none) {
        return (schema, batches);
    }
    let field = |(field, system): (&FieldRef, &Option<String>)| {
        let mut field = field.as_ref().clone();
        if system.is_some() {
            field.metadata_mut().insert(marks::EXTENSION_METADATA, fit::SRID_IN_VALUES);
        }
        field
    };
    let schema = Arc::new(Schema::new(schema.fields().iter().zip(&systems).map(field).collect::<Vec<_>>()));
    let wanted = schema.clone();
    let extend = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let column = |(array, system): (&ArrayRef, &Option<String>)| match system {
            Some(metadata) => Arc::new(fit::with_srids(array.as_binary(), metadata)) as ArrayRef,
            None => array.clone(),
        };
        batch_of(&wanted, batch.columns().iter().zip(&systems).map(column).collect(), batch.num_rows())
    };
    (schema, Box::new(batches.map(extend)))
}

/// Whether the file has this column with no type, as pandas writes one that is all `None`.
pub fn is_untyped(opened: &Opened, name: &str) -> bool {
    let is_null = |field: &Field| field.data_type() == &DataType::Null;
    matches!(opened, Opened::Typed(_, file) if file.schema().is_some_and(|own| own.field_with_name(name).is_ok_and(is_null)))
}

/// The columns of a batch whose schema is `own`, in the order and the types of `wanted`. In UTC, an instant and a
/// wall-clock time are the same.
pub fn columns(batch: &RecordBatch, own: &Schema, wanted: &Schema, is_utc: bool) -> Result<Vec<ArrayRef>> {
    let differs = |how: String| Error::new(how, "name only files that belong together");
    let is_spare = |field: &Field| field.metadata().contains_key(marks::ROW_NUMBERS);
    let is_in_order =
        own.fields().iter().map(|field| field.name()).eq(wanted.fields().iter().map(|field| field.name()));
    let places: Vec<_> = match is_in_order {
        true => (0..own.fields().len()).map(Some).collect(),
        false => wanted.fields().iter().map(|field| own.fields().find(field.name()).map(|(at, _)| at)).collect(),
    };
    let is_extra = |(at, field): &(usize, &FieldRef)| !is_in_order && !is_spare(field) && !places.contains(&Some(*at));
    if let Some((_, extra)) = own.fields().iter().enumerate().find(is_extra) {
        return Err(differs(format!("it has the column `{}`, and the first file does not", extra.name())));
    }
    // Files may differ in the unit of their times.
    let outline = |field: &Field| match native_type(field.data_type(), Producer::File) {
        DataType::Timestamp(unit, _) if is_utc => DataType::Timestamp(unit, None),
        native => native,
    };
    let column = |(place, field): (Option<usize>, &FieldRef)| {
        let (name, nulls) = (field.name(), || new_null_array(field.data_type(), batch.num_rows()));
        let (array, own) = match place {
            Some(at) => (batch.column(at), own.field(at)),
            None if is_spare(field) => return Ok(nulls()),
            None => return Err(differs(format!("the first file has the column `{name}`, and this one does not"))),
        };
        if outline(own) != outline(field) || marked_kind(own) != marked_kind(field) {
            if array.null_count() == array.len() && !own.metadata().contains_key(marks::UNREADABLE) {
                return Ok(nulls());
            }
            let kind = |field| marked_kind(field).map_or_else(|| type_names::name(field.data_type()), str::to_owned);
            return Err(differs(format!("column `{name}` holds {}, and in the first file {}", kind(own), kind(field))));
        }
        if array.data_type() == field.data_type() {
            return Ok(array.clone());
        }
        cast_exactly(array, field.data_type()).map_err(|error| {
            let help = "the first file decides the unit of times, before any transform: give this file by itself";
            Error::data(format!("column `{name}`: {error}"), help)
        })
    };
    places.iter().copied().zip(wanted.fields()).map(column).collect()
}

/// What a column holds, where its type would mislead.
fn marked_kind(field: &Field) -> Option<&str> {
    match Extension::of(field) {
        _ if let Some(what) = field.metadata().get(marks::UNREADABLE) => Some(what),
        Some(Extension::Geometry { .. }) => Some("geometry"),
        Some(Extension::Union) => Some("a union"),
        _ => None,
    }
}
