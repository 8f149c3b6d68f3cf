//! Whole-file compression, framed as Hadoop's codecs frame it.

use std::io::{self, Write};

mod read;

pub use read::decompress;

use super::lzop;
use crate::{Codec, Error, Result};

/// Hadoop's decompressor has a buffer of 256 KiB, which a block and its overhead must fit.
const SNAPPY_BLOCK: usize = 128 << 10;

const SUFFIXES: [(Codec, &str); 8] = [
    (Codec::Gzip, ".gz"),
    (Codec::Deflate, ".deflate"),
    (Codec::Bzip2, ".bz2"),
    (Codec::Zstd, ".zst"),
    (Codec::Snappy, ".snappy"),
    (Codec::Lzop, ".lzo"),
    (Codec::Lz4, ".lz4"),
    (Codec::Xz, ".xz"),
];

pub fn suffix(codec: Codec) -> &'static str {
    SUFFIXES.iter().find(|(known, _)| *known == codec).map_or("", |(_, suffix)| suffix)
}

/// Hadoop knows a file's codec by its name alone.
pub fn codec_of(file_name: &str) -> Codec {
    let name = file_name.to_ascii_lowercase();
    SUFFIXES.iter().find(|(_, suffix)| name.ends_with(suffix)).map_or(Codec::None, |(codec, _)| *codec)
}

/// A name in lower case, without its codec's suffix.
pub fn without_suffix(file_name: &str) -> &str {
    file_name.strip_suffix(suffix(codec_of(file_name))).unwrap_or(file_name)
}

pub enum Compressor {
    None,
    Gzip(flate2::write::GzEncoder<Vec<u8>>),
    Deflate(flate2::write::ZlibEncoder<Vec<u8>>),
    Bzip2(bzip2::write::BzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Snappy(Box<snap::raw::Encoder>),
    Lzop(lzop::Encoder),
}

impl Compressor {
    pub fn new(codec: Codec) -> Result<Self> {
        Ok(match codec {
            Codec::None => Self::None,
            Codec::Gzip => Self::Gzip(flate2::write::GzEncoder::new(Vec::new(), Default::default())),
            Codec::Deflate => Self::Deflate(flate2::write::ZlibEncoder::new(Vec::new(), Default::default())),
            Codec::Bzip2 => Self::Bzip2(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best())),
            Codec::Zstd => Self::Zstd(zstd::Encoder::new(Vec::new(), 0)?),
            Codec::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Codec::Lzop => Self::Lzop(lzop::Encoder::start()),
            Codec::Xz => return Err(Error::Unsupported("Hadoop has no xz codec for text".to_owned())),
            Codec::Lz4 => return Err(Error::Unsupported("lz4 is read, but not written".to_owned())),
        })
    }

    /// Returns whatever output is ready.
    pub fn push(&mut self, text: Vec<u8>) -> io::Result<Vec<u8>> {
        let ready = match self {
            Self::None => return Ok(text),
            Self::Snappy(encoder) => return snappy_blocks(encoder, &text),
            Self::Lzop(encoder) => return encoder.push(&text),
            Self::Gzip(stream) => stream.write_all(&text).map(|()| stream.get_mut()),
            Self::Deflate(stream) => stream.write_all(&text).map(|()| stream.get_mut()),
            Self::Bzip2(stream) => stream.write_all(&text).map(|()| stream.get_mut()),
            Self::Zstd(stream) => stream.write_all(&text).map(|()| stream.get_mut()),
        };
        ready.map(std::mem::take)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::None | Self::Snappy(_) => Ok(Vec::new()),
            Self::Lzop(encoder) => Ok(encoder.finish()),
            Self::Gzip(stream) => stream.finish(),
            Self::Deflate(stream) => stream.finish(),
            Self::Bzip2(stream) => stream.finish(),
            Self::Zstd(stream) => stream.finish(),
        }
    }
}

/// As one whole stream.
pub fn compress(codec: Codec, plain: Vec<u8>) -> Result<Vec<u8>> {
    let mut compressor = Compressor::new(codec)?;
    let mut packed = compressor.push(plain)?;
    packed.extend(compressor.finish()?);
    Ok(packed)
}

/// A block is its plain length, then chunks that each have their compressed length in front.
fn snappy_blocks(encoder: &mut snap::raw::Encoder, text: &[u8]) -> io::Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len() / 2);
    for block in text.chunks(SNAPPY_BLOCK) {
        let chunk = encoder.compress_vec(block)?;
        out.extend([block.len(), chunk.len()].into_iter().flat_map(|length| (length as u32).to_be_bytes()));
        out.extend(chunk);
    }
    Ok(out)
}
