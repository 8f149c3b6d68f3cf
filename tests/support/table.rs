//! Output read back as rows of strings. `tests/readers/spelling.py` says how each value is spelled.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{python, sorted};

pub const NULL: &str = "<NULL>";
pub const FORMATS: [Format; 3] = [Format::Parquet, Format::Avro, Format::Text];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Parquet,
    Avro,
    /// Sqoop's text, with delimiters and a NULL marker that no test value holds.
    Text,
    Csv,
}

impl Format {
    pub(super) fn flags(self) -> &'static str {
        match self {
            Self::Parquet => "--as-parquetfile",
            Self::Avro => "--as-avrodatafile",
            Self::Csv => "--as-csv",
            Self::Text => {
                concat!(
                    r"--fields-terminated-by \0x1f --lines-terminated-by \0x1e ",
                    "--null-string <NULL> --null-non-string <NULL>"
                )
            }
        }
    }

    /// Chooses an expectation where Sqoop's text spells a value in its own way.
    pub fn typed_or_text<T>(self, typed: T, text: T) -> T {
        if self == Self::Text { text } else { typed }
    }

    fn read(self, file: &Path) -> Table {
        let function = match self {
            Self::Parquet => "read_parquet",
            Self::Avro => "read_avro",
            Self::Csv => "read_csv",
            Self::Text => {
                let text = std::fs::read_to_string(file).unwrap();
                let rows = text.split_terminator('\x1e').map(|row| row.split('\x1f').map(String::from).collect());
                return Table { rows: rows.collect(), ..Table::default() };
            }
        };
        Table::from_reply(python::call(json!([function, file])))
    }
}

#[derive(Debug, Default)]
pub struct Table {
    pub names: Vec<String>,
    pub types: Vec<String>,
    /// In the order of the files' names, then as written.
    pub rows: Vec<Vec<String>>,
    pub rows_per_file: Vec<usize>,
    /// What only one format has, such as codecs and physical types, from the first file.
    pub details: Value,
}

impl Table {
    pub fn from_reply(mut reply: Value) -> Self {
        Self {
            names: serde_json::from_value(reply["names"].take()).unwrap(),
            types: serde_json::from_value(reply["types"].take()).unwrap(),
            rows: serde_json::from_value(reply["rows"].take()).unwrap(),
            rows_per_file: Vec::new(),
            details: reply["details"].take(),
        }
    }

    /// Reads part files, which must agree on their schema.
    pub(super) fn read(format: Format, files: &[PathBuf]) -> Self {
        let mut parts = files.iter().map(|file| format.read(file));
        let mut table = parts.next().expect("there is no data file");
        table.rows_per_file.push(table.rows.len());
        for part in parts {
            assert_eq!((&part.names, &part.types), (&table.names, &table.types), "part files differ in schema");
            table.rows_per_file.push(part.rows.len());
            table.rows.extend(part.rows);
        }
        table
    }

    /// The rows with their columns joined by `|`, sorted as text.
    pub fn lines(&self) -> Vec<String> {
        sorted(self.lines_in_order())
    }

    pub fn lines_in_order(&self) -> Vec<String> {
        self.rows.iter().map(|row| row.join("|")).collect()
    }

    pub fn column(&self, index: usize) -> Vec<&str> {
        self.rows.iter().map(|row| row[index].as_str()).collect()
    }
}
