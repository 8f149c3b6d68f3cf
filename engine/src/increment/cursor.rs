//! Where the increments of one source stand. It is stored in manifests and saved jobs.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use sqarrow_connectors::db::{Dialect, Endpoint, Origin};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// A hash of the server, the table or query, the filter and the check column.
    pub source: String,
    pub database: String,
    /// Absent for a query, whose text could hold anything.
    pub table: Option<String>,
    pub check_column: String,
    /// The run that wrote it.
    pub run: String,
    /// What `--last-value` would be. Absent until there has been a row.
    pub value: Option<String>,
    /// No row will appear below it. The next run reads from here.
    pub settled: Option<Bound<String>>,
    pub pending: Option<Pending>,
    /// The rows from `settled` on that the target has been given.
    pub delivered: Option<DeliveredFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound<T> {
    pub value: T,
    /// Whether rows with this very value are read.
    pub inclusive: bool,
}

/// A value that is settled by the first run that starts after these transactions have ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub value: String,
    pub writers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeliveredFile {
    /// Beside the manifest.
    pub name: String,
    pub rows: u64,
    pub crc32: u32,
    /// Those that each row's hash is made of.
    pub columns: Vec<String>,
}

impl Cursor {
    pub fn source_id(endpoint: &Endpoint, origin: &Origin, filter: Option<&str>, check_column: &str) -> String {
        let file = std::fs::canonicalize(&endpoint.database).ok().filter(|_| endpoint.dialect == Dialect::Sqlite);
        let server = file.map_or(endpoint.to_string(), |path| path.display().to_string());
        let (Origin::Table { sql, .. } | Origin::Query(sql)) = origin;
        let mut hasher = SipHasher13::new();
        for part in [&server, sql, filter.unwrap_or_default(), check_column] {
            // A script that is only indented anew still means the same rows.
            part.split_whitespace().for_each(|word| hasher.write(format!("{word} ").as_bytes()));
            hasher.write(&[0]);
        }
        format!("{:016x}", hasher.finish())
    }

    pub fn describe_source(&self) -> String {
        let rows = self.table.as_ref().map_or("a query".to_owned(), |table| format!("table `{table}`"));
        format!("{rows} in {}", self.database)
    }

    /// Whether the next run would do the same from either.
    pub fn is_like(&self, other: &Self) -> bool {
        let outline = |cursor: &Self| Self {
            run: String::new(),
            delivered: cursor.delivered.clone().map(|file| DeliveredFile { name: String::new(), ..file }),
            ..cursor.clone()
        };
        outline(self) == outline(other)
    }
}
