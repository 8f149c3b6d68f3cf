//! Reading Arrow IPC from any writer.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::{DataType, Field, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader};
use serde_json::Value;

use super::{CONTINUATION, FILE_MAGIC};
use crate::format::{Input, ReadOptions, TypedFile};
use crate::parquet::pandas::{self, RangeIndex};
use crate::parquet::with_extension;
use crate::restore::{self, Column};
use crate::{Batches, Error, MAX_COLUMNS, ReadAt, Result, Sequential};

const END_OF_STREAM: &[u8] = b"\xff\xff\xff\xff\0\0\0\0";
/// A writer may put a whole table in one batch, which is handed on in slices.
const BATCH_ROWS: usize = 8192;

pub struct File {
    input: Input,
    columns: Vec<Column>,
    index: Option<RangeIndex>,
    schema: SchemaRef,
}

impl File {
    pub fn open(input: &Input) -> Result<Self> {
        let stored = stored(input)?.schema();
        if stored.fields().len() > MAX_COLUMNS {
            return Err(Error::TooManyColumns);
        }
        let pandas: Value =
            stored.metadata().get("pandas").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let columns: Vec<_> = stored.fields().iter().map(|field| column(field, &pandas)).collect();
        let mut index = None;
        // Pandas keeps an index of consecutive numbers in the metadata alone.
        let range = &pandas["index_columns"][0];
        if range.is_object() && !(range["name"].is_null() && range["start"] == 0 && range["step"] == 1) {
            let rows = self::stored(input)?.map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()?;
            index = RangeIndex::of(&pandas, &stored, rows);
        }
        let schema = restore::schema(&columns);
        let schema = index.as_ref().map_or(schema.clone(), |index| index.after(&schema));
        Ok(Self { input: input.clone(), columns, index, schema })
    }
}

impl TypedFile for File {
    fn schema(&self) -> Option<&SchemaRef> {
        Some(&self.schema)
    }

    fn read(&self, _: &ReadOptions<'_>) -> Result<Batches> {
        let whole = stored(&self.input)?;
        let schema = whole.schema();
        let batches = Box::new(RecordBatchIterator::new(whole.flat_map(slices), schema));
        let batches = restore::batches(batches, self.columns.clone());
        Ok(match &self.index {
            Some(index) => index.append_to(batches),
            None => batches,
        })
    }
}

fn slices(batch: Result<RecordBatch, ArrowError>) -> Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send> {
    let Ok(batch) = batch else { return Box::new(std::iter::once(batch)) };
    let rows = batch.num_rows();
    Box::new((0..rows).step_by(BATCH_ROWS).map(move |start| Ok(batch.slice(start, BATCH_ROWS.min(rows - start)))))
}

/// A column as its writer meant it.
fn column(field: &Field, pandas: &Value) -> Column {
    let column = Column::as_stored(field);
    let Some(name) = field.extension_type_name() else {
        return pandas::mark_spare_index(pandas, column);
    };
    let column = match field.data_type() {
        DataType::LargeUtf8 | DataType::Utf8View => column.cast(DataType::Utf8),
        DataType::LargeBinary | DataType::BinaryView => column.cast(DataType::Binary),
        _ => column,
    };
    with_extension(column, name, field.extension_type_metadata().unwrap_or_default())
}

/// The batches as the library decodes them.
fn stored(input: &Input) -> Result<Batches> {
    if input.head.starts_with(FILE_MAGIC) {
        if !input.tail()?.ends_with(b"ARROW1") {
            return Err(cut_short("footer"));
        }
        return Ok(Box::new(FileReader::try_new(Cursor { file: input.bytes.clone(), offset: 0 }, None)?));
    }
    if !input.head.starts_with(CONTINUATION) {
        return Err(Error::data(
            "it does not start as Arrow IPC does",
            "check that it is what its name says; version 1 of Feather is not read",
        ));
    }
    if input.tail()? != END_OF_STREAM {
        return Err(cut_short("end-of-stream marker"));
    }
    let mut stream = StreamReader::try_new(UntilMarker(Sequential::new(input.bytes.clone(), 0)), None)?;
    let schema = stream.schema();
    let mut next = move || match stream.next() {
        None if !stream.get_mut().0.fill_buf()?.is_empty() => {
            let cause = "more bytes follow its end-of-stream marker";
            Err(Error::data(cause, "give each stream a file of its own").into())
        }
        other => other.transpose(),
    };
    Ok(Box::new(RecordBatchIterator::new(std::iter::from_fn(move || next().transpose()), schema)))
}

fn cut_short(missing: &str) -> Error {
    Error::data(format!("it has no {missing}, so it is cut short"), "write it again, and have its writer close it")
}

/// A stream whose bytes must not run out. The library takes that for a proper end.
struct UntilMarker(Sequential);

impl Read for UntilMarker {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.0.read(out)? {
            0 if !out.is_empty() => Err(io::Error::other("it has no end-of-stream marker, so it is cut short")),
            bytes => Ok(bytes),
        }
    }
}

/// A position in a file.
struct Cursor {
    file: Arc<dyn ReadAt>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read_at(self.offset, out.len().min(8 << 20))?;
        out[..bytes.len()].copy_from_slice(&bytes);
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.file.size().checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        let offset = offset.filter(|&offset| offset <= self.file.size());
        self.offset = offset.ok_or_else(|| io::Error::other("its footer points outside it"))?;
        Ok(self.offset)
    }
}
