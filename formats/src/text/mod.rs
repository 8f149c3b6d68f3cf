//! Delimited text: Sqoop's, and CSV.

mod compress;
pub mod csv;
mod digits;
pub mod fields;
mod format;
pub mod formatter;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub(crate) mod infer;
mod layout;
mod lzop;
mod message;
pub mod notation;
pub mod parse;
mod records;
mod write;

pub(crate) use compress::{Compressor, compress};
pub use compress::{codec_of, decompress, suffix, without_suffix};
pub use layout::{Enclose, Escaping, Layout};
pub use message::{shorten, show};
pub use records::{MAX_WRITTEN_RECORD_BYTES, Problem, Record, RecordReader, Records};
pub use write::{Verbatim, Writer};
