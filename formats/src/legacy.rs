//! Dates and timestamps as Hive and old Spark store them: by the Julian calendar before 1582, and moved from the writer's
//! zone to UTC. Reading gives back what that writer shows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use jiff::tz::TimeZone;

use crate::calendar::{self, MICROS_PER_SECOND};
use crate::restore::{Column, retype};
use crate::{Error, Result};

/// 1582-10-15.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// The Julian 0000-03-01. Years that start in March end with their leap day.
const FIRST_MARCH: i64 = -719_470;
const SECONDS_PER_DAY: i64 = 86_400;
/// 1900-01-01, before which `java.util.TimeZone` knows no zone's history.
const FIRST_JAVA_SECOND: i64 = -2_208_988_800;
/// Hive's keys in a file's metadata.
pub const ZONE_KEY: &str = "writer.time.zone";
pub const LEGACY_CONVERSION_KEY: &str = "writer.zone.conversion.legacy";
/// Spark's.
pub const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
pub const SPARK_JULIAN_KEY: &str = "org.apache.spark.legacyDateTime";
pub const SPARK_ZONE_KEY: &str = "org.apache.spark.timeZone";
/// Spark 3 refuses an early date unless the file names a version from this one on, which says that it is Gregorian.
pub const GREGORIAN_SPARK: &str = "3.1.0";

/// `None` for UTC.
pub fn zone_named(name: Option<&str>) -> Result<Option<TimeZone>> {
    let unknown = |name| Error::Unsupported(format!("it was written in the unknown time zone {name:?}"));
    let zone = |name: &str| match name.trim_start_matches("GMT").trim_start_matches("UTC") {
        offset if offset.starts_with(['+', '-']) => jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(offset),
        _ => TimeZone::get(name),
    };
    name.filter(|name| !["UTC", "Z"].contains(name)).map(|name| zone(name).map_err(|_| unknown(name))).transpose()
}

pub fn julian_dates(column: Column) -> Column {
    column.then(DataType::Date32, |days| {
        let rebase = |day: i32| gregorian(day.into()).map(|day| day as i32);
        Ok(Arc::new(days.as_primitive::<Date32Type>().try_unary::<_, Date32Type, _>(rebase)?))
    })
}

/// An old instant keeps the time that Java's older classes show for it in the zone. A wall-clock time stays as it is.
pub fn spark_timestamps(column: Column, zone: Option<TimeZone>) -> Column {
    if !matches!(column.data_type(), DataType::Timestamp(_, Some(_))) {
        return column;
    }
    let zone = zone.unwrap_or(TimeZone::UTC);
    let standard = standard_offset(&zone);
    shifted(column, move |second| {
        if second >= FIRST_JAVA_SECOND {
            return Ok(0);
        }
        let shift = standard + julian_shift(second + standard)?;
        let (offset, _) = calendar::offset_of_local(&zone, (second + shift).saturating_mul(MICROS_PER_SECOND));
        Ok(shift - offset / MICROS_PER_SECOND)
    })
}

/// How Hive has moved the wall-clock times of a file.
#[derive(Clone, Default)]
pub struct HiveClock {
    is_julian: bool,
    zone: Option<TimeZone>,
    /// Whether it took the zone's offsets from `java.util.TimeZone`.
    has_old_offsets: bool,
}

impl HiveClock {
    /// `value` gives that of a key in the file's metadata.
    pub fn new<'a>(is_julian: bool, value: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        let has_old_offsets = value(LEGACY_CONVERSION_KEY) == Some("true");
        Ok(Self { is_julian, zone: zone_named(value(ZONE_KEY))?, has_old_offsets })
    }

    pub fn undo(&self, column: Column) -> Column {
        if !self.is_julian && self.zone.is_none() {
            return column;
        }
        let (is_julian, zone) = (self.is_julian, self.zone.clone().unwrap_or(TimeZone::UTC));
        let old_offset = self.has_old_offsets.then(|| standard_offset(&zone));
        shifted(column, move |second| {
            if let Some(offset) = old_offset.filter(|_| second < FIRST_JAVA_SECOND) {
                return Ok(offset + if is_julian { julian_shift(second + offset)? } else { 0 });
            }
            let shift = if is_julian { julian_shift(second)? } else { 0 };
            Ok(shift + offset_at(&zone, second + shift))
        })
    }
}

