//! Reading Avro from any writer.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow_avro::compression::CompressionCodec;
use arrow_avro::reader::{Decoder, DecoderMode, HeaderInfo, ReaderBuilder, read_header_info};
use arrow_avro::schema::{Fingerprint, FingerprintAlgorithm, SchemaStore};
use serde_json::Value;

use super::blocks::{self, Block};
use super::{ColumnNotes, PROLEPTIC_KEY};
use crate::legacy::{Legacy, ZONE_KEY};
use crate::{Batches, Error, MAX_COLUMNS, ReadAt, Result, Sequential};

const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 4096;

#[derive(Clone)]
pub struct File {
    input: Arc<dyn ReadAt>,
    header: HeaderInfo,
    schema: SchemaRef,
    json: Value,
    legacy: Legacy,
}

impl File {
    pub fn open(input: Arc<dyn ReadAt>) -> Result<Self> {
        let header = read_header_info(Sequential::new(input.clone(), 0))?;
        let json: Value =
            serde_json::from_str(&header.writer_schema()?.json_string).map_err(|error| match error.to_string() {
                cause if cause.starts_with("recursion limit") => {
                    Error::Unsupported("its schema nests deeper than 128 levels, which is the limit".to_owned())
                }
                cause => Error::Unsupported(format!("its schema is damaged: {cause}")),
            })?;
        if json["fields"].as_array().is_some_and(|fields| fields.len() > MAX_COLUMNS) {
            return Err(Error::TooManyColumns);
        }
        let reader = ReaderBuilder::new().build(Sequential::new(input.clone(), 0))?;
        let value = |key: &str| str::from_utf8(reader.avro_header().get(key)?).ok();
        let is_julian = value(PROLEPTIC_KEY) == Some("false")
            || value("org.apache.spark.legacyDateTime").is_some()
            || value("org.apache.spark.version").is_some_and(|version| version < "3.0.0");
        let legacy = Legacy {
            julian_dates: is_julian,
            julian_timestamps: is_julian,
            zone: Legacy::zone_named(value(ZONE_KEY))?,
        };
        Ok(Self { input, header, schema: reader.schema(), json, legacy })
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

    fn blocks(&self) -> Result<Vec<Block>> {
        blocks::list(self.input.as_ref(), self.header.header_len(), &self.header.sync())
    }

    pub fn rows(&self) -> Result<u64> {
        Ok(self.blocks()?.iter().map(|block| block.rows).sum())
    }

    pub fn read(&self) -> Result<Batches> {
        let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
        schemas.set(Fingerprint::Id(0), self.header.writer_schema()?)?;
        let builder =
            ReaderBuilder::new().with_writer_schema_store(schemas).with_decoder_mode(DecoderMode::UnframedDatum);
        let mut rows = Rows {
            decoder: builder.with_batch_size(BATCH_ROWS).build_decoder()?,
            input: Sequential::new(self.input.clone(), self.header.header_len()),
            codec: self.header.compression()?,
            blocks: self.blocks()?.into_iter(),
            block: Block::default(),
            records: Vec::new(),
            decoded: 0,
        };
        let next = move || rows.next_batch().map_err(|error| ArrowError::AvroError(error.to_string())).transpose();
        Ok(self.legacy.undo(Box::new(RecordBatchIterator::new(std::iter::from_fn(next), self.schema.clone()))))
    }
}

struct Rows {
    decoder: Decoder,
    input: Sequential,
    codec: Option<CompressionCodec>,
    blocks: std::vec::IntoIter<Block>,
    /// The one in hand, with the rows that it has left.
    block: Block,
    records: Vec<u8>,
    decoded: usize,
}

impl Rows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut bytes = 0;
        while bytes < BATCH_BYTES && !self.decoder.batch_is_full() {
            if self.block.rows > 0 {
                let length = self.decoder.decode(&self.records[self.decoded..])?;
                (self.block.rows, self.decoded, bytes) = (self.block.rows - 1, self.decoded + length, bytes + length);
                continue;
            }
            if self.decoded < self.records.len() {
                return Err(self.block.damaged());
            }
            let Some(block) = self.blocks.next() else { break };
            (self.records, self.decoded, self.block) = (block.read(&mut self.input, self.codec)?, 0, block);
        }
        Ok(self.decoder.flush()?)
    }
}
