//! Bytes in CSV. PostgreSQL writes them all in hex after one `\x`, and DuckDB escapes each that is not printable.

use super::evidence::Example;
use crate::extension::uuid_bytes;

/// So many digits of hex are taken for no accident of the bytes.
const SURE_DIGITS: usize = 16;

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
        let is_hex = |digits: &str| digits.len().is_multiple_of(2) && digits.bytes().all(|it| it.is_ascii_hexdigit());
        let is_escaped = |pair: &str| {
            let is_printable = |byte: u8| matches!(byte, b' '..=b'~') && !b"\\'\"".contains(&byte);
            u8::from_str_radix(pair, 16).is_ok_and(|byte| !is_printable(byte)) && pair == pair.to_ascii_uppercase()
        };
        match text.strip_prefix("\\x").filter(|digits| is_hex(digits)) {
            _ if text.is_empty() => Self::Either,
            Some(digits) if digits.len() == 2 && is_escaped(digits) => Self::Either,
            Some(digits) if digits.len() < SURE_DIGITS && digits.get(..2).is_some_and(is_escaped) => Self::Unclear,
            Some(_) => Self::Hex,
            None if text.trim().len() == 2 && is_hex(text.trim()) => Self::Unclear,
            // Sqoop's `de ad`.
            None if text.trim().split(' ').all(|pair| pair.len() == 2 && is_hex(pair)) => Self::Hex,
            None if uuid_bytes(text).is_some() => Self::Hex,
            None if text.contains("\\x") && escaped_as_hex(text).is_some() => Self::Escaped,
            None => Self::Plain,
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
    has_hex: bool,
    has_escapes: bool,
    unclear: Option<Example>,
}

impl Evidence {
    pub fn observe(&mut self, text: &str, example: impl FnOnce() -> Example) {
        match Notation::of(text) {
            Notation::Hex => self.has_hex = true,
            Notation::Escaped => self.has_escapes = true,
            Notation::Unclear => _ = self.unclear.get_or_insert_with(example),
            Notation::Either | Notation::Plain => {}
        }
    }

    pub fn is_escaped(&self) -> bool {
        self.has_escapes && !self.has_hex
    }

    /// A value that the others do not settle.
    pub fn unclear(&self) -> Option<&Example> {
        self.unclear.as_ref().filter(|_| self.has_hex == self.has_escapes)
    }
}
