//! SQLite's values. Any of them can be in any column, so each is checked against the declared type.
//!
//! A reader copies each field into its chunk as a storage class and the bytes.

use arrow::datatypes::{Date32Type, Float64Type, Int64Type};
use rusqlite::types::ValueRef;

use super::times;
use crate::db::decode::{Decoder, ValueResult};
use crate::db::digits::parse_decimal;
use crate::db::fields::Fields;
use crate::db::{BadValue, Column, jdbc};

const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;

pub fn write_field(value: ValueRef<'_>, out: &mut Fields) {
    let mut write = |class: u8, bytes: &[u8]| {
        out.push_with(|out| {
            out.push(class);
            out.extend_from_slice(bytes);
        })
    };
    match value {
        ValueRef::Integer(number) => write(INTEGER, &number.to_le_bytes()),
        ValueRef::Real(number) => write(REAL, &number.to_le_bytes()),
        ValueRef::Text(bytes) => write(TEXT, bytes),
        ValueRef::Blob(bytes) => write(BLOB, bytes),
        ValueRef::Null => out.push(None),
    }
}

#[inline]
fn read_field(field: &[u8]) -> ValueRef<'_> {
    match (field.split_first(), field.last_chunk()) {
        (Some((&INTEGER, _)), Some(bytes)) => ValueRef::Integer(i64::from_le_bytes(*bytes)),
        (Some((&REAL, _)), Some(bytes)) => ValueRef::Real(f64::from_le_bytes(*bytes)),
        (Some((&TEXT, bytes)), _) => ValueRef::Text(bytes),
        (Some((_, bytes)), _) => ValueRef::Blob(bytes),
        (None, _) => ValueRef::Null,
    }
}

/// Floats keep all their digits, where SQLite's own text has fifteen.
pub fn format(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}").replace("inf", "Inf"),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        ValueRef::Null => String::new(),
    }
}

/// Wraps a conversion that gives `None` for a value of another kind.
fn checked<T>(reason: &'static str, convert: impl Fn(ValueRef<'_>) -> Option<T>) -> impl Fn(&[u8]) -> ValueResult<T> {
    move |field| convert(read_field(field)).ok_or_else(|| BadValue::new(format(read_field(field)), reason))
}

pub fn column(name: &str, declared: &str, as_text: bool) -> Column {
    let (jdbc_type, decoder) = typed(&declared.to_ascii_uppercase());
    let decoder = if as_text { text() } else { decoder };
    let (name, sql_type) = (name.to_owned(), declared.to_owned());
    Column { name, sql_type, jdbc_type, decoder, as_text, has_numbers: false, expression: None, wire_type: 0 }
}

/// Reads a column's numbers as times, in a unit with so many decimal places of a second.
pub fn count_from_epoch(column: &mut Column, places: u8) {
    let (jdbc_type, decoder) = time(column.jdbc_type == jdbc::DATE, Some(places));
    (column.jdbc_type, column.wire_type) = (jdbc_type, times::wire_type(Some(places)));
    if !column.as_text {
        column.decoder = decoder;
    }
}

/// Reads a column as bytes. Its numbers become their digits, as by `CAST(... AS BLOB)`.
pub fn take_bytes(column: &mut Column) {
    (column.jdbc_type, column.decoder) = (jdbc::VARBINARY, Decoder::bytes(write_bytes));
}

