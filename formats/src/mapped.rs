//! Reading a column as another type on request. The way leads through text, so any pair of types has one.

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Field};
use jiff::tz::TimeZone;

use crate::text::formatter::Formatter;
use crate::text::notation::{significant_digits, with_whole_digits, without_zero_fraction};
use crate::text::parse::Parsing;
use crate::text::shorten;
use crate::{LossKind, Losses, Result, type_names};

/// How the columns of one scan are converted.
#[derive(Clone)]
pub struct Rules {
    /// The names of those in which a float that is only near is unrepresentable, and not rounded.
    pub exact: Vec<String>,
    /// That of times with no offset.
    pub zone: TimeZone,
}

impl Default for Rules {
    fn default() -> Self {
        Self { exact: Vec::new(), zone: TimeZone::UTC }
    }
}

impl Rules {
    /// Losses are noted under `column`.
    pub fn convert(&self, array: &ArrayRef, to: &Field, column: usize, losses: &mut Losses) -> Result<ArrayRef> {
        match to.data_type() {
            same if same == array.data_type() => Ok(array.clone()),
            DataType::Binary => Ok(cast(array, &DataType::Binary)?),
            other => through_text(array, other, &self.zone, self.exact.contains(to.name()), column, losses),
        }
    }
}

fn through_text(
    array: &ArrayRef,
    to: &DataType,
    zone: &TimeZone,
    is_exact: bool,
    column: usize,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let formatter = Formatter { booleans: ["0".to_owned(), "1".to_owned()], zone: zone.clone(), ..Formatter::plain() };
    let mut texts = formatter.strings(array)?;
    if array.data_type().is_floating() && to.is_numeric() && !to.is_floating() {
        texts = with_whole_digits(&texts, array.data_type(), f64::INFINITY);
    }
    if array.data_type().is_numeric() && !to.is_floating() {
        texts = texts.iter().map(|text| text.map(without_zero_fraction)).collect();
    }
    let mut faults = Vec::new();
    let converted = Parsing { zone: zone.clone(), ..Parsing::default() }.column(&texts, to, &mut faults)?;
    let mut invalid: Vec<_> = faults.into_iter().map(|(row, _)| row).collect();
    if to.is_floating() {
        for (row, pair) in texts.iter().zip(&formatter.strings(&converted)?).enumerate() {
            match pair {
                (Some(before), Some(after)) if significant_digits(before) != significant_digits(after) => {
                    match is_exact {
                        true => invalid.push(row),
                        false => losses.note(LossKind::RoundedToFloat, column, row),
                    }
                }
                _ => {}
            }
        }
    }
    if invalid.is_empty() {
        return Ok(converted);
    }
    invalid.sort_unstable();
    let mut is_invalid = vec![false; array.len()];
    for row in invalid {
        is_invalid[row] = true;
        let detail = || {
            Some(format!("the value {} cannot be read exactly as {}", shorten(texts.value(row)), type_names::name(to)))
        };
        losses.note_with(LossKind::Unrepresentable, column, row, detail);
    }
    Ok(nullif(&converted, &BooleanArray::from(is_invalid))?)
}
