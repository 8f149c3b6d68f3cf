//! The types that hold values which are written as text, exactly.

use arrow::datatypes::{DataType, TimeUnit};

use super::parse::Parsing;

/// The digits that any decimal number keeps as a double.
const FLOAT_DIGITS: usize = 15;

/// The one type that all values so far have.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Common {
    #[default]
    Unseen,
    Type(DataType),
    Mixed,
}

impl Common {
    /// `type_of` gives the next value's type, or `None` for text. It is not called once the values are mixed.
    pub fn observe(&mut self, type_of: impl FnOnce() -> Option<DataType>) {
        if *self != Self::Mixed {
            let own = type_of().map_or(Self::Mixed, Self::Type);
            *self = if *self == Self::Unseen || *self == own { own } else { Self::Mixed };
        }
    }

    pub fn data_type(&self) -> Option<DataType> {
        if let Self::Type(data_type) = self { Some(data_type.clone()) } else { None }
    }
}

/// The room that some numbers need.
#[derive(Debug, Clone, Copy, Default)]
pub struct NumberRange {
    whole_digits: usize,
    places: usize,
    exceeds_int64: bool,
    /// Whether one has an exponent, or is not finite.
    pub needs_float: bool,
    changes_as_float: bool,
    has_negative_zero: bool,
    /// Whether one is like `00501`, which is a code.
    has_leading_zero: bool,
}

impl NumberRange {
    /// `number` is digits, perhaps with a minus, a point and an exponent.
    pub fn observe(&mut self, number: &str) {
        let unsigned = number.strip_prefix('-').unwrap_or(number);
        let mantissa = unsigned.split(['e', 'E']).next().unwrap_or_default();
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let has_exponent = mantissa.len() < unsigned.len();
        self.whole_digits = self.whole_digits.max(whole.len());
        self.places = self.places.max(fraction.len());
        self.exceeds_int64 |= whole.len() > 18 && number.parse::<i64>().is_err();
        self.needs_float |= has_exponent;
        self.has_negative_zero |= number.starts_with('-') && mantissa.bytes().all(|byte| matches!(byte, b'0' | b'.'));
        self.has_leading_zero |= whole.len() > 1 && whole.starts_with('0');
        if !self.changes_as_float && (has_exponent || whole.len() + fraction.len() > FLOAT_DIGITS) {
            let float = number.parse::<f64>().ok().filter(|float| float.is_finite());
            self.changes_as_float =
                float.is_none_or(|float| significant(ryu::Buffer::new().format(float)) != significant(number));
        }
    }

    pub fn has_fraction(&self) -> bool {
        self.places > 0
    }

    /// `None` if no type of numbers holds them all.
    pub fn data_type(&self) -> Option<DataType> {
        let digits = self.whole_digits + self.places;
        match self {
            Self { has_leading_zero: true, .. } => None,
            Self { needs_float: true, .. } => (!self.changes_as_float).then_some(DataType::Float64),
            Self { has_negative_zero: true, .. } => None,
            Self { places: 0, exceeds_int64: false, .. } => Some(DataType::Int64),
            // With room for the larger numbers of later files. Up to 15 digits, SQLite too keeps a decimal as a number.
            _ if digits + 3 <= FLOAT_DIGITS => Some(DataType::Decimal128(FLOAT_DIGITS as u8, self.places as i8)),
            _ => (digits <= 38).then_some(DataType::Decimal128(38, self.places as i8)),
        }
    }
}

/// A number's digits, without the zeros at either end.
fn significant(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

/// The type of a date or a timestamp that is in ISO 8601 or one of the user's formats, and no finer than a microsecond.
pub fn moment_type(text: &str, parsing: &Parsing) -> Option<DataType> {
    let is_iso = match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', time @ ..] => match time {
            [b' ' | b'T', b'2', b'4', ..] => false,
            _ => matches!(time, [] | [b' ' | b'T', _, _, b':', _, _, ..]),
        },
        _ => false,
    };
    let has_offset = (is_iso || parsing.has_format_for(text)).then(|| parsing.has_offset(text))??;
    Some(match !text.contains(':') && !has_offset && parsing.is_whole_day(text) {
        true => DataType::Date32,
        false => DataType::Timestamp(TimeUnit::Microsecond, has_offset.then(|| "UTC".into())),
    })
}
