//! Arrow to and from bytes: one folder for each [`Format`], behind [`format::FileFormat`]. Nothing here opens a file or a
//! socket.
//!
//! This crate is a part of sqarrow and has no stable interface. Programs embed `sqarrow-engine`.

pub mod avro;
pub mod calendar;
mod codec;
pub mod column;
pub mod extension;
pub mod format;
mod forms;
mod input;
pub mod ipc;
pub mod json;
mod jsonl;
mod legacy;
mod loss;
pub mod mapped;
pub mod marks;
pub mod names;
pub mod native;
pub mod parquet;
mod registry;
mod restore;
pub mod scalar;
pub mod sequence;
pub mod text;
pub mod type_names;

use arrow::array::RecordBatch;
use bytes::Bytes;

pub use codec::Codec;
pub use forms::from_millis;
pub use input::{ReadAt, Sequential};
pub use loss::{Loss, LossKind, Losses};
pub use registry::Format;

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
    #[error("row {row} does not have the {columns} column(s) that are expected, or is damaged: {reason}")]
    OtherColumns { row: u64, columns: usize, reason: String },
    /// A fault of a file, with its remedy.
    #[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
    Data { line: Option<u64>, cause: String, help: String },
}

impl Error {
    fn data(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Data { line: None, cause: cause.into(), help: help.into() }
    }

    fn at_line(line: u64, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Data { line: Some(line), cause: cause.into(), help: help.into() }
    }

    /// For a format that is known, and has no reader.
    fn not_read(format: &str) -> Self {
        Self::data(format!("it is {format}, which sqarrow does not read"), "convert it to Parquet, Avro or text")
    }
}

/// An error on its way through [`Batches`], from which it can be taken out again.
impl From<Error> for arrow::error::ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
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
