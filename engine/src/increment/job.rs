//! What an incremental import is to do, and what it reports.

use std::time::Duration;

use serde::Serialize;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Increment {
    pub mode: IncrementMode,
    pub check_column: String,
    pub start: Start,
    /// How far below the cursor to read again. If unset, a default applies where open transactions cannot be seen.
    pub lookback: Option<Lookback>,
    /// A new row replaces the target's rows that have its values in these columns.
    pub merge_key: Vec<String>,
    /// In a merge, remove the rows whose keys the source no longer has.
    pub detect_deletes: bool,
    /// Take all rows, and replace the target's data and this source's cursor together.
    pub full_refresh: bool,
    /// Go on from the cursor without checking the rows behind it, which takes a count of them.
    pub trusts_cursor: bool,
    /// As in Sqoop, a merge leaves one file, and the last value has no offset.
    pub like_sqoop: bool,
}

impl Increment {
    pub fn new(mode: IncrementMode, check_column: impl Into<String>) -> Self {
        Self {
            mode,
            check_column: check_column.into(),
            start: Start::Target,
            lookback: None,
            merge_key: Vec::new(),
            detect_deletes: false,
            full_refresh: false,
            trusts_cursor: false,
            like_sqoop: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum IncrementMode {
    /// The check column rises with each new row.
    Append,
    /// The check column is the time of a row's last change.
    LastModified,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// From the cursor in the target's manifest. A target that has data and no cursor is refused.
    Target,
    Beginning,
    /// From this value of the check column, unless the target's cursor shows that it has the rows above it.
    Value(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lookback {
    Time(Duration),
    /// For a check column of numbers.
    Values(u64),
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
