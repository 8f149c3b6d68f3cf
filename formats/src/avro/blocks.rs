//! The blocks of an Avro file. The library's own reader takes a file that is cut short for a whole one, never ends on a
//! block with bytes beyond its rows, and sets no limit on what it decompresses.

use std::io::{self, Read};

use arrow_avro::compression::CompressionCodec;

use crate::{Error, ReadAt, Result};

pub const MARKER_BYTES: usize = 16;
/// A block's two counts.
const HEAD_BYTES: usize = 20;
const MAX_BYTES: u64 = 1 << 30;
const MAX_ROWS: u64 = 1 << 31;
const MAX_SNAPPY_RATIO: usize = 32;

/// A run of records that is compressed as one.
#[derive(Clone, Copy, Default)]
pub struct Block {
    start: u64,
    head_bytes: usize,
    pub data_bytes: u64,
    pub rows: u64,
}

/// Walks the whole file from `start`.
pub fn list(input: &dyn ReadAt, mut start: u64, marker: &[u8]) -> Result<Vec<Block>> {
    let (mut blocks, mut head) = (Vec::new(), input.read_at(start, HEAD_BYTES)?);
    while !head.is_empty() {
        let (mut rest, unknown) = (&head[..], Block { start, ..Block::default() });
        let (rows, data_bytes) = read_count(&mut rest).zip(read_count(&mut rest)).ok_or_else(|| unknown.damaged())?;
        let block = Block { start, head_bytes: head.len() - rest.len(), data_bytes, rows };
        let marker_at = (start + block.head_bytes as u64).saturating_add(data_bytes);
        let tail = input.read_at(marker_at, MARKER_BYTES + HEAD_BYTES)?;
        if !tail.starts_with(marker) || rows > MAX_ROWS {
            return Err(block.damaged());
        }
        block.check_size(data_bytes)?;
        blocks.push(block);
        (start, head) = (marker_at + MARKER_BYTES as u64, tail.slice(MARKER_BYTES..));
    }
    Ok(blocks)
}

impl Block {
    pub fn damaged(&self) -> Error {
        io::Error::other(format!("the Avro block at byte {} is cut short or damaged", self.start)).into()
    }

    fn check_size(&self, bytes: u64) -> Result<()> {
        match bytes {
            ..=MAX_BYTES => Ok(()),
            _ => Err(Error::Unsupported(format!(
                "the Avro block at byte {} is larger than 1 GiB, which is the limit",
                self.start
            ))),
        }
    }

    /// Takes it from the front of `input`, and returns its records.
    pub fn read(&self, input: &mut impl Read, codec: Option<CompressionCodec>) -> Result<Vec<u8>> {
        let mut whole = vec![0; self.head_bytes + self.data_bytes as usize + MARKER_BYTES];
        input.read_exact(&mut whole)?;
        let data = &whole[self.head_bytes..][..self.data_bytes as usize];
        let stream: Box<dyn Read> = match codec {
            None => Box::new(data),
            Some(CompressionCodec::Snappy) => return self.read_snappy(data),
            Some(CompressionCodec::Deflate) => Box::new(flate2::bufread::DeflateDecoder::new(data)),
            Some(CompressionCodec::ZStandard) => Box::new(zstd::Decoder::with_buffer(data)?),
            Some(CompressionCodec::Bzip2) => Box::new(bzip2::bufread::MultiBzDecoder::new(data)),
            Some(CompressionCodec::Xz) => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(data)),
        };
        let mut records = Vec::with_capacity(data.len());
        stream.take(MAX_BYTES + 1).read_to_end(&mut records).map_err(|_| self.damaged())?;
        self.check_size(records.len() as u64).map(|()| records)
    }

    fn read_snappy(&self, data: &[u8]) -> Result<Vec<u8>> {
        let (data, checksum) = data.split_last_chunk().ok_or_else(|| self.damaged())?;
        let claimed = snap::raw::decompress_len(data).ok().filter(|&bytes| bytes <= data.len() * MAX_SNAPPY_RATIO);
        self.check_size(claimed.ok_or_else(|| self.damaged())? as u64)?;
        let records = snap::raw::Decoder::new().decompress_vec(data).ok();
        records.filter(|records| crc32fast::hash(records).to_be_bytes() == *checksum).ok_or_else(|| self.damaged())
    }
}

/// A zigzag varint that must not be negative.
pub fn read_count(bytes: &mut &[u8]) -> Option<u64> {
    read_long(bytes)?.try_into().ok()
}

pub fn read_long(bytes: &mut &[u8]) -> Option<i64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let zigzag = bytes.split_off(..length)?.iter().rev().fold(0_u64, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}
