//! Cutting a file into numbered lines, each of which is an object.

use std::io::{BufRead, BufReader, Read};

use super::value::{Kind, Value};
use crate::format::Input;
use crate::text::{self, shorten};
use crate::{Error, Result, Sequential};

pub const BYTE_ORDER_MARK: &str = "\u{feff}";
const MAX_LINE_BYTES: u64 = 1 << 30;

pub fn decompressed(file: &Input) -> Result<Box<dyn Read + Send>> {
    Ok(text::decompress(text::codec_of(&file.name), Sequential::new(file.bytes.clone(), 0))?)
}

pub struct Line {
    pub number: u64,
    pub text: String,
}

impl Line {
    pub fn object(&self) -> Result<Value<'_>> {
        let refusal = |reason: &str| {
            let cause = format!("{reason}: {}", shorten(self.text.trim_ascii()));
            Error::at_line(self.number, cause, "give each line one whole JSON object, as `jq -c` does")
        };
        let value = Value::parse(&self.text).map_err(|reason| refusal(&reason))?;
        if matches!(value.kind, Kind::Object(_)) { Ok(value) } else { Err(refusal("it is not a JSON object")) }
    }
}

pub struct Lines {
    plain: BufReader<Box<dyn Read + Send>>,
    count: u64,
}

impl Lines {
    pub fn new(file: &Input) -> Result<Self> {
        Ok(Self { plain: BufReader::with_capacity(64 << 10, decompressed(file)?), count: 0 })
    }

    /// The next line that is not blank.
    pub fn next_line(&mut self) -> Result<Option<Line>> {
        loop {
            let mut bytes = Vec::new();
            let length = self.plain.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)?;
            self.count += 1;
            if length == 0 {
                return Ok(None);
            } else if length as u64 == MAX_LINE_BYTES {
                return Err(Error::at_line(
                    self.count,
                    "it is longer than 1 GiB",
                    "give each object a line of its own",
                ));
            }
            let mut text = String::from_utf8(bytes).map_err(|_| {
                Error::at_line(self.count, "it is not UTF-8", "save the file as UTF-8, as JSON must be")
            })?;
            if self.count == 1 && text.starts_with(BYTE_ORDER_MARK) {
                text.remove(0);
            }
            text.truncate(text.trim_ascii_end().len());
            if !text.is_empty() {
                return Ok(Some(Line { number: self.count, text }));
            }
        }
    }
}
