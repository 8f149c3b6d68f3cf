//! Days and microseconds from 1970, in the proleptic Gregorian calendar.

use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, civil};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

pub const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// `None` for a day that the calendar does not have.
#[inline]
pub fn days(year: i16, month: u8, day: u8) -> Option<i32> {
    let date = Date::new(year, month as i8, day as i8).ok()?;
    Some((date.duration_since(EPOCH.date()).as_secs() / 86_400) as i32)
}

pub fn nanos_of(moment: DateTime) -> i128 {
    moment.duration_since(EPOCH).as_nanos()
}

pub fn moment_at(micros: i64) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_micros(micros)).ok()
}
