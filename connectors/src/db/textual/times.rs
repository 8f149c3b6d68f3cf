//! Dates and times in the notations of ISO 8601 that servers have. Years may have any length, a sign or an era.

use crate::db::BadValue;
use crate::db::calendar::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::db::decode::ValueResult;

const DAYS_IN_400_YEARS: i64 = 146_097;

/// Whole microseconds, and whether digits that are not zero follow them.
type ReadOptions = (i64, bool);

pub fn date(text: &[u8]) -> ValueResult<i32> {
    let read = |(text, is_before_christ)| days(text, is_before_christ)?.try_into().ok();
    str::from_utf8(text).ok().map(without_era).and_then(read).ok_or_else(|| bad_value(text))
}

pub fn time(text: &[u8]) -> ValueResult<i64> {
    let read = |text: &str| match text.strip_prefix('-') {
        Some(magnitude) => clock(magnitude).map(|(micros, is_finer)| (-micros, is_finer)),
        None => clock(text),
    };
    exactly(text, read)
}

/// One with an offset is moved to UTC.
pub fn timestamp(text: &[u8]) -> ValueResult<i64> {
    exactly(text, moment)
}

fn exactly(text: &[u8], read: impl Fn(&str) -> Option<ReadOptions>) -> ValueResult<i64> {
    match str::from_utf8(text).ok().and_then(read) {
        Some((micros, false)) => Ok(micros),
        Some(_) => Err(BadValue::new(String::from_utf8_lossy(text), "is finer than a microsecond")),
        None => Err(bad_value(text)),
    }
}

fn bad_value(text: &[u8]) -> Box<BadValue> {
    let zero_date = text.get(4..8) == Some(b"-00-") || text.get(7..10) == Some(b"-00");
    let value = String::from_utf8_lossy(text).into_owned();
    Box::new(BadValue { value, reason: "is not a time that the calendar has", zero_date })
}

pub fn moment(text: &str) -> Option<ReadOptions> {
    let (text, is_before_christ) = without_era(text);
    let text = text.strip_suffix(" UTC").unwrap_or(text);
    let (day, rest) = text.split_once(' ').unwrap_or((text, "00:00"));
    let (wall, offset) = rest.split_at(rest.find(['+', '-']).unwrap_or(rest.len()));
    let ahead = match offset.split_at_checked(1) {
        Some(("-", magnitude)) => -clock(magnitude)?.0,
        Some((_, magnitude)) => clock(magnitude)?.0,
        None => 0,
    };
    let (micros, is_finer) = clock(wall.trim_end())?;
    Some((days(day, is_before_christ)?.checked_mul(MICROS_PER_DAY)?.checked_add(micros - ahead)?, is_finer))
}

fn without_era(text: &str) -> (&str, bool) {
    text.strip_suffix(" BC").map_or((text.strip_suffix(" AD").unwrap_or(text), false), |rest| (rest, true))
}

fn days(text: &str, is_before_christ: bool) -> Option<i64> {
    let mut parts = text.rsplitn(3, '-');
    let (day, month) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let year = i64::from(parts.next()?.parse::<i32>().ok()?);
    let year = if is_before_christ { 1 - year } else { year };
    let in_first_cycle = calendar::days(year.rem_euclid(400) as i16, month, day)?;
    Some(i64::from(in_first_cycle) + year.div_euclid(400) * DAYS_IN_400_YEARS)
}

/// Hours, and perhaps minutes, seconds and a fraction.
fn clock(text: &str) -> Option<ReadOptions> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut parts = whole.split(':');
    let add = |seconds: i64, _| Some(seconds * 60 + i64::from(parts.next().unwrap_or("0").parse::<u16>().ok()?));
    let seconds = (0..3).try_fold(0, add)?;
    let digits = || fraction.bytes().map(|digit| i64::from(digit) - i64::from(b'0'));
    let micros = digits().chain([0; 6]).take(6).fold(0, |micros, digit| micros * 10 + digit);
    let is_sound = parts.next().is_none() && fraction.bytes().all(|digit| digit.is_ascii_digit());
    is_sound.then(|| (seconds * MICROS_PER_SECOND + micros, digits().skip(6).any(|digit| digit != 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_servers_spelling_gives_the_same_instant() {
        for text in [
            "2025-10-26 00:30:00.5",
            "2025-10-26 00:30:00.500000000000 UTC",
            "2025-10-26 02:30:00.5000000 +02:00",
            "2025-10-25 21:00:00.5-03:30",
            "2025-10-26 01:30:00.5+01",
            "2025-10-26 00:30:00.500000000 AD",
        ] {
            assert_eq!(timestamp(text.as_bytes()).ok(), Some(1_761_438_600_500_000), "{text}");
        }
    }

    #[test]
    fn years_may_lie_outside_four_digits() {
        let days = ["0044-03-15 BC", "-0043-03-15", "+10000-01-01"].map(|text| date(text.as_bytes()).ok());
        assert_eq!(days, [Some(-735_160), Some(-735_160), Some(2_932_897)]);
    }

    #[test]
    fn nothing_is_rounded_or_guessed() {
        for text in
            ["2025-01-01 00:00:00.0000001", "1500-02-29 00:00:00", "infinity", "2025-01-01 00:00 Asia/Tokyo", ""]
        {
            assert!(timestamp(text.as_bytes()).is_err(), "{text}");
        }
        assert!(date(b"2025-00-10").unwrap_err().zero_date);
    }
}
