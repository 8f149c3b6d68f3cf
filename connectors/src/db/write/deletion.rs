//! Deleting rows of a destination, without a change to any other row.

use super::{Destination, ForeignKey, StateTables, Writer};
use crate::Result;

/// Rows that are to be deleted.
pub struct Deletion<'a> {
    table: &'a Destination,
    filter: Option<&'a str>,
    /// Foreign keys are switched off meanwhile, so the caller must look for a [`Writer::broken_key`] afterwards.
    is_unchecked: bool,
}

impl Destination {
    /// Whether the server checks foreign keys row by row, and lets a session switch that off.
    pub fn can_switch_off_keys(&self) -> bool {
        self.dialect.parts().load.server().is_some_and(|server| server.check_foreign_keys(false).is_some())
    }

    /// Whether to delete a row deletes or changes its children in the same table.
    pub fn cascades_to_itself(&self) -> bool {
        self.references().any(|key| key.is_recursive() && key.cascades)
    }

    pub fn deletion<'a>(&'a self, filter: Option<&'a str>) -> Deletion<'a> {
        let is_unchecked = self.can_switch_off_keys() && self.refers_to_itself() && !self.may_hide_foreign_keys;
        Deletion { table: self, filter, is_unchecked }
    }

    fn state_words(&self) -> StateTables {
        self.dialect.parts().tables.map_or(StateTables::PLAIN, |tables| tables.state_tables())
    }
}

impl Deletion<'_> {
    /// Those rows, as what follows the word FROM.
    pub fn rows(&self) -> String {
        self.filter.iter().fold(self.table.sql.clone(), |table, filter| format!("{table} WHERE {filter}"))
    }
}

impl Writer {
    /// A table whose rows the server might delete or change along with these. It refuses other children by itself.
    pub async fn child_at_risk(&mut self, deletion: &Deletion<'_>) -> Result<Option<String>> {
        let Deletion { table, filter, is_unchecked } = *deletion;
        let is_at_risk = |key: &&ForeignKey| key.cascades && !is_unchecked && (!key.is_recursive() || filter.is_some());
        let keys: Vec<_> = table.references().filter(is_at_risk).collect();
        // The lock waits for those who are giving the rows children, and keeps others from it.
        let locked = format!("(SELECT 1 AS one FROM {}{}) locked", deletion.rows(), table.state_words().exclusive_lock);
        if keys.is_empty() || self.count(&locked).await? == 0 {
            return Ok(None);
        }
        for key in keys {
            if key.hides_children || self.has_row(&table.any_referred_to(key, filter.unwrap_or("1 = 1"))).await? {
                return Ok(Some(key.child.clone()));
            }
        }
        Ok(None)
    }

    /// Returns how many rows the server has counted.
    pub async fn delete(&mut self, deletion: &Deletion<'_>) -> Result<u64> {
        let (table, rows, mut deleted) = (deletion.table, deletion.rows(), 0);
        if deletion.is_unchecked {
            self.check_foreign_keys(false).await?;
        }
        // Otherwise it could meet a parent before its child.
        let leaves = self.server().and_then(|server| server.delete_childless(table, &rows));
        while let Some(statement) = leaves.as_ref().filter(|_| table.refers_to_itself() && !deletion.is_unchecked)
            && let changed @ 1.. = self.execute(statement).await?.changed
        {
            deleted += changed;
        }
        deleted += self.execute(&format!("DELETE FROM {rows}")).await?.changed;
        if deletion.is_unchecked {
            self.check_foreign_keys(true).await?;
        }
        self.confirm(table).await.map(|()| deleted)
    }

    /// Switches the session's checks off or on, where [that can be done](Destination::can_switch_off_keys).
    pub async fn check_foreign_keys(&mut self, is_on: bool) -> Result<()> {
        let statement = self.server().and_then(|server| server.check_foreign_keys(is_on));
        self.execute_each(statement.as_slice()).await.map(drop)
    }

    /// The first of a table's `keys` that has a child with no parent.
    pub async fn broken_key<'a>(
        &mut self,
        table: &Destination,
        keys: Vec<&'a ForeignKey>,
    ) -> Result<Option<&'a ForeignKey>> {
        for key in keys {
            if self.has_row(&table.any_orphan(key, table.state_words().shared_lock)).await? {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }
}
