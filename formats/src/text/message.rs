//! Values in messages.

use arrow::array::Array;

use super::formatter::Formatter;

/// The text on one line, and of a length that a message can bear.
pub fn shorten(text: &str) -> String {
    const SHOWN: usize = 80;
    let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(SHOWN).map(visible).collect();
    if text.chars().nth(SHOWN).is_some() { start + "..." } else { start }
}

/// A value for a message.
pub fn show(array: &dyn Array, row: usize) -> String {
    match Formatter::plain().strings(&array.slice(row, 1)) {
        Ok(text) if text.is_valid(0) => shorten(text.value(0)),
        Ok(_) => "NULL".to_owned(),
        Err(_) => "...".to_owned(),
    }
}
