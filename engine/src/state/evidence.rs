//! What a cursor records of its source, by which a later run notices that the rows behind it have changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::WriteMark;
use sqarrow_connectors::db::check::Total;

/// What the catalog said of the source.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// A hash of the SQL of the views that are read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub views: Option<String>,
    /// The server's number for the table. Under another, as after a restore, those of the columns mean nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, i16>,
    /// A hash of each enum label, by the server's number for it. Renaming one changes rows that nobody has written.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<u32, String>,
    /// The job's time zone, in which the server computes and writes times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// A hash of the SQL of each generated column.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub generated: BTreeMap<String, String>,
    /// The storage of each partition.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub partitions: BTreeSet<String>,
    /// A hash of the table's [revision](sqarrow_connectors::db::TableState::revision).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

/// A count of the source's rows below the low watermark.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowCount {
    pub rows: u64,
    /// Their least check value.
    pub least: Option<String>,
    /// See [`Total::sum`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sum: Option<String>,
    /// The greatest value of the key's first column, and the total of all rows up to it. An update, which takes a row over the bound, leaves it alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<(i64, Total)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floor: Option<Floor>,
    /// Taken before the count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<WriteMark>,
}

/// A check value up to which an appended target may lack rows for a good reason: it began there, a difference was
/// accepted, or files were taken away.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Floor {
    pub value: String,
    pub has_lost_files: bool,
}

/// Hashes of the source's first and last few rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampleHashes {
    /// The name and the native type of each column that is hashed.
    pub columns: Vec<(String, String)>,
    /// The session's zone, in which instants are written.
    pub zone: String,
    /// The greatest check value that the rows were chosen from.
    pub top: String,
    /// For each row, with spaces between them: a hash of its key and check value, and one of its values.
    pub first: String,
    pub last: String,
    /// For each of the first rows, with spaces between them: a short hash of each value, with commas between them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cells: String,
    /// The same for the last rows, from the greatest key down.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_cells: String,
    /// The server's name for the table's storage, which a truncation changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<String>,
    /// Times are hashed without the last zeros of their fractions, of which a wider type has more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub trims_times: bool,
}
