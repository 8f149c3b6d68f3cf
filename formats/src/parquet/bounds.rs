//! The least and the greatest value of a column chunk, by which readers skip row groups.

use parquet::basic::Type as Physical;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

/// Longer strings are cut.
const KEPT: usize = 64;

#[derive(Default)]
pub struct Bounds {
    numbers: Option<(i64, i64)>,
    decimals: Option<(i128, i128)>,
    /// One byte longer than is kept, which shows that they were cut.
    strings: Option<(Vec<u8>, Vec<u8>)>,
}

impl Bounds {
    pub fn add_numbers(&mut self, values: &[i64]) {
        if let Some(&first) = values.first() {
            let widen = |(least, greatest): (i64, i64), &value: &i64| (least.min(value), greatest.max(value));
            self.numbers = Some(values.iter().fold(self.numbers.unwrap_or((first, first)), widen));
        }
    }

    #[inline]
    pub fn add_decimal(&mut self, units: i128) {
        let (least, greatest) = self.decimals.unwrap_or((units, units));
        self.decimals = Some((least.min(units), greatest.max(units)));
    }

    #[inline]
    pub fn add_string(&mut self, value: &[u8]) {
        let value = &value[..value.len().min(KEPT + 1)];
        let (least, greatest) = self.strings.get_or_insert_with(|| (value.to_vec(), value.to_vec()));
        // The first byte decides nearly every comparison, without a call.
        if value.first() <= least.first() && value < &least[..] {
            value.clone_into(least);
        }
        if value.first() >= greatest.first() && value > &greatest[..] {
            value.clone_into(greatest);
        }
    }

    pub fn statistics(self, column: &ColumnDescriptor, nulls: u64) -> Statistics {
        fn between<T>(bounds: Option<(T, T)>, nulls: u64) -> ValueStatistics<T> {
            let (least, greatest) = bounds.unzip();
            ValueStatistics::new(least, greatest, None, Some(nulls), false)
        }
        match column.physical_type() {
            Physical::FIXED_LEN_BYTE_ARRAY => {
                let bytes = |units: i128| units.to_be_bytes()[16 - column.type_length() as usize..].to_vec().into();
                Statistics::FixedLenByteArray(between(
                    self.decimals.map(|(least, greatest)| (bytes(least), bytes(greatest))),
                    nulls,
                ))
            }
            Physical::INT32 => {
                let narrow = self.numbers.map(|(least, greatest)| (least as i32, greatest as i32));
                Statistics::Int32(between(narrow, nulls).with_backwards_compatible_min_max(true))
            }
            Physical::INT64 => Statistics::Int64(between(self.numbers, nulls).with_backwards_compatible_min_max(true)),
            _ => {
                let is_exact =
                    self.strings.as_ref().is_some_and(|(least, greatest)| least.len().max(greatest.len()) <= KEPT);
                let bounds =
                    self.strings.and_then(|(least, greatest)| Some((cut(least, 0)?.into(), cut(greatest, 1)?.into())));
                Statistics::ByteArray(between(bounds, nulls).with_min_is_exact(is_exact).with_max_is_exact(is_exact))
            }
        }
    }
}

/// A long string is cut after an ASCII character, so that it stays UTF-8, and that is raised by `step`.
fn cut(mut value: Vec<u8>, step: u8) -> Option<Vec<u8>> {
    if value.len() > KEPT {
        let last = value[..KEPT].iter().rposition(|&byte| byte < 0x7f)?;
        value.truncate(last + 1);
        value[last] += step;
    }
    Some(value)
}
