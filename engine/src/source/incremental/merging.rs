//! The merge keys of a cursor's runs. A row that was taken twice with none, or by another, is in the target twice.

use sqarrow_connectors::db::Relation;
use sqarrow_connectors::db::check::CheckColumn;

use super::drift::Drift;
use super::target::Target;
use crate::state::cursor::{Cursor, Merging};
use crate::{Error, Increment, IncrementMode, Result};

impl Merging {
    /// For this run. `last` is the cursor of the one before.
    pub fn of(increment: &Increment, relation: &Relation, check: &CheckColumn, last: Option<&Cursor>) -> Self {
        let mut key: Vec<_> = increment.merge_key.iter().map(|name| name.to_lowercase()).collect();
        key.sort();
        let was_habit = last.is_none_or(|last| last.history.merging.as_ref().is_some_and(|old| old.is_habit));
        let is_key = relation.primary_key.contains(&check.position) || key.contains(&check.name.to_lowercase());
        Self { is_habit: was_habit && !key.is_empty(), key, takes_rows_again: !is_key }
    }

    /// A merge by a new key must see all rows. An append that drops its key is refused.
    pub fn drift(&self, target: &Target, increment: &Increment, followed: Option<&Cursor>) -> Result<Option<Drift>> {
        let old = followed.and_then(|cursor| cursor.history.merging.as_ref());
        let is_checked = target.has_rows && target.is_readable() && !increment.trusts_cursor;
        let Some(old) = old.filter(|old| is_checked && old.key != self.key) else { return Ok(None) };
        if !self.key.is_empty() {
            let may_have_repeats = self.takes_rows_again || !old.key.is_empty();
            return Ok(may_have_repeats.then(|| Drift("the merge key is not that of the last run".to_owned())));
        }
        let follows_updates = self.takes_rows_again && !old.key.contains(&increment.check_column.to_lowercase());
        if old.is_habit && follows_updates && increment.mode == IncrementMode::Append {
            return Err(Error::new(
                format!(
                    "the rows of {} were merged by {}, and [[merge-key]] is left out",
                    target.label,
                    old.key.join(", ")
                ),
                "add it; to keep each version of a row from now on, add [[trust-cursor]] once",
            ));
        }
        Ok(None)
    }
}
