//! The proleptic Gregorian calendar and time zones, over the whole range of Arrow's dates.
//!
//! jiff stops at the year 9999, and PostgreSQL does not. The calendar repeats every 400 years, so other dates are
//! moved by whole cycles into its range.

use jiff::civil::{self, Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

const DAYS_PER_CYCLE: i64 = 146_097;
const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// Year, month and day. The year before 1 is 0.
#[inline]
pub fn civil_date(days: i64) -> (i64, u8, u8) {
    let (cycles, day_of_cycle) = (days.div_euclid(DAYS_PER_CYCLE), days.rem_euclid(DAYS_PER_CYCLE));
    let date = Timestamp::from_second(day_of_cycle * 86_400).map_or(EPOCH, |at| jiff::tz::Offset::UTC.to_datetime(at));
    (i64::from(date.year()) + cycles * 400, date.month() as u8, date.day() as u8)
}

/// `None` for a day that the calendar does not have.
#[inline]
pub fn days(year: i64, month: u8, day: u8) -> Option<i64> {
    let date = Date::new(year.rem_euclid(400) as i16, month as i8, day as i8).ok()?;
    Some(date.duration_since(EPOCH.date()).as_secs() / 86_400 + year.div_euclid(400) * DAYS_PER_CYCLE)
}

/// A moment with the same zone rules that jiff can hold.
fn within_range(micros: i64) -> i64 {
    const CYCLE: i64 = DAYS_PER_CYCLE * MICROS_PER_DAY;
    if micros > 10 * CYCLE { 10 * CYCLE + micros % CYCLE } else { micros.max(-10 * CYCLE) }
}

/// The zone's offset at an instant, in microseconds.
#[inline]
pub fn offset_at(zone: &TimeZone, instant: i64) -> i64 {
    // In whole seconds, rounded down, as jiff would round a moment before 1970 up.
    let second = Timestamp::from_second(within_range(instant).div_euclid(MICROS_PER_SECOND)).unwrap_or_default();
    i64::from(zone.to_offset(second).seconds()) * MICROS_PER_SECOND
}

/// How often a wall clock shows a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occurs {
    Once,
    Never,
    Twice,
}

/// The offset under which a wall clock shows `local`. At a change of the clocks it is standard time's, as in Java.
#[inline]
pub fn offset_of_local(zone: &TimeZone, local: i64) -> (i64, Occurs) {
    let moment = EPOCH.checked_add(SignedDuration::from_micros(within_range(local))).unwrap_or(EPOCH);
    let (offset, occurs) = match zone.to_ambiguous_timestamp(moment).offset() {
        AmbiguousOffset::Unambiguous { offset } => (offset, Occurs::Once),
        AmbiguousOffset::Gap { before, .. } => (before, Occurs::Never),
        AmbiguousOffset::Fold { after, .. } => (after, Occurs::Twice),
    };
    (i64::from(offset.seconds()) * MICROS_PER_SECOND, occurs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_far_from_today_convert_both_ways() {
        assert_eq!(civil_date(7475), (1990, 6, 20));
        assert_eq!(civil_date(-719_163), (0, 12, 31));
        let mut random = fastrand::Rng::with_seed(8);
        for day in std::iter::repeat_with(|| i64::from(random.i32(..))).take(1000) {
            let (year, month, day_of_month) = civil_date(day);
            assert_eq!(days(year, month, day_of_month), Some(day));
        }
    }
}
