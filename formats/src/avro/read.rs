//! Reading Avro from any writer.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow_avro::compression::CompressionCodec;
use arrow_avro::reader::{Decoder, DecoderMode, HeaderInfo, ReaderBuilder, read_header_info};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use serde_json::Value;

use super::ColumnNotes;
use super::blocks::{self, Block};
use super::meaning::{self, Header};
use crate::input::Watched;
use crate::restore::{self, Column};
use crate::{Batches, Error, MAX_COLUMNS, ReadAt, Result, Sequential};

const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 4096;

#[derive(Clone)]
pub struct File {
    input: Arc<Watched>,
    header: HeaderInfo,
    /// As the library decodes it.
    stored: SchemaRef,
    columns: Vec<Column>,
    schema: SchemaRef,
    json: Value,
    is_of_spark: bool,
}

impl File {
    pub fn open(file: Arc<dyn ReadAt>) -> Result<Self> {
        let input = Watched::new(file);
        Self::read_header(input.clone()).map_err(|error| input.cause_of(error))
    }

    fn read_header(input: Arc<Watched>) -> Result<Self> {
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
        let bytes = input.read_at(0, header.header_len() as usize)?;
        let entries = entries(&bytes).ok_or_else(|| Error::Unsupported("its header is damaged".to_owned()))?;
        let marks = Header::new(|key| str::from_utf8(entries.get(key.as_bytes())?).ok())?;
        let mut fields = json["fields"].as_array().into_iter().flatten();
        if let Some(field) = fields.find(|field| is_recursive(&field["type"], &[&json])) {
            let name = field["name"].as_str().unwrap_or_default();
            return Err(Error::Unsupported(format!(
                "its field `{name}` has a type that contains itself, which no column can have"
            )));
        }
        let stored = decoder(&json)?.schema();
        let columns: Vec<_> = stored.fields().iter().map(|field| marks.column(field)).collect();
        let (schema, is_of_spark) = (restore::schema(&columns), marks.is_of_spark());
        Ok(Self { input, header, stored, columns, schema, json, is_of_spark })
    }

    /// The columns as their writer meant them.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Spark's instants are true ones, where Hive gives that type to wall-clock times.
    pub fn is_of_spark(&self) -> bool {
        self.is_of_spark
    }

    /// What Sqoop and sqarrow record of a field's column.
    pub fn notes(&self, field: usize) -> Option<ColumnNotes> {
        ColumnNotes::of_field(&self.json["fields"][field])
    }

    fn blocks(&self) -> Result<Vec<Block>> {
        blocks::list(self.input.as_ref(), self.header.header_len(), &self.header.sync())
            .map_err(|error| self.input.cause_of(error))
    }

    pub fn rows(&self) -> Result<u64> {
        Ok(self.blocks()?.iter().map(|block| block.rows).sum())
    }

    pub fn read(&self) -> Result<Batches> {
        let mut rows = Rows {
            decoder: decoder(&self.json)?,
            input: Sequential::new(self.input.clone(), self.header.header_len()),
            codec: self.header.compression()?,
            blocks: self.blocks()?.into_iter(),
            block: Block::default(),
            records: Vec::new(),
            decoded: 0,
        };
        let next = move || rows.next_batch().map_err(|error| ArrowError::AvroError(error.to_string())).transpose();
        let stored = Box::new(RecordBatchIterator::new(std::iter::from_fn(next), self.stored.clone()));
        Ok(restore::batches(self.input.clone().watch(stored), self.columns.clone()))
    }
}

/// The library gets the schema written anew, since it refuses escapes in names, which most writers use beyond ASCII.
fn decoder(schema: &Value) -> Result<Decoder> {
    let mut schema = schema.clone();
    meaning::unmark_wide_decimals(&mut schema);
    let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    schemas.set(Fingerprint::Id(0), AvroSchema::new(schema.to_string()))?;
    let builder = ReaderBuilder::new().with_writer_schema_store(schemas).with_decoder_mode(DecoderMode::UnframedDatum);
    Ok(builder.with_batch_size(BATCH_ROWS).build_decoder()?)
}

/// Whether a type names one of the records that it is `within`.
fn is_recursive(schema: &Value, within: &[&Value]) -> bool {
    let is_named = |record: &Value, name: &str| {
        let own = record["name"].as_str().unwrap_or_default();
        name == own || record["namespace"].as_str().is_some_and(|namespace| name == format!("{namespace}.{own}"))
    };
    match schema {
        Value::String(name) => within.iter().any(|record| is_named(record, name)),
        Value::Array(branches) => branches.iter().any(|branch| is_recursive(branch, within)),
        _ => match schema["fields"].as_array() {
            Some(fields) => fields.iter().any(|field| is_recursive(&field["type"], &[within, &[schema]].concat())),
            None => ["items", "values"].iter().filter_map(|key| schema.get(key)).any(|part| is_recursive(part, within)),
        },
    }
}

/// The keys and values of a header.
fn entries(header: &[u8]) -> Option<HashMap<&[u8], &[u8]>> {
    let (mut rest, mut entries) = (header.get(b"Obj\x01".len()..)?, HashMap::new());
    loop {
        let count = match blocks::read_long(&mut rest)? {
            0 => return Some(entries),
            // The size of the block follows a negative count.
            count @ ..0 => blocks::read_count(&mut rest).and(Some(count.unsigned_abs()))?,
            count => count.unsigned_abs(),
        };
        for _ in 0..count {
            let [key, value] = [(); 2].map(|()| {
                let length = blocks::read_count(&mut rest)?;
                rest.split_off(..length as usize)
            });
            entries.insert(key?, value?);
        }
    }
}

/// Whether a file that starts with Avro's magic goes on as Avro does: with a key of Avro's own, after its length.
pub fn has_header(input: &dyn ReadAt) -> Result<bool> {
    /// Room for the writer's own keys, which may come first.
    const SEARCHED_BYTES: usize = 1 << 20;
    let has_key = |bytes| {
        let head = input.read_at(0, bytes)?;
        let keys: [&[u8]; 2] = [b"\x16avro.schema", b"\x14avro.codec"];
        Ok::<_, Error>(keys.iter().any(|key| memchr::memmem::find(&head, key).is_some()))
    };
    Ok(has_key(1 << 10)? || has_key(SEARCHED_BYTES)?)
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
