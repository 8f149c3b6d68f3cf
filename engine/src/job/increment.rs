//! What an incremental import is to do.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The settings of an import that reads only what is new.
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
    /// A merge leaves one file in each directory.
    pub merges_to_one_file: bool,
    /// The report's last value has no offset.
    pub reports_local_time: bool,
    /// An append that finds no rows does not create its target.
    pub skips_empty_target: bool,
    /// With no cursor, rows are added to a target that has others, unless a cursor or its last run shows the same table.
    pub joins_any_target: bool,
    /// A [`Start::Value`] may leave a gap above the cursor, and rows with no check value count as lying below it.
    pub trusts_last_value: bool,
    /// After a [`Start::Value`] with no merge, rows that are ahead of the database's clock wait for it.
    pub waits_for_clock: bool,
    /// A merge keeps the rows that a filter by the clock no longer admits, where it would stop.
    pub keeps_aged_rows: bool,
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
            merges_to_one_file: false,
            reports_local_time: false,
            skips_empty_target: false,
            joins_any_target: false,
            trusts_last_value: false,
            waits_for_clock: false,
            keeps_aged_rows: false,
        }
    }
}

/// How a check column shows that a row is new.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IncrementMode {
    /// The check column rises with each new row.
    Append,
    /// The check column is the time of a row's last change.
    LastModified,
}

/// Where an increment starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Start {
    /// From the cursor in the target's manifest. A target that has data and no cursor is refused.
    Target,
    Beginning,
    /// From this value of the check column, unless the target's cursor shows that it has the rows above it.
    Value(String),
}

/// How far behind its cursor an increment reads again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Lookback {
    Time(Duration),
    /// For a check column of numbers.
    Values(u64),
}
