//! Columns as the fields of a Java class, which is how a SequenceFile holds them.

use arrow::datatypes::DataType;

use super::type_names;
use crate::manifest;

/// The type of a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Long,
    Float,
    Double,
    Boolean,
    Decimal,
    String,
    Date,
    Time,
    Timestamp,
    Bytes,
}

impl Kind {
    /// `column` is one of a SequenceFile.
    pub fn of(column: &manifest::Column) -> Self {
        match (type_names::of_text(&column.type_name), type_names::of_text(&column.native_type)) {
            (DataType::Int32, _) => Self::Integer,
            (DataType::Int64, DataType::Date32) => Self::Date,
            (DataType::Int64, DataType::Time64(_) | DataType::Duration(_)) => Self::Time,
            (DataType::Int64, _) => Self::Long,
            (DataType::Float32, _) => Self::Float,
            (DataType::Float64, _) => Self::Double,
            (DataType::Boolean, _) => Self::Boolean,
            (DataType::Decimal128(..), _) => Self::Decimal,
            (DataType::Timestamp(..), _) => Self::Timestamp,
            (DataType::Binary, _) => Self::Bytes,
            _ if column.number_as_text => Self::Decimal,
            _ => Self::String,
        }
    }

    /// As the generated source names it.
    pub fn class(self) -> String {
        match self {
            Self::Decimal => "java.math.BigDecimal".to_owned(),
            Self::Date | Self::Time | Self::Timestamp => format!("java.sql.{self:?}"),
            Self::Bytes => "BytesWritable".to_owned(),
            _ => format!("java.lang.{self:?}"),
        }
    }
}
