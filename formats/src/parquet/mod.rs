//! Parquet.

mod bounds;
mod claims;
mod dictionary;
mod flat;
mod geometry;
mod hints;
mod hive;
mod infinity;
mod int96;
mod meaning;
mod pandas;
mod read;
mod write;

pub use infinity::with_stored_infinity;
pub use read::File;
pub use write::{Options, Writer};

/// Unless it is true, Hive takes dates before 1582 for Julian ones.
const PROLEPTIC_KEY: &str = "writer.date.proleptic";
