//! The stored forms of native columns that several formats share.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, StructArray};
use arrow::compute::kernels::cmp::gt_eq;
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Decimal128Type, Field, Fields, Int64Type};
use jiff::tz::TimeZone;

use crate::calendar::{self, MICROS_PER_DAY, Occurs};
use crate::column::jdbc;
use crate::format::{Note, SourceColumn, StoreOptions};
use crate::text::formatter::Formatter;
use crate::text::show;
use crate::{Error, LossKind, Result};

/// Converts a column, or all that its lists and structs hold, by `leaf`. `rename` names a struct's members.
pub fn map_leaves(
    array: &ArrayRef,
    rename: &dyn Fn(&[&str]) -> Vec<String>,
    leaf: &dyn Fn(&ArrayRef, &mut Note) -> Result<ArrayRef>,
    note: &mut Note,
) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::List(item) => {
            let lists = array.as_list::<i32>();
            let row_of = |index: usize| {
                lists.value_offsets().partition_point(|&start| start as usize <= index).clamp(1, lists.len()) - 1
            };
            let values =
                map_leaves(lists.values(), rename, leaf, &mut |kind, index, detail| note(kind, row_of(index), detail))?;
            let item = Arc::new(item.as_ref().clone().with_data_type(values.data_type().clone()));
            Arc::new(ListArray::try_new(item, lists.offsets().clone(), values, lists.nulls().cloned())?)
        }
        DataType::Struct(members) if !members.is_empty() => {
            let columns = array.as_struct().columns().iter().map(|member| map_leaves(member, rename, leaf, note));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let names = rename(&members.iter().map(|member| member.name().as_str()).collect::<Vec<_>>());
            let fields: Fields =
                names.iter().zip(&columns).map(|(name, c)| Field::new(name, c.data_type().clone(), true)).collect();
            Arc::new(StructArray::try_new(fields, columns, array.nulls().cloned())?)
        }
        _ => leaf(array, note)?,
    })
}

/// The array as it is, if it has one of the types that every typed format holds.
pub fn unchanged(array: &ArrayRef) -> Result<ArrayRef> {
    use DataType::*;
    match array.data_type() {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal128(..) | Utf8 | Binary | Date32
        | Timestamp(..) => Ok(array.clone()),
        other => Err(Error::Unsupported(format!("the format has no form for {other}"))),
    }
}

/// Times of day with NULL for 24:00:00, which `format` does not have.
pub fn without_end_of_day(array: &ArrayRef, format: &str, note: &mut Note) -> Result<ArrayRef> {
    let is_end_of_day = gt_eq(&micros(array)?, &Int64Array::new_scalar(MICROS_PER_DAY))?;
    for row in (0..array.len()).filter(|&row| array.is_valid(row) && is_end_of_day.value(row)) {
        note(LossKind::Unrepresentable, row, Some(format!("the value 24:00:00 is not one of {format}'s times of day")));
    }
    Ok(nullif(array, &is_end_of_day)?)
}

/// Whether Sqoop has a Java `long` for it, as it does for an unsigned BIGINT.
pub fn is_long(source: &SourceColumn) -> bool {
    source.jdbc_type == jdbc::BIGINT
}

/// A column in Sqoop's Avro schema, from which it also makes Parquet.
pub fn as_sqoop(array: &ArrayRef, source: &SourceColumn, options: &StoreOptions, note: &mut Note) -> Result<ArrayRef> {
    use DataType::*;
    Ok(match array.data_type() {
        Int8 | Int16 => cast(array, &Int32)?,
        Decimal128(..) if is_long(source) => {
            let narrow = |(row, units): (usize, Option<i128>)| {
                let too_large = || Some(format!("the value {} does not fit Sqoop's signed long", show(array, row)));
                i64::try_from(units?).map_err(|_| note(LossKind::Unrepresentable, row, too_large())).ok()
            };
            Arc::new(array.as_primitive::<Decimal128Type>().iter().enumerate().map(narrow).collect::<Int64Array>())
        }
        Decimal128(..) if options.logical_decimals => array.clone(),
        Timestamp(_, Some(_)) => Arc::new(to_millis(&micros(array)?, note)),
        Date32 => {
            // In milliseconds, since PostgreSQL's last dates do not fit in microseconds.
            let midnight = |day: i64| {
                day * 86_400_000 - calendar::offset_of_local(&options.zone, day.saturating_mul(MICROS_PER_DAY)).0 / 1000
            };
            Arc::new(cast(&cast(array, &Int32)?, &Int64)?.as_primitive::<Int64Type>().unary::<_, Int64Type>(midnight))
        }
        Timestamp(_, None) | Time64(_) | Duration(_) => {
            let instant = |(row, local): (usize, Option<i64>)| {
                let (offset, occurs) = calendar::offset_of_local(&options.zone, local?);
                if occurs == Occurs::Never {
                    note(LossKind::ClockChange, row, None);
                }
                Some(local?.saturating_sub(offset))
            };
            let instants = micros(array)?.iter().enumerate().map(instant).collect();
            Arc::new(to_millis(&instants, note))
        }
        Boolean | Int32 | Int64 | Float32 | Float64 | Utf8 | Binary => array.clone(),
        _ => text(array)?,
    })
}

pub fn text(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(Formatter::plain().strings(array)?))
}

pub fn micros(array: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive().clone())
}

pub fn to_millis(micros: &Int64Array, note: &mut Note) -> Int64Array {
    for (row, _) in micros.iter().enumerate().filter(|(_, value)| value.is_some_and(|value| value % 1000 != 0)) {
        note(LossKind::TimeCutToMillis, row, None);
    }
    micros.unary(|value| value.div_euclid(1000))
}

/// Reads Sqoop's form of a date, a time or a timestamp: the instant at which the zone's clocks show it.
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
