//! The name of a table.

use std::fmt;

use super::quote;

/// A table's name, whose parts are plain words in lower case.
#[derive(Clone)]
pub struct Name {
    pub database: Option<String>,
    pub table: String,
}

impl Name {
    pub fn database(&self) -> &str {
        self.database.as_deref().unwrap_or("default")
    }

    pub fn sql(&self) -> String {
        self.database.iter().chain([&self.table]).map(|part| quote(part)).collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Hive table `{}.{}`", self.database(), self.table)
    }
}
