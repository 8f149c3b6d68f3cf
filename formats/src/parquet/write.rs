//! Writing Parquet, one row group in memory at a time.

use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::PROLEPTIC_KEY;
use super::flat::FlatColumn;
use super::hive;
use crate::legacy::{GREGORIAN_SPARK, LEGACY_CONVERSION_KEY, SPARK_VERSION_KEY, ZONE_KEY};
use crate::{Codec, Encoder, Error, Losses, Result};

const MAX_ROW_GROUP_ROWS: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Options {
    pub codec: Codec,
    /// Only forms that Hive 2 and Impala 3 read. Timestamps must then be at the top level, in microseconds.
    pub for_hive: bool,
    /// The memory that a row group may take.
    pub row_group_bytes: usize,
    /// Encode the columns side by side, which pays only when cores are idle.
    pub parallel: bool,
}

pub struct Writer {
    file: SerializedFileWriter<Pieces>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    options: Options,
    /// One for each field, or none between row groups.
    columns: Vec<Column>,
    rows: usize,
    /// For each field, whether a dictionary has held all of its values so far.
    suits_dictionary: Vec<bool>,
}

enum Column {
    Flat(Box<FlatColumn>),
    /// A writer for each leaf.
    Encoded(Vec<ArrowColumnWriter>),
    Int96(Vec<ArrayRef>),
}

impl Writer {
    pub fn new(schema: SchemaRef, options: Options) -> Result<Self> {
        let compression = match options.codec {
            Codec::None => Compression::UNCOMPRESSED,
            Codec::Snappy => Compression::SNAPPY,
            Codec::Zstd => Compression::ZSTD(Default::default()),
            Codec::Gzip | Codec::Deflate => Compression::GZIP(Default::default()),
            other => {
                return Err(Error::Unsupported(format!("Parquet has no {other} codec, only snappy, zstd and gzip")));
            }
        };
        // A wide table shares the memory among more dictionaries and open pages.
        let column_bytes = (options.row_group_bytes / (4 * schema.fields().len().max(1))).clamp(16 << 10, 256 << 10);
        let marks = [
            (PROLEPTIC_KEY, "true"),
            (SPARK_VERSION_KEY, GREGORIAN_SPARK),
            (ZONE_KEY, "UTC"),
            (LEGACY_CONVERSION_KEY, "false"),
        ];
        let marks = if options.for_hive { &marks[..] } else { &marks[..2] };
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_key_value_metadata(Some(
                marks.iter().map(|&(key, value)| KeyValue::new(key.to_owned(), value.to_owned())).collect(),
            ))
            // Impala 3 does not know the encoding that the library gives to dictionaries.
            .set_dictionary_enabled(!options.for_hive)
            .set_dictionary_page_size_limit(column_bytes)
            .set_data_page_size_limit(column_bytes)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_write_batch_size(8192)
            .build();
        let mut root = ArrowSchemaConverter::new()
            .schema_root("schema")
            .with_coerce_types(true)
            .convert(&schema)?
            .root_schema_ptr();
        if options.for_hive {
            root = hive::legacy_type(&root)?;
        }
        let file = SerializedFileWriter::new(Pieces::default(), root, Arc::new(properties))?;
        let factory = ArrowRowGroupWriterFactory::try_new(&file, schema.clone())?;
        let suits_dictionary = vec![true; schema.fields().len()];
        Ok(Self { file, factory, schema, options, columns: Vec::new(), rows: 0, suits_dictionary })
    }

    fn start_row_group(&mut self) -> Result<()> {
        let leaves = self.file.schema_descr();
        self.columns = self.schema.fields().iter().map(|_| Column::Encoded(Vec::new())).collect();
        for (leaf, writer) in
            self.factory.create_column_writers(self.file.flushed_row_groups().len())?.into_iter().enumerate()
        {
            let (index, descriptor, properties) =
                (leaves.get_column_root_idx(leaf), leaves.column(leaf), self.file.properties());
            let field = self.schema.field(index);
            match &mut self.columns[index] {
                column if field.is_nullable() && FlatColumn::takes(field.data_type(), descriptor.physical_type()) => {
                    let (compression, page_bytes) =
                        (properties.compression(descriptor.path()), properties.data_page_size_limit());
                    let flat = FlatColumn::new(descriptor, compression, page_bytes, self.suits_dictionary[index]);
                    *column = Column::Flat(Box::new(if self.options.for_hive { flat.for_hive() } else { flat }));
                }
                column if descriptor.physical_type() == Physical::INT96 => *column = Column::Int96(Vec::new()),
                Column::Encoded(writers) => writers.push(writer),
                _ => {}
            }
        }
        Ok(())
    }

    fn end_row_group(&mut self) -> Result<()> {
        let mut row_group = self.file.next_row_group()?;
        for (column, suits_dictionary) in self.columns.drain(..).zip(&mut self.suits_dictionary) {
            match column {
                Column::Flat(column) => {
                    *suits_dictionary = column.uses_dictionary;
                    column.append_to(&mut row_group)?;
                }
                Column::Encoded(writers) => {
                    for writer in writers {
                        let mut chunk = writer.close()?;
                        drop_bounds_beside_nan(&mut chunk.close_mut().metadata)?;
                        chunk.append_to_row_group(&mut row_group)?;
                    }
                }
                Column::Int96(arrays) => {
                    row_group.next_column()?.map(|column| hive::write_int96(&arrays, column)).transpose()?;
                }
            }
        }
        row_group.close()?;
        self.rows = 0;
        Ok(self.file.flush()?)
    }

