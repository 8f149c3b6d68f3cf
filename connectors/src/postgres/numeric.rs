//! The binary form of `numeric`: a count, a weight, a sign and a display scale, then digits in base 10,000.

use std::io::Write;

use crate::db::BadValue;
use crate::db::decode::ValueResult;
use crate::db::digits::{EXCEEDS_DECIMAL, POWERS_OF_TEN, parse_decimal};

const NOT_A_NUMBER: &str = "is not a decimal number";
const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const INFINITY: u16 = 0xd000;
const MINUS_INFINITY: u16 = 0xf000;

struct Numeric<'a> {
    /// The first digit counts `10000^weight`.
    weight: i32,
    sign: u16,
    display_scale: usize,
    digits: &'a [[u8; 2]],
}

impl<'a> Numeric<'a> {
    #[inline]
    fn parse(bytes: &'a [u8]) -> ValueResult<Self> {
        match bytes.as_chunks() {
            ([count, weight, sign, scale, digits @ ..], [])
                if usize::from(u16::from_be_bytes(*count)) == digits.len() =>
            {
                Ok(Self {
                    weight: i16::from_be_bytes(*weight).into(),
                    sign: u16::from_be_bytes(*sign),
                    display_scale: u16::from_be_bytes(*scale).into(),
                    digits,
                })
            }
            _ => Err(BadValue::malformed(bytes)),
        }
    }

    #[inline]
    fn magnitude(&self, scale: u8) -> Option<u128> {
        let Some((last, leading)) = self.digits.split_last() else { return Some(0) };
        let last = u16::from_be_bytes(*last);
        // The power of ten that the last digit counts, in units. Its trailing zeros may reach below the scale.
        let exponent = 4 * (self.weight - leading.len() as i32) + i32::from(scale);
        let (last, rest, shift) = match exponent {
            0.. => (last, 0, 10_000),
            -1 => (last / 10, last % 10, 1000),
            -2 => (last / 100, last % 100, 100),
            -3 => (last / 1000, last % 1000, 10),
            _ => return None,
        };
        let digits = leading.iter().map(|digit| u16::from_be_bytes(*digit));
        let units = if leading.len() <= 3 {
            u128::from(digits.fold(0, |sum, digit| sum * 10_000 + u64::from(digit)) * shift + u64::from(last))
        } else {
            let push = |sum: u128, digit| sum.checked_mul(10_000)?.checked_add(u128::from(digit));
            digits.into_iter().try_fold(0, push)?.checked_mul(shift.into())?.checked_add(last.into())?
        };
        match exponent {
            ..=0 => (rest == 0).then_some(units),
            _ => units.checked_mul(*POWERS_OF_TEN.get(exponent as usize)?),
        }
    }
}

pub fn precision_and_scale(modifier: i32) -> Option<(i32, i32)> {
    let packed = modifier.checked_sub(4).filter(|&packed| packed >= 0)?;
    // The scale is an 11-bit signed number.
    Some((packed >> 16, ((packed & 0x7ff) ^ 0x400) - 0x400))
}

/// The precision and the scale, if an Arrow decimal has them.
pub fn as_decimal(modifier: i32) -> Option<(u8, u8)> {
    match precision_and_scale(modifier)? {
        (precision @ 1..=38, scale @ 0..) if scale <= precision => Some((precision as u8, scale as u8)),
        _ => None,
    }
}

/// The value as a number of `10^-scale` units.
pub fn units(bytes: &[u8], precision: u8, scale: u8) -> ValueResult<i128> {
    let numeric = Numeric::parse(bytes)?;
    match (numeric.sign, numeric.magnitude(scale).filter(|&units| units < POWERS_OF_TEN[usize::from(precision)])) {
        (POSITIVE, Some(units)) => Ok(units as i128),
        (NEGATIVE, Some(units)) => Ok(-(units as i128)),
        (sign, _) => {
            let mut text = Vec::new();
            format(bytes, &mut text)?;
            let reason = if matches!(sign, POSITIVE | NEGATIVE) { EXCEEDS_DECIMAL } else { NOT_A_NUMBER };
            Err(BadValue::new(String::from_utf8_lossy(&text), reason))
        }
    }
}

