//! Signs that the rows behind the cursor are no longer what a full import would give.
//!
//! A merge answers them by reading all rows again. An append cannot, and stops.

use std::fmt;

use sqarrow_connectors::db::check::Position;

use super::IncrementRun;
use super::sample::Sampler;
use super::target::{Kind, Target};
use crate::state::cursor::{Bound, Cursor};
use crate::state::evidence::RowCount;
use crate::state::lineage::Lineage;
use crate::{Error, IncrementMode, Result};

/// What was found, in words.
#[derive(Clone)]
pub struct Drift(pub String);

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Drift {
    pub fn new_column(name: &str) -> Self {
        Self(format!("column `{name}` is new, and has values in rows that were taken without it"))
    }

    pub fn refusal(&self, target: &Target) -> Error {
        let or_merge = if target.is_readable() { ", or merge them all in by adding [[merge-key]]" } else { "" };
        Error::data(
            format!("{} would differ from its source: {self}", target.label),
            format!(
                "replace its rows with [[full-refresh]]{or_merge}; [[trust-cursor]] goes on and leaves the difference"
            ),
        )
    }
}

/// Refuses a command that would make new rows otherwise than `last` made the old ones. To merge all rows again would not
/// do, since those that the source has deleted would stay as they are.
pub fn check_settings(target: &Target, lineage: &Lineage, last: &Cursor) -> Result<()> {
    let has_versions = last.history.has_versions && target.merges && target.is_readable();
    let changes = last.lineage.as_ref().and_then(|old| lineage.changed_settings(old));
    match changes.or(has_versions.then(|| "[[merge-key]] is added, and it has kept each version of a row".to_owned())) {
        Some(changes) => Err(Error::new(
            format!("the rows of {} were imported by another command: {changes}", target.label),
            "run the command as it was, or add [[full-refresh]] to import all rows anew",
        )),
        None => Ok(()),
    }
}

/// The source's columns that are read for the first time. Other changes to them are refused where no manifest shows them.
pub fn added_columns(target: &Target, lineage: &Lineage, old: &Lineage) -> Result<Vec<String>> {
    match lineage.changed_column(old).filter(|_| target.kind != Kind::Directory) {
        Some(change) => Err(Error::data(
            format!("cannot add to {}: {change}", target.label),
            "give the table the source's columns, and add [[full-refresh]]",
        )),
        None => Ok(lineage.added_columns(old)),
    }
}

/// The rows that a run does not read.
pub struct Passed<'a> {
    pub run: &'a IncrementRun<'a>,
    pub target: &'a Target,
    pub followed: Option<&'a Cursor>,
    /// They lie below it.
    pub bound: Option<&'a Bound<Position>>,
    /// The names of new columns.
    pub added: &'a [String],
}

impl Passed<'_> {
    /// `row_count` is theirs, now.
    pub async fn drift(&self, sampler: &mut Sampler<'_>, row_count: Option<RowCount>) -> Result<Option<Drift>> {
        let (check, relation, target) = (sampler.check, sampler.relation, self.target);
        let below = self.bound.map_or("1 = 0".to_owned(), |bound| bound.below(check));
        for name in self.added.iter().filter(|_| self.bound.is_some()) {
            let has_values = match relation.position(name) {
                Ok(column) => {
                    let name = relation.dialect.quote(&relation.columns[column].name);
                    check.has_row(sampler.database, relation, &format!("{below} AND {name} IS NOT NULL")).await?
                }
                // The transform computes it.
                Err(_) => true,
            };
            if has_values {
                return Ok(Some(Drift::new_column(name)));
            }
        }
        let Some(cursor) = self.followed else { return Ok(None) };
        if let Some(sign) = row_count.zip(cursor.row_count.as_ref()).and_then(|(now, then)| now.newcomers(then, check))
        {
            return Ok(Some(Drift(sign)));
        }
        if let Some(sample_hashes) = &cursor.sample_hashes {
            let [first, last] = sampler.recall(sample_hashes, &below).await?;
            let (label, name) = (relation.label(), &check.name);
            match self.run.increment.mode {
                IncrementMode::Append
                    if (first.changed_unseen > 0 || !target.merges)
                        && sampler.is_refilled(sample_hashes, first).await? =>
                {
                    return Ok(Some(Drift(format!(
                        "the first rows of {label} are not those that were taken: it was emptied or dropped and filled \
                         again, or they were all changed"
                    ))));
                }
                IncrementMode::Append if !first.is_of_other_rows() && last.has_reused_keys() => {
                    return Ok(Some(Drift(format!(
                        "the last rows of {label} are not those that were taken: their keys were given out again"
                    ))));
                }
                IncrementMode::LastModified if first.changed_unseen + last.changed_unseen > 0 => {
                    return Ok(Some(Drift(format!("rows of {label} have changed, and kept their value of `{name}`"))));
                }
                _ => {}
            }
        }
        let lost = target.rows_lost();
        Ok((lost > 0 && target.should_be_whole)
            .then(|| Drift(format!("files with {lost} row(s) have left the target"))))
    }
}
