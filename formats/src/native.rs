//! Bringing the many Arrow types that queries and other writers produce to the few that sources yield.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Field, Int64Type, IntervalUnit, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;

use crate::column::metadata;
use crate::{Error, Result, type_names};

/// Where values come from, which decides the form of those that may be too wide.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    /// Its unsigned numbers are counts, and its wide decimals are sums. One that is really too large fails.
    Query,
    File,
    /// A file whose values are judged one by one, by an export or a query, so that nanoseconds can stay until then.
    Export,
}

/// A type with no native form is left as it is, for the sink to refuse.
pub fn native_type(data_type: &DataType, producer: Producer) -> DataType {
    use DataType::*;
    const MICROS: TimeUnit = TimeUnit::Microsecond;
    let is_export = producer == Producer::Export;
    let member = |name: &str, field: &Field| {
        let data_type = match field.data_type() {
            // As a string it would be one in JSON too.
            wide @ Decimal256(39.., _) if is_export => wide.clone(),
            other => native_type(other, producer),
        };
        let metadata = field.metadata().iter().filter(|(key, _)| is_extension_key(key));
        let metadata: HashMap<_, _> = metadata.map(|(key, value)| (key.clone(), value.clone())).collect();
        Field::new(name, data_type, true).with_metadata(metadata)
    };
    let unit = |own: TimeUnit| if is_export && own == TimeUnit::Nanosecond { own } else { MICROS };
    match *data_type {
        Null | Utf8View | LargeUtf8 => Utf8,
        BinaryView | LargeBinary | FixedSizeBinary(_) => Binary,
        UInt8 => Int16,
        UInt16 => Int32,
        UInt64 if producer != Producer::Query => Decimal128(20, 0),
        UInt32 | UInt64 => Int64,
        // Only a double's shortest digits are all of its digits.
        Float16 if is_export => Float64,
        Float16 => Float32,
        Decimal256(39.., _) if producer != Producer::Query => Utf8,
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale) => {
            Decimal128(digits.saturating_add(scale.min(0).unsigned_abs()).min(38), scale.clamp(0, 38))
        }
        Date64 => Date32,
        Time32(own) | Time64(own) => Time64(unit(own)),
        Duration(own) => Duration(unit(own)),
        Interval(_) => Interval(IntervalUnit::MonthDayNano),
        Timestamp(own, ref zone) => Timestamp(unit(own), zone.as_ref().map(|_| "UTC".into())),
        Dictionary(_, ref values) => native_type(values, producer),
        List(ref item)
        | LargeList(ref item)
        | FixedSizeList(ref item, _)
        | ListView(ref item)
        | LargeListView(ref item) => List(Arc::new(member("element", item))),
        Struct(ref members) => Struct(members.iter().map(|field| member(field.name(), field)).collect()),
        RunEndEncoded(_, ref values) => native_type(values.data_type(), producer),
        Map(ref entries, is_sorted) => match entries.data_type() {
            Struct(pair) if pair.len() == 2 => {
                let pair = vec![member("key", &pair[0]).with_nullable(false), member("value", &pair[1])];
                Map(Arc::new(Field::new("entries", Struct(pair.into()), false)), is_sorted)
            }
            _ => data_type.clone(),
        },
        _ => data_type.clone(),
    }
}

/// Whether a key of a field's metadata belongs to an extension type, which says what its strings or bytes are.
pub fn is_extension_key(key: &str) -> bool {
    key.starts_with("ARROW:extension:")
}

pub fn native_schema(schema: &Schema, producer: Producer) -> Schema {
    let field = |field: &Arc<Field>| {
        let mut native = field.as_ref().clone().with_data_type(native_type(field.data_type(), producer));
        if field.data_type().is_numeric() && native.data_type() == &DataType::Utf8 {
            native.metadata_mut().insert(metadata::NUMBER_AS_TEXT.to_owned(), "true".to_owned());
        }
        native.with_nullable(true)
    };
    Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>())
}

/// Casts each column to the schema's type, exactly or not at all.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(array, field): (&ArrayRef, &Arc<Field>)| {
        cast_exactly(array, field.data_type()).map_err(|error| match error {
            Error::Data { cause, help, .. } => Error::data(format!("column `{}`: {cause}", field.name()), help),
            other => Error::Unsupported(format!("column `{}`: {other}", field.name())),
        })
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let from = array.data_type();
    let out_of_range = |error: ArrowError| match error {
        ArrowError::ArithmeticOverflow(_) => {
            let row = (0..array.len()).find(|&row| cast_with_options(&array.slice(row, 1), to, &strict).is_err());
            let count = row.and_then(|row| cast_with_options(&array.slice(row, 1), &DataType::Int64, &strict).ok());
            let value = count.map_or("a value".to_owned(), |count| {
                format!("the value that is stored as {}", count.as_primitive::<Int64Type>().value(0))
            });
            Error::data(format!("{value} is out of the range of {}", type_names::name(to)), "correct the value")
        }
        other => other.into(),
    };
    let cast = if from == to { array.clone() } else { cast_with_options(array, to, &strict).map_err(out_of_range)? };
    if from != to && has_nanoseconds(from) && !has_nanoseconds(to) {
        let back = cast_with_options(&cast, from, &strict)?;
        let differs = |&row: &usize| back.slice(row, 1).as_ref() != array.slice(row, 1).as_ref();
        if let Some(row) = (back.as_ref() != array.as_ref()).then(|| (0..array.len()).find(differs)).flatten() {
            let value = arrow::util::display::array_value_to_string(array, row)?;
            return Err(Error::data(
                format!("{value} is finer than a microsecond"),
                "sqarrow carries microseconds: cut it in a [[transform]], as with date_trunc('microsecond', ...)",
            ));
        }
    }
    check_precision(&cast)?;
    Ok(cast)
}

pub fn has_nanoseconds(data_type: &DataType) -> bool {
    match data_type {
        DataType::Timestamp(unit, _) | DataType::Time64(unit) | DataType::Duration(unit) => {
            *unit == TimeUnit::Nanosecond
        }
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::RunEndEncoded(_, item)
        | DataType::Map(item, _) => has_nanoseconds(item.data_type()),
        DataType::Dictionary(_, values) => has_nanoseconds(values),
        DataType::Struct(members) => members.iter().any(|member| has_nanoseconds(member.data_type())),
        _ => false,
    }
}

/// Arrow's arithmetic lets a decimal outgrow its precision, and Parquet would then cut it silently.
fn check_precision(array: &ArrayRef) -> Result<()> {
    match array.data_type() {
        &DataType::Decimal128(precision, _) => {
            let (decimals, limit) = (array.as_primitive::<Decimal128Type>(), 10_u128.pow(precision.into()));
            if decimals.values().iter().any(|units| units.unsigned_abs() >= limit) {
                let overflow =
                    |error| Error::data(format!("decimal overflow: {error}"), "cast to a type with fewer places");
                decimals.validate_decimal_precision(precision).map_err(overflow)?;
            }
            Ok(())
        }
        DataType::List(_) => check_precision(array.as_list::<i32>().values()),
        DataType::Map(..) => array.as_map().entries().columns().iter().try_for_each(check_precision),
        DataType::Struct(_) => array.as_struct().columns().iter().try_for_each(check_precision),
        _ => Ok(()),
    }
}
