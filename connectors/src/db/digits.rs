//! Exact numbers from their decimal digits.

use super::decode::{BadValue, ValueResult};

pub const POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

pub const EXCEEDS_DECIMAL: &str = "does not fit the precision and scale of its decimal column";

#[inline]
pub fn parse_integer<T: TryFrom<i128>>(text: &[u8]) -> ValueResult<T> {
    let number = match text.strip_prefix(b"-") {
        Some(digits) => unsigned(digits).map(|magnitude| -i128::from(magnitude)),
        None => unsigned(text).map(i128::from),
    };
    number.and_then(|number| number.try_into().ok()).ok_or_else(|| BadValue::malformed(text))
}

/// From one digit to nineteen.
#[inline(always)]
fn unsigned(digits: &[u8]) -> Option<u64> {
    if matches!(digits.len(), 1..=8) { up_to_eight(digits) } else { more_than_eight(digits) }
}

fn more_than_eight(digits: &[u8]) -> Option<u64> {
    let parts = matches!(digits.len(), 9..=19).then(|| digits.rchunks(8).rev());
    parts?.try_fold(0, |sum, part| Some(sum * 100_000_000 + up_to_eight(part)?))
}

/// All in one word, since a loop's end would be mispredicted whenever the number of digits changes.
#[inline(always)]
fn up_to_eight(digits: &[u8]) -> Option<u64> {
    const EACH: u64 = u64::MAX / 255;
    let length = digits.len();
    // The reads overlap, and so cover any length.
    let word = match digits.first_chunk().zip(digits.last_chunk()) {
        Some((&first, &last)) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (length - 4))
        }
        None => [0, length / 2, length - 1].iter().fold(0, |word, &at| word | u64::from(digits[at]) << (8 * at)),
    };
    let ones = (word ^ (EACH * u64::from(b'0'))) << (64 - 8 * length);
    let are_digits = (ones.wrapping_add(EACH * (0x80 - 10)) | ones) & (EACH * 0x80) == 0;
    let hundreds = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let myriads = (hundreds.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    are_digits.then_some(myriads.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// Reads plain digits, with an optional sign and point, as a number of `10^-scale` units. It never rounds.
#[inline(always)]
pub fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> ValueResult<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let magnitude = match short_decimal(digits, scale) {
        Some(units) => Some(u128::from(units)),
        None => long_decimal(digits, scale),
    };
    match magnitude.filter(|&units| units < POWERS_OF_TEN[usize::from(precision)]) {
        Some(units) if digits.len() < text.len() => Ok(-(units as i128)),
        Some(units) => Ok(units as i128),
        None => Err(BadValue::new(String::from_utf8_lossy(text), EXCEEDS_DECIMAL)),
    }
}

/// The usual case: exactly `scale` places, and few enough digits for 64 bits.
#[inline(always)]
fn short_decimal(digits: &[u8], scale: u8) -> Option<u64> {
    let (whole, fraction) = digits.split_at(digits.len().checked_sub(scale.into())?);
    let whole = if scale == 0 { whole } else { whole.strip_suffix(b".")? };
    if digits.len() > 19 {
        return None;
    }
    let fraction = if scale == 0 { 0 } else { unsigned(fraction)? };
    Some(unsigned(whole)? * POWERS_OF_TEN[usize::from(scale)] as u64 + fraction)
}

#[inline(never)]
fn long_decimal(digits: &[u8], scale: u8) -> Option<u128> {
    let digits = str::from_utf8(digits).ok().filter(|digits| digits.bytes().any(|byte| byte.is_ascii_digit()))?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let padding = usize::from(scale).checked_sub(fraction.len())?;
    let push = |units: u128, digit: char| units.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
    whole.chars().chain(fraction.chars()).try_fold(0, push)?.checked_mul(POWERS_OF_TEN[padding])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_read_exactly_or_not_at_all() {
        let read = |text: &str, precision, scale| parse_decimal(text.as_bytes(), precision, scale).ok();
        assert_eq!(read("-0.05", 9, 2), Some(-5));
        assert_eq!(read("12.5", 5, 3), Some(12_500));
        assert_eq!(read("12.500", 5, 1), Some(125));
        assert_eq!(read(&"9".repeat(38), 38, 0), Some(10_i128.pow(38) - 1));
        for bad in ["1.234", "1000.00", "", "-", ".", "1e2", "1.2.3", &"9".repeat(60)] {
            assert_eq!(read(bad, 5, 2), None, "{bad}");
        }
    }

    #[test]
    fn integers_are_read_as_the_standard_library_reads_them() {
        let mut random = fastrand::Rng::with_seed(8);
        let spoilt = (0..20_000).map(|_| {
            let mut text = (random.i128(..) >> random.u32(60..128)).to_string().into_bytes();
            if random.bool() {
                let at = random.usize(..text.len());
                text[at] = *random.choice(b"/:-. \0\x8a\xb0\xff09").unwrap();
            }
            text
        });
        let edges = ["", "-", "9223372036854775807", "9223372036854775808", "-9223372036854775808"].map(Vec::from);
        for text in spoilt.chain(edges).filter(|text| text.iter().filter(|byte| **byte != b'-').count() <= 19) {
            let formatted = String::from_utf8_lossy(&text);
            assert_eq!(parse_integer::<i64>(&text).ok(), formatted.parse().ok(), "{formatted}");
            assert_eq!(parse_integer::<i16>(&text).ok(), formatted.parse().ok(), "{formatted}");
        }
        assert!(parse_integer::<i64>(b"18446744073709551617").is_err());
    }
}