fn time(is_date: bool, epoch_places: Option<u8>) -> (i32, Decoder) {
    let bad_value = move |field: &[u8]| {
        let reason = match (read_field(field), epoch_places) {
            // The years 1 to 9999.
            (ValueRef::Real(1_721_425.5..5_373_484.5), None) => {
                "may be a Julian day, which datetime() in a [[query]] reads; [[epoch-unit]] is for counts from 1970"
            }
            (ValueRef::Integer(_) | ValueRef::Real(_), None) => {
                "is a number, which is a time only if [[epoch-unit]] says what it counts from 1970"
            }
            (ValueRef::Integer(_) | ValueRef::Real(_), _) if is_date => {
                "is not a midnight in UTC, in that [[epoch-unit]]"
            }
            (ValueRef::Integer(_) | ValueRef::Real(_), _) => {
                "is finer than a microsecond or beyond the year 9999, in that [[epoch-unit]]"
            }
            _ if is_date => "is not a date as YYYY-MM-DD",
            _ => "is not a time as YYYY-MM-DD HH:MM:SS, to the microsecond",
        };
        BadValue::new(format(read_field(field)), reason)
    };
    if is_date {
        let days = move |field: &[u8]| times::days(read_field(field), epoch_places).ok_or_else(|| bad_value(field));
        return (jdbc::DATE, Decoder::primitive::<Date32Type>(days));
    }
    let micros = move |field: &[u8]| times::micros(read_field(field), epoch_places).ok_or_else(|| bad_value(field));
    (jdbc::TIMESTAMP, Decoder::timestamp(false, None, micros))
}

/// SQLite's own rules of affinity, with the common names for what it stores as NUMERIC.
fn typed(declared: &str) -> (i32, Decoder) {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match declared.split(['(', ' ']).next().unwrap_or_default() {
        "BOOL" | "BOOLEAN" => (jdbc::BIT, Decoder::boolean(checked("is neither true nor false", boolean))),
        "DATE" => time(true, None),
        "DATETIME" | "TIMESTAMP" => time(false, None),
        "DECIMAL" | "NUMERIC" => (jdbc::DECIMAL, precision_and_scale(declared).map_or_else(text, decimal)),
        "INTERVAL" | "POINT" => (jdbc::VARCHAR, text()),
        _ if has(&["INT"]) => {
            (jdbc::BIGINT, Decoder::primitive::<Int64Type>(checked("is not an integer", |value| value.as_i64().ok())))
        }
        _ if has(&["CHAR", "CLOB", "TEXT"]) => (jdbc::VARCHAR, text()),
        _ if has(&["BLOB", "BINARY", "BYTEA"]) => (jdbc::VARBINARY, blob()),
        _ if has(&["REAL", "FLOA", "DOUB"]) => {
            (jdbc::DOUBLE, Decoder::primitive::<Float64Type>(checked("is not a float", float)))
        }
        _ => (jdbc::VARCHAR, text()),
    }
}

fn precision_and_scale(declared: &str) -> Option<(u8, u8)> {
    let arguments = declared.split(['(', ')']).nth(1)?;
    let (precision, scale) = arguments.split_once(',').unwrap_or((arguments, "0"));
    let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    ((1..=38).contains(&precision) && scale <= precision).then_some((precision, scale))
}

/// A stored float stands for the shortest decimal that reads back as it.
fn decimal((precision, scale): (u8, u8)) -> Decoder {
    Decoder::decimal(precision, scale, move |field| match read_field(field) {
        ValueRef::Real(number) => parse_decimal(number.to_string().as_bytes(), precision, scale),
        other => parse_decimal(format(other).as_bytes(), precision, scale),
    })
}

fn text() -> Decoder {
    Decoder::formatted(write_bytes)
}

fn write_bytes(field: &[u8], out: &mut Vec<u8>) -> ValueResult<()> {
    match read_field(field) {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => out.extend_from_slice(bytes),
        number => out.extend_from_slice(format(number).as_bytes()),
    }
    Ok(())
}

fn blob() -> Decoder {
    Decoder::bytes(|field, out| match read_field(field) {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            out.extend_from_slice(bytes);
            Ok(())
        }
        number => Err(BadValue::new(format(number), "is not a blob")),
    })
}

pub fn boolean(value: ValueRef<'_>) -> Option<bool> {
    match value {
        ValueRef::Integer(bit @ (0 | 1)) => Some(bit == 1),
        ValueRef::Text(word) => match &word.to_ascii_lowercase()[..] {
            b"true" | b"t" | b"yes" | b"y" | b"on" | b"1" => Some(true),
            b"false" | b"f" | b"no" | b"n" | b"off" | b"0" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

fn float(value: ValueRef<'_>) -> Option<f64> {
    match value {
        ValueRef::Integer(number) => Some(number as f64).filter(|&float| float as i128 == i128::from(number)),
        other => other.as_f64().ok(),
    }
}
