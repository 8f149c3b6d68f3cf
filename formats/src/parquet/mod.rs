//! Parquet.

mod bounds;
mod claims;
mod dictionary;
mod flat;
mod format;
mod geometry;
mod hints;
mod hive;
mod infinity;
mod int96;
mod meaning;
pub(crate) mod pandas;
mod read;
mod tensor;
mod write;

pub(crate) use format::Parquet;
pub use infinity::with_stored_infinity;
pub(crate) use meaning::with_extension;
pub use read::File;
pub use write::{Options, Writer};

/// Unless it is true, Hive takes dates before 1582 for Julian ones.
const PROLEPTIC_KEY: &str = "writer.date.proleptic";
