//! Columns as the fields of a Java class, which is how a SequenceFile holds them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use jiff::tz::TimeZone;

use super::clock::Clock;
use super::decimal::Decimal;
use crate::calendar::{MICROS_PER_DAY, Occurs};
use crate::format::Note;
use crate::text::{shorten, show};
use crate::{Error, LossKind, Result};

/// Numbers as they will be read back. NaN and the infinities are no `BigDecimal`.
pub fn decimals(numbers: &StringArray, note: &mut Note) -> StringArray {
    let normalise = |(row, text): (usize, Option<&str>)| {
        let (text, number) = (text?, Decimal::parse(text?));
        if number.is_none() {
            note(LossKind::Unrepresentable, row, Some(format!("the value {} is no decimal of Java", shorten(text))));
        }
        number.map(|number| number.to_string())
    };
    numbers.iter().enumerate().map(normalise).collect()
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
