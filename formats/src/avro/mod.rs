//! Avro container files.

mod read;
mod schema;
mod write;

pub use read::File;
pub use schema::{ColumnNotes, Record, schema_json};
pub use write::Writer;
