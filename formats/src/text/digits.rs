//! Integers and decimals as text. Up to eight digits are made in one word, with no branch on how many there are.

use crate::append_prefix;

const SHORT: u128 = 100_000_000;

#[inline]
pub fn integer(number: impl Into<i128>, out: &mut Vec<u8>) {
    decimal(number.into(), 0, out);
}

/// The greatest `i128` is NaN.
#[inline(always)]
pub fn decimal(units: i128, scale: usize, out: &mut Vec<u8>) {
    if units.unsigned_abs() >= SHORT || scale >= 8 {
        return long_decimal(units, scale, out);
    }
    if units < 0 {
        out.push(b'-');
    }
    let digits = eight_digits(units.unsigned_abs() as u64);
    let length = (8 - digits.trailing_zeros() as usize / 8).max(scale + 1);
    let text = digits | u64::from_le_bytes([b'0'; 8]);
    let last = |count: usize| (text >> (64 - 8 * count)).to_le_bytes();
    append_prefix::<8>(&last(length), length - scale, out);
    if scale > 0 {
        out.push(b'.');
        append_prefix::<8>(&last(scale), scale, out);
    }
}

/// A digit in each byte, with the first in the lowest. Each step halves all groups, and divides by a multiplication.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((twos - 10 * tens) << 8)
}

fn long_decimal(units: i128, scale: usize, out: &mut Vec<u8>) {
    if units == i128::MAX {
        return out.extend_from_slice(b"NaN");
    }
    if units < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(units.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(units.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{Decimal128Type, DecimalType};

    use super::*;

    #[test]
    fn decimals_are_written_as_arrow_writes_them() {
        let mut random = fastrand::Rng::with_seed(3);
        let every_half = (0..10_000).flat_map(|half| [half, half * 10_000 + 9999]);
        let any: Vec<_> = (0..20_000).map(|_| i128::from(random.i64(..) >> random.u32(..64))).collect();
        for units in every_half.chain(any).chain([100_000_000, -99_999_999, 10_i128.pow(38) - 1]) {
            let (scale, mut text) = (random.i8(0..10), Vec::new());
            decimal(units, scale as usize, &mut text);
            assert_eq!(String::from_utf8(text).unwrap(), Decimal128Type::format_decimal(units, 38, scale));
        }
    }
}
