//! The files of the `lzop` program, which hadoop-lzo's `LzopCodec` writes too: a header, then blocks of LZO1X.

use std::io::{self, BufRead, Read};

const MAGIC: [u8; 9] = *b"\x89LZO\0\r\n\x1a\n";
/// The first version with all of today's header, and the last one that hadoop-lzo knows.
const OLDEST_VERSION: u16 = 0x0940;
const VERSION: u16 = 0x1010;
const LIBRARY_VERSION: u16 = 0x2060;
/// The size of hadoop-lzo's buffer.
const BLOCK_BYTES: usize = 256 << 10;
const MAX_BLOCK_BYTES: usize = 64 << 20;

const PLAIN_ADLER: u32 = 0x1;
const PACKED_ADLER: u32 = 0x2;
const PLAIN_CRC: u32 = 0x100;
const PACKED_CRC: u32 = 0x200;
const HEADER_CRC: u32 = 0x1000;
/// An extra field, several parts, or a filter.
const RARE_FEATURES: u32 = 0x40 | 0x400 | 0x800;
const FROM_UNIX: u32 = 0x0300_0000;

pub struct Encoder {
    /// What is still to be handed out.
    ready: Vec<u8>,
    dictionary: Box<lzokay::compress::Dict>,
}

impl Encoder {
    pub fn start() -> Self {
        let mut header = [VERSION, LIBRARY_VERSION, OLDEST_VERSION].map(u16::to_be_bytes).concat();
        // The method and the level, then the flags, the file's mode and its time, then a name of no letters.
        header.extend([1, 5]);
        header.extend([FROM_UNIX | PLAIN_ADLER, 0o100_644, 0, 0].map(u32::to_be_bytes).concat());
        header.push(0);
        let ready = [&MAGIC[..], &header, &adler32(&header).to_be_bytes()].concat();
        Self { ready, dictionary: lzokay::compress::Dict::new() }
    }

    pub fn push(&mut self, text: &[u8]) -> io::Result<Vec<u8>> {
        for block in text.chunks(BLOCK_BYTES) {
            let packed = lzokay::compress::compress_with_dict(block, &mut self.dictionary)
                .map_err(|error| io::Error::other(format!("LZO compression failed: {error:?}")))?;
            let stored = if packed.len() < block.len() { &packed } else { block };
            self.ready.extend([block.len() as u32, stored.len() as u32, adler32(block)].map(u32::to_be_bytes).concat());
            self.ready.extend_from_slice(stored);
        }
        Ok(std::mem::take(&mut self.ready))
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.ready.extend([0; 4]);
        self.ready
    }
}

pub struct Decoder<R> {
    input: R,
    /// Those of the file at hand. Unset between files, which may follow each other.
    flags: Option<u32>,
    block: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(input: R) -> Self {
        Self { input, flags: None, block: io::Cursor::default() }
    }

    fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        if bytes.len() == length { Ok(bytes) } else { Err(io::Error::other("the lzop file is cut short")) }
    }

    fn number(&mut self) -> io::Result<u32> {
        self.bytes(4).map(|bytes| big_endian(&bytes))
    }

    /// Returns the flags.
    fn header(&mut self) -> io::Result<u32> {
        if self.bytes(MAGIC.len())? != MAGIC {
            return Err(io::Error::other("it is not in the format of lzop"));
        }
        let mut header = self.bytes(25)?;
        let (version, method, flags) = (big_endian(&header[..2]), header[6], big_endian(&header[8..12]));
        if version < OLDEST_VERSION.into() || !(1..=3).contains(&method) || flags & RARE_FEATURES != 0 {
            return Err(io::Error::other("its lzop header asks for a version, a method or a filter that is not read"));
        }
        header.extend(self.bytes(header[24].into())?);
        let checksum = if flags & HEADER_CRC == 0 { adler32(&header) } else { crc32fast::hash(&header) };
        if self.number()? == checksum { Ok(flags) } else { Err(io::Error::other("its lzop header is damaged")) }
    }

    /// Adler-32, then CRC-32, where `flags` has them.
    fn checksums(&mut self, flags: u32, kinds: [u32; 2]) -> io::Result<[Option<u32>; 2]> {
        let [adler, crc] = kinds.map(|kind| (flags & kind != 0).then(|| self.number()).transpose());
        Ok([adler?, crc?])
    }

    /// `None` at the mark that ends a file.
    fn next_block(&mut self, flags: u32) -> io::Result<Option<Vec<u8>>> {
        let damaged = || io::Error::other("a block of the lzop file is damaged");
        let plain_bytes = self.number()? as usize;
        if plain_bytes == 0 {
            return Ok(None);
        }
        let packed_bytes = self.number()? as usize;
        if plain_bytes > MAX_BLOCK_BYTES || packed_bytes > plain_bytes {
            return Err(damaged());
        }
        let is_packed = packed_bytes < plain_bytes;
        let of_plain = self.checksums(flags, [PLAIN_ADLER, PLAIN_CRC])?;
        let of_packed = self.checksums(if is_packed { flags } else { 0 }, [PACKED_ADLER, PACKED_CRC])?;
        let mut block = self.bytes(packed_bytes)?;
        if is_packed {
            let packed = std::mem::replace(&mut block, vec![0; plain_bytes]);
            if !agree(of_packed, &packed) || lzokay::decompress::decompress(&packed, &mut block) != Ok(plain_bytes) {
                return Err(damaged());
            }
        }
        if agree(of_plain, &block) { Ok(Some(block)) } else { Err(damaged()) }
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() {
            match self.flags {
                None if self.input.fill_buf()?.is_empty() => return Ok(0),
                None => self.flags = Some(self.header()?),
                Some(flags) => match self.next_block(flags)? {
                    Some(block) => self.block = io::Cursor::new(block),
                    None => self.flags = None,
                },
            }
        }
        self.block.read(out)
    }
}

fn big_endian(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

fn agree([adler, crc]: [Option<u32>; 2], bytes: &[u8]) -> bool {
    adler.is_none_or(|sum| sum == adler32(bytes)) && crc.is_none_or(|sum| sum == crc32fast::hash(bytes))
}

fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65_521;
    /// The most bytes that the sums can take without overflow.
    const RUN: usize = 5552;
    let (mut low, mut high) = (1, 0);
    for run in bytes.chunks(RUN) {
        for &byte in run {
            low += u32::from(byte);
            high += low;
        }
        (low, high) = (low % MODULUS, high % MODULUS);
    }
    high << 16 | low
}
