//! Writing Avro, one block for each batch.

use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow_avro::compression::CompressionCodec;
use arrow_avro::errors::AvroError;
use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroFormat;
use bytes::Bytes;

use super::blocks::read_count;
use super::{PROLEPTIC_KEY, Record, schema_json};
use crate::legacy::{GREGORIAN_SPARK, LEGACY_CONVERSION_KEY, SPARK_VERSION_KEY, ZONE_KEY};
use crate::{Codec, Encoder, Error, Losses, Result};

const CODEC_KEY: &str = "avro.codec";

pub struct Writer {
    file: arrow_avro::writer::Writer<Output, Container>,
    output: Output,
    /// Snappy is applied here, since the library spends as long on its checksum as on compressing.
    snappy: Option<Box<snap::raw::Encoder>>,
}

impl Writer {
    pub fn new(schema: &Schema, record: &Record, codec: Codec) -> Result<Self> {
        let compression = match codec {
            Codec::None | Codec::Snappy => None,
            Codec::Zstd => Some(CompressionCodec::ZStandard),
            Codec::Gzip | Codec::Deflate => Some(CompressionCodec::Deflate),
            Codec::Bzip2 => Some(CompressionCodec::Bzip2),
            Codec::Xz => Some(CompressionCodec::Xz),
            Codec::Lzop | Codec::Lz4 => return Err(Error::Unsupported(format!("Avro has no {codec} codec"))),
        };
        let json = schema_json(schema, record)?.to_string();
        let plain = if codec == Codec::Snappy { "snappy" } else { "null" };
        let name = compression.map_or(plain.to_owned(), |codec| format!("{codec:?}").to_lowercase());
        let schema =
            schema.clone().with_metadata([(SCHEMA_METADATA_KEY.to_owned(), json), (CODEC_KEY.to_owned(), name)]);
        let output = Output::default();
        let builder = WriterBuilder::new(schema).with_compression(compression).with_capacity(1 << 20);
        Ok(Self {
            file: builder.build(output.clone())?,
            output,
            snappy: (codec == Codec::Snappy).then(|| Box::new(snap::raw::Encoder::new())),
        })
    }
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<Vec<Bytes>> {
        let mut ready = vec![self.output.take()];
        if batch.num_rows() > 0 {
            self.file.write(batch)?;
            let block = self.output.take();
            match &mut self.snappy {
                Some(encoder) => ready.extend(with_snappy(encoder, &block)?),
                None => ready.push(block),
            }
        }
        Ok(ready)
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        Ok(vec![self.output.take()])
    }
}

/// The same block, compressed.
fn with_snappy(encoder: &mut snap::raw::Encoder, mut block: &[u8]) -> std::io::Result<[Bytes; 3]> {
    let counts = read_count(&mut block).zip(read_count(&mut block));
    let parts = counts.and_then(|(rows, length)| Some((rows, block.split_at_checked(length as usize)?)));
    let (rows, (records, marker)) = parts.ok_or_else(|| std::io::Error::other("the Avro library wrote no block"))?;
    let (compressed, checksum, mut head) =
        (encoder.compress_vec(records)?, crc32fast::hash(records).to_be_bytes(), Vec::new());
    write_count(rows as usize, &mut head);
    write_count(compressed.len() + checksum.len(), &mut head);
    Ok([head, compressed, [&checksum, marker].concat()].map(Bytes::from))
}

/// The library's own container writes a schema made anew from Arrow, without names, defaults or Sqoop's properties.
#[derive(Debug)]
struct Container {
    sync_marker: [u8; 16],
}

impl Default for Container {
    fn default() -> Self {
        Self { sync_marker: fastrand::u128(..).to_le_bytes() }
    }
}

impl AvroFormat for Container {
    const NEEDS_PREFIX: bool = false;

    fn start_stream<W: Write>(
        &mut self,
        writer: &mut W,
        schema: &Schema,
        _: Option<CompressionCodec>,
    ) -> Result<(), AvroError> {
        let codec = schema.metadata().get(CODEC_KEY).map_or("", String::as_str);
        let json = schema.metadata().get(SCHEMA_METADATA_KEY).map_or("", String::as_str);
        let mut header = b"Obj\x01".to_vec();
        let mut entries = vec![
            [SCHEMA_METADATA_KEY, json],
            [CODEC_KEY, codec],
            [PROLEPTIC_KEY, "true"],
            [SPARK_VERSION_KEY, GREGORIAN_SPARK],
        ];
        // Only Hive's types have these, and Hive would show them in its own zone.
        if json.contains("timestamp-millis") {
            entries.extend([[ZONE_KEY, "UTC"], [LEGACY_CONVERSION_KEY, "false"]]);
        }
        write_count(entries.len(), &mut header);
        for text in entries.concat() {
            write_count(text.len(), &mut header);
            header.extend_from_slice(text.as_bytes());
        }
        write_count(0, &mut header);
        header.extend_from_slice(&self.sync_marker);
        Ok(writer.write_all(&header)?)
    }

    fn sync_marker(&self) -> Option<&[u8; 16]> {
        Some(&self.sync_marker)
    }
}

/// A zigzag varint.
fn write_count(count: usize, out: &mut Vec<u8>) {
    let mut rest = count << 1;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// Shared, because the library gives no access to its sink before the end.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    fn take(&self) -> Bytes {
        std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner)).into()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut buffer = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // With room for the marker that follows a block, which would otherwise move it.
        buffer.reserve(if bytes.len() > 16 { bytes.len() + 16 } else { 0 });
        buffer.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
