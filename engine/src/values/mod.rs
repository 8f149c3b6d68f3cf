//! Conversions between the forms that values take on their way.

pub mod conversion;
pub mod form;
pub mod keys;
pub mod losses;
pub mod text_casts;
pub mod text_order;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;

use crate::Result;

/// A batch that keeps its length even with no columns, as `count(*)` needs.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}
