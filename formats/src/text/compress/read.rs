//! Reading compressed files to their very end: each stream that `cat` has joined, and never a part for the whole.

use std::io::{self, BufRead, Read};

use flate2::bufread::ZlibDecoder;
use lz4_flex::frame::FrameDecoder;

use crate::Codec;
use crate::text::lzop;

const MAX_CHUNK_BYTES: usize = 64 << 20;
/// How the codecs' own framings start, which their programs write under the names that Hadoop gives to its own.
const LZ4_FRAME: &[u8] = b"\x04\x22\x4d\x18";
const SNAPPY_FRAME: &[u8] = b"\xff\x06\0\0sNaPpY";
/// The most that a byte of LZ4 can stand for.
const MAX_LZ4_RATIO: usize = 255;

pub fn decompress(codec: Codec, mut input: impl BufRead + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let head = input.fill_buf()?;
    Ok(match codec {
        _ if head.is_empty() => Box::new(input),
        Codec::None => Box::new(input),
        Codec::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Codec::Deflate => Box::new(ZlibStreams(Some(ZlibDecoder::new(input)))),
        Codec::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        Codec::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
        Codec::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input)),
        Codec::Lzop => Box::new(lzop::Decoder::new(input)),
        Codec::Snappy if head.starts_with(SNAPPY_FRAME) => Box::new(snap::read::FrameDecoder::new(input)),
        Codec::Snappy => Box::new(HadoopBlocks::new(input, codec, snappy_chunk)),
        Codec::Lz4 if head.starts_with(LZ4_FRAME) => {
            Box::new(Lz4Frames { decoder: FrameDecoder::new(MustGoOn(input)), has_ended: false })
        }
        Codec::Lz4 => Box::new(HadoopBlocks::new(input, codec, lz4_chunk)),
    })
}

/// The library stops after one stream.
struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            match stream.read(out)? {
                0 if !out.is_empty() && !stream.get_mut().fill_buf()?.is_empty() => {
                    self.0 = self.0.take().map(|stream| ZlibDecoder::new(stream.into_inner()));
                }
                bytes => return Ok(bytes),
            }
        }
        Ok(0)
    }
}

/// The library stops after each frame.
struct Lz4Frames<R: BufRead> {
    decoder: FrameDecoder<MustGoOn<R>>,
    has_ended: bool,
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !self.has_ended && !out.is_empty() {
            match self.decoder.read(out)? {
                0 => self.has_ended = self.decoder.get_mut().0.fill_buf()?.is_empty(),
                bytes => return Ok(bytes),
            }
        }
        Ok(0)
    }
}

/// Input whose end is an error, for a library that would take a frame that is cut between blocks for a whole one.
struct MustGoOn<R>(R);

impl<R: Read> Read for MustGoOn<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.0.read(out)? {
            0 if !out.is_empty() => Err(io::Error::other("its last frame is cut short")),
            bytes => Ok(bytes),
        }
    }
}

/// Decompresses a chunk that holds at most so many bytes.
type ChunkDecoder = fn(&[u8], usize) -> Option<Vec<u8>>;

fn snappy_chunk(compressed: &[u8], most: usize) -> Option<Vec<u8>> {
    snap::raw::decompress_len(compressed).ok().filter(|&bytes| bytes <= most)?;
    snap::raw::Decoder::new().decompress_vec(compressed).ok()
}

fn lz4_chunk(compressed: &[u8], most: usize) -> Option<Vec<u8>> {
    let mut plain = vec![0; most.min(compressed.len().saturating_mul(MAX_LZ4_RATIO))];
    let bytes = lz4_flex::block::decompress_into(compressed, &mut plain).ok()?;
    plain.truncate(bytes);
    Some(plain)
}

/// A block is its plain length, then chunks that each have their compressed length in front.
struct HadoopBlocks<R> {
    input: R,
    codec: Codec,
    decode: ChunkDecoder,
    left_in_block: usize,
    chunk: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> HadoopBlocks<R> {
    fn new(input: R, codec: Codec, decode: ChunkDecoder) -> Self {
        Self { input, codec, decode, left_in_block: 0, chunk: io::Cursor::default() }
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes).map(|()| u32::from_be_bytes(bytes) as usize)
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let codec = self.codec;
        let damaged = || io::Error::other(format!("it is not {codec:?} in Hadoop's framing"));
        let mut compressed =
            vec![0; Some(self.length()?).filter(|&length| length <= MAX_CHUNK_BYTES).ok_or_else(damaged)?];
        self.input.read_exact(&mut compressed)?;
        let plain = (self.decode)(&compressed, self.left_in_block.min(MAX_CHUNK_BYTES)).ok_or_else(damaged)?;
        self.left_in_block -= plain.len();
        self.chunk = io::Cursor::new(plain);
        Ok(())
    }
}

impl<R: BufRead> Read for HadoopBlocks<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            match self.left_in_block {
                0 if self.input.fill_buf()?.is_empty() => return Ok(0),
                0 => self.left_in_block = self.length()?,
                _ => self.next_chunk()?,
            }
        }
        self.chunk.read(out)
    }
}
