//! Values as text.
//!
//! The greatest `i128`, which no decimal can be, stands for NaN. The least and the greatest date or timestamp stand
//! for the infinities.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;

use super::Layout;
use super::digits::{decimal, integer};
use crate::calendar::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Formatter {
    /// As Java's classes print values. Otherwise as ISO 8601 and PostgreSQL do, and instants have their offset.
    pub as_java: bool,
    pub decimal_exponents: bool,
    pub base64: bool,
    /// False, then true.
    pub booleans: [String; 2],
    pub zone: TimeZone,
}

impl Formatter {
    pub fn plain() -> Self {
        Self::of(&Layout::csv(), TimeZone::UTC)
    }

    pub fn of(layout: &Layout, zone: TimeZone) -> Self {
        let booleans = [layout.false_string.clone(), layout.true_string.clone()];
        Self { as_java: !layout.csv, decimal_exponents: layout.decimal_exponents, base64: layout.hive, booleans, zone }
    }

    pub fn strings(&self, array: &dyn Array) -> Result<StringArray> {
        Ok(StringArray::try_from_binary(self.column(array)?)?)
    }

    /// UTF-8, which is not checked again. NULL stays NULL.
    pub fn column(&self, array: &dyn Array) -> Result<BinaryArray> {
        const MICROS: TimeUnit = TimeUnit::Microsecond;
        match array.data_type() {
            DataType::Utf8 => Ok(array.as_string::<i32>().clone().into()),
            DataType::Boolean => {
                let values = array.as_boolean();
                build(array, |row, out| out.extend_from_slice(self.booleans[usize::from(values.value(row))].as_bytes()))
            }
            DataType::Int8 => each::<Int8Type>(array, integer),
            DataType::Int16 => each::<Int16Type>(array, integer),
            DataType::Int32 => each::<Int32Type>(array, integer),
            DataType::Int64 => each::<Int64Type>(array, integer),
            DataType::Float32 => each::<Float32Type>(array, |number, out| self.float(number, out)),
            DataType::Float64 => each::<Float64Type>(array, |number, out| self.float(number, out)),
            &DataType::Decimal128(_, scale @ 0..) => each::<Decimal128Type>(array, |units, out| {
                let start = out.len();
                decimal(units, scale as usize, out);
                if self.decimal_exponents {
                    use_exponent(start, out);
                }
            }),
            DataType::Date32 => each::<Date32Type>(array, |days, out| {
                let era = if matches!(days, i32::MIN | i32::MAX) { infinity(days < 0) } else { date(days.into(), out) };
                out.extend_from_slice(era);
            }),
            DataType::Time64(MICROS) => each::<Time64MicrosecondType>(array, clock),
            DataType::Duration(MICROS) => each::<DurationMicrosecondType>(array, clock),
            DataType::Timestamp(MICROS, zone) => {
                each::<TimestampMicrosecondType>(array, |micros, out| self.timestamp(micros, zone.is_some(), out))
            }
            DataType::Binary => {
                let values = array.as_binary::<i32>();
                build(array, |row, out| self.bytes(values.value(row), out))
            }
            DataType::List(_) => self.lists(array),
            other => Err(Error::Unsupported(format!("text has no form for {other}"))),
        }
    }

    /// For numbers that are carried as text.
    pub fn number_column(&self, array: &ArrayRef) -> Result<BinaryArray> {
        match array.as_string_opt::<i32>().filter(|_| self.decimal_exponents) {
            Some(numbers) => build(array, |row, out| {
                let start = out.len();
                out.extend_from_slice(numbers.value(row).as_bytes());
                use_exponent(start, out);
            }),
            None => self.column(array),
        }
    }

    fn float(&self, number: impl ryu::Float, out: &mut Vec<u8>) {
        let mut buffer = ryu::Buffer::new();
        match buffer.format(number) {
            "inf" => out.extend_from_slice(b"Infinity"),
            "-inf" => out.extend_from_slice(b"-Infinity"),
            shortest if self.as_java && shortest != "NaN" => java_float(shortest, out),
            shortest => out.extend_from_slice(shortest.as_bytes()),
        }
    }

