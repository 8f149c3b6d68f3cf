//! Bits, which PostgreSQL writes one by one, as in `0101`, and MySQL as their number.

use arrow::array::StringArray;
use arrow::datatypes::Field;

use super::{Family, Findings, Fitter, Mismatch, ValueError};
use crate::db::metadata;
use crate::db::write::{TargetColumn, name_and_numbers};

/// The type of the column of bits that a field was imported from.
fn source_type(field: &Field) -> Option<&str> {
    let declared = field.metadata().get(metadata::SQL_TYPE)?;
    ["bit", "bit varying", "varbit"].contains(&declared.split('(').next()?).then_some(declared.as_str())
}

/// The values as the column writes them. `None` if neither it nor the field has bits.
pub fn reformat(
    fitter: Fitter<'_>,
    texts: &StringArray,
    field: Option<&Field>,
    column: &TargetColumn,
    found: &mut Findings,
) -> Option<StringArray> {
    let (declared, takes_numbers) = (field.and_then(source_type), Family::of_column(column) == Family::Number);
    if !(column.limits.holds_bits || (declared.is_some() && takes_numbers)) {
        return None;
    }
    let width = declared.and_then(|declared| name_and_numbers(declared).1.first().map(|&bits| bits as usize));
    let is_varying = declared.is_some_and(|declared| declared.contains("var"));
    let is_numeric = field.is_some_and(|field| field.data_type().is_numeric());
    let are_bits = |text: &&str| !text.is_empty() && text.bytes().all(|digit| matches!(digit, b'0' | b'1'));
    let mut convert = |row: usize, text: &str| {
        // No number of n bits has n digits, but for a single one.
        let is_known = !is_numeric && (is_varying || width == Some(text.len()));
        let bits = text.strip_prefix(['b', 'B']).or(is_known.then_some(text)).filter(are_bits);
        match (bits, is_numeric || (width.is_some() && !is_varying), takes_numbers) {
            (Some(bits), _, true) => match u128::from_str_radix(bits, 2) {
                Ok(number) => return number.to_string(),
                Err(_) => found.errors.push((row, ValueError::OutOfRange)),
            },
            (None, true, false) => match width.zip(text.parse::<u64>().ok()) {
                Some((width, number)) => return format!("{number:0width$b}", width = width.min(64)),
                None => found.mismatches.push((row, Mismatch::OtherType)),
            },
            (None, false, true) if text.len() > 1 && are_bits(&text) && !fitter.assume_sqoop_millis => {
                found.mismatches.push((row, Mismatch::BitsOrNumber))
            }
            _ => {}
        }
        text.to_owned()
    };
    Some(texts.iter().enumerate().map(|(row, text)| Some(convert(row, text?))).collect())
}
