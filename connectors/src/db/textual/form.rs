//! The kinds of column, and the decoding of their text.

use std::str::FromStr;

use arrow::datatypes::*;

use super::times;
use crate::db::column::Expression;
use crate::db::decode::{Decoder, ValueResult};
use crate::db::digits::parse_decimal;
use crate::db::{BadValue, Class, Column, Dialect, Heading, Value, jdbc};

/// Stands for one of Oracle's empty LOBs, which its drivers fetch as NULL.
pub const EMPTY_LOB: &str = "empty-5f0c9be1a7d44c3e8b62d19f7a30e5c4";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    /// Signed, of so many bits.
    Integer(u8),
    Decimal(u8, u8),
    /// One with no exact Arrow form.
    Number,
    Float32,
    Float64,
    Date,
    Time,
    /// MySQL's `time`, which may be negative or longer than a day.
    #[cfg(feature = "odbc")]
    Elapsed,
    Timestamp,
    Instant,
    Text,
    Binary,
    Other,
}

/// A kind, and the SQL that makes the server write it exactly, where the driver would not.
pub type Form = (Kind, Option<Expression>);

/// A type's name, and the numbers in its brackets: `timestamp(3) with time zone` has `timestamp with time zone`.
pub fn name_and_sizes(sql_type: &str) -> (String, Vec<i32>) {
    let pieces = || sql_type.split(['(', ')']);
    let name = pieces().step_by(2).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let sizes =
        pieces().skip(1).step_by(2).flat_map(|sizes| sizes.split(',')).filter_map(|size| size.trim().parse().ok());
    (name.to_lowercase(), sizes.collect())
}

impl Kind {
    /// `sizes` are a precision and a scale, which may be negative, or greater than the precision.
    pub fn decimal(sizes: &[i32]) -> Self {
        let (precision, scale) = (sizes.first().copied().unwrap_or(0), sizes.get(1).copied().unwrap_or(0));
        match precision.saturating_sub(scale.min(0)).max(scale) {
            digits @ 1..=38 if precision > 0 => Self::Decimal(digits as u8, scale.max(0) as u8),
            _ => Self::Number,
        }
    }

    pub fn decoder(self) -> (i32, Decoder) {
        match self {
            Self::Boolean => (jdbc::BIT, Decoder::boolean(boolean)),
            Self::Integer(8) => (jdbc::TINYINT, Decoder::primitive::<Int8Type>(number)),
            Self::Integer(16) => (jdbc::SMALLINT, Decoder::primitive::<Int16Type>(number)),
            Self::Integer(32) => (jdbc::INTEGER, Decoder::primitive::<Int32Type>(number)),
            Self::Integer(_) => (jdbc::BIGINT, Decoder::primitive::<Int64Type>(number)),
            Self::Decimal(precision, scale) => {
                (jdbc::DECIMAL, Decoder::decimal(precision, scale, move |text| parse_decimal(text, precision, scale)))
            }
            Self::Number => (jdbc::NUMERIC, Decoder::text()),
            Self::Float32 => (jdbc::REAL, Decoder::primitive::<Float32Type>(number)),
            Self::Float64 => (jdbc::DOUBLE, Decoder::primitive::<Float64Type>(number)),
            Self::Date => (jdbc::DATE, Decoder::primitive::<Date32Type>(times::date)),
            Self::Time => (jdbc::TIME, Decoder::primitive::<Time64MicrosecondType>(times::time)),
            #[cfg(feature = "odbc")]
            Self::Elapsed => (jdbc::TIME, Decoder::primitive::<DurationMicrosecondType>(times::time)),
            Self::Timestamp => (jdbc::TIMESTAMP, Decoder::timestamp(false, None, times::timestamp)),
            Self::Instant => (jdbc::TIMESTAMP, Decoder::timestamp(true, None, times::timestamp)),
            Self::Text => (jdbc::VARCHAR, Decoder::text()),
            Self::Binary => (jdbc::VARBINARY, Decoder::binary()),
            Self::Other => (jdbc::OTHER, Decoder::text()),
        }
    }
}

fn number<T: FromStr>(text: &[u8]) -> ValueResult<T> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| BadValue::malformed(text))
}

fn boolean(text: &[u8]) -> ValueResult<bool> {
    match text {
        b"1" | b"true" | b"TRUE" => Ok(true),
        b"0" | b"false" | b"FALSE" => Ok(false),
        _ => Err(BadValue::malformed(text)),
    }
}

#[derive(Clone)]
pub struct Described {
    pub name: String,
    pub sql_type: String,
    pub form: Form,
}

impl Described {
    pub fn new(name: &str, sql_type: &str, form: fn(&str) -> Form) -> Self {
        Self { name: name.to_owned(), sql_type: sql_type.to_owned(), form: form(sql_type) }
    }

    pub fn into_column(self, as_text: bool) -> Column {
        let Self { name, sql_type, form: (kind, expression) } = self;
        let (jdbc_type, decoder) = kind.decoder();
        let unmarked = |value: &[u8], out: &mut Vec<u8>| {
            out.extend_from_slice(if value == EMPTY_LOB.as_bytes() { &[] } else { value });
            Ok(())
        };
        let decoder = match (expression.is_some() && sql_type.to_lowercase().ends_with("lob"), as_text) {
            (true, false) if kind == Kind::Binary => Decoder::bytes(unmarked),
            (true, _) => Decoder::formatted(unmarked),
            (false, true) => Decoder::text(),
            (false, false) => decoder,
        };
        Column { name, sql_type, jdbc_type, decoder, as_text, has_numbers: false, expression, wire_type: 0 }
    }

    pub fn heading(&self) -> Heading {
        let class = match self.form.0 {
            Kind::Integer(_) | Kind::Decimal(_, 0) => Class::Integer,
            Kind::Decimal(..) | Kind::Number | Kind::Float32 | Kind::Float64 => Class::Fraction,
            Kind::Date => Class::Date,
            Kind::Timestamp | Kind::Instant => Class::Timestamp,
            _ => Class::Other,
        };
        Heading { name: self.name.clone(), class, display_size: usize::MAX }
    }

    /// One that can be written into SQL again, as the bound of a split.
    pub fn value(&self, dialect: Dialect, text: String) -> Value {
        match self.heading().class {
            Class::Integer | Class::Fraction if text.parse().is_ok_and(f64::is_finite) => Value::Number(text),
            Class::Date | Class::Timestamp => dialect.moment(text, self.form.0 == Kind::Instant),
            _ => dialect.parts().text.other_value(self, text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_as_wide_as_its_values_need() {
        let kinds = [&[9, 2][..], &[5, -2], &[2, 7], &[38], &[39], &[38, -1], &[]].map(Kind::decimal);
        let decimals = [Kind::Decimal(9, 2), Kind::Decimal(7, 0), Kind::Decimal(7, 7), Kind::Decimal(38, 0)];
        assert_eq!(kinds[..4], decimals);
        assert_eq!(kinds[4..], [Kind::Number; 3]);
    }
}
