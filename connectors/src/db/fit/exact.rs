//! Making values fit a database's column: exactly, or with a finding for each one that does not.
//!
//! Where the types differ, the way leads through text, so that there is one set of rules for files of every format.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use jiff::tz::TimeZone;
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::text::notation::{with_whole_digits, without_zero_fraction};
use sqarrow_formats::text::parse::{Fault, Parsing};
use sqarrow_formats::{Result, scalar};

use crate::db::significant_digits;
use crate::db::write::{Kind, TargetColumn};

/// What is wrong with a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueError {
    Malformed,
    OutOfRange,
    /// It can be stored only rounded.
    TooPrecise,
    SkippedTime,
    TooLong,
    Null,
    NullKey,
    NotText,
}

/// From here on, a double's shortest digits are not all of its digits.
const SPARSE_FLOATS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// SQLite stores a whole float as an integer up to here.
const INTEGERS_END: f64 = i64::MAX as f64;

pub type ValueErrors = Vec<(usize, ValueError)>;

/// Returns the array in the form that is sent. `is_from_text` tells the text of a text file from a typed string.
pub fn fit(
    array: &ArrayRef,
    column: &TargetColumn,
    parsing: &Parsing,
    is_from_text: bool,
    errors: &mut ValueErrors,
) -> Result<ArrayRef> {
    if column.limits.no_null || column.limits.is_merge_key {
        let error = if column.limits.no_null { ValueError::Null } else { ValueError::NullKey };
        errors.extend((0..array.len()).filter(|&row| array.is_null(row)).map(|row| (row, error)));
    }
    let typed = match (array.data_type(), &column.data_type) {
        (DataType::Utf8, DataType::Binary) if !is_from_text => cast(array, &DataType::Binary)?,
        (DataType::Utf8, DataType::Utf8) if parsing.decimal_separator != '.' && is_number(column) => {
            let texts = array.as_string::<i32>();
            errors.extend(
                texts
                    .iter()
                    .enumerate()
                    .filter(|(_, text)| text.is_some_and(|text| text.contains('.')))
                    .map(|(row, _)| (row, ValueError::Malformed)),
            );
            Arc::new(
                texts
                    .iter()
                    .map(|text| text.map(|text| text.replace(parsing.decimal_separator, ".")))
                    .collect::<StringArray>(),
            )
        }
        _ if let Some(typed) = as_it_is(array, &column.data_type, &parsing.zone) => typed,
        _ => through_text(array, column, parsing, is_from_text, errors)?,
    };
    check_limits(&typed, column, errors)?;
    match &column.sent_as {
        DataType::Utf8 => {
            let formatter = Formatter { booleans: ["0".to_owned(), "1".to_owned()], ..Formatter::plain() };
            let typed = match typed.data_type() {
                DataType::Timestamp(unit, Some(_)) if column.limits.no_offset => {
                    cast(&typed, &DataType::Timestamp(*unit, None))?
                }
                _ => typed,
            };
            Ok(Arc::new(formatter.strings(&typed)?))
        }
        sent_as => Ok(cast(&typed, sent_as)?),
    }
}

pub fn is_number(column: &TargetColumn) -> bool {
    let sql_type = column.sql_type.to_lowercase();
    column.data_type.is_numeric()
        || matches!(column.kind, Kind::Number)
        || (["numeric", "decimal", "number", "float", "decfloat"].iter().any(|name| sql_type.starts_with(name))
            && !sql_type.ends_with(']'))
}

/// The usual cases, in which no value needs to be looked at singly.
fn as_it_is(array: &ArrayRef, to: &DataType, zone: &TimeZone) -> Option<ArrayRef> {
    let holds_all = match (array.data_type(), to) {
        (DataType::Decimal128(_, from), &DataType::Decimal128(precision, scale)) if *from == scale => {
            let decimals =
                array.as_primitive::<Decimal128Type>().clone().with_precision_and_scale(precision, scale).ok()?;
            return decimals.validate_decimal_precision(precision).is_ok().then(|| Arc::new(decimals) as ArrayRef);
        }
        (from, to) if from == to => true,
        (DataType::Timestamp(..), DataType::Timestamp(..)) => zone == &TimeZone::UTC,
        (from, to) => to.is_integer() && (from.is_integer() || from == &DataType::Boolean),
    };
    holds_all.then(|| cast(array, to).ok())?.filter(|cast| cast.null_count() == array.null_count())
}

