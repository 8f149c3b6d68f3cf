//! Values of a batch, one at a time, as statements need them.

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::*;

use super::TargetColumn;
use crate::{Error, Result};

pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Int16(i16),
    Int32(i32),
    Int64(i64),
    Float32(f32),
    Float64(f64),
    /// Units, and the scale.
    Decimal(i128, u8),
    Date(i32),
    Timestamp(i64),
    Text(&'a [u8]),
    Binary(&'a [u8]),
}

/// A column of a batch, looked at once so that its values need no downcast.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub column: &'a TargetColumn,
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Boolean(&'a BooleanArray),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(&'a [i128], u8),
    Date(&'a [i32]),
    Timestamp(&'a [i64]),
    Text(&'a [i32], &'a [u8]),
    Binary(&'a [i32], &'a [u8]),
}

impl<'a> Cells<'a> {
    pub fn new(column: &'a TargetColumn, array: &'a dyn Array) -> Result<Self> {
        let values = match *array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean()),
            DataType::Int16 => Values::Int16(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Values::Int32(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Values::Int64(array.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Values::Float32(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Float64(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(_, scale) => {
                Values::Decimal(array.as_primitive::<Decimal128Type>().values(), scale as u8)
            }
            DataType::Date32 => Values::Date(array.as_primitive::<Date32Type>().values()),
            DataType::Time64(TimeUnit::Microsecond) => {
                Values::Int64(array.as_primitive::<Time64MicrosecondType>().values())
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Values::Timestamp(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Utf8 => {
                Values::Text(array.as_string::<i32>().value_offsets(), array.as_string::<i32>().value_data())
            }
            DataType::Binary => {
                Values::Binary(array.as_binary::<i32>().value_offsets(), array.as_binary::<i32>().value_data())
            }
            ref other => return Err(Error::new(format!("column `{}` cannot be sent as {other}", column.name))),
        };
        Ok(Self { column, nulls: array.nulls(), values })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'a> {
        let bytes = |offsets: &[i32], data: &'a [u8]| &data[offsets[row] as usize..offsets[row + 1] as usize];
        match self.values {
            _ if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => Cell::Null,
            Values::Boolean(values) => Cell::Boolean(values.value(row)),
            Values::Int16(values) => Cell::Int16(values[row]),
            Values::Int32(values) => Cell::Int32(values[row]),
            Values::Int64(values) => Cell::Int64(values[row]),
            Values::Float32(values) => Cell::Float32(values[row]),
            Values::Float64(values) => Cell::Float64(values[row]),
            Values::Decimal(values, scale) => Cell::Decimal(values[row], scale),
            Values::Date(values) => Cell::Date(values[row]),
            Values::Timestamp(values) => Cell::Timestamp(values[row]),
            Values::Text(offsets, data) => Cell::Text(bytes(offsets, data)),
            Values::Binary(offsets, data) => Cell::Binary(bytes(offsets, data)),
        }
    }

    /// No fewer bytes than these rows take in a statement.
    pub fn bytes(&self, rows: std::ops::Range<usize>) -> usize {
        match self.values {
            Values::Text(offsets, _) | Values::Binary(offsets, _) => {
                (offsets[rows.end] - offsets[rows.start]) as usize + 12 * rows.len()
            }
            _ => 36 * rows.len(),
        }
    }
}

/// Tabs, newlines and backslashes as both COPY and LOAD DATA escape them.
pub(crate) fn write_escaped(text: &[u8], out: &mut Vec<u8>) {
    for piece in text.split_inclusive(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
        let escaped = match piece.last() {
            Some(b'\\') => b'\\',
            Some(b'\t') => b't',
            Some(b'\n') => b'n',
            Some(b'\r') => b'r',
            _ => return out.extend_from_slice(piece),
        };
        out.extend_from_slice(&piece[..piece.len() - 1]);
        out.extend_from_slice(&[b'\\', escaped]);
    }
}
