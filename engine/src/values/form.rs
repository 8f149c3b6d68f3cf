//! The form that a native column takes in a file, by format and types.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, TimeUnit};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::{jdbc, metadata};
use sqarrow_formats::Losses;
use sqarrow_formats::format::{SourceColumn, StoreOptions};

use crate::{Format, Output, Result};

/// A format, with the settings that decide its stored forms.
#[derive(Clone)]
pub struct Form {
    format: Format,
    pub options: StoreOptions,
}

impl Form {
    pub fn new(output: &Output, zone: TimeZone) -> Self {
        let options = StoreOptions { types: output.types, logical_decimals: output.sqoop_logical_decimals, zone };
        Self { format: output.format.clone(), options }
    }

    /// Converts a native column to its stored form. Losses are noted under `column`.
    pub fn convert(&self, array: &ArrayRef, field: &Field, column: usize, losses: &mut Losses) -> Result<ArrayRef> {
        let mut note = |kind, row, detail| losses.note_with(kind, column, row, || detail);
        Ok(self.format.implementation().store(array, &source_column(field), &self.options, &mut note)?)
    }
}

/// What a format is told of a native column.
pub fn source_column(field: &Field) -> SourceColumn {
    SourceColumn {
        name: field.name().clone(),
        jdbc_type: jdbc_type(field),
        is_number_as_text: field.data_type() == &DataType::Utf8 && !is_string(field),
        is_string: is_string(field),
        bound: None,
    }
}

/// The source's code, or for a computed column the nearest one.
pub fn jdbc_type(field: &Field) -> i32 {
    field.metadata().get(metadata::JDBC_TYPE).and_then(|code| code.parse().ok()).unwrap_or(match field.data_type() {
        DataType::Boolean => jdbc::BIT,
        DataType::Int8 => jdbc::TINYINT,
        DataType::Int16 => jdbc::SMALLINT,
        DataType::Int32 => jdbc::INTEGER,
        DataType::Int64 => jdbc::BIGINT,
        DataType::Float32 => jdbc::REAL,
        DataType::Float64 => jdbc::DOUBLE,
        DataType::Decimal128(..) => jdbc::DECIMAL,
        DataType::Utf8 => jdbc::VARCHAR,
        DataType::Binary => jdbc::VARBINARY,
        DataType::Date32 => jdbc::DATE,
        DataType::Time64(TimeUnit::Microsecond) | DataType::Duration(_) => jdbc::TIME,
        DataType::Timestamp(..) => jdbc::TIMESTAMP,
        DataType::List(_) => jdbc::ARRAY,
        _ => jdbc::OTHER,
    })
}

/// Whether NULL in it is spelled as `--null-string` says.
pub fn is_string(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Utf8 | DataType::List(_))
        && !field.metadata().contains_key(metadata::NUMBER_AS_TEXT)
}
