use serde::Serialize;

use crate::{IncrementReport, RanOn, Replaced, Validated, manifest};

/// The figures of an import that succeeded.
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
    /// The schema of Avro files, as JSON.
    #[serde(skip)]
    pub avro_schema: Option<String>,
}

impl Report {
    pub(crate) fn of_files(files: &[manifest::File]) -> Self {
        let (rows, bytes) = (files.iter().map(|file| file.rows).sum(), files.iter().map(|file| file.bytes).sum());
        Self { rows, bytes, files: files.len(), ..Self::default() }
    }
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
