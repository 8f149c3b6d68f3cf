//! The exact text of a value of any Arrow type that is not nested, beyond the native ones that [`Formatter`] knows.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit};
use jiff::tz::TimeZone;

use crate::extension::{Extension, uuid_text};
use crate::text::formatter::Formatter;
use crate::{Error, Result};

const MICROS: TimeUnit = TimeUnit::Microsecond;

/// As CSV has them, with nanoseconds kept and intervals in ISO 8601. Instants have the offset of `zone`.
pub fn strings(array: &dyn Array, extension: Option<&Extension>, zone: &TimeZone) -> Result<StringArray> {
    use DataType::*;
    let as_type = |to: &DataType| strings(&cast(array, to)?, extension, zone);
    let formatter = Formatter { zone: zone.clone(), ..Formatter::plain() };
    match array.data_type() {
        Null | LargeUtf8 | Utf8View | UInt8 | UInt16 | UInt32 | UInt64 => as_type(&Utf8),
        Decimal32(..) | Decimal64(..) | Decimal128(_, ..0) | Decimal256(..) => as_type(&Utf8),
        LargeBinary | BinaryView | FixedSizeBinary(_) => as_type(&Binary),
        Float16 => as_type(&Float64),
        Date64 => as_type(&Date32),
        Dictionary(_, values) => as_type(values),
        Binary if extension == Some(&Extension::Json) => as_type(&Utf8),
        Binary if extension == Some(&Extension::Uuid) => {
            let no_uuid = || Error::Unsupported("a UUID does not have 16 bytes".to_owned());
            let text = |bytes: Option<&[u8]>| bytes.map(|bytes| uuid_text(bytes).ok_or_else(no_uuid)).transpose();
            array.as_binary::<i32>().iter().map(text).collect()
        }
        Timestamp(TimeUnit::Second | TimeUnit::Millisecond, zone) => as_type(&Timestamp(MICROS, zone.clone())),
        Duration(TimeUnit::Second | TimeUnit::Millisecond) => as_type(&Duration(MICROS)),
        Time32(_) => as_type(&Time64(MICROS)),
        Interval(IntervalUnit::MonthDayNano) => {
            Ok(array.as_primitive::<IntervalMonthDayNanoType>().iter().map(|value| value.map(interval)).collect())
        }
        Interval(_) => as_type(&Interval(IntervalUnit::MonthDayNano)),
        data_type if has_nanoseconds(data_type) => {
            let (micros, nanos) = split_nanoseconds(array)?;
            let texts = formatter.strings(&micros)?;
            Ok(texts.iter().zip(&nanos).map(|(text, nanos)| Some(with_nanoseconds(text?, nanos?))).collect())
        }
        _ => formatter.strings(array),
    }
}

pub fn has_nanoseconds(data_type: &DataType) -> bool {
    const NANOS: TimeUnit = TimeUnit::Nanosecond;
    matches!(data_type, DataType::Timestamp(NANOS, _) | DataType::Time64(NANOS) | DataType::Duration(NANOS))
}

/// Times in nanoseconds as the same kind of time in microseconds, and what is left of each: the digits that would
/// follow the sixth place in its text.
pub fn split_nanoseconds(array: &dyn Array) -> Result<(ArrayRef, Int64Array)> {
    let nanos = cast(array, &DataType::Int64)?;
    let nanos = nanos.as_primitive::<Int64Type>();
    let to = match array.data_type() {
        DataType::Timestamp(_, zone) => DataType::Timestamp(MICROS, zone.clone()),
        DataType::Time64(_) => DataType::Time64(MICROS),
        _ => DataType::Duration(MICROS),
    };
    // A duration is written with a sign, and so is cut towards zero.
    let is_signed = matches!(to, DataType::Duration(_));
    let micros: Int64Array = nanos.unary(|nanos| if is_signed { nanos / 1000 } else { nanos.div_euclid(1000) });
    let rest = nanos.unary(|nanos| if is_signed { nanos % 1000 } else { nanos.rem_euclid(1000) });
    Ok((cast(&micros, &to)?, rest))
}

/// Adds the seventh to ninth places to the seconds of a time's text.
fn with_nanoseconds(text: &str, nanos: i64) -> String {
    let Some(end) = text.find(':').map(|colon| colon + ":00:00".len()).filter(|_| nanos != 0) else {
        return text.to_owned();
    };
    let (whole, rest) = text.split_at(end.min(text.len()));
    let rest = rest.trim_start_matches('.');
    let (micros, offset) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let sign = if nanos < 0 && !whole.starts_with('-') { "-" } else { "" };
    let fraction = format!("{micros:0<6}{:03}", nanos.abs());
    format!("{sign}{whole}.{}{offset}", fraction.trim_end_matches('0'))
}

/// As in `P1Y2M3DT4H5M6.5S`. Each part has its own sign, which PostgreSQL reads alike under every `IntervalStyle`.
fn interval(IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano) -> String {
    const MINUTE: i64 = 60_000_000_000;
    let part = |count: i64, unit: char| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let date = [part((months / 12).into(), 'Y'), part((months % 12).into(), 'M'), part(days.into(), 'D')].concat();
    let mut time = part(nanoseconds / MINUTE / 60, 'H') + &part(nanoseconds / MINUTE % 60, 'M');
    if nanoseconds % MINUTE != 0 || (date.is_empty() && time.is_empty()) {
        let nanos = (nanoseconds % MINUTE).abs();
        let seconds = format!("{}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000);
        let sign = if nanoseconds < 0 { "-" } else { "" };
        time += &format!("{sign}{}S", seconds.trim_end_matches('0').trim_end_matches('.'));
    }
    format!("P{date}{}{time}", if time.is_empty() { "" } else { "T" })
}

/// Fails on a value that Arrow's usual cast would make NULL.
fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })?)
}
