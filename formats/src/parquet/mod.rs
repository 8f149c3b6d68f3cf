//! Parquet.

mod bounds;
mod dictionary;
mod flat;
mod hive;
mod read;
mod write;

pub use read::File;
pub use write::{Options, Writer};
