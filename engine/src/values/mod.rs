//! Conversions between the forms that values take on their way.

pub mod conversion;
pub mod fit;
pub mod form;
pub mod hive_types;
pub mod java;
pub mod keys;
pub mod losses;
pub mod mapped;
pub mod native;
pub mod text_order;
pub mod typed;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
pub use sqarrow_formats::{names, type_names};

use crate::Result;

/// A batch that keeps its length even with no columns, as `count(*)` needs.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}
