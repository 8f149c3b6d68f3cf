//! A SequenceFile's header, and the bytes of its values. No length is believed beyond what the file can hold.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use super::{CODEC_PACKAGE, CODECS, MAGIC, MAX_BYTES, SYNC_ESCAPE, length_width, read_length};
use crate::text::decompress;
use crate::{Codec, Error, ReadAt, Result, Sequential};

/// The most that Java allows a class.
const MAX_NAME_BYTES: usize = 0xffff;
/// A length, with its prefix.
const MAX_LENGTH_BYTES: usize = 5;

#[derive(Clone)]
pub struct File {
    input: Arc<dyn ReadAt>,
    /// The full name of the values' class.
    pub class: String,
    pub codec: Codec,
    is_by_block: bool,
    sync: [u8; 16],
    header_bytes: u64,
}

impl File {
    pub fn open(input: Arc<dyn ReadAt>) -> Result<Self> {
        let mut cursor = Cursor::new(&input, 0);
        let magic @ [_, _, _, version] = cursor.array::<4>()?;
        if magic != MAGIC {
            return Err(Error::Unsupported(format!("it is a SequenceFile of version {version}, and only 6 is read")));
        }
        let (_key_class, class) = (cursor.name()?, cursor.name()?);
        if class.starts_with("org.apache.hadoop.") {
            return Err(Error::Unsupported(format!(
                "it is a SequenceFile of {class}, and only those of Sqoop's records are read"
            )));
        }
        let (codec, is_by_block) = match cursor.array()? {
            [0, 0] => (Codec::None, false),
            [1, by_block @ (0 | 1)] => (codec_named(&cursor.name()?)?, by_block == 1),
            _ => return Err(cursor.damaged()),
        };
        // Metadata, in pairs of strings.
        for _ in 0..u64::from(u32::from_be_bytes(cursor.array()?)) * 2 {
            cursor.skip_string()?;
        }
        let sync = cursor.array()?;
        Ok(Self { input, class, codec, is_by_block, sync, header_bytes: cursor.position })
    }

    pub(super) fn values(&self) -> Values {
        let cursor = Cursor::new(&self.input, self.header_bytes);
        Values { file: self.clone(), cursor, lengths: Vec::new().into_iter(), bytes: Vec::new(), taken: 0 }
    }
}

fn codec_named(class: &str) -> Result<Codec> {
    let known = CODECS.iter().find(|(_, name)| class.strip_prefix(CODEC_PACKAGE) == Some(name));
    known.map(|(codec, _)| *codec).ok_or_else(|| {
        Error::Unsupported(format!(
            "its codec is {class}, and only deflate, gzip, bzip2, snappy, zstd and lz4 are read"
        ))
    })
}

pub(super) struct Values {
    file: File,
    cursor: Cursor,
    /// Of the values in `bytes` that follow the `taken` ones.
    lengths: std::vec::IntoIter<u32>,
    bytes: Vec<u8>,
    taken: usize,
}

impl Values {
    pub fn next_value(&mut self) -> Result<Option<&[u8]>> {
        loop {
            if let Some(length) = self.lengths.next() {
                self.taken += length as usize;
                return Ok(Some(&self.bytes[self.taken - length as usize..self.taken]));
            }
            if self.cursor.left() == 0 {
                return Ok(None);
            }
            self.cursor.start = self.cursor.position;
            match self.cursor.array()? {
                SYNC_ESCAPE if self.cursor.array()? != self.file.sync => return Err(self.cursor.damaged()),
                SYNC_ESCAPE if self.file.is_by_block => self.read_block()?,
                SYNC_ESCAPE => {}
                _ if self.file.is_by_block => return Err(self.cursor.damaged()),
                length => return self.read_record(u32::from_be_bytes(length) as usize).map(Some),
            }
        }
    }

    fn read_record(&mut self, length: usize) -> Result<&[u8]> {
        let key_bytes = u32::from_be_bytes(self.cursor.array()?) as usize;
        let value_bytes = length.checked_sub(key_bytes).ok_or_else(|| self.cursor.damaged())?;
        self.cursor.skip(key_bytes)?;
        self.cursor.fill(value_bytes, &mut self.bytes)?;
        if self.file.codec != Codec::None {
            let packed = std::mem::take(&mut self.bytes);
            self.bytes = self.unpack(packed, MAX_BYTES)?;
        }
        Ok(&self.bytes)
    }

