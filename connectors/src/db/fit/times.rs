//! Times in other units than microseconds: nanoseconds, intervals, and numbers whose unit the user names.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DurationMicrosecondArray, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, IntervalMonthDayNano, IntervalMonthDayNanoType, TimeUnit};
use jiff::tz::TimeZone;
use sqarrow_formats::calendar::MICROS_PER_DAY;
use sqarrow_formats::text::parse::{Fault, Parsing};
use sqarrow_formats::{Result, scalar};

use super::{Family, Findings, Mismatch, ValueError};
use crate::db::EpochUnit;
use crate::db::write::{Kind, TargetColumn};

/// A count of any unit, in billionths, which is as fine as a second's nanoseconds.
const COUNT: DataType = DataType::Decimal128(38, 9);

/// For a column of the same family. What is finer than a microsecond is cut, and noted.
pub fn to_micros(array: &ArrayRef, column: &TargetColumn, found: &mut Findings) -> Result<ArrayRef> {
    if scalar::has_nanoseconds(array.data_type()) {
        let (micros, rest) = scalar::split_nanoseconds(array)?;
        let finer = rest.iter().enumerate().filter(|(_, rest)| rest.is_some_and(|rest| rest != 0));
        found.errors.extend(finer.map(|(row, _)| (row, ValueError::TooPrecise)));
        return Ok(micros);
    }
    let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() else { return Ok(array.clone()) };
    let step = 10_i64.pow(9 - column.limits.decimal_places.unwrap_or(6).clamp(0, 6) as u32);
    let finer =
        intervals.iter().enumerate().filter(|(_, value)| value.is_some_and(|value| value.nanoseconds % step != 0));
    found.errors.extend(finer.map(|(row, _)| (row, ValueError::TooPrecise)));
    if matches!(column.kind, Kind::Interval) {
        return Ok(array.clone());
    }
    let duration = |(row, interval): (usize, Option<IntervalMonthDayNano>)| {
        let IntervalMonthDayNano { months, days, nanoseconds } = interval?;
        if months != 0 {
            found.mismatches.push((row, Mismatch::HasMonths));
        }
        let micros = i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(nanoseconds / 1000);
        i64::try_from(micros).map_err(|_| found.errors.push((row, ValueError::OutOfRange))).ok()
    };
    Ok(Arc::new(intervals.iter().enumerate().map(duration).collect::<DurationMicrosecondArray>()))
}

/// Times of day for a column that keeps an offset. In any zone but UTC the server supplies it, from the session's.
pub fn with_offset(times: &ArrayRef, zone: &TimeZone) -> Result<ArrayRef> {
    let offset = if zone == &TimeZone::UTC { "+00" } else { "" };
    let texts = scalar::strings(times, None, zone)?;
    Ok(Arc::new(texts.iter().map(|text| Some(format!("{}{offset}", text?))).collect::<StringArray>()))
}

/// Numbers as durations for a column of those, and otherwise as instants.
pub fn from_epoch(array: &ArrayRef, unit: EpochUnit, column: &TargetColumn, found: &mut Findings) -> Result<ArrayRef> {
    let mut faults = Vec::new();
    let counts = match array.data_type().is_integer() {
        true => cast(array, &COUNT)?,
        false => Parsing::default().column(&scalar::strings(array, None, &TimeZone::UTC)?, &COUNT, &mut faults)?,
    };
    let error = |fault| if fault == Fault::TooPrecise { ValueError::TooPrecise } else { ValueError::OutOfRange };
    found.errors.extend(faults.into_iter().map(|(row, fault)| (row, error(fault))));
    from_counts(&counts, unit, column, found)
}

/// Writes the texts that are numbers as times, and leaves the others.
pub fn from_epoch_text(
    texts: &StringArray,
    unit: EpochUnit,
    column: &TargetColumn,
    parsing: &Parsing,
    found: &mut Findings,
) -> Result<StringArray> {
    let mut faults = Vec::new();
    let counts = Parsing { non_finite: false, ..parsing.clone() }.column(texts, &COUNT, &mut faults)?;
    let finer = faults.into_iter().filter(|(_, fault)| *fault == Fault::TooPrecise);
    found.errors.extend(finer.map(|(row, _)| (row, ValueError::TooPrecise)));
    let times = scalar::strings(&from_counts(&counts, unit, column, found)?, None, &parsing.zone)?;
    Ok(times.iter().zip(texts).map(|(time, text)| time.or(text)).collect())
}

fn from_counts(counts: &ArrayRef, unit: EpochUnit, column: &TargetColumn, found: &mut Findings) -> Result<ArrayRef> {
    /// Billionths of a nanosecond in a microsecond.
    const PER_MICRO: i128 = 1_000_000_000_000;
    let micros = |(row, count): (usize, Option<i128>)| {
        let fine = count?.saturating_mul(unit.nanos().into());
        // The least and the greatest stand for the infinities.
        let micros = i64::try_from(fine.div_euclid(PER_MICRO)).ok().filter(|&at| at != i64::MIN && at != i64::MAX);
        match micros {
            None => found.errors.push((row, ValueError::OutOfRange)),
            Some(_) if fine % PER_MICRO != 0 => found.errors.push((row, ValueError::TooPrecise)),
            Some(_) => {}
        }
        micros
    };
    let micros: Int64Array = counts.as_primitive::<Decimal128Type>().iter().enumerate().map(micros).collect();
    let to = match Family::of_column(column) {
        Family::Span => DataType::Duration(TimeUnit::Microsecond),
        _ => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
    };
    Ok(cast(&micros, &to)?)
}
