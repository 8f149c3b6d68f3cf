//! Arrow to and from bytes: Parquet, Avro, SequenceFile and delimited text. Nothing here opens a file or a socket.
//!
//! This crate is a part of sqarrow and has no stable interface. Programs embed `sqarrow-engine`.

pub mod avro;
pub mod calendar;
mod codec;
pub mod extension;
mod input;
pub mod json;
mod legacy;
mod loss;
pub mod marks;
pub mod parquet;
mod restore;
pub mod scalar;
pub mod sequence;
pub mod text;

use arrow::array::RecordBatch;
use bytes::Bytes;

pub use codec::Codec;
pub use input::{ReadAt, Sequential};
pub use loss::{Loss, LossKind, Losses};

/// In a file that is read. The members of nested columns count too.
pub const MAX_COLUMNS: usize = 20_000;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    #[error(transparent)]
    Parquet(#[from] ::parquet::errors::ParquetError),
    #[error(transparent)]
    Avro(#[from] arrow_avro::errors::AvroError),
    #[error("{0}")]
    Unsupported(String),
    #[error("it has more than {MAX_COLUMNS} columns, which is the limit")]
    TooManyColumns,
    #[error("line {line}: a record is longer than {} MiB, which an unclosed quote or a wrong line terminator can cause",
        limit >> 20)]
    RecordTooLong { line: u64, limit: usize },
    #[error("row {row} does not have the {columns} column(s) that are expected, or is damaged: {reason}")]
    OtherColumns { row: u64, columns: usize, reason: String },
}

/// Turns batches into the bytes of one file.
pub trait Encoder: Send {
    /// Returns the bytes that are now final, which may be none.
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<Vec<Bytes>>;

    /// Returns the rest of the file.
    fn finish(self: Box<Self>) -> Result<Vec<Bytes>>;

    /// About how many bytes of the file are held back.
    fn pending_bytes(&self) -> usize {
        0
    }
}

/// Batches of one file, all with the same schema.
pub type Batches = Box<dyn arrow::array::RecordBatchReader + Send>;

/// Appends the first `length` bytes of `source`. Up to `N` of them go by a copy of fixed length, which is a few
/// instructions where one of any length is a call.
#[inline]
fn append_prefix<const N: usize>(source: &[u8], length: usize, out: &mut Vec<u8>) {
    match source.first_chunk::<N>() {
        Some(block) if length <= N => {
            out.extend_from_slice(block);
            out.truncate(out.len() - N + length);
        }
        _ => out.extend_from_slice(&source[..length]),
    }
}
