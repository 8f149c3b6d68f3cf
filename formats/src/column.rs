//! What a native column's metadata says of its source.

use arrow::datatypes::{DataType, Field, TimeUnit};

use crate::extension::Extension;
use crate::format::SourceColumn;

/// Keys of the field metadata that every source sets.
pub mod metadata {
    pub const SOURCE_NAME: &str = "sqarrow:source_name";
    pub const SQL_TYPE: &str = "sqarrow:sql_type";
    pub const JDBC_TYPE: &str = "sqarrow:jdbc_type";
    /// On geometry that may not have longitude first: the name of its order of axes.
    pub const AXIS_ORDER: &str = "sqarrow:axis_order";
    /// Present on a text field that holds numbers with no exact Arrow form.
    pub const NUMBER_AS_TEXT: &str = crate::marks::NUMBER_AS_TEXT;
}

/// The codes of `java.sql.Types`.
pub mod jdbc {
    pub const BIT: i32 = -7;
    pub const TINYINT: i32 = -6;
    pub const BIGINT: i32 = -5;
    pub const LONGVARBINARY: i32 = -4;
    pub const VARBINARY: i32 = -3;
    pub const BINARY: i32 = -2;
    pub const LONGVARCHAR: i32 = -1;
    pub const CHAR: i32 = 1;
    pub const NUMERIC: i32 = 2;
    pub const DECIMAL: i32 = 3;
    pub const INTEGER: i32 = 4;
    pub const SMALLINT: i32 = 5;
    pub const REAL: i32 = 7;
    pub const DOUBLE: i32 = 8;
    pub const VARCHAR: i32 = 12;
    pub const DATE: i32 = 91;
    pub const TIME: i32 = 92;
    pub const TIMESTAMP: i32 = 93;
    pub const OTHER: i32 = 1111;
    pub const ARRAY: i32 = 2003;
}

/// What a format is told of a native column.
pub fn source_column(field: &Field) -> SourceColumn {
    SourceColumn {
        name: field.name().clone(),
        jdbc_type: jdbc_type(field),
        is_number_as_text: field.data_type() == &DataType::Utf8 && !is_string(field),
        is_json: Extension::of(field) == Some(Extension::Json) || is_declared_json(field),
        is_string: is_string(field),
        bound: None,
    }
}

/// Whether its database has it as `json` or `jsonb`.
pub fn is_declared_json(field: &Field) -> bool {
    field.metadata().get(metadata::SQL_TYPE).is_some_and(|name| name == "json" || name == "jsonb")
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

/// Whether NULL in it is written as that of strings is.
pub fn is_string(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Utf8 | DataType::List(_))
        && !field.metadata().contains_key(metadata::NUMBER_AS_TEXT)
}
