//! Reading a column as another type on request. The way leads through text, so any pair of types has one.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::spell::Spelling;
use sqarrow_formats::{LossKind, Losses};

use super::type_names;
use crate::tally::shorten;
use crate::{ColumnType, Result};

/// `None` for text, which the database makes.
pub fn arrow_type(column_type: ColumnType) -> Option<DataType> {
    match column_type {
        ColumnType::String => None,
        ColumnType::Integer => Some(DataType::Int32),
        ColumnType::Long => Some(DataType::Int64),
        ColumnType::Float => Some(DataType::Float32),
        ColumnType::Double => Some(DataType::Float64),
        ColumnType::Boolean => Some(DataType::Boolean),
    }
}

pub fn convert(array: &ArrayRef, to: &DataType, column: usize, losses: &mut Losses) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    let spelling = Spelling { booleans: ["0".to_owned(), "1".to_owned()], ..Spelling::plain() };
    let mut texts = spelling.strings(array)?;
    if array.data_type().is_numeric() && !to.is_floating() {
        texts = texts.iter().map(|text| text.map(without_zero_fraction)).collect();
    }
    let mut faults = Vec::new();
    let converted = Parsing::default().column(&texts, to, &mut faults)?;
    for (row, _) in faults {
        let detail = || {
            Some(format!("the value {} cannot be read exactly as {}", shorten(texts.value(row)), type_names::name(to)))
        };
        losses.note_with(LossKind::Unrepresentable, column, row, detail);
    }
    if to.is_floating() {
        for (row, pair) in texts.iter().zip(&spelling.strings(&converted)?).enumerate() {
            if matches!(pair, (Some(before), Some(after)) if significant_digits(before) != significant_digits(after)) {
                losses.note(LossKind::RoundedToFloat, column, row);
            }
        }
    }
    Ok(converted)
}

pub fn without_zero_fraction(number: &str) -> &str {
    number
        .split_once('.')
        .filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
        .map_or(number, |(whole, _)| whole)
}

pub fn significant_digits(number: &str) -> String {
    let digits: String = number.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}