    /// A count, then the keys' lengths, the keys, the values' lengths and the values, each compressed by itself.
    fn read_block(&mut self) -> Result<()> {
        let rows = self.cursor.length()?;
        self.cursor.skip_string()?;
        self.cursor.skip_string()?;
        // Each row takes four bytes here, and at least one of the block.
        self.cursor.check_limit(rows.saturating_mul(MAX_LENGTH_BYTES))?;
        let packed = self.cursor.string()?;
        let encoded = self.unpack(packed, rows * MAX_LENGTH_BYTES)?;
        let mut rest = &encoded[..];
        let lengths: Option<Vec<_>> = (0..rows).map(|_| read_length(&mut rest).map(|length| length as u32)).collect();
        let lengths = lengths.filter(|_| rest.is_empty()).ok_or_else(|| self.cursor.damaged())?;
        let total = lengths.iter().fold(0_usize, |total, &length| total.saturating_add(length as usize));
        self.cursor.check_limit(total)?;
        let packed = self.cursor.string()?;
        let bytes = self.unpack(packed, total)?;
        if bytes.len() != total {
            return Err(self.cursor.damaged());
        }
        (self.lengths, self.bytes, self.taken) = (lengths.into_iter(), bytes, 0);
        Ok(())
    }

    fn unpack(&self, packed: Vec<u8>, limit: usize) -> Result<Vec<u8>> {
        let mut plain = Vec::new();
        let stream = decompress(self.file.codec, io::Cursor::new(packed));
        let outcome = stream.and_then(|stream| stream.take(limit as u64 + 1).read_to_end(&mut plain));
        self.cursor.check_limit(plain.len())?;
        if outcome.is_ok() && plain.len() <= limit { Ok(plain) } else { Err(self.cursor.damaged()) }
    }
}

struct Cursor {
    input: Sequential,
    size: u64,
    position: u64,
    /// Of the record or the block at hand.
    start: u64,
}

impl Cursor {
    fn new(input: &Arc<dyn ReadAt>, position: u64) -> Self {
        Self { input: Sequential::new(input.clone(), position), size: input.size(), position, start: position }
    }

    fn damaged(&self) -> Error {
        io::Error::other(format!("the SequenceFile is cut short or damaged after byte {}", self.start)).into()
    }

    fn check_limit(&self, bytes: usize) -> Result<()> {
        match bytes {
            ..=MAX_BYTES => Ok(()),
            _ => Err(Error::Unsupported(format!(
                "the SequenceFile's record or block at byte {} is damaged, or larger than 1 GiB, which is the limit",
                self.start
            ))),
        }
    }

    fn left(&self) -> u64 {
        self.size.saturating_sub(self.position)
    }

    fn claim(&mut self, bytes: usize) -> Result<()> {
        if bytes as u64 > self.left() {
            return Err(self.damaged());
        }
        self.position += bytes as u64;
        self.check_limit(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.claim(N)?;
        self.input.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn fill(&mut self, length: usize, bytes: &mut Vec<u8>) -> Result<()> {
        self.claim(length)?;
        bytes.resize(length, 0);
        Ok(self.input.read_exact(bytes)?)
    }

    fn skip(&mut self, mut length: usize) -> Result<()> {
        self.claim(length)?;
        while length > 0 {
            let step = self.input.fill_buf()?.len().min(length);
            if step == 0 {
                return Err(self.damaged());
            }
            self.input.consume(step);
            length -= step;
        }
        Ok(())
    }

    fn length(&mut self) -> Result<usize> {
        let [first] = self.array()?;
        match length_width(first).ok_or_else(|| self.damaged())? {
            0 => Ok(first.into()),
            width => (0..width).try_fold(0, |length, _| self.array().map(|[byte]| length << 8 | usize::from(byte))),
        }
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        let (length, mut bytes) = (self.length()?, Vec::new());
        self.fill(length, &mut bytes).map(|()| bytes)
    }

    fn skip_string(&mut self) -> Result<()> {
        let length = self.length()?;
        self.skip(length)
    }

    fn name(&mut self) -> Result<String> {
        let (length, mut bytes) = (self.length()?, Vec::new());
        if length > MAX_NAME_BYTES {
            return Err(self.damaged());
        }
        self.fill(length, &mut bytes)?;
        String::from_utf8(bytes).ok().filter(|name| !name.contains(char::is_control)).ok_or_else(|| self.damaged())
    }
}