    fn sum(&self, of_flat: fn(&FlatColumn) -> usize, of_writer: impl Fn(&ArrowColumnWriter) -> usize) -> usize {
        let of_column = |column: &Column| match column {
            Column::Encoded(writers) => writers.iter().map(&of_writer).sum(),
            Column::Flat(column) => of_flat(column),
            Column::Int96(_) => 8 * self.rows,
        };
        self.columns.iter().map(of_column).sum()
    }
}

/// Bounds leave NaN out, and Spark and DuckDB, where it is the greatest number, would skip its row group by them.
fn drop_bounds_beside_nan(chunk: &mut ColumnChunkMetaData) -> Result<()> {
    fn unbounded<T>(statistics: &ValueStatistics<T>) -> ValueStatistics<T> {
        ValueStatistics::new(None, None, None, statistics.null_count_opt(), false)
    }
    let builder = || chunk.clone().into_builder();
    let builder = match chunk.statistics().filter(|statistics| statistics.nan_count_opt().is_some_and(|nans| nans > 0))
    {
        Some(Statistics::Float(floats)) => builder().set_statistics(Statistics::Float(unbounded(floats))),
        Some(Statistics::Double(doubles)) => builder().set_statistics(Statistics::Double(unbounded(doubles))),
        Some(_) => builder().clear_statistics(),
        None => return Ok(()),
    };
    *chunk = builder.build()?;
    Ok(())
}

impl Column {
    fn write(&mut self, field: &Field, array: &ArrayRef) -> Result<(), ParquetError> {
        match self {
            Self::Flat(column) => column.write(array),
            Self::Encoded(writers) => {
                writers.iter_mut().zip(compute_leaves(field, array)?).try_for_each(|(writer, leaf)| writer.write(&leaf))
            }
            Self::Int96(arrays) => {
                arrays.push(array.clone());
                Ok(())
            }
        }
    }
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<Vec<Bytes>> {
        if self.columns.is_empty() {
            self.start_row_group()?;
        }
        for (index, _) in self.columns.iter().enumerate().filter(|(_, column)| matches!(column, Column::Int96(_))) {
            hive::note_julian(batch.column(index), index, losses);
        }
        let write = |(index, column): (usize, &mut Column)| column.write(self.schema.field(index), batch.column(index));
        match self.options.parallel {
            true => self.columns.par_iter_mut().enumerate().try_for_each(write)?,
            false => self.columns.iter_mut().enumerate().try_for_each(write)?,
        }
        self.rows += batch.num_rows();
        let limit = self.options.row_group_bytes;
        // Empty tables and buffers take memory too, and must not end every row group of a wide table at once.
        let is_full =
            self.sum(FlatColumn::memory, ArrowColumnWriter::memory_size) >= limit && self.pending_bytes() >= limit / 8;
        if is_full || self.rows >= MAX_ROW_GROUP_ROWS {
            self.end_row_group()?;
        }
        Ok(self.file.inner_mut().take())
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Bytes>> {
        if self.rows > 0 {
            self.end_row_group()?;
        }
        let leaves = self.file.schema_descr().num_columns();
        let mut rest = self.file.into_inner()?;
        rest.mark_type_order(leaves);
        Ok(rest.take())
    }

    fn pending_bytes(&self) -> usize {
        self.sum(FlatColumn::encoded_bytes, ArrowColumnWriter::get_estimated_total_bytes)
    }
}

/// Output in chunks of one size, so that a row group never needs one large block that grows by copying.
#[derive(Default)]
struct Pieces(Vec<Vec<u8>>);

impl Pieces {
    const SIZE: usize = 1 << 20;

    /// The library marks floats with IEEE 754's total order, on which Hive's reader and polars fail. Their bounds hold
    /// in the older order too. The marks end the footer, three bytes for each leaf, before its last byte and the trailer.
    fn mark_type_order(&mut self, leaves: usize) {
        const TYPE_ORDER: u8 = 0x1c;
        const TOTAL_ORDER: u8 = 0x2c;
        let marks = self.0.iter_mut().flatten().rev().skip(1 + 8 + 2).step_by(3).take(leaves);
        marks.filter(|mark| **mark == TOTAL_ORDER).for_each(|mark| *mark = TYPE_ORDER);
    }

    fn take(&mut self) -> Vec<Bytes> {
        self.0.drain(..).map(Bytes::from).collect()
    }
}

impl io::Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.last_mut().filter(|chunk| chunk.len() < Self::SIZE) {
            Some(chunk) => chunk.write(&bytes[..bytes.len().min(Self::SIZE - chunk.len())]),
            None => {
                self.0.push(Vec::with_capacity(Self::SIZE));
                self.write(bytes)
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
