//! Bytes in CSV. PostgreSQL writes them all in hex after one `\x`, and DuckDB escapes each that is not printable.

use super::evidence::Example;
use crate::extension::uuid_bytes;

/// What a value says of how it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// It is the same both ways.
    Either,
    Hex,
    /// It has escapes that only DuckDB writes.
    Escaped,
    /// Text with no escapes, which is bytes only among DuckDB's.
    Plain,
    /// It is other bytes each way, as `\x0041` is.
    Unclear,
}

impl Notation {
    pub fn of(text: &str) -> Self {
        match (is_hex(text.trim()), is_of_duckdb(text.as_bytes())) {
            (true, true) if matches!(text.as_bytes(), [] | [b'\\', b'x', _, _]) => Self::Either,
            (true, true) => Self::Unclear,
            (true, false) => Self::Hex,
            // Only a column of 16 bytes takes it for a UUID, and its text does not fit there.
            _ if uuid_bytes(text).is_some() => Self::Either,
            _ if text.contains("\\x") && escaped_as_hex(text).is_some() => Self::Escaped,
            _ => Self::Plain,
        }
    }
}

/// As PostgreSQL's `\xdead`, or Sqoop's `de ad`.
fn is_hex(text: &str) -> bool {
    let are_digits = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    match text.strip_prefix("\\x") {
        Some(digits) => digits.len().is_multiple_of(2) && are_digits(digits),
        None => text.split_ascii_whitespace().all(|pair| pair.len() == 2 && are_digits(pair)),
    }
}

/// Whether DuckDB could have written it. That escapes in upper case, and only the bytes that it must.
fn is_of_duckdb(mut rest: &[u8]) -> bool {
    let is_printable = |byte: u8| matches!(byte, b' '..=b'~') && !b"\\'\"".contains(&byte);
    let digit = |digit: u8| char::from(digit).to_digit(16).filter(|_| !digit.is_ascii_lowercase());
    let needs_escape =
        |high, low| digit(high).zip(digit(low)).is_some_and(|(high, low)| !is_printable((high << 4 | low) as u8));
    loop {
        rest = match rest {
            [] => return true,
            [b'\\', b'x', high, low, rest @ ..] if needs_escape(*high, *low) => rest,
            [byte, rest @ ..] if is_printable(*byte) => rest,
            _ => return false,
        }
    }
}

/// DuckDB's notation as PostgreSQL's.
pub fn escaped_as_hex(text: &str) -> Option<String> {
    let (mut hex, mut rest) = (String::from("\\x"), text.as_bytes());
    loop {
        rest = match rest {
            [] => return Some(hex),
            [b'\\', b'x', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                hex.extend([char::from(*high), char::from(*low)]);
                rest
            }
            [byte @ b' '..=b'~', rest @ ..] if *byte != b'\\' => {
                hex.extend([byte >> 4, byte & 15].into_iter().filter_map(|half| char::from_digit(half.into(), 16)));
                rest
            }
            _ => return None,
        }
    }
}

/// What one column's values show.
#[derive(Debug, Default)]
pub struct Evidence {
    pub has_hex: bool,
    pub has_escapes: bool,
    /// The first value that is other bytes each way.
    pub unclear: Option<Example>,
}

impl Evidence {
    /// `is_marked` says that it stands as sqarrow writes hex that could be DuckDB's.
    pub fn observe(&mut self, text: &str, is_marked: bool, example: impl FnOnce() -> Example) {
        match Notation::of(text) {
            Notation::Hex => self.has_hex = true,
            Notation::Unclear if is_marked && text.starts_with("\\x") => self.has_hex = true,
            Notation::Escaped => self.has_escapes = true,
            Notation::Unclear => _ = self.unclear.get_or_insert_with(example),
            Notation::Either | Notation::Plain => {}
        }
    }

    /// Whether the bytes are escaped, if the column's own values show that and do not contradict each other.
    pub fn is_escaped(&self) -> Option<bool> {
        (self.has_hex != self.has_escapes).then_some(self.has_escapes)
    }
}