    fn timestamp(&self, micros: i64, is_instant: bool, out: &mut Vec<u8>) {
        if matches!(micros, i64::MIN | i64::MAX) {
            return out.extend_from_slice(infinity(micros < 0));
        }
        let offset = if is_instant { calendar::offset_at(&self.zone, micros) } else { 0 };
        let local = micros.saturating_add(offset);
        let era = date(local.div_euclid(MICROS_PER_DAY), out);
        out.push(b' ');
        clock(local.rem_euclid(MICROS_PER_DAY), out);
        if self.as_java && local % MICROS_PER_SECOND == 0 {
            out.extend_from_slice(b".0");
        } else if !self.as_java && is_instant {
            out.push(if offset < 0 { b'-' } else { b'+' });
            clock(offset.abs(), out);
            out.truncate(out.len() - if out.ends_with(b":00") { 3 } else { 0 });
        }
        out.extend_from_slice(era);
    }

    fn bytes(&self, bytes: &[u8], out: &mut Vec<u8>) {
        if self.base64 {
            return out.extend_from_slice(BASE64_STANDARD.encode(bytes).as_bytes());
        }
        if !self.as_java {
            out.extend_from_slice(b"\\x");
        }
        for (index, byte) in bytes.iter().enumerate() {
            if self.as_java && index > 0 {
                out.push(b' ');
            }
            out.extend([byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]));
        }
    }

    /// As PostgreSQL writes and reads arrays.
    fn lists(&self, array: &dyn Array) -> Result<BinaryArray> {
        let lists = array.as_list::<i32>();
        let booleans = ["f".to_owned(), "t".to_owned()];
        let items = Self { as_java: false, decimal_exponents: false, base64: false, booleans, zone: self.zone.clone() }
            .column(lists.values())?;
        let is_nested = matches!(lists.value_type(), DataType::List(_));
        let needs_quotes = |item: &[u8]| {
            let is_special = |byte: &u8| b"{},\"\\\x0b".contains(byte) || byte.is_ascii_whitespace();
            !is_nested && (item.is_empty() || item.eq_ignore_ascii_case(b"null") || item.iter().any(is_special))
        };
        build(array, |row, out| {
            out.push(b'{');
            let range = lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize;
            for index in range.clone() {
                if index > range.start {
                    out.push(b',');
                }
                match items.is_valid(index).then(|| items.value(index)) {
                    None => out.extend_from_slice(b"NULL"),
                    Some(item) if needs_quotes(item) => {
                        out.push(b'"');
                        for &byte in item {
                            out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
                        }
                        out.push(b'"');
                    }
                    Some(item) => out.extend_from_slice(item),
                }
            }
            out.push(b'}');
        })
    }
}

#[inline]
fn each<T: ArrowPrimitiveType>(array: &dyn Array, write: impl Fn(T::Native, &mut Vec<u8>)) -> Result<BinaryArray> {
    let values = array.as_primitive::<T>().values();
    build(array, |row, out| write(values[row], out))
}

#[inline]
fn build(array: &dyn Array, write: impl Fn(usize, &mut Vec<u8>)) -> Result<BinaryArray> {
    let nulls = array.nulls();
    let mut text = Vec::with_capacity(array.len() * 12);
    let mut offsets = Vec::with_capacity(array.len() + 1);
    offsets.push(0);
    offsets.extend((0..array.len()).map(|row| {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            write(row, &mut text);
        }
        text.len() as i32
    }));
    if i32::try_from(text.len()).is_err() {
        return Err(Error::Unsupported("a value's text would be longer than 2 GiB".to_owned()));
    }
    Ok(BinaryArray::new(OffsetBuffer::new(offsets.into()), text.into(), nulls.cloned()))
}

/// Rewrites the plain decimal at the end of `out` if its first digit is beyond the sixth place.
fn use_exponent(start: usize, out: &mut Vec<u8>) {
    let start = start + usize::from(out.get(start) == Some(&b'-'));
    let Some(fraction) = out[start..].strip_prefix(b"0.").map(<[u8]>::to_vec) else { return };
    let first = fraction.iter().position(|&digit| digit != b'0').unwrap_or(fraction.len().saturating_sub(1));
    if first >= 6 {
        out.truncate(start);
        scientific(&fraction[first..], -(first as i32) - 1, out);
    }
}

fn scientific(digits: &[u8], exponent: i32, out: &mut Vec<u8>) {
    out.extend(&digits[..1]);
    if digits.len() > 1 {
        out.push(b'.');
        out.extend(&digits[1..]);
    }
    out.push(b'E');
    integer(exponent, out);
}

