//! Avro container files.

mod blocks;
mod format;
mod meaning;
mod read;
mod schema;
mod write;

pub use crate::format::ColumnNotes;
pub(crate) use format::Avro;
pub use read::{File, has_header};
pub use schema::{Record, schema_json};
pub use write::Writer;

/// Unless it is true, Hive takes dates before 1582 for Julian ones.
const PROLEPTIC_KEY: &str = "writer.proleptic";
