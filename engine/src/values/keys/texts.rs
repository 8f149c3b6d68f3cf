//! Columns as text, so that equal values have equal bytes, whichever width their type has.

use std::hash::Hasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use arrow::util::display::array_value_to_string;
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::text::shorten;

use crate::Result;

const RANK_BYTES: usize = 64;

pub struct Texts {
    /// Each with whether it holds strings, in which trailing zeros count.
    pub columns: Vec<(BinaryArray, bool)>,
    pub rows: usize,
}

/// A value's place in some order. For whole numbers and short strings it is the usual one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Rank {
    Number(i64),
    Text(String),
}

/// Bounds on one column of a file, by which a merge passes the file over.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeyRange {
    pub column: String,
    pub least: Rank,
    pub greatest: Rank,
}

impl KeyRange {
    pub fn union(self, other: Self) -> Self {
        Self { column: self.column, least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }
}

impl Texts {
    pub fn format(array: &ArrayRef) -> Result<BinaryArray> {
        let array = match array.data_type() {
            DataType::Float32 => cast(array, &DataType::Float64)?,
            DataType::Timestamp(unit, _) => {
                let zoneless = cast(&cast(array, &DataType::Int64)?, &DataType::Timestamp(*unit, None))?;
                cast(&zoneless, &DataType::Timestamp(TimeUnit::Microsecond, None))?
            }
            nested if nested.is_nested() && Formatter::plain().column(&array.slice(0, 0)).is_err() => {
                let show = |row| array.is_valid(row).then(|| array_value_to_string(array, row)).transpose();
                Arc::new((0..array.len()).map(show).collect::<Result<StringArray, _>>()?)
            }
            _ => array.clone(),
        };
        Ok(Formatter::plain().column(&array)?)
    }

    #[inline]
    pub fn get(&self, column: usize, row: usize) -> Option<&[u8]> {
        let (values, is_string) = &self.columns[column];
        let value = values.is_valid(row).then(|| values.value(row))?;
        Some(if *is_string { value } else { without_trailing_zeros(value) })
    }

    /// Of these columns of a row. It is stored, so it must never change.
    pub fn hash(&self, columns: impl IntoIterator<Item = usize>, row: usize) -> [i64; 2] {
        let mut hasher = SipHasher13::new();
        for column in columns {
            let value = self.get(column, row);
            hasher.write(&value.map_or(u32::MAX, |value| value.len() as u32).to_le_bytes());
            hasher.write(value.unwrap_or_default());
        }
        let hash = hasher.finish128();
        [hash.h1 as i64, hash.h2 as i64]
    }

    /// Of the first column.
    pub fn ranks(&self) -> impl Iterator<Item = Rank> {
        (0..self.rows).map(|row| {
            let value = self.get(0, row).unwrap_or_default();
            let text = String::from_utf8_lossy(&value[..value.len().min(RANK_BYTES)]);
            text.parse().map_or_else(|_| Rank::Text(text.into_owned()), Rank::Number)
        })
    }

    /// Of the first column, which has this name.
    pub fn range(&self, column: &str) -> Option<KeyRange> {
        let mut ranks = self.ranks();
        let first = ranks.next()?;
        let mut range = KeyRange { column: column.to_owned(), least: first.clone(), greatest: first };
        for rank in ranks {
            if rank > range.greatest {
                range.greatest = rank;
            } else if rank < range.least {
                range.least = rank;
            }
        }
        Some(range)
    }

    pub fn show(&self, column: usize, row: usize) -> String {
        self.get(column, row).map_or("NULL".to_owned(), |value| shorten(&String::from_utf8_lossy(value)))
    }
}

fn without_trailing_zeros(value: &[u8]) -> &[u8] {
    if value.last() != Some(&b'0') {
        return value;
    }
    match value.iter().rposition(|byte| !byte.is_ascii_digit()) {
        Some(point) if value[point] == b'.' => match value.iter().rposition(|&byte| byte != b'0') {
            Some(last) if last > point => &value[..=last],
            _ => &value[..point],
        },
        _ => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_zeros_of_a_fraction_go() {
        let trimmed =
            ["1.500", "2.00", "100", "1.0E10", "00:00:10.0"].map(|text| without_trailing_zeros(text.as_bytes()));
        assert_eq!(trimmed, ["1.5", "2", "100", "1.0E10", "00:00:10"].map(str::as_bytes));
    }
}
