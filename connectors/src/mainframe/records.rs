//! Cutting the bytes of a transfer into records.

use bytes::{Buf, BytesMut};

use crate::db::Chunk;
use crate::db::fields::Fields;
use crate::{Error, ErrorKind, Result};

/// Far more than z/OS has, but for spanned records.
pub const LONGEST: usize = 1 << 20;
const READ_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy)]
pub enum Framing {
    /// Each ends with CR and LF. Either one alone is a part of the record.
    Lines,
    Fixed(usize),
    /// Each starts with four bytes, of which the first two count them and the record.
    Described,
}

pub struct Records {
    framing: Framing,
    /// A transform may need none of the one column.
    columns: usize,
    input: BytesMut,
    fields: Fields,
}

impl Records {
    pub fn new(framing: Framing, columns: usize) -> Self {
        Self { framing, columns, input: BytesMut::new(), fields: Fields::default() }
    }

    pub fn input(&mut self) -> &mut BytesMut {
        self.input.reserve(READ_BYTES);
        &mut self.input
    }

    /// `None` asks for more input.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while let Some((record, end)) = self.next_record()? {
            (0..self.columns.max(1)).for_each(|_| self.fields.push(Some(&self.input[record.clone()])));
            self.input.advance(end);
            if let Some(chunk) = self.fields.end_row()? {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    /// Where it lies, and where the next begins.
    fn next_record(&self) -> Result<Option<(std::ops::Range<usize>, usize)>> {
        let found = match (self.framing, &self.input[..]) {
            (Framing::Lines, input) => match input.windows(2).take(LONGEST + 1).position(|pair| pair == b"\r\n") {
                None if input.len() > LONGEST + 1 => {
                    return Err(damaged("a record is longer than 1 MiB, which is the limit"));
                }
                end => end.map(|end| (0..end, end + 2)),
            },
            (Framing::Fixed(length), _) => Some((0..length, length)),
            (Framing::Described, &[high, low, 0, 0, ..]) if u16::from_be_bytes([high, low]) >= 4 => {
                let end = usize::from(u16::from_be_bytes([high, low]));
                Some((4..end, end))
            }
            (Framing::Described, [_, _, _, _, ..]) => return Err(damaged("a record has no valid descriptor word")),
            (Framing::Described, _) => None,
        };
        Ok(found.filter(|(_, end)| *end <= self.input.len()))
    }

    pub fn finish(mut self) -> Result<Option<Chunk>> {
        match self.input.len() {
            0 => Ok(self.fields.take()),
            bytes => Err(damaged(&format!("the transfer ends {bytes} bytes into a record"))),
        }
    }
}

fn damaged(cause: &str) -> Error {
    Error::new(cause).kind(ErrorKind::BadData).help("check the data set's record format, and [[record-length]]")
}
