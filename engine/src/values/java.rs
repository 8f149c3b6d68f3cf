//! Columns as the fields of a Java class, which is how a SequenceFile holds them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, TimeUnit};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::metadata;
use sqarrow_formats::LossKind;
use sqarrow_formats::calendar::{MICROS_PER_DAY, Occurs};
use sqarrow_formats::sequence::Record;
use sqarrow_formats::sequence::clock::Clock;
use sqarrow_formats::sequence::decimal::Decimal;

use super::form::Note;
use super::type_names;
use crate::tally::{shorten, show};
use crate::{Error, Result, manifest};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Long,
    Float,
    Double,
    Boolean,
    Decimal,
    String,
    Date,
    Time,
    Timestamp,
    Bytes,
}

impl Kind {
    /// `column` is one of a SequenceFile.
    pub fn of(column: &manifest::Column) -> Self {
        match (type_names::of_text(&column.type_name), type_names::of_text(&column.native_type)) {
            (DataType::Int32, _) => Self::Integer,
            (DataType::Int64, DataType::Date32) => Self::Date,
            (DataType::Int64, DataType::Time64(_) | DataType::Duration(_)) => Self::Time,
            (DataType::Int64, _) => Self::Long,
            (DataType::Float32, _) => Self::Float,
            (DataType::Float64, _) => Self::Double,
            (DataType::Boolean, _) => Self::Boolean,
            (DataType::Decimal128(..), _) => Self::Decimal,
            (DataType::Timestamp(..), _) => Self::Timestamp,
            (DataType::Binary, _) => Self::Bytes,
            _ if column.number_as_text => Self::Decimal,
            _ => Self::String,
        }
    }

    /// As the generated source names it.
    pub fn class(self) -> String {
        match self {
            Self::Decimal => "java.math.BigDecimal".to_owned(),
            Self::Date | Self::Time | Self::Timestamp => format!("java.sql.{self:?}"),
            Self::Bytes => "BytesWritable".to_owned(),
            _ => format!("java.lang.{self:?}"),
        }
    }
}

/// `described` has the metadata of the `stored` columns.
pub fn record(stored: SchemaRef, described: &Schema) -> Record {
    Record { schema: stored, is_number: described.fields().iter().map(|field| is_number_as_text(field)).collect() }
}

pub fn is_number_as_text(field: &Field) -> bool {
    field.data_type() == &DataType::Utf8 && field.metadata().contains_key(metadata::NUMBER_AS_TEXT)
}

/// Numbers as they will be read back. NaN and the infinities are no `BigDecimal`.
pub fn decimals(numbers: &StringArray, note: &mut Note) -> StringArray {
    let respell = |(row, text): (usize, Option<&str>)| {
        let (text, number) = (text?, Decimal::parse(text?));
        if number.is_none() {
            note(LossKind::Unrepresentable, row, Some(format!("the value {} is no decimal of Java", shorten(text))));
        }
        number.map(|number| number.to_string())
    };
    numbers.iter().enumerate().map(respell).collect()
}

/// The type that a date, a time or a timestamp is stored as.
pub fn stored_type(moment: &DataType) -> DataType {
    match moment {
        DataType::Timestamp(..) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        _ => DataType::Int64,
    }
}

/// How the values of one native type stand to Java's.
struct Scale {
    clock: Clock,
    /// The microseconds in a native unit, and in a stored one.
    native: i128,
    stored: i128,
}

impl Scale {
    fn of(moment: &DataType, zone: &TimeZone) -> Self {
        let (zone, native, stored) = match moment {
            DataType::Timestamp(_, Some(_)) => (&TimeZone::UTC, 1, 1),
            DataType::Timestamp(_, None) => (zone, 1, 1),
            DataType::Date32 => (zone, MICROS_PER_DAY.into(), 1000),
            _ => (zone, 1, 1000),
        };
        Self { clock: Clock::new(zone), native, stored }
    }
}

pub fn store_moments(array: &ArrayRef, zone: &TimeZone, note: &mut Note) -> Result<ArrayRef> {
    let (scale, is_date) = (Scale::of(array.data_type(), zone), array.data_type() == &DataType::Date32);
    let whole = if is_date { cast(array, &DataType::Int32)? } else { array.clone() };
    let store = |(row, value): (usize, Option<i64>)| {
        let found = scale.clock.instant(i128::from(value?) * scale.native);
        let stored = found.and_then(|(instant, _)| i64::try_from(instant.div_euclid(scale.stored)).ok());
        let Some(((instant, occurs), stored)) = found.zip(stored) else {
            let detail = format!("the value {} is not in Java's calendar", show(array, row));
            note(LossKind::Unrepresentable, row, Some(detail));
            return None;
        };
        // A day whose midnight is skipped starts an hour later, and is still that day.
        if occurs == Occurs::Never && !is_date {
            note(LossKind::ClockChange, row, None);
        }
        if instant % scale.stored != 0 {
            note(LossKind::TimeCutToMillis, row, None);
        }
        Some(stored)
    };
    let values = cast(&whole, &DataType::Int64)?;
    let stored: Int64Array = values.as_primitive::<Int64Type>().iter().enumerate().map(store).collect();
    Ok(cast(&stored, &stored_type(array.data_type()))?)
}

pub fn restore_moments(array: &ArrayRef, to: &DataType, zone: &TimeZone) -> Result<ArrayRef> {
    let scale = Scale::of(to, zone);
    let restore = |value: i64| {
        let instant = i128::from(value) * scale.stored;
        let local = scale.clock.local(instant).and_then(|local| i64::try_from(local.div_euclid(scale.native)).ok());
        local.ok_or_else(|| {
            let cause = format!("Java's time of {} ms is not in the calendar of databases", instant.div_euclid(1000));
            Error::data(cause, "correct the value")
        })
    };
    let values = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(restore)?;
    let strict = CastOptions { safe: false, ..Default::default() };
    let whole =
        if to == &DataType::Date32 { cast_with_options(&values, &DataType::Int32, &strict)? } else { Arc::new(values) };
    Ok(cast(&whole, to)?)
}