fn offset_at(zone: &TimeZone, second: i64) -> i64 {
    calendar::offset_at(zone, second.saturating_mul(MICROS_PER_SECOND)) / MICROS_PER_SECOND
}

/// The offset of today's standard time, which `java.util.TimeZone` applies to all old times.
fn standard_offset(zone: &TimeZone) -> i64 {
    const JANUARY_2100: i64 = 4_102_444_800;
    offset_at(zone, JANUARY_2100).min(offset_at(zone, JANUARY_2100 + 182 * SECONDS_PER_DAY))
}

/// The seconds by which a time moves, if its Julian date is to become its Gregorian one.
fn julian_shift(second: i64) -> Result<i64, ArrowError> {
    let day = second.div_euclid(SECONDS_PER_DAY);
    Ok((gregorian(day)? - day) * SECONDS_PER_DAY)
}

/// Moves each timestamp by the seconds that `shift` gives for its own second.
fn shifted(column: Column, shift: impl Fn(i64) -> Result<i64, ArrowError> + Send + Sync + 'static) -> Column {
    let timestamp = column.data_type().clone();
    let per_second = match timestamp {
        DataType::Timestamp(TimeUnit::Millisecond, _) => 1000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => MICROS_PER_SECOND,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1000 * MICROS_PER_SECOND,
        _ => return column,
    };
    column.then(timestamp.clone(), move |array| {
        let shift = |ticks: i64| shift(ticks.div_euclid(per_second)).map(|by| ticks.saturating_add(by * per_second));
        let ticks = retype(array, &DataType::Int64)?.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(shift)?;
        retype(&(Arc::new(ticks) as ArrayRef), &timestamp)
    })
}

/// The day that has, in the Gregorian calendar, the date that this one had at the time.
pub fn gregorian(day: i64) -> Result<i64, ArrowError> {
    if day >= FIRST_GREGORIAN_DAY {
        return Ok(day);
    }
    let quarter_days = 4 * (day - FIRST_MARCH) + 3;
    let (year, in_year) = (quarter_days.div_euclid(1461), quarter_days.rem_euclid(1461) / 4);
    match calendar::days(year, 3, 1) {
        Some(march) if in_year < 365 || calendar::days(year + 1, 2, 29).is_some() => Ok(march + in_year),
        _ => Err(ArrowError::ComputeError(format!(
            "the Julian date {:04}-02-29 is not in the calendar of databases",
            year + 1
        ))),
    }
}

/// The other way. `None` for the ten days that the change of calendars skipped.
pub fn julian(day: i64) -> Option<i64> {
    if day >= FIRST_GREGORIAN_DAY {
        return Some(day);
    }
    let (year, month, _) = calendar::civil_date(day);
    let year = year - i64::from(month < 3);
    let in_year = day - calendar::days(year, 3, 1)?;
    Some(FIRST_MARCH + (year * 1461).div_euclid(4) + in_year).filter(|&day| day < FIRST_GREGORIAN_DAY)
}

#[cfg(test)]
mod tests {
    use super::gregorian;
    use crate::calendar::days;

    #[test]
    fn a_julian_day_keeps_its_date() {
        let day = |year, month, day| days(year, month, day).unwrap();
        assert_eq!(gregorian(day(1582, 10, 14)).unwrap(), day(1582, 10, 4));
        assert_eq!(gregorian(day(1582, 10, 15)).unwrap(), day(1582, 10, 15));
        assert_eq!(gregorian(day(1500, 3, 11)).unwrap(), day(1500, 3, 1));
        assert_eq!(gregorian(day(0, 12, 30)).unwrap(), day(1, 1, 1));
        assert!(gregorian(day(1500, 3, 10)).is_err());
    }
}
