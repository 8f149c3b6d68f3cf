//! Reading Parquet from any writer.

use std::io::BufRead;
use std::sync::Arc;

use arrow::array::RecordBatchIterator;
use arrow::datatypes::{Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, ConvertedType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::meaning::{Footer, has_node};
use super::pandas::RangeIndex;
use super::{claims, int96};
use crate::format::ColumnNotes;
use crate::input::Watched;
use crate::{Batches, ReadAt, Result, Sequential, restore};

const BATCH_BYTES: i64 = 1 << 20;

#[derive(Clone)]
pub struct File {
    input: Arc<Watched>,
    /// As the library reads it, by Parquet's own types alone.
    plain: ArrowReaderMetadata,
    footer: Arc<Footer>,
    index: Option<RangeIndex>,
    schema: SchemaRef,
}

impl File {
    pub fn open(file: Arc<dyn ReadAt>) -> Result<Self> {
        claims::check_schema(file.as_ref())?;
        let input = Watched::new(file);
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&Input(input.clone()));
        let metadata = metadata.map_err(|error| input.cause_of(error.into()))?;
        let footer = Arc::new(Footer::new(metadata.file_metadata())?);
        // Under a stored Arrow schema the library would give dictionaries, views and other forms of the same values.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::try_new(Arc::new(for_library(metadata)?), options)?;
        let index = RangeIndex::of(&footer.pandas, plain.schema(), rows(plain.metadata()));
        let file = Self { schema: plain.schema().clone(), input, plain, footer, index };
        let schema = restore::schema(&file.footer.columns(&file.stored_schema(|_| Ok(TimeUnit::Microsecond))?));
        Ok(Self { schema: file.index.as_ref().map_or(schema.clone(), |index| index.after(&schema)), ..file })
    }

    /// The columns as their writer meant them. An INT96 column is in microseconds here, and its batches are in nanoseconds
    /// if its values need that.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn is_of_duckdb(&self) -> bool {
        self.footer.is_of_duckdb()
    }

    /// What Sqoop records of a field's column.
    pub fn notes(&self, field: usize) -> Option<ColumnNotes> {
        let (name, described) = (self.schema.fields().get(field)?.name(), &self.footer.avro["fields"][field]);
        ColumnNotes::of_field(described).filter(|_| described["name"] == name.as_str())
    }

    pub fn rows(&self) -> u64 {
        rows(self.plain.metadata())
    }

    pub fn read(&self) -> Result<Batches> {
        self.read_columns(&(0..self.schema.fields().len()).collect::<Vec<_>>())
    }

    /// Only these columns, which are in ascending order.
    pub fn read_columns(&self, columns: &[usize]) -> Result<Batches> {
        let (stored, rest) = columns.split_at(columns.partition_point(|&at| at < self.plain.schema().fields().len()));
        let roots = self.plain.parquet_schema().root_schema().get_fields().iter().enumerate();
        // The library has no field for a group that is empty.
        let roots: Vec<_> = roots.filter(|(_, root)| has_node(root, &Type::is_primitive)).map(|(at, _)| at).collect();
        let mask = ProjectionMask::roots(self.plain.parquet_schema(), stored.iter().map(|&column| roots[column]));
        let pages = Arc::new(self.pages());
        let unit = |leaf| match mask.leaf_included(leaf) && !self.footer.has_only_micros() {
            true => int96::unit(&pages, self.plain.metadata(), leaf),
            false => Ok(TimeUnit::Microsecond),
        };
        let schema = self.stored_schema(unit).map_err(|error| self.input.cause_of(error))?;
        let meant = self.footer.columns(&schema);
        let meant = stored.iter().map(|&column| meant[column].clone()).collect();
        let batches = restore::batches(self.input.clone().watch(self.reader(schema, mask)?), meant);
        Ok(match &self.index {
            Some(index) if !rest.is_empty() => index.append_to(batches),
            _ => batches,
        })
    }

    /// What the library is to read. `unit` gives that of each leaf that is INT96.
    fn stored_schema(&self, unit: impl Fn(usize) -> Result<TimeUnit>) -> Result<Schema> {
        let leaves = self.plain.parquet_schema().columns().iter().enumerate();
        let units = leaves.map(|(at, leaf)| (leaf.physical_type() == Physical::INT96).then(|| unit(at)).transpose());
        let units = units.collect::<Result<Vec<_>>>()?;
        let mut units = units.iter();
        let fields = self.plain.schema().fields().iter().map(|field| int96::with_units(field, &mut units));
        Ok(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn pages(&self) -> Pages {
        let mut chunks = self.plain.metadata().row_groups().iter().flat_map(|group| group.columns());
        let is_dense =
            |chunk: &ColumnChunkMetaData| matches!(chunk.compression(), Compression::ZSTD(_) | Compression::BROTLI(_));
        Pages { input: Input(self.input.clone()), ratio: if chunks.any(is_dense) { 40_000 } else { 1100 } }
    }

    fn reader(&self, schema: Schema, columns: ProjectionMask) -> Result<Batches> {
        let mut metadata = self.plain.clone();
        if schema.fields() != metadata.schema().fields() {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
            metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?;
        }
        let row_bytes = |group: &RowGroupMetaData| {
            // A dictionary hides how much a value takes once it is decoded.
            let decoded = |column: &ColumnChunkMetaData| {
                column.unencoded_byte_array_data_bytes().unwrap_or(0).max(column.uncompressed_size())
            };
            let bytes = group.columns().iter().map(decoded).fold(0, i64::saturating_add);
            (bytes / group.num_rows().max(1)).max(8 * group.num_columns() as i64)
        };
        let widest = metadata.metadata().row_groups().iter().map(row_bytes).max().unwrap_or(1).max(1);
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(self.pages(), metadata)
            .with_projection(columns)
            .with_batch_size((BATCH_BYTES / widest).clamp(1, 8192) as usize);
        Ok(counted(Box::new(reader.build()?), self.rows()))
    }
}

fn rows(metadata: &ParquetMetaData) -> u64 {
    metadata.row_groups().iter().map(|group| group.num_rows().max(0) as u64).fold(0, u64::saturating_add)
}

/// Ends with an error unless the pages have as many rows as the footer says.
fn counted(mut batches: Batches, expected: u64) -> Batches {
    let (schema, mut found) = (batches.schema(), Some(0));
    let next = move || match batches.next() {
        Some(batch) => {
            found = found.zip(batch.as_ref().ok()).map(|(found, batch)| found + batch.num_rows() as u64);
            Some(batch)
        }
        None => found.take().filter(|&found| found != expected).map(|found| {
            Err(ArrowError::ParquetError(format!("its pages have {found} rows, and its footer says {expected}")))
        }),
    };
    Box::new(RecordBatchIterator::new(std::iter::from_fn(next), schema))
}

/// The footer without two things that the library would lose values by: a total of rows that its writer left at 0, and
/// the annotation INTERVAL, of which it reads only the days and milliseconds.
fn for_library(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let (file, rows) = (metadata.file_metadata(), i64::try_from(rows(&metadata)).unwrap_or(i64::MAX));
    if file.num_rows() == rows && !has_node(file.schema(), &is_interval) {
        return Ok(metadata);
    }
    let schema = Arc::new(SchemaDescriptor::new(without_intervals(&file.schema_descr().root_schema_ptr())?));
    let file = FileMetaData::new(file.version(), rows, file.created_by().map(str::to_owned), None, schema, None);
    Ok(ParquetMetaData::new(file, metadata.into_builder().take_row_groups()))
}

fn is_interval(node: &Type) -> bool {
    node.get_basic_info().converted_type() == ConvertedType::INTERVAL
}

fn without_intervals(node: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match node.as_ref() {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(without_intervals).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info, physical_type, type_length, .. } if is_interval(node) => {
            let bare = Type::primitive_type_builder(basic_info.name(), *physical_type);
            bare.with_repetition(basic_info.repetition()).with_length(*type_length).build()?
        }
        Type::PrimitiveType { .. } => return Ok(node.clone()),
    }))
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
