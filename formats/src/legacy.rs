//! Dates and timestamps as Hive and old Spark store them: by the Julian calendar before 1582, and moved from the writer's
//! zone to UTC. Reading gives back what that writer shows.

use arrow::array::{ArrayData, AsArray, RecordBatch, RecordBatchIterator, make_array};
use arrow::datatypes::{DataType, Date32Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use jiff::tz::TimeZone;

use crate::calendar::{self, MICROS_PER_DAY};
use crate::{Batches, Error, Result};

/// 1582-10-15.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// The Julian 0000-03-01. Years that start in March end with their leap day.
const FIRST_MARCH: i64 = -719_470;
/// Hive's keys in a file's metadata.
pub const ZONE_KEY: &str = "writer.time.zone";
pub const LEGACY_CONVERSION_KEY: &str = "writer.zone.conversion.legacy";

#[derive(Clone, Default)]
pub struct Legacy {
    pub julian_dates: bool,
    pub julian_timestamps: bool,
    pub zone: Option<TimeZone>,
}

impl Legacy {
    pub fn zone_named(name: Option<&str>) -> Result<Option<TimeZone>> {
        let unknown = |name| Error::Unsupported(format!("it was written in the unknown time zone {name:?}"));
        let zone = |name: &str| match name.trim_start_matches("GMT").trim_start_matches("UTC") {
            offset if offset.starts_with(['+', '-']) => {
                jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(offset)
            }
            _ => TimeZone::get(name),
        };
        name.filter(|name| !["UTC", "Z"].contains(name)).map(|name| zone(name).map_err(|_| unknown(name))).transpose()
    }

    pub fn undo(&self, batches: Batches) -> Batches {
        if !self.julian_dates && !self.julian_timestamps && self.zone.is_none() {
            return batches;
        }
        let (legacy, schema) = (self.clone(), batches.schema());
        let undo = move |batch: Result<RecordBatch, ArrowError>| {
            let (schema, columns, rows) = batch?.into_parts();
            let columns = columns.iter().map(|array| legacy.undo_array(array.to_data()).map(make_array));
            let options = arrow::array::RecordBatchOptions::new().with_row_count(Some(rows));
            RecordBatch::try_new_with_options(schema, columns.collect::<Result<_, _>>()?, &options)
        };
        Box::new(RecordBatchIterator::new(batches.map(undo), schema))
    }

    fn undo_array(&self, data: ArrayData) -> Result<ArrayData, ArrowError> {
        let retyped = |data: ArrayData, to: DataType| data.into_builder().data_type(to).build();
        match data.data_type().clone() {
            DataType::Date32 if self.julian_dates => {
                let days = make_array(data);
                Ok(days
                    .as_primitive::<Date32Type>()
                    .try_unary::<_, Date32Type, _>(|day| gregorian(day.into()).map(|day| day as i32))?
                    .into())
            }
            timestamp @ DataType::Timestamp(unit, _) => {
                let per_day = match unit {
                    TimeUnit::Second => 86_400,
                    TimeUnit::Millisecond => MICROS_PER_DAY / 1000,
                    TimeUnit::Microsecond => MICROS_PER_DAY,
                    TimeUnit::Nanosecond => MICROS_PER_DAY * 1000,
                };
                let ticks = make_array(retyped(data, DataType::Int64)?);
                retyped(
                    ticks
                        .as_primitive::<Int64Type>()
                        .try_unary::<_, Int64Type, _>(|ticks| self.local(ticks, per_day))?
                        .into(),
                    timestamp,
                )
            }
            _ if data.child_data().is_empty() => Ok(data),
            _ => {
                let children =
                    data.child_data().iter().map(|child| self.undo_array(child.clone())).collect::<Result<_, _>>()?;
                data.into_builder().child_data(children).build()
            }
        }
    }

    fn local(&self, ticks: i64, per_day: i64) -> Result<i64, ArrowError> {
        let (day, per_second) = (ticks.div_euclid(per_day), per_day / 86_400);
        let ticks = ticks.saturating_add(if self.julian_timestamps { (gregorian(day)? - day) * per_day } else { 0 });
        let instant = jiff::Timestamp::from_second(ticks.div_euclid(per_second)).unwrap_or_default();
        Ok(ticks.saturating_add(
            self.zone.as_ref().map_or(0, |zone| i64::from(zone.to_offset(instant).seconds())) * per_second,
        ))
    }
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
