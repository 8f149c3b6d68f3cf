use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};

use super::decode::Decoder;

/// Keys of the field metadata that every source sets.
pub mod metadata {
    pub const SOURCE_NAME: &str = "sqarrow:source_name";
    pub const SQL_TYPE: &str = "sqarrow:sql_type";
    pub const JDBC_TYPE: &str = "sqarrow:jdbc_type";
    /// On geometry that may not have longitude first: the name of its [`crate::db::geometry::AxisOrder`].
    pub const AXIS_ORDER: &str = "sqarrow:axis_order";
    /// Present on a text field that holds numbers with no exact Arrow form.
    pub const NUMBER_AS_TEXT: &str = "sqarrow:number_as_text";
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

/// Turns a column's SQL name into the expression that is read in its place.
pub(crate) type Expression = fn(&str) -> String;

/// A column of a relation, and how it becomes Arrow.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub sql_type: String,
    pub(crate) jdbc_type: i32,
    pub(crate) decoder: Decoder,
    /// The user asked for the database's text.
    pub(crate) as_text: bool,
    pub(crate) expression: Option<Expression>,
    /// How the server must send it: MySQL's code of a type, or PostgreSQL's of a format.
    pub(crate) wire_type: u8,
}

impl Column {
    pub fn data_type(&self) -> &DataType {
        &self.decoder.data_type
    }

    /// Whether it is PostgreSQL's `oid`, read as a number.
    pub fn is_oid(&self) -> bool {
        self.sql_type == "oid" && self.data_type() == &DataType::Int64
    }

    /// Always nullable: outer joins and `--on-unrepresentable null` put NULL in any column.
    pub fn field(&self) -> Field {
        let mut facts = HashMap::from([
            (metadata::SOURCE_NAME.to_owned(), self.name.clone()),
            (metadata::SQL_TYPE.to_owned(), self.sql_type.clone()),
            (metadata::JDBC_TYPE.to_owned(), self.jdbc_type.to_string()),
        ]);
        let is_number = matches!(self.jdbc_type, jdbc::NUMERIC | jdbc::DECIMAL);
        if is_number && !self.as_text && self.data_type() == &DataType::Utf8 {
            facts.insert(metadata::NUMBER_AS_TEXT.to_owned(), "true".to_owned());
        }
        Field::new(&self.name, self.data_type().clone(), true).with_metadata(facts)
    }
}
