//! How the source's count of rows and the target's are judged.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Validated};

/// The settings of a comparison of the source's count of rows with the target's.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validation {
    pub threshold: Threshold,
    /// A failed check is logged, and does not fail the run.
    pub only_log: bool,
    /// An export counts the whole table, as Sqoop does, and not the rows that it added or matched.
    pub whole_table: bool,
}

/// How far the counts may differ.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Threshold {
    #[default]
    Exact,
    Rows(u64),
    /// Of the source's rows.
    Percent(f64),
}

impl Validation {
    pub(crate) fn judge(&self, source_rows: u64, target_rows: u64) -> Validated {
        let difference = source_rows.abs_diff(target_rows);
        let passed = match self.threshold {
            Threshold::Exact => difference == 0,
            Threshold::Rows(allowed) => difference <= allowed,
            Threshold::Percent(allowed) => difference as f64 * 100.0 <= allowed * source_rows as f64,
        };
        Validated { source_rows, target_rows, passed }
    }

    /// `likely` is the remedy.
    pub(crate) fn enforce(&self, found: &Validated, likely: &str) -> Result<()> {
        let Validated { source_rows, target_rows, passed } = found;
        let cause = format!("validation failed: the source has {source_rows} rows, and the target {target_rows}");
        match (passed, self.only_log) {
            (true, _) => {}
            (false, true) => log::warn!("{cause}; {likely}"),
            (false, false) => {
                let mut error = Error::data(cause, likely);
                error.validation = Some(Box::new(found.clone()));
                return Err(error);
            }
        }
        Ok(())
    }
}
