//! Numbers of any size, as Java's `BigDecimal` holds them: whole units, and a scale.

use std::fmt;

use super::{read_length, write_string};

/// A number with more zeros after its point is written with an exponent, so that its text stays about as short as it is.
const MAX_LEADING_ZEROS: usize = 64;

pub struct Decimal {
    /// Digits with no zeros in front, perhaps after `-`.
    units: String,
    scale: i32,
}

impl Decimal {
    /// `None` for what is no finite number.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let scale = i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
        Self::of(&[whole, fraction].concat(), scale).filter(|_| !fraction.starts_with(['+', '-']))
    }

    fn of(units: &str, scale: i32) -> Option<Self> {
        let digits = units.strip_prefix(['+', '-']).unwrap_or(units);
        let units = match digits.trim_start_matches('0') {
            "" => "0".to_owned(),
            digits if units.starts_with('-') => format!("-{digits}"),
            digits => digits.to_owned(),
        };
        (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(Self { units, scale })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        match self.units.parse() {
            Ok(units) => write(units, self.scale, out),
            Err(_) => write_digits(&self.units, self.scale, out),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, digits) = self.units.split_at(usize::from(self.units.starts_with('-')));
        match usize::try_from(self.scale) {
            Ok(0) => f.write_str(&self.units),
            Ok(scale) if scale < digits.len() => {
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                write!(f, "{sign}{whole}.{fraction}")
            }
            Ok(scale) if scale - digits.len() <= MAX_LEADING_ZEROS => {
                write!(f, "{sign}0.{}{digits}", "0".repeat(scale - digits.len()))
            }
            _ => write!(f, "{}E{:+}", self.units, -i64::from(self.scale)),
        }
    }
}

/// Sqoop's short form leaves out both ends of a `long`.
pub(super) fn write(units: i128, scale: i32, out: &mut Vec<u8>) {
    match i64::try_from(units) {
        Ok(small) if small != i64::MIN && small != i64::MAX => {
            out.extend(scale.to_be_bytes());
            out.push(1);
            out.extend(small.to_be_bytes());
        }
        _ => write_digits(itoa::Buffer::new().format(units), scale, out),
    }
}

fn write_digits(units: &str, scale: i32, out: &mut Vec<u8>) {
    out.extend(scale.to_be_bytes());
    out.push(0);
    write_string(units.as_bytes(), out);
}

/// A number as it stands in a record.
pub(super) enum Stored<'a> {
    Small(i64, i32),
    Large(&'a str, i32),
}

impl<'a> Stored<'a> {
    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let scale = i32::from_be_bytes(*bytes.split_off(..4)?.first_chunk()?);
        match *bytes.split_off_first()? {
            1 => Some(Self::Small(i64::from_be_bytes(*bytes.split_off(..8)?.first_chunk()?), scale)),
            0 => {
                let length = read_length(bytes)?;
                Some(Self::Large(str::from_utf8(bytes.split_off(..length)?).ok()?, scale))
            }
            _ => None,
        }
    }

    pub fn decimal(&self) -> Option<Decimal> {
        match *self {
            Self::Small(units, scale) => Some(Decimal { units: units.to_string(), scale }),
            Self::Large(units, scale) => Decimal::of(units, scale),
        }
    }

    /// Its units in a type that holds it exactly.
    pub fn units(&self, precision: u8, places: i8) -> Option<i128> {
        let (units, scale) = match *self {
            Self::Small(units, scale) => (i128::from(units), scale),
            Self::Large(units, scale) => (units.parse().ok()?, scale),
        };
        let factor = 10_i128.checked_pow(scale.abs_diff(places.into()))?;
        let units = match scale <= places.into() {
            true => units.checked_mul(factor)?,
            false => (units % factor == 0).then(|| units / factor)?,
        };
        (units.unsigned_abs() < 10_u128.checked_pow(precision.into())?).then_some(units)
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    #[test]
    fn a_number_keeps_its_scale_and_anything_else_is_refused() {
        let reformatted = |text| Decimal::parse(text).map(|number| number.to_string());
        for (text, expected) in
            [("-.50", "-0.50"), ("+007", "7"), ("1.5e3", "15E+2"), ("-0.0", "0.0"), ("2e-70", "2E-70")]
        {
            assert_eq!(reformatted(text).as_deref(), Some(expected));
        }
        for text in ["NaN", "Infinity", "", ".", "-", ".-5", "1e", "1.2.3", "1e-2147483648"] {
            assert_eq!(reformatted(text), None, "{text}");
        }
    }
}
