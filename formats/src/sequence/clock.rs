//! The instants by which `java.sql` holds what a calendar and a wall clock show, in microseconds.
//!
//! Its calendar is the Julian one before 1582-10-15. Before 1900, its zones have the standard offset that they have now.

use jiff::tz::TimeZone;

use crate::calendar::{self, MICROS_PER_DAY, Occurs};
use crate::legacy::{gregorian, julian};

const DAY: i128 = MICROS_PER_DAY as i128;
const YEAR_1900: i128 = -25_567 * DAY;
/// A winter's day and a summer's day of 2036.
const SEASONS: [i64; 2] = [24_120 * MICROS_PER_DAY, 24_300 * MICROS_PER_DAY];

pub struct Clock {
    zone: TimeZone,
    standard_offset: i128,
}

impl Clock {
    pub fn new(zone: &TimeZone) -> Self {
        let [first, second] = SEASONS.map(|instant| calendar::offset_at(zone, instant));
        Self { zone: zone.clone(), standard_offset: first.min(second).into() }
    }

    /// `None` for the ten days that the change of calendars skipped.
    pub fn instant(&self, local: i128) -> Option<(i128, Occurs)> {
        let local = i128::from(julian(local.div_euclid(DAY) as i64)?) * DAY + local.rem_euclid(DAY);
        let (offset, occurs) = calendar::offset_of_local(&self.zone, narrow(local));
        Some(match local - i128::from(offset) {
            early if early < YEAR_1900 => (local - self.standard_offset, Occurs::Once),
            instant => (instant, occurs),
        })
    }

    /// `None` for a leap day that only the Julian calendar has.
    pub fn local(&self, instant: i128) -> Option<i128> {
        let local = match instant < YEAR_1900 {
            true => instant + self.standard_offset,
            false => instant + i128::from(calendar::offset_at(&self.zone, narrow(instant))),
        };
        Some(i128::from(gregorian(local.div_euclid(DAY) as i64).ok()?) * DAY + local.rem_euclid(DAY))
    }
}

fn narrow(micros: i128) -> i64 {
    micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