fn through_text(
    array: &ArrayRef,
    column: &TargetColumn,
    parsing: &Parsing,
    is_from_text: bool,
    errors: &mut ValueErrors,
) -> Result<ArrayRef> {
    let to = &column.data_type;
    let mut texts = match array.as_binary_opt::<i32>() {
        // Hive and Impala store strings as bare bytes.
        Some(bytes) => {
            let text = |(row, bytes): (usize, Option<&[u8]>)| {
                str::from_utf8(bytes?).map(str::to_owned).map_err(|_| errors.push((row, ValueError::NotText))).ok()
            };
            bytes.iter().enumerate().map(text).collect()
        }
        None => scalar::strings(array, None, &parsing.zone)?,
    };
    if let Some(whole) = whole_floats(&texts, array.data_type(), column) {
        texts = whole;
    }
    if to.is_numeric() && (column.limits.takes_booleans || array.data_type() == &DataType::Boolean) {
        let digit = |text| parsing.boolean(text).map_or(text, |truth| if truth { "1" } else { "0" });
        texts = texts.iter().map(|text| text.map(digit)).collect();
    }
    if array.data_type().is_numeric() && (to.is_integer() || to == &DataType::Boolean) {
        texts = texts.iter().map(|text| text.map(without_zero_fraction)).collect();
    }
    // A user's notation of dates and decimals is that of strings, and not of what was written just now.
    let plain = Parsing { zone: parsing.zone.clone(), ..Parsing::default() };
    let parsing = if is_from_text || array.data_type() == &DataType::Utf8 { parsing } else { &plain };
    // PostgreSQL and DuckDB write `infinity` in CSV, whose values are those that are trimmed.
    let may_be_infinite = to.is_temporal() && (parsing.trims || !is_from_text);
    let (parsing, mut faults) = (
        Parsing {
            non_finite: (parsing.non_finite || may_be_infinite) && column.limits.takes_non_finite && !to.is_integer(),
            ..parsing.clone()
        },
        Vec::new(),
    );
    let typed = parsing.column(&texts, to, &mut faults)?;
    errors.extend(faults.into_iter().map(|(row, fault)| match fault {
        Fault::Malformed => (row, ValueError::Malformed),
        Fault::OutOfRange => (row, ValueError::OutOfRange),
        Fault::TooPrecise => (row, ValueError::TooPrecise),
        Fault::SkippedTime => (row, ValueError::SkippedTime),
    }));
    if to.is_floating() {
        let sure_digits = if to == &DataType::Float32 { f32::DIGITS } else { f64::DIGITS };
        let floats = cast(&typed, &DataType::Float64)?;
        let pairs = texts.iter().zip(floats.as_primitive::<Float64Type>()).enumerate();
        let is_rounded = |pair| matches!(pair, (Some(text), Some(float)) if !prints_as(float, text, sure_digits));
        errors.extend(pairs.filter(|(_, pair)| is_rounded(*pair)).map(|(row, _)| (row, ValueError::TooPrecise)));
    }
    Ok(typed)
}

/// The texts of floats with all their digits, if the column keeps those of a whole number.
pub fn whole_floats(texts: &StringArray, from: &DataType, column: &TargetColumn) -> Option<StringArray> {
    let has_floats = column.limits.stores_floats || column.limits.alters_text.is_some();
    (from.is_floating() && is_number(column) && !column.data_type.is_floating())
        .then(|| with_whole_digits(texts, from, if has_floats { INTEGERS_END } else { f64::INFINITY }))
}

/// Whether a number reads back as another from SQLite, which keeps an integer of 64 bits or a float.
pub fn changes_as_float(text: &str) -> bool {
    let text = without_zero_fraction(text.trim());
    let has_exponent = text.contains(['e', 'E']);
    if (text.len() <= f64::DIGITS as usize && !has_exponent) || text.parse::<i64>().is_ok() {
        return false;
    }
    text.parse::<f64>().is_ok_and(|float| {
        let is_whole = float.abs() >= SPARSE_FLOATS && (float.abs() < INTEGERS_END || !has_exponent);
        let differs = |kept: String| significant_digits(&kept) != significant_digits(text);
        differs(format!("{float:e}")) || (is_whole && differs(format!("{float:.0}")))
    })
}

/// Whether a float, printed to as many digits as `text` has, gives those digits. Up to `sure_digits` it always does.
pub fn prints_as(float: f64, text: &str, sure_digits: u32) -> bool {
    if text.len() <= sure_digits as usize {
        return true;
    }
    let digits = significant_digits(text);
    let printed = |text: String| significant_digits(&text) == digits;
    digits.len() <= sure_digits as usize
        || printed(format!("{float:.*e}", digits.len().min(800) - 1))
        // The shortest digits that read back as a float are not always the nearest.
        || printed(format!("{float:e}"))
        || (sure_digits == f32::DIGITS && printed(format!("{:e}", float as f32)))
}

