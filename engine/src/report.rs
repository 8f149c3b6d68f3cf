//! The figures of a run.

use serde::{Deserialize, Serialize};

/// The figures of a run.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// A full URI.
    pub target: String,
    /// Rows written.
    pub rows: u64,
    /// Rows read from the database, which a transform may add to or thin out.
    pub rows_read: u64,
    pub bytes: u64,
    pub files: usize,
    pub splits: usize,
    /// How the splits were cut, or why there is only one.
    pub split_method: String,
    /// Those of the splits that an earlier run had finished.
    pub resumed_splits: usize,
    pub retries: u64,
    pub runner: RanOn,
    pub seconds: f64,
    /// Whether every row was read as of the same moment.
    pub point_in_time: bool,
    pub warnings: Vec<Warning>,
    pub renamed: Vec<Renamed>,
    /// The columns of numbers that are written as strings.
    pub numbers_as_text: Vec<String>,
    /// The columns that may hold the numbers of PostgreSQL's large objects, whose contents are not read.
    pub large_objects: Vec<String>,
    /// As `database.name`.
    pub hive_table: Option<String>,
    /// What a replace has removed, if anything.
    pub replaced: Option<Replaced>,
    pub increment: Option<IncrementReport>,
    pub validation: Option<Validated>,
    /// What was committed, if the target is a database.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<ExportReport>,
    /// The schema of Avro files, as JSON.
    #[serde(skip)]
    pub avro_schema: Option<String>,
}

/// Values of one column that did not arrive exactly, for one reason.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Warning {
    pub kind: &'static str,
    pub column: String,
    pub count: u64,
    /// For people, with the way to avoid it.
    pub message: String,
}

/// A column whose name the format does not allow.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Renamed {
    pub from: String,
    pub to: String,
}

/// Where the rows were moved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RanOn {
    #[default]
    Local,
    Spark,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Validated {
    pub source_rows: u64,
    pub target_rows: u64,
    pub passed: bool,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct IncrementReport {
    /// Where this run began, and where the next one begins.
    pub previous_value: Option<String>,
    pub last_value: Option<String>,
    /// Rows that were read again in case of late commits or for want of a check value, and left out.
    pub already_delivered: u64,
    pub rows_replaced: u64,
    pub rows_deleted: u64,
    pub files_rewritten: usize,
    /// What the run could not make sure of.
    pub caveats: Vec<String>,
}

/// The old data files that a replace has removed.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Replaced {
    pub files: u64,
    pub bytes: u64,
    /// The URI of their directory in the HDFS trash, if they went there.
    pub trash: Option<String>,
}

/// The figures of an export, whether or not it succeeded.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    /// Records that were committed, with the updates that matched no row.
    pub rows: u64,
    /// Records that earlier runs had committed. They are not among `rows`.
    pub resumed_rows: u64,
    pub retries: u64,
    pub runner: RanOn,
    pub unmatched: u64,
    pub rejected: u64,
    pub files: usize,
    pub seconds: f64,
    pub warnings: Vec<Warning>,
    pub validation: Option<Validated>,
    pub committed: Vec<RecordRange>,
    /// Records whose COMMIT had no answer.
    pub in_doubt: Vec<RecordRange>,
}

/// Records that follow one another, by their lines in text and otherwise by their rows, counted from 1.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordRange {
    pub file: String,
    pub first: u64,
    pub last: u64,
}