/// As [`units`], from the server's text. With `non_finite`, NaN is the greatest decimal.
#[inline]
pub fn units_of_text(text: &[u8], precision: u8, scale: u8, non_finite: bool) -> ValueResult<i128> {
    parse_decimal(text, precision, scale).or_else(|bad_value| match text {
        b"NaN" if non_finite => Ok(i128::MAX),
        b"NaN" | b"Infinity" | b"-Infinity" => Err(BadValue::new(bad_value.value, NOT_A_NUMBER)),
        _ => Err(bad_value),
    })
}

/// Writes a length, then the binary form of `units` at this scale.
#[inline]
pub fn write_field(units: i128, scale: u8, out: &mut Vec<u8>) {
    // A division of 128 bits is many times slower.
    let divide = |number: u128, by: u64| match u64::try_from(number) {
        Ok(small) => (u128::from(small / by), (small % by) as u16),
        Err(_) => (number / u128::from(by), (number % u128::from(by)) as u16),
    };
    // The point must fall between two digits, so the last may be padded with zeros.
    let padding = scale.next_multiple_of(4) - scale;
    let (mut rest, last) = divide(units.unsigned_abs(), 10_u64.pow((4 - padding).into()));
    let mut digits = [0; 11];
    let mut start = digits.len() - 1;
    digits[start] = last * 10_u16.pow(padding.into());
    while rest > 0 {
        start -= 1;
        (rest, digits[start]) = divide(rest, 10_000);
    }
    let count = (digits.len() - start) as u16;
    let weight = count.wrapping_sub(u16::from(scale.div_ceil(4)) + 1);
    let head = [0, 8 + 2 * count, count, weight, if units < 0 { NEGATIVE } else { POSITIVE }, scale.into()];
    head.iter().chain(&digits[start..]).for_each(|word| out.extend_from_slice(&word.to_be_bytes()));
}

/// Writes the value as the server would.
pub fn format(bytes: &[u8], out: &mut Vec<u8>) -> ValueResult<()> {
    let numeric = Numeric::parse(bytes)?;
    let (prefix, is_finite) = match numeric.sign {
        POSITIVE => ("", true),
        NEGATIVE => ("-", true),
        INFINITY => ("Infinity", false),
        MINUS_INFINITY => ("-Infinity", false),
        _ => ("NaN", false),
    };
    out.extend_from_slice(prefix.as_bytes());
    if !is_finite {
        return Ok(());
    }
    let digit = |power: i32| {
        let index = usize::try_from(numeric.weight - power).ok();
        index.and_then(|index| numeric.digits.get(index)).map_or(0, |digit| u16::from_be_bytes(*digit))
    };
    let padded = |digit: u16| [1000, 100, 10, 1].map(|unit| b'0' + (digit / unit % 10) as u8);
    let top = numeric.weight.max(0);
    let _ = write!(out, "{}", digit(top));
    out.extend((0..top).rev().flat_map(|power| padded(digit(power))));
    if numeric.display_scale > 0 {
        out.push(b'.');
        out.extend((1..).flat_map(|place| padded(digit(-place))).take(numeric.display_scale));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(weight: i16, sign: u16, scale: u16, digits: &[u16]) -> Vec<u8> {
        [&[digits.len() as u16, weight as u16, sign, scale], digits]
            .concat()
            .iter()
            .flat_map(|n| n.to_be_bytes())
            .collect()
    }

    fn text(bytes: &[u8]) -> String {
        let mut out = Vec::new();
        format(bytes, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn zeros_that_the_wire_leaves_out_are_restored() {
        let (small, large) = (encode(-2, NEGATIVE, 6, &[1200]), encode(2, POSITIVE, 1, &[7]));
        assert_eq!((text(&small).as_str(), units(&small, 9, 6).ok()), ("-0.000012", Some(-12)));
        assert_eq!((text(&large).as_str(), units(&large, 10, 1).ok()), ("700000000.0", Some(7_000_000_000)));
    }

    #[test]
    fn what_is_written_reads_back() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let (value, scale) = (random.i128(..) % 10_i128.pow(random.u32(..=38)), random.u8(..=38));
            let mut field = Vec::new();
            write_field(value, scale, &mut field);
            assert_eq!(units(&field[4..], 38, scale).ok(), Some(value));
        }
    }

    #[test]
    fn the_widest_decimal_does_not_overflow_on_its_padding() {
        let nines = encode(9, POSITIVE, 1, &[&[9], &[9999; 9][..], &[9000]].concat());
        assert_eq!(units(&nines, 38, 1).ok(), Some(10_i128.pow(38) - 1));
        assert!(units(&nines, 38, 0).is_err());
    }
}
