//! Delimited text: Sqoop's, and CSV.

mod compress;
mod digits;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod layout;
mod lzop;
pub mod notation;
pub mod parse;
mod records;
pub mod spell;
mod write;

pub(crate) use compress::compress;
pub use compress::{codec_of, decompress, suffix};
pub use layout::{Enclose, Escaping, Layout};
pub use records::{MAX_WRITTEN_RECORD_BYTES, Problem, Record, RecordReader, Records};
pub use write::{Verbatim, Writer};
