//! Columns as the fields of a Java class, which is how a SequenceFile holds them.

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
