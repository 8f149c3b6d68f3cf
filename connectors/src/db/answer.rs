//! Answers to statements that do not carry a table's rows: catalog queries, bounds and `eval`.

use std::borrow::Cow;
use std::str::FromStr;

#[derive(Debug)]
pub enum Reply {
    Columns(Vec<Heading>),
    Row(Vec<Option<Value>>),
    /// A statement without rows has ended, and changed this many.
    Changed(u64),
}

#[derive(Debug, Clone)]
pub struct Heading {
    pub name: String,
    pub class: Class,
    /// The most characters that a value can have, as JDBC counts them.
    pub display_size: usize,
}

/// A family of types whose ranges are cut the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    Fraction,
    Date,
    Timestamp,
    Other,
}

/// A value in the database's own notation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    /// One that the database would not take from a plain string.
    Typed {
        text: String,
        sql: String,
    },
}

impl Value {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(text) | Self::Text(text) | Self::Typed { text, .. } => Cow::Borrowed(text),
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes),
        }
    }
}

#[derive(Debug, Default)]
pub struct Answer {
    pub headings: Vec<Heading>,
    pub rows: Vec<Row>,
    pub changed: u64,
}

impl Answer {
    pub(crate) fn push(&mut self, reply: Reply) {
        match reply {
            Reply::Columns(headings) => {
                self.headings = headings;
                self.rows.clear();
            }
            Reply::Row(row) => self.rows.push(Row(row)),
            Reply::Changed(rows) => self.changed += rows,
        }
    }

    pub fn first_column(&self) -> Vec<String> {
        self.rows.iter().map(|row| row.text(0)).collect()
    }

    /// The first value, unless it is missing, NULL or not a `T`.
    pub fn scalar<T: FromStr>(&self) -> Option<T> {
        self.rows.first()?.parse(0)
    }
}

#[derive(Debug)]
pub struct Row(Vec<Option<Value>>);

impl Row {
    pub fn get(&self, column: usize) -> Option<&Value> {
        self.0.get(column)?.as_ref()
    }

    /// NULL reads as the empty string.
    pub fn text(&self, column: usize) -> String {
        self.get(column).map(|value| value.text().into_owned()).unwrap_or_default()
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Option<T> {
        self.get(column)?.text().parse().ok()
    }
}