/// Java writes the same shortest digits, with an exponent outside 0.001 to 10^7.
fn java_float(shortest: &str, out: &mut Vec<u8>) {
    let magnitude = shortest.trim_start_matches('-');
    out.extend_from_slice(&shortest.as_bytes()[..shortest.len() - magnitude.len()]);
    // Java picks the nearest of two digits even when one would do, which shows only in the smallest numbers.
    let magnitude = match magnitude {
        "5e-324" => "4.9e-324",
        "1e-45" => "1.4e-45",
        other => other,
    };
    let (mantissa, exponent) = magnitude.split_once('e').unwrap_or((magnitude, ""));
    let whole_digits = mantissa.find('.').unwrap_or(mantissa.len());
    if exponent.is_empty() && whole_digits <= 7 && !mantissa.starts_with("0.000") {
        return out.extend_from_slice(mantissa.as_bytes());
    }
    let all = mantissa.replace('.', "");
    let significant = all.trim_start_matches('0');
    let exponent = exponent.parse().unwrap_or(0) + whole_digits as i32 - 1 - (all.len() - significant.len()) as i32;
    scientific(format!("{:0<2}", significant.trim_end_matches('0')).as_bytes(), exponent, out);
}

fn infinity(is_negative: bool) -> &'static [u8] {
    if is_negative { b"-infinity" } else { b"infinity" }
}

#[inline]
fn two_digits(number: u8) -> [u8; 2] {
    [b'0' + number / 10, b'0' + number % 10]
}

/// Returns the era, which follows any time of day.
#[inline]
fn date(days: i64, out: &mut Vec<u8>) -> &'static [u8] {
    let (year, month, day) = calendar::civil_date(days);
    let (year, era) = if year > 0 { (year, &b""[..]) } else { (1 - year, &b" BC"[..]) };
    if year > 9999 {
        integer(year / 10_000, out);
    }
    let [[a, b], [c, d], [e, f], [g, h]] = [(year / 100 % 100) as u8, (year % 100) as u8, month, day].map(two_digits);
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
    era
}

/// A time of day, or a signed span of any number of hours.
#[inline]
fn clock(micros: i64, out: &mut Vec<u8>) {
    if micros < 0 {
        out.push(b'-');
    }
    let (seconds, mut fraction) = (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
    if seconds >= 100 * 3600 {
        integer(seconds / (100 * 3600), out);
    }
    let [[a, b], [c, d], [e, f]] = [seconds / 3600 % 100, seconds / 60 % 60, seconds % 60].map(|n| two_digits(n as u8));
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    if fraction > 0 {
        out.push(b'.');
    }
    while fraction > 0 {
        out.push(b'0' + (fraction / 100_000) as u8);
        fraction = fraction % 100_000 * 10;
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::*;

    use super::*;

    fn java(array: &dyn Array) -> Vec<String> {
        let formatter = Formatter { decimal_exponents: true, ..Formatter::of(&Layout::default(), TimeZone::UTC) };
        formatter.strings(array).unwrap().iter().flatten().map(str::to_owned).collect()
    }

    #[test]
    fn floats_change_to_an_exponent_where_javas_do() {
        let floats = Float64Array::from(vec![-0.0, 0.001, 0.00012345, 9999999.0, 1e7, -1.5e20, 5e-324, 1.25e-10]);
        let expected = ["-0.0", "0.001", "1.2345E-4", "9999999.0", "1.0E7", "-1.5E20", "4.9E-324", "1.25E-10"];
        assert_eq!(java(&floats), expected);
    }

    #[test]
    fn only_tiny_decimals_take_an_exponent() {
        let decimals = Decimal128Array::from(vec![0, -12, 10_000, 10_000_000_000]).with_precision_and_scale(20, 10);
        assert_eq!(java(&decimals.unwrap()), ["0E-10", "-1.2E-9", "0.0000010000", "1.0000000000"]);
    }

    #[test]
    fn dates_keep_their_era_and_spans_their_sign() {
        assert_eq!(java(&Date32Array::from(vec![-735_160, 2_932_897])), ["0044-03-15 BC", "10000-01-01"]);
        assert_eq!(java(&TimestampMicrosecondArray::from(vec![-500_000])), ["1969-12-31 23:59:59.5"]);
        let spans = DurationMicrosecondArray::from(vec![360_900_000_000, -9_000_500_000]);
        assert_eq!(java(&spans), ["100:15:00", "-02:30:00.5"]);
    }
}
