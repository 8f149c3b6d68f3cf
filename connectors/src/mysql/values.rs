//! Rows and values in the binary protocol.

use mysql_common::constants::ColumnType::{self, *};
use mysql_common::packets::Column as Definition;

use super::types::is_unsigned;
use super::wire::HEADER;
use crate::db::calendar::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::db::decode::{Decoder, Span, ValueResult, exactly};
use crate::db::dialect::hex;
use crate::db::digits::parse_decimal;
use crate::db::{BadValue, Column};

/// The bytes that a value of this type takes, or zero if its length goes before it.
pub fn width(wire_type: u8) -> usize {
    match ColumnType::try_from(wire_type) {
        Ok(MYSQL_TYPE_TINY) => 1,
        Ok(MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR) => 2,
        Ok(MYSQL_TYPE_LONG | MYSQL_TYPE_INT24 | MYSQL_TYPE_FLOAT) => 4,
        Ok(MYSQL_TYPE_LONGLONG | MYSQL_TYPE_DOUBLE) => 8,
        _ => 0,
    }
}

pub fn is_temporal(wire_type: u8) -> bool {
    [MYSQL_TYPE_DATE, MYSQL_TYPE_NEWDATE, MYSQL_TYPE_TIME, MYSQL_TYPE_DATETIME, MYSQL_TYPE_TIMESTAMP]
        .iter()
        .any(|&kind| kind as u8 == wire_type)
}

/// Fills `spans`, which start as NULL, column after column.
pub fn locate_fields<'a>(
    data: &[u8],
    rows: usize,
    columns: impl Iterator<Item = &'a Column>,
    spans: &mut [Span],
) -> Option<()> {
    const UNUSED_NULL_BITS: usize = 2;
    let widths: Vec<_> = columns.map(|column| width(column.wire_type)).collect();
    let bitmap_bytes = (widths.len() + UNUSED_NULL_BITS).div_ceil(8);
    let mut at = 0;
    for row in 0..rows {
        let nulls = data.get(at + HEADER + 1..)?.get(..bitmap_bytes)?;
        at += HEADER + 1 + bitmap_bytes;
        for ((bit, &width), span) in (UNUSED_NULL_BITS..).zip(&widths).zip(spans[row..].iter_mut().step_by(rows)) {
            if nulls[bit / 8] >> (bit % 8) & 1 == 0 {
                let length = if width == 0 { length_prefix(data, &mut at)? } else { width };
                *span = Span::new(at, length);
                at += length;
            }
        }
    }
    (at == data.len()).then_some(())
}

#[inline]
fn length_prefix(data: &[u8], at: &mut usize) -> Option<usize> {
    let first = *data.get(*at)?;
    *at += 1;
    let bytes = match first {
        0..=0xfa => return Some(first.into()),
        0xfc => 2,
        0xfd => 3,
        _ => 8,
    };
    let length = data.get(*at..*at + bytes)?.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    *at += bytes;
    usize::try_from(length).ok().filter(|&length| length <= data.len())
}

pub fn bits(bytes: &[u8]) -> ValueResult<u64> {
    match bytes.len() {
        ..=8 => Ok(bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte))),
        _ => Err(BadValue::malformed(bytes)),
    }
}

/// A date and time. The wire leaves out trailing parts that are zero.
struct Moment {
    year: u16,
    month: u8,
    day: u8,
    clock: [u8; 3],
    micros: u32,
}

impl Moment {
    #[inline]
    fn parse(bytes: &[u8]) -> ValueResult<Self> {
        let (year, month, day, clock, micros) = match *bytes {
            [y0, y1, month, day] => ([y0, y1], month, day, [0; 3], [0; 4]),
            [y0, y1, month, day, h, m, s] => ([y0, y1], month, day, [h, m, s], [0; 4]),
            [y0, y1, month, day, h, m, s, a, b, c, d] => ([y0, y1], month, day, [h, m, s], [a, b, c, d]),
            [] => Default::default(),
            _ => return Err(BadValue::malformed(bytes)),
        };
        Ok(Self { year: u16::from_le_bytes(year), month, day, clock, micros: u32::from_le_bytes(micros) })
    }

    #[inline]
    fn days(&self, format: impl FnOnce() -> String) -> ValueResult<i32> {
        match calendar::days(self.year as i16, self.month, self.day) {
            Some(days) if self.year != 0 => Ok(days),
            _ if self.year == 0 || self.month == 0 || self.day == 0 => Err(zero_date(format())),
            _ => Err(BadValue::new(format(), "is not a day of the calendar")),
        }
    }

