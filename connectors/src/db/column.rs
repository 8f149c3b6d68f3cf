use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use sqarrow_formats::column::{jdbc, metadata};

use super::decode::Decoder;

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
    /// It has no type, and its first values are numbers.
    pub(crate) has_numbers: bool,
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
        let mut metadata = HashMap::from([
            (metadata::SOURCE_NAME.to_owned(), self.name.clone()),
            (metadata::SQL_TYPE.to_owned(), self.sql_type.clone()),
            (metadata::JDBC_TYPE.to_owned(), self.jdbc_type.to_string()),
        ]);
        let is_number = matches!(self.jdbc_type, jdbc::NUMERIC | jdbc::DECIMAL);
        if is_number && !self.as_text && self.data_type() == &DataType::Utf8 {
            metadata.insert(metadata::NUMBER_AS_TEXT.to_owned(), "true".to_owned());
        }
        if self.has_numbers && self.data_type() == &DataType::Utf8 {
            metadata.insert(sqarrow_formats::marks::COMPUTED_NUMBERS.to_owned(), "true".to_owned());
        }
        Field::new(&self.name, self.data_type().clone(), true).with_metadata(metadata)
    }
}
