//! Records as batches. Only their bytes can show that the columns are the wrong ones, so they are read strictly.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::*;
use arrow::error::ArrowError;

use super::container::Values;
use super::decimal::Stored;
use super::{File, Record, read_length};
use crate::{Error, Result};

const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 4096;

impl File {
    pub fn read(&self, record: &Record) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let column = |(field, &is_number): (&FieldRef, &bool)| Column::new(field.data_type(), is_number);
        let columns = record.schema.fields().iter().zip(&record.is_number).map(column).collect::<Result<_>>()?;
        let mut rows = Rows { values: self.values(), schema: record.schema.clone(), columns, read: 0 };
        Ok(std::iter::from_fn(move || rows.next_batch().transpose()))
    }
}

struct Rows {
    values: Values,
    schema: SchemaRef,
    columns: Vec<Column>,
    read: u64,
}

impl Rows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (mut rows, mut bytes) = (0, 0);
        while rows < BATCH_ROWS && bytes < BATCH_BYTES {
            let Some(mut value) = self.values.next_value()? else { break };
            (rows, bytes, self.read) = (rows + 1, bytes + value.len(), self.read + 1);
            let mismatch = |reason| Error::OtherColumns { row: self.read, columns: self.schema.fields().len(), reason };
            for (column, field) in self.columns.iter_mut().zip(self.schema.fields()) {
                match column.append(&mut value) {
                    Ok(()) => {}
                    Err(Fault::Malformed) => return Err(mismatch(format!("it has no valid `{}`", field.name()))),
                    Err(Fault::TooFine) => {
                        let (row, name) = (self.read, field.name());
                        return Err(Error::Unsupported(format!("row {row}: `{name}` is finer than a microsecond")));
                    }
                }
            }
            if !value.is_empty() {
                return Err(mismatch(format!("{} byte(s) follow the last", value.len())));
            }
        }
        let batch = || -> Result<_, ArrowError> {
            RecordBatch::try_new(self.schema.clone(), self.columns.iter_mut().map(Column::finish).collect())
        };
        Ok((rows > 0).then(batch).transpose()?)
    }
}

enum Fault {
    Malformed,
    TooFine,
}

enum Column {
    Integer(Int32Builder),
    Long(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Boolean(BooleanBuilder),
    Decimal(Decimal128Builder, u8, i8),
    Number(StringBuilder),
    String(StringBuilder),
    Timestamp(TimestampMicrosecondBuilder),
    Bytes(BinaryBuilder),
}

impl Column {
    fn new(data_type: &DataType, is_number: bool) -> Result<Self> {
        Ok(match *data_type {
            DataType::Int32 => Self::Integer(Int32Builder::new()),
            DataType::Int64 => Self::Long(Int64Builder::new()),
            DataType::Float32 => Self::Float(Float32Builder::new()),
            DataType::Float64 => Self::Double(Float64Builder::new()),
            DataType::Boolean => Self::Boolean(BooleanBuilder::new()),
            DataType::Decimal128(precision, scale) => {
                Self::Decimal(Decimal128Builder::new().with_data_type(data_type.clone()), precision, scale)
            }
            DataType::Utf8 if is_number => Self::Number(StringBuilder::new()),
            DataType::Utf8 => Self::String(StringBuilder::new()),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Self::Timestamp(TimestampMicrosecondBuilder::new().with_data_type(data_type.clone()))
            }
            DataType::Binary => Self::Bytes(BinaryBuilder::new()),
            _ => return Err(Error::Unsupported(format!("SequenceFile has no form for {data_type}"))),
        })
    }

    fn append(&mut self, bytes: &mut &[u8]) -> Result<(), Fault> {
        match self {
            Self::Integer(values) => values.append_option(optional(bytes, |b| array(b).map(i32::from_be_bytes))?),
            Self::Long(values) => values.append_option(optional(bytes, |b| array(b).map(i64::from_be_bytes))?),
            Self::Float(values) => values.append_option(optional(bytes, |b| array(b).map(f32::from_be_bytes))?),
            Self::Double(values) => values.append_option(optional(bytes, |b| array(b).map(f64::from_be_bytes))?),
            Self::Boolean(values) => values.append_option(optional(bytes, boolean)?),
            Self::Decimal(values, precision, scale) => {
                values.append_option(optional(bytes, |b| Stored::read(b)?.units(*precision, *scale))?);
            }
            Self::Number(values) => {
                values.append_option(optional(bytes, |b| Some(Stored::read(b)?.decimal()?.to_string()))?);
            }
            Self::String(values) => values.append_option(optional(bytes, string)?),
            Self::Timestamp(values) => match optional(bytes, timestamp)? {
                Some((_, 1..)) => return Err(Fault::TooFine),
                value => values.append_option(value.map(|(micros, _)| micros)),
            },
            Self::Bytes(values) => values.append_option(optional(bytes, binary)?),
        }
        Ok(())
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Integer(values) => Arc::new(values.finish()),
            Self::Long(values) => Arc::new(values.finish()),
            Self::Float(values) => Arc::new(values.finish()),
            Self::Double(values) => Arc::new(values.finish()),
            Self::Boolean(values) => Arc::new(values.finish()),
            Self::Decimal(values, ..) => Arc::new(values.finish()),
            Self::Number(values) | Self::String(values) => Arc::new(values.finish()),
            Self::Timestamp(values) => Arc::new(values.finish()),
            Self::Bytes(values) => Arc::new(values.finish()),
        }
    }
}

fn optional<'a, T>(bytes: &mut &'a [u8], read: impl Fn(&mut &'a [u8]) -> Option<T>) -> Result<Option<T>, Fault> {
    match boolean(bytes).ok_or(Fault::Malformed)? {
        true => Ok(None),
        false => read(bytes).map(Some).ok_or(Fault::Malformed),
    }
}

fn array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.first_chunk().copied()
}

fn boolean(bytes: &mut &[u8]) -> Option<bool> {
    bytes.split_off_first().filter(|&&byte| byte <= 1).map(|&byte| byte == 1)
}

fn string<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = read_length(bytes)?;
    simdutf8::basic::from_utf8(bytes.split_off(..length)?).ok()
}

fn binary<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(array(bytes)?);
    bytes.split_off(..length as usize)
}

/// Microseconds, and the nanoseconds beyond them. As in Java, the second field is the whole fraction of the second.
fn timestamp(bytes: &mut &[u8]) -> Option<(i64, u32)> {
    let (millis, nanos) = (i64::from_be_bytes(array(bytes)?), u32::from_be_bytes(array(bytes)?));
    let micros = i128::from(millis.div_euclid(1000)) * 1_000_000 + i128::from(nanos / 1000);
    i64::try_from(micros).ok().filter(|_| nanos < 1_000_000_000).map(|micros| (micros, nanos % 1000))
}
