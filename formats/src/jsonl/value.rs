//! A parser of JSON that keeps each value's text.
//!
//! `serde_json` makes a float of every number that is no 64-bit integer, and refuses the bare `NaN` and `Infinity` that
//! Python and DuckDB write. It still decodes the strings.

use std::borrow::Cow;

const MAX_DEPTH: usize = 32;
pub const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub struct Value<'a> {
    /// As it is written.
    pub text: &'a str,
    pub kind: Kind<'a>,
}

pub enum Kind<'a> {
    Null,
    Boolean,
    Number,
    String(Cow<'a, str>),
    Array(Vec<Value<'a>>),
    Object(Vec<(Cow<'a, str>, Value<'a>)>),
}

impl<'a> Value<'a> {
    /// The one value that `line` holds, or what is wrong with it.
    pub fn parse(line: &'a str) -> Result<Self, String> {
        let mut parser = Parser { line, at: 0 };
        let value = parser.value(0)?;
        parser.peek().map_or(Ok(value), |_| Err(parser.expected("the end of the line")))
    }

    /// A string's characters, or any other value as it is written.
    pub fn content(&self) -> &str {
        if let Kind::String(string) = &self.kind { string } else { self.text }
    }
}

/// Whether it is a number by JSON's grammar.
pub fn is_number(text: &str) -> bool {
    let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    is_digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && is_digits(fraction)
        && is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
}

struct Parser<'a> {
    line: &'a str,
    /// A byte's offset, always at the start of a character.
    at: usize,
}

impl<'a> Parser<'a> {
    /// Passes over space, and gives the next byte.
    fn peek(&mut self) -> Option<u8> {
        self.at = self.line.len() - self.line[self.at..].trim_ascii_start().len();
        self.line.as_bytes().get(self.at).copied()
    }

    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn expected(&self, what: &str) -> String {
        format!("it is not JSON: {what} is expected at character {}", self.line[..self.at].chars().count() + 1)
    }

    fn value(&mut self, depth: usize) -> Result<Value<'a>, String> {
        let (first, start) = (self.peek(), self.at);
        let kind = match first {
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                return Err(format!("it nests deeper than {MAX_DEPTH} levels, which is the limit"));
            }
            Some(b'[') => Kind::Array(self.sequence(b']', |parser| parser.value(depth + 1))?),
            Some(b'{') => Kind::Object(self.sequence(b'}', |parser| {
                let key = parser.string()?;
                if parser.take(b':') { Ok((key, parser.value(depth + 1)?)) } else { Err(parser.expected("`:`")) }
            })?),
            Some(b'"') => Kind::String(self.string()?),
            _ => self.word()?,
        };
        Ok(Value { text: &self.line[start..self.at], kind })
    }

    /// The parts from the opening bracket at hand to `close`.
    fn sequence<T>(&mut self, close: u8, part: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        self.at += 1;
        let mut parts = Vec::new();
        while !self.take(close) {
            if !parts.is_empty() && !self.take(b',') {
                return Err(self.expected(&format!("`,` or `{}`", char::from(close))));
            }
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn string(&mut self) -> Result<Cow<'a, str>, String> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in quotes"));
        }
        let (rest, mut end, mut is_plain) = (&self.line[self.at..], 1, true);
        loop {
            match rest.as_bytes().get(end) {
                None => return Err(self.expected("a string that ends on its line")),
                Some(b'"') => break,
                Some(b'\\') => (end, is_plain) = (end + 2, false),
                Some(&byte) => (end, is_plain) = (end + 1, is_plain && byte >= b' '),
            }
        }
        let string = match is_plain {
            true => Cow::Borrowed(&rest[1..end]),
            false => Cow::Owned(
                serde_json::from_str::<String>(&rest[..=end])
                    .map_err(|_| self.expected("a string with valid escapes"))?,
            ),
        };
        self.at += end + 1;
        Ok(string)
    }

    fn word(&mut self) -> Result<Kind<'a>, String> {
        let rest = &self.line[self.at..];
        let word =
            &rest[..rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count()];
        let kind = match word {
            "null" => Kind::Null,
            "true" | "false" => Kind::Boolean,
            _ if is_number(word) || NON_FINITE.contains(&word) => Kind::Number,
            _ => return Err(self.expected("a value")),
        };
        self.at += word.len();
        Ok(kind)
    }
}
