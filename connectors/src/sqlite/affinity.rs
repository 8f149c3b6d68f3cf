//! Text that SQLite would store as a number, as it does under any declared type that it does not know.

use rusqlite::types::Value;
use sqarrow_formats::text::notation::without_zero_fraction;

use crate::db::fit::changes_as_float;
use crate::db::significant_digits;

/// Their text is a number, so only its digits count, and not how it is written.
const NUMBER_TYPES: [&str; 7] = ["currency", "dec", "fixed", "money", "num", "number", "smallmoney"];

/// Whether a type, in lower case, is one that applications give to numbers.
pub fn is_number_type(declared: &str) -> bool {
    NUMBER_TYPES.contains(&declared.split(['(', ' ']).next().unwrap_or_default())
}

/// The test for text that would not survive in a column. `declared` is in lower case.
pub fn alters_text(declared: &str, is_strict_table: bool) -> Option<fn(&str) -> bool> {
    let keeps_text = ["char", "clob", "text", "blob"].iter().any(|word| declared.contains(word));
    match declared.split(['(', ' ']).next().unwrap_or_default() {
        "" => None,
        _ if is_strict_table || (keeps_text && !declared.contains("int")) => None,
        _ if is_number_type(declared) => Some(changes_as_float),
        _ => Some(is_rewritten),
    }
}

/// The number to bind for a text. SQLite would read `9007199254740993.00` as a float, and not always as the nearest.
pub fn exact_number(text: &[u8]) -> Option<Value> {
    let text = str::from_utf8(text).ok()?;
    without_zero_fraction(text.trim()).parse().ok().map(Value::Integer).or_else(|| number(text).map(Value::Real))
}

fn number(text: &str) -> Option<f64> {
    let text = text.trim_matches(|c: char| c.is_ascii_whitespace() || c == '\x0b');
    text.parse().ok().filter(|_| text.contains(|c: char| c.is_ascii_digit()))
}

fn loses_digits(text: &str) -> bool {
    number(text).is_some_and(|float| {
        let digits = significant_digits(text).len();
        text.trim().parse::<i64>().is_err() && digits > 0 && (digits > f64::DIGITS as usize || !float.is_normal())
    })
}

fn is_rewritten(text: &str) -> bool {
    number(text).is_some_and(|float| match text.parse::<i64>() {
        Ok(integer) => integer.to_string() != text,
        // Beyond this range it is shown with an exponent.
        Err(_) => loses_digits(text) || !(1e-4..1e15).contains(&float.abs()) || float.to_string() != text,
    })
}