fn check_limits(typed: &ArrayRef, column: &TargetColumn, errors: &mut ValueErrors) -> Result<()> {
    let limits = &column.limits;
    let mut find = |error: ValueError, is_invalid: &dyn Fn(usize) -> bool| {
        errors.extend((0..typed.len()).filter(|&row| typed.is_valid(row) && is_invalid(row)).map(|row| (row, error)));
    };
    let as_text = || Formatter::plain().strings(typed);
    if let Some((limit, texts)) = limits.characters.zip(typed.as_string_opt::<i32>()) {
        find(ValueError::TooLong, &|row| {
            texts.value(row).len() > limit && texts.value(row).chars().nth(limit).is_some()
        });
    }
    if typed.data_type().is_floating() && (limits.no_nan || limits.no_infinity) {
        let floats = cast(typed, &DataType::Float64)?;
        let float = |row| floats.as_primitive::<Float64Type>().value(row);
        find(ValueError::OutOfRange, &|row| {
            (limits.no_nan && float(row).is_nan()) || (limits.no_infinity && float(row).is_infinite())
        });
    }
    if let Some(years) = typed.as_primitive_opt::<Int64Type>().filter(|_| limits.is_year) {
        find(ValueError::OutOfRange, &|row| !matches!(years.value(row), 0 | 1901..=2155));
    }
    if let Some(holds) = limits.holds_time {
        let micros = cast(typed, &DataType::Int64)?;
        find(ValueError::TooPrecise, &|row| !holds(micros.as_primitive::<Int64Type>().value(row)));
    }
    match limits.decimal_places {
        Some(places @ 0..6) if typed.data_type().is_temporal() => {
            let micros = cast(typed, &DataType::Int64)?;
            let is_finer =
                |micros: i64| !matches!(micros, i64::MIN | i64::MAX) && micros % 10_i64.pow(6 - places as u32) != 0;
            find(ValueError::TooPrecise, &|row| is_finer(micros.as_primitive::<Int64Type>().value(row)));
        }
        Some(places) if !typed.data_type().is_temporal() => {
            let texts = as_text()?;
            find(ValueError::TooPrecise, &|row| {
                texts.value(row).split([',', ' ', ':']).any(|number| places_of(number) > i64::from(places))
            });
        }
        _ => {}
    }
    if let Some(texts) = typed.as_string_opt::<i32>().filter(|_| limits.has_labels) {
        let is_position =
            |text: &str| text.trim().parse::<i128>().is_ok() && !column.sql_type.contains(&format!("'{text}'"));
        find(ValueError::Malformed, &|row| is_position(texts.value(row)));
    }
    if let Some(alteration) = &limits.alteration {
        let values = cast(typed, &DataType::Binary)?;
        find(ValueError::TooPrecise, &|row| alteration.affects(values.as_binary::<i32>().value(row)));
    }
    if let Some((is_altered, texts)) = limits.alters_text.zip(typed.as_string_opt::<i32>()) {
        find(ValueError::TooPrecise, &|row| is_altered(texts.value(row)));
    }
    if limits.stores_floats {
        let texts = as_text()?;
        find(ValueError::TooPrecise, &|row| changes_as_float(texts.value(row)));
    }
    Ok(())
}

/// The last decimal place that is not zero, in the first number in a text. It is negative for whole tens.
fn places_of(text: &str) -> i64 {
    let number = text.trim_start_matches(|c: char| !c.is_ascii_digit() && c != '.');
    let (mantissa, rest) =
        number.split_at(number.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(number.len()));
    let exponent = rest
        .strip_prefix(['e', 'E'])
        .and_then(|rest| rest.trim_end_matches(['}', '"']).parse::<i32>().ok())
        .unwrap_or(0);
    let point = mantissa.find('.').unwrap_or(mantissa.len()) as i64;
    match mantissa.rfind(|c: char| matches!(c, '1'..='9')).map(|last| last as i64) {
        Some(last) => last - point + i64::from(last < point) - i64::from(exponent),
        None => i64::MIN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_counted_to_the_last_digit_that_matters() {
        assert_eq!(["1.250", "-0.001", "1200", "7", "{1.5e-3}", "05.12+02"].map(places_of), [2, 3, -2, 0, 4, 2]);
    }

    #[test]
    fn a_float_may_be_written_with_few_digits_or_many_but_not_with_other_ones() {
        assert!(prints_as(0.1, "0.10000000000000001", f64::DIGITS));
        assert!(prints_as(1.1_f32.into(), "1.100000023841858", f32::DIGITS));
        assert!(!prints_as(16_777_216.0, "16777217", f32::DIGITS));
        assert!(!prints_as(9_007_199_254_740_992.0, "9007199254740993", f64::DIGITS));
    }
}
