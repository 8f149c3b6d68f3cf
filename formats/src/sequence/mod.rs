//! Hadoop's SequenceFiles, with the records of Sqoop's generated classes as their values.
//!
//! A record is its columns in order, each a byte that says whether it is NULL, and then its value. Nothing in a file
//! says which columns those are.

pub mod class;
pub mod clock;
mod container;
pub mod decimal;
mod format;
pub mod java;
mod read;
mod write;

use arrow::datatypes::SchemaRef;

pub use container::File;
pub(crate) use format::SequenceFile;
pub use write::Writer;

use crate::Codec;
use crate::format::SourceColumn;

const MAGIC: [u8; 4] = *b"SEQ\x06";
/// In the place of a record's length, it says that the file's sync mark follows.
const SYNC_ESCAPE: [u8; 4] = [0xff; 4];
/// A length up to 127 is one byte. Any other follows a byte that is this, less its count of bytes.
const LENGTH_PREFIX: u8 = 0x90;
/// Of a record, or of a block.
const MAX_BYTES: usize = 1 << 30;

const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress.";
/// The first class of each codec is the one that is written.
const CODECS: [(Codec, &str); 7] = [
    (Codec::Deflate, "DeflateCodec"),
    (Codec::Deflate, "DefaultCodec"),
    (Codec::Gzip, "GzipCodec"),
    (Codec::Bzip2, "BZip2Codec"),
    (Codec::Snappy, "SnappyCodec"),
    (Codec::Zstd, "ZStandardCodec"),
    (Codec::Lz4, "Lz4Codec"),
];

/// The columns of a file's records. Dates and times of day are Java's milliseconds, and timestamps its instants: see
/// [`clock`].
#[derive(Clone)]
pub struct Record {
    pub schema: SchemaRef,
    /// For each column, whether its strings are numbers, which are stored as decimals.
    pub is_number: Vec<bool>,
}

impl Record {
    /// `sources` has one for each of the `stored` columns.
    pub fn new(stored: SchemaRef, sources: &[SourceColumn]) -> Self {
        Self { schema: stored, is_number: sources.iter().map(|source| source.is_number_as_text).collect() }
    }
}

fn write_length(length: usize, out: &mut Vec<u8>) {
    if length < 0x80 {
        return out.push(length as u8);
    }
    let bytes = (length as u64).to_be_bytes();
    let used = &bytes[(length as u64).leading_zeros() as usize / 8..];
    out.push(LENGTH_PREFIX - used.len() as u8);
    out.extend_from_slice(used);
}

/// How many more bytes a length has after its first. `None` if it is negative or beyond 32 bits.
fn length_width(first: u8) -> Option<usize> {
    if first < 0x80 {
        Some(0)
    } else {
        LENGTH_PREFIX.checked_sub(first).map(usize::from).filter(|n| (1..=4).contains(n))
    }
}

fn read_length(bytes: &mut &[u8]) -> Option<usize> {
    let first = *bytes.split_off_first()?;
    match length_width(first)? {
        0 => Some(first.into()),
        width => Some(bytes.split_off(..width)?.iter().fold(0, |length, &byte| length << 8 | usize::from(byte))),
    }
}

/// As Hadoop's `Text`.
fn write_string(text: &[u8], out: &mut Vec<u8>) {
    write_length(text.len(), out);
    out.extend_from_slice(text);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::*;
    use bytes::Bytes;

    use super::*;
    use crate::{Encoder, Losses};

    #[test]
    fn no_cut_or_changed_byte_makes_the_reader_panic() {
        let decimals = Decimal128Array::from(vec![Some(-5), None, Some(i128::from(i64::MAX) * 7)]);
        let columns: [(&str, ArrayRef); 5] = [
            ("a", Arc::new(StringArray::from(vec![Some("é"), Some(""), None]))),
            ("b", Arc::new(StringArray::from(vec!["1.50", "-3E+5", "1E-100"]))),
            ("c", Arc::new(decimals.with_precision_and_scale(30, 2).unwrap())),
            ("d", Arc::new(TimestampMicrosecondArray::from(vec![-1, 0, i64::MAX]).with_timezone("UTC"))),
            ("e", Arc::new(BinaryArray::from(vec![&b"\0"[..], b"", b"xy"]))),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let record = Record { schema: batch.schema(), is_number: vec![false, true, false, false, false] };
        let read = |bytes: &[u8]| -> crate::Result<Vec<_>> {
            File::open(Arc::new(Bytes::copy_from_slice(bytes)))?.read(&record)?.collect()
        };
        for codec in [Codec::None, Codec::Snappy, Codec::Deflate] {
            let whole =
                Writer::new(&record, "t", codec).unwrap().write(&batch, &mut Losses::default()).unwrap().concat();
            assert_eq!(read(&whole).unwrap(), std::slice::from_ref(&batch));
            for at in 0..whole.len() {
                assert!(read(&whole[..at]).ok().is_none_or(|batches| batches.iter().all(|cut| cut.num_rows() < 3)));
                for byte in [0, 1, 0x7f, 0x80, 0x8c, 0xff] {
                    let _ = read(&[&whole[..at], &[byte], &whole[at + 1..]].concat());
                }
            }
        }
    }
}
