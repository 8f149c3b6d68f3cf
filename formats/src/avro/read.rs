//! Reading Avro from any writer.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatchIterator;
use arrow::datatypes::SchemaRef;
use arrow_avro::compression::CompressionCodec;
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use serde_json::Value;

use super::{ColumnNotes, PROLEPTIC_KEY};
use crate::legacy::{Legacy, ZONE_KEY};
use crate::{Batches, Error, MAX_COLUMNS, ReadAt, Result, Sequential};

const MARKER_BYTES: usize = 16;
/// A block's two counts, and the length that Snappy's data starts with.
const HEAD_BYTES: usize = 30;
const MAX_BLOCK_BYTES: u64 = 1 << 30;
const MAX_BLOCK_ROWS: u64 = 1 << 31;
const MAX_SNAPPY_RATIO: u64 = 32;

#[derive(Clone)]
pub struct File {
    input: Arc<dyn ReadAt>,
    header_bytes: u64,
    marker: [u8; MARKER_BYTES],
    schema: SchemaRef,
    json: Value,
    is_snappy: bool,
    legacy: Legacy,
}

/// A run of records that is compressed as one.
struct Block {
    bytes: Range<u64>,
    rows: u64,
}

impl File {
    pub fn open(input: Arc<dyn ReadAt>) -> Result<Self> {
        let header = read_header_info(Sequential::new(input.clone(), 0))?;
        let json: Value = serde_json::from_str(&header.writer_schema()?.json_string).map_err(io::Error::other)?;
        if json["fields"].as_array().is_some_and(|fields| fields.len() > MAX_COLUMNS) {
            return Err(Error::TooManyColumns);
        }
        let header_bytes = input.read_at(0, header.header_len() as usize)?;
        let value = |key: &str| str::from_utf8(metadata(&header_bytes, key)?).ok();
        let is_julian = value(PROLEPTIC_KEY) == Some("false")
            || value("org.apache.spark.legacyDateTime").is_some()
            || value("org.apache.spark.version").is_some_and(|version| version < "3.0.0");
        let legacy = Legacy {
            julian_dates: is_julian,
            julian_timestamps: is_julian,
            zone: Legacy::zone_named(value(ZONE_KEY))?,
        };
        let is_snappy = header.compression()? == Some(CompressionCodec::Snappy);
        let schema = ReaderBuilder::new().build(Sequential::new(input.clone(), 0))?.schema();
        Ok(Self { input, header_bytes: header.header_len(), marker: header.sync(), schema, json, is_snappy, legacy })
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
        let mut head = self.input.read_at(start, HEAD_BYTES)?;
        while !head.is_empty() {
            let mut rest = &head[..];
            let (rows, length) = read_count(&mut rest).zip(read_count(&mut rest)).ok_or_else(|| damaged(start))?;
            let marker_at = (start + (head.len() - rest.len()) as u64).saturating_add(length);
            let tail = self.input.read_at(marker_at, MARKER_BYTES + HEAD_BYTES)?;
            if !tail.starts_with(&self.marker) {
                return Err(damaged(start).into());
            }
            let claimed =
                if self.is_snappy { snap::raw::decompress_len(rest).map_err(|_| damaged(start))? as u64 } else { 0 };
            if claimed > length.saturating_mul(MAX_SNAPPY_RATIO) || rows > MAX_BLOCK_ROWS {
                return Err(damaged(start).into());
            }
            if length.max(claimed) > MAX_BLOCK_BYTES {
                return Err(Error::Unsupported(format!(
                    "the Avro block at byte {start} is larger than 1 GiB, which is the limit"
                )));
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
        Ok(self.legacy.undo(Box::new(RecordBatchIterator::new(reader, self.schema.clone()))))
    }
}

/// The library keeps the header's other entries to itself.
fn metadata<'a>(header: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let mut rest = header.get(4..)?;
    let string =
        |rest: &mut &'a [u8]| read_count(rest).and_then(|length| rest.split_off(..usize::try_from(length).ok()?));
    loop {
        for _ in 0..read_count(&mut rest).filter(|&entries| entries > 0)? {
            if let (name, value) = (string(&mut rest)?, string(&mut rest)?)
                && name == key.as_bytes()
            {
                return Some(value);
            }
        }
    }
}

/// A zigzag varint that must not be negative.
fn read_count(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let zigzag = bytes.split_off(..length)?.iter().rev().fold(0_u64, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
    (zigzag & 1 == 0).then_some(zigzag >> 1)
}
