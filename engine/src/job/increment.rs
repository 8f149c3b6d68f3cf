//! What an incremental import is to do, and what it reports.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IncrementMode {
    /// The check column rises with each new row.
    Append,
    /// The check column is the time of a row's last change.
    LastModified,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Start {
    /// From the cursor in the target's manifest. A target that has data and no cursor is refused.
    Target,
    Beginning,
    /// From this value of the check column, unless the target's cursor shows that it has the rows above it.
    Value(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Lookback {
    Time(Duration),
    /// For a check column of numbers.
    Values(u64),
}
