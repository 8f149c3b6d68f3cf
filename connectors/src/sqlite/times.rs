//! SQLite's times. It has no type for them, so applications store text in many notations, or numbers.

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use rusqlite::types::ValueRef;

use super::values;
use crate::db::digits::parse_decimal;
use crate::db::{Column, Relation, calendar, jdbc};
use crate::names::position;
use crate::sqlite::dialect::SQLITE;

impl Relation {
    /// On SQLite, reads numbers as times from 1970: in the `named` columns, and by `default` in those declared as dates
    /// or times. A unit is given by the decimal places of a second that it counts.
    pub fn count_from_epoch(&mut self, default: Option<u8>, named: &[(&str, u8)]) {
        for column in &mut self.columns {
            let own = position(&column.name, named.iter().map(|(name, _)| *name)).map(|at| named[at].1);
            if let Some(places) = own.or(default.filter(|_| matches!(column.jdbc_type, jdbc::DATE | jdbc::TIMESTAMP))) {
                values::count_from_epoch(column, places);
            }
        }
    }
}

/// The time as it is written, and its offset.
pub fn read(text: &str) -> Option<(DateTime, Option<Offset>)> {
    // Go's `2024-01-02 03:04:05 +0100 CET` ends in the zone's name, and Ruby's has the space too.
    let mut words = text.splitn(4, ' ');
    let joined = match (words.next(), words.next(), words.next()) {
        (Some(date), Some(clock), Some(offset)) if offset.starts_with(['+', '-']) => &format!("{date} {clock}{offset}"),
        (Some(date), Some(clock), Some("UTC")) if words.next().is_none() => &format!("{date} {clock}Z"),
        _ => text,
    };
    // The parser would pass over a zone's name, and turn a leap second into the one before.
    joined.get(10..).filter(|clock| !clock.contains('[') && !clock.contains(":60"))?;
    let pieces = Pieces::parse(joined).ok()?;
    Some((pieces.date().to_datetime(pieces.time().unwrap_or_default()), pieces.to_numeric_offset()))
}

/// In microseconds from 1970. An offset is taken off, as by SQLite's own `datetime()`. Numbers are times only if
/// `epoch_places` is given: how many decimal places of a second they count.
pub fn micros(value: ValueRef<'_>, epoch_places: Option<u8>) -> Option<i64> {
    let count = |digits: &[u8]| parse_decimal(digits, 38, 9 - epoch_places?).ok();
    let nanos = match value {
        ValueRef::Integer(number) => i128::from(number) * 10_i128.pow(9 - u32::from(epoch_places?)),
        ValueRef::Real(number) => count(number.to_string().as_bytes())?,
        ValueRef::Text(digits) if is_count(digits) && epoch_places.is_some() => count(digits)?,
        other => {
            let (moment, offset) = read(other.as_str().ok()?)?;
            calendar::nanos_of(moment) - i128::from(offset.map_or(0, Offset::seconds)) * 1_000_000_000
        }
    };
    // Beyond the calendar, the unit is the wrong one.
    i64::try_from(nanos / 1000).ok().filter(|&micros| nanos % 1000 == 0 && calendar::moment_at(micros).is_some())
}

/// In days from 1970. Midnight at another offset than UTC's may be either of two days.
pub fn days(value: ValueRef<'_>, epoch_places: Option<u8>) -> Option<i32> {
    if let Some((moment, offset)) = value.as_str().ok().filter(|text| !is_count(text.as_bytes())).and_then(read) {
        let is_day = moment.time() == Time::midnight() && offset.is_none_or(|offset| offset == Offset::UTC);
        return calendar::days(moment.year(), moment.month() as u8, moment.day() as u8).filter(|_| is_day);
    }
    let micros = micros(value, epoch_places).filter(|micros| micros % calendar::MICROS_PER_DAY == 0)?;
    (micros / calendar::MICROS_PER_DAY).try_into().ok()
}

fn is_count(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
}

/// A column's `wire_type` says how its numbers are times: it is one more than their places, or else zero.
pub fn wire_type(epoch_places: Option<u8>) -> u8 {
    epoch_places.map_or(0, |places| places + 1)
}

/// SQL for a column's times in UTC, as text that compares to the millisecond. It is NULL for what is no time.
pub fn comparable(column: &Column) -> String {
    let name = SQLITE.quote(&column.name);
    let as_text = |arguments: &str| format!("strftime('%Y-%m-%d %H:%M:%f', {arguments})");
    let Some(places) = column.wire_type.checked_sub(1) else { return as_text(&name) };
    let is_count = format!("typeof({name}) IN ('integer', 'real') OR NOT {name} GLOB '*[^0-9.]*'");
    format!(
        "CASE WHEN {is_count} THEN {} ELSE {} END",
        as_text(&format!("{name} / 1e{places}, 'unixepoch'")),
        as_text(&name)
    )
}
