//! Reading Avro from any writer.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatchIterator;
use arrow::datatypes::SchemaRef;
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use serde_json::Value;

use super::ColumnNotes;
use crate::{Batches, ReadAt, Result, Sequential};

const MARKER_BYTES: usize = 16;

#[derive(Clone)]
pub struct File {
    input: Arc<dyn ReadAt>,
    header_bytes: u64,
    marker: [u8; MARKER_BYTES],
    schema: SchemaRef,
    json: Value,
}

/// A run of records that is compressed as one.
struct Block {
    bytes: Range<u64>,
    rows: u64,
}

impl File {
    pub fn open(input: Arc<dyn ReadAt>) -> Result<Self> {
        let header = read_header_info(Sequential::new(input.clone(), 0))?;
        let json = serde_json::from_str(&header.writer_schema()?.json_string).map_err(io::Error::other)?;
        let schema = ReaderBuilder::new().build(Sequential::new(input.clone(), 0))?.schema();
        Ok(Self { input, header_bytes: header.header_len(), marker: header.sync(), schema, json })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn is_uuid(&self, field: usize) -> bool {
        let avro_type = &self.json["fields"][field]["type"];
        [avro_type, &avro_type[0], &avro_type[1]].iter().any(|choice| choice["logicalType"] == "uuid")
    }

    /// What Sqoop and sqarrow record of a field's column.
    pub fn notes(&self, field: usize) -> Option<ColumnNotes> {
        let field = &self.json["fields"][field];
        Some(ColumnNotes {
            source_name: field["columnName"].as_str()?.to_owned(),
            jdbc_type: field["sqlType"].as_str()?.parse().ok()?,
        })
    }

    /// Walks the whole file, and so finds one that is cut short, which the library reads as if it ended there.
    fn blocks(&self) -> Result<Vec<Block>> {
        let (mut blocks, mut start) = (Vec::new(), self.header_bytes);
        let damaged = |at| io::Error::other(format!("the Avro block at byte {at} is cut short or damaged"));
        let mut head = self.input.read_at(start, 20)?;
        while !head.is_empty() {
            let mut rest = &head[..];
            let (rows, length) = read_count(&mut rest).zip(read_count(&mut rest)).ok_or_else(|| damaged(start))?;
            let marker_at = (start + (head.len() - rest.len()) as u64).saturating_add(length);
            let tail = self.input.read_at(marker_at, MARKER_BYTES + 20)?;
            if !tail.starts_with(&self.marker) {
                return Err(damaged(start).into());
            }
            blocks.push(Block { bytes: start..marker_at + MARKER_BYTES as u64, rows });
            (start, head) = (marker_at + MARKER_BYTES as u64, tail.slice(MARKER_BYTES..));
        }
        Ok(blocks)
    }

    pub fn rows(&self) -> Result<u64> {
        Ok(self.blocks()?.iter().map(|block| block.rows).sum())
    }

    pub fn read(&self) -> Result<Batches> {
        let blocks = self.blocks()?;
        let row_bytes = blocks.iter().map(|block| (block.bytes.end - block.bytes.start) / block.rows.max(1)).max();
        let input = Sequential::new(self.input.clone(), 0);
        let batch_rows = ((512 << 10) / row_bytes.unwrap_or(1).max(1)).clamp(1, 4096);
        let reader = ReaderBuilder::new().with_batch_size(batch_rows as usize).build(input)?;
        Ok(Box::new(RecordBatchIterator::new(reader, self.schema.clone())))
    }
}

/// A zigzag varint that must not be negative.
fn read_count(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let zigzag = bytes.split_off(..length)?.iter().rev().fold(0_u64, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
    (zigzag & 1 == 0).then_some(zigzag >> 1)
}
