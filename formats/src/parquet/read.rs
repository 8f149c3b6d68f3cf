//! Reading Parquet from any writer.

use std::io::BufRead;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchIterator};
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType};
use arrow::error::ArrowError;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::{PROLEPTIC_KEY, claims};
use crate::legacy::{Legacy, ZONE_KEY};
use crate::{Batches, ReadAt, Result, Sequential};

const BATCH_BYTES: i64 = 1 << 20;

#[derive(Clone)]
pub struct File {
    input: Input,
    /// As the library reads it, with INT96 in nanoseconds.
    plain: ArrowReaderMetadata,
    /// With INT96 in microseconds, since nanoseconds wrap round outside 1677 to 2262.
    wide: ArrowReaderMetadata,
    int96_fields: Vec<usize>,
    legacy: Legacy,
}

impl File {
    pub fn open(file: Arc<dyn ReadAt>) -> Result<Self> {
        claims::check_schema(file.as_ref())?;
        let input = Input(file);
        // A stored Arrow schema would bring dictionaries, views and other forms of the same values.
        let plain = ArrowReaderMetadata::load(&input, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
        let roots = plain.parquet_schema().root_schema().get_fields().iter().enumerate();
        let int96 = roots.filter(|(_, node)| node.is_primitive() && node.get_physical_type() == Physical::INT96);
        let int96_fields: Vec<_> = int96.map(|(index, _)| index).collect();
        let mut wide = plain.clone();
        if !int96_fields.is_empty() {
            let mut fields: Vec<_> = plain.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
            for &index in &int96_fields {
                fields[index].set_data_type(DataType::Timestamp(TimeUnit::Microsecond, None));
            }
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            wide = ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?;
        }
        Ok(Self { legacy: legacy(plain.metadata().file_metadata())?, input, plain, wide, int96_fields })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.wide.schema()
    }

    pub fn is_uuid(&self, field: usize) -> bool {
        let node = self.plain.parquet_schema().root_schema().get_fields().get(field);
        node.is_some_and(|node| node.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid))
    }

    pub fn rows(&self) -> u64 {
        self.plain.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as u64).sum()
    }

    pub fn read(&self) -> Result<Batches> {
        let batches = self.reader(&self.wide, ProjectionMask::all())?;
        if self.int96_fields.is_empty() {
            return Ok(self.legacy.undo(batches));
        }
        let only_int96 = ProjectionMask::roots(self.plain.parquet_schema(), self.int96_fields.clone());
        let (nanos, fields) = (self.reader(&self.plain, only_int96)?, self.int96_fields.clone());
        let checked = batches.zip(nanos).map(move |(batch, nanos)| whole_micros(batch?, &nanos?, &fields));
        Ok(self.legacy.undo(Box::new(RecordBatchIterator::new(checked, self.schema().clone()))))
    }

    /// Only these columns, which are in ascending order.
    pub fn read_columns(&self, columns: &[usize]) -> Result<Batches> {
        let columns = ProjectionMask::roots(self.plain.parquet_schema(), columns.iter().copied());
        Ok(self.legacy.undo(self.reader(&self.wide, columns)?))
    }

    fn reader(&self, metadata: &ArrowReaderMetadata, columns: ProjectionMask) -> Result<Batches> {
        let row_bytes = |group: &parquet::file::metadata::RowGroupMetaData| {
            // A dictionary hides how much a value takes once it is decoded.
            let decoded = |column: &parquet::file::metadata::ColumnChunkMetaData| {
                column.unencoded_byte_array_data_bytes().unwrap_or(0).max(column.uncompressed_size())
            };
            let bytes = group.columns().iter().map(decoded).fold(0, i64::saturating_add);
            (bytes / group.num_rows().max(1)).max(8 * group.num_columns() as i64)
        };
        let batch_rows = (BATCH_BYTES
            / metadata.metadata().row_groups().iter().map(row_bytes).max().unwrap_or(1).max(1))
        .clamp(1, 8192);
        let mut chunks = metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
        let ratio = if chunks.any(|chunk| matches!(chunk.compression(), Compression::ZSTD(_))) { 40_000 } else { 1100 };
        let pages = Pages { input: self.input.clone(), ratio };
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(pages, metadata.clone())
            .with_projection(columns)
            .with_batch_size(batch_rows as usize);
        Ok(Box::new(reader.build()?))
    }
}

/// By the marks that Hive and Spark leave, and as each reads a file of its own that has none.
fn legacy(file: &FileMetaData) -> Result<Legacy> {
    let entry = |key: &str| file.key_value_metadata()?.iter().find(|entry| entry.key == key);
    let value = |key: &str| entry(key)?.value.as_deref();
    let has_int96 = file.schema_descr().columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96);
    if let Some(spark) = value("org.apache.spark.version") {
        let julian_dates = spark < "3.0.0" || entry("org.apache.spark.legacyDateTime").is_some();
        let julian_int96 = spark < "3.1.0" || entry("org.apache.spark.legacyINT96").is_some();
        return Ok(Legacy {
            julian_dates,
            julian_timestamps: if has_int96 { julian_int96 } else { julian_dates },
            zone: None,
        });
    }
    let is_of_hive = file.schema().name() == "hive_schema";
    let julian_dates = value(PROLEPTIC_KEY).map_or(is_of_hive, |is_proleptic| is_proleptic == "false");
    let zone = Legacy::zone_named(value(ZONE_KEY).filter(|_| has_int96))?;
    Ok(Legacy { julian_dates, julian_timestamps: is_of_hive && has_int96, zone })
}

/// Fails if reading INT96 in microseconds dropped anything.
fn whole_micros(batch: RecordBatch, nanos: &RecordBatch, fields: &[usize]) -> Result<RecordBatch, ArrowError> {
    for (&field, nanos) in fields.iter().zip(nanos.columns()) {
        let micros = batch.column(field).as_primitive::<TimestampMicrosecondType>().iter().flatten();
        let nanos = nanos.as_primitive::<TimestampNanosecondType>().iter().flatten();
        if let Some((_, nanos)) = micros.zip(nanos).find(|(micros, nanos)| micros.wrapping_mul(1000) != *nanos) {
            let (name, value) = (
                batch.schema_ref().field(field).name(),
                jiff::Timestamp::from_nanosecond(nanos.into()).unwrap_or_default(),
            );
            let cause = format!("column `{name}`: {value} is finer than a microsecond, which sqarrow cannot carry");
            return Err(ArrowError::ParquetError(cause));
        }
    }
    Ok(batch)
}

#[derive(Clone)]
pub(super) struct Input(pub Arc<dyn ReadAt>);

impl Length for Input {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Input {
    type T = Sequential;

    fn get_read(&self, start: u64) -> Result<Sequential, ParquetError> {
        Ok(Sequential::new(self.0.clone(), start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.0.read_at(start, length)?;
        if bytes.len() == length { Ok(bytes) } else { Err(ParquetError::EOF("the file is cut short".to_owned())) }
    }
}

/// The library asks for a stream only to read a page's header.
struct Pages {
    input: Input,
    ratio: i64,
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.input.len()
    }
}

impl ChunkReader for Pages {
    type T = Sequential;

    fn get_read(&self, start: u64) -> Result<Sequential, ParquetError> {
        let mut stream = self.input.get_read(start)?;
        claims::check_page(stream.fill_buf()?, self.ratio).map(|()| stream)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.input.get_bytes(start, length)
    }
}