    fn date_text(&self) -> String {
        format!("{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }

    fn text(&self, places: u8) -> String {
        format!("{} {}", self.date_text(), clock_text(clock_micros(self.clock, self.micros), places))
    }
}

#[cold]
fn zero_date(value: String) -> Box<BadValue> {
    Box::new(BadValue { value, reason: "is a zero date, which no calendar has", zero_date: true })
}

#[inline]
fn clock_micros([hours, minutes, seconds]: [u8; 3], micros: u32) -> i64 {
    ((i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * MICROS_PER_SECOND + i64::from(micros)
}

fn clock_text(micros: i64, places: u8) -> String {
    let (sign, seconds) = (if micros < 0 { "-" } else { "" }, micros.abs() / MICROS_PER_SECOND);
    let fraction = format!(".{:06}", micros.abs() % MICROS_PER_SECOND);
    let fraction = if places == 0 { "" } else { &fraction[..=usize::from(places.min(6))] };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[inline]
pub fn date(bytes: &[u8]) -> ValueResult<i32> {
    let moment = Moment::parse(bytes)?;
    moment.days(|| moment.date_text())
}

#[inline]
pub fn timestamp(bytes: &[u8]) -> ValueResult<i64> {
    let moment = Moment::parse(bytes)?;
    Ok(i64::from(moment.days(|| moment.text(0))?) * MICROS_PER_DAY + clock_micros(moment.clock, moment.micros))
}

pub fn unix_timestamp(bytes: &[u8]) -> ValueResult<i64> {
    match parse_decimal(bytes, 18, 6)? {
        0 => Err(zero_date("0000-00-00 00:00:00".to_owned())),
        micros => Ok(micros as i64),
    }
}

/// TIME is a signed span of up to 838 hours.
pub fn duration(bytes: &[u8]) -> ValueResult<i64> {
    let (negative, days, clock, micros) = match *bytes {
        [] => return Ok(0),
        [sign, d0, d1, 0, 0, h, m, s] => (sign != 0, [d0, d1], [h, m, s], [0; 4]),
        [sign, d0, d1, 0, 0, h, m, s, a, b, c, d] => (sign != 0, [d0, d1], [h, m, s], [a, b, c, d]),
        _ => return Err(BadValue::malformed(bytes)),
    };
    let span = i64::from(u16::from_le_bytes(days)) * MICROS_PER_DAY + clock_micros(clock, u32::from_le_bytes(micros));
    Ok(if negative { -span } else { span })
}

/// Writes values as the server does, but for floats, which keep all their digits.
pub fn own_text(definition: &Definition) -> Decoder {
    fn formatted(format: impl Fn(&[u8]) -> ValueResult<String> + Send + Sync + 'static) -> Decoder {
        Decoder::formatted(move |bytes, out| format(bytes).map(|text| out.extend_from_slice(text.as_bytes())))
    }
    let (places, unsigned) = (definition.decimals(), is_unsigned(definition));
    let padding = match definition.flags().contains(mysql_common::constants::ColumnFlags::ZEROFILL_FLAG) {
        true => definition.column_length() as usize,
        false => 0,
    };
    let float = |text: String| text.trim_end_matches(".0").to_owned();
    match definition.column_type() {
        MYSQL_TYPE_FLOAT => formatted(move |bytes| Ok(float(format!("{:?}", f32::from_le_bytes(exactly(bytes)?))))),
        MYSQL_TYPE_DOUBLE => formatted(move |bytes| Ok(float(format!("{:?}", f64::from_le_bytes(exactly(bytes)?))))),
        kind if width(kind as u8) > 0 => formatted(move |bytes| {
            let is_negative = !unsigned && bytes.last().is_some_and(|byte| byte & 0x80 != 0);
            let number = bytes.iter().rev().fold(-i128::from(is_negative), |sum, &byte| sum << 8 | i128::from(byte));
            Ok(format!("{number:0padding$}"))
        }),
        MYSQL_TYPE_BIT => formatted(|bytes| Ok(bits(bytes)?.to_string())),
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => formatted(|bytes| Ok(Moment::parse(bytes)?.date_text())),
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => formatted(move |bytes| Ok(Moment::parse(bytes)?.text(places))),
        MYSQL_TYPE_TIME => formatted(move |bytes| Ok(clock_text(duration(bytes)?, places))),
        MYSQL_TYPE_VECTOR => formatted(|bytes| Ok(format!("0x{}", hex(bytes)))),
        _ => Decoder::text(),
    }
}
