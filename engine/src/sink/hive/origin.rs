//! Which table the rows of a table that Hive itself loads came from. It has no manifest, so a property says that.

use sqarrow_connectors::hive::{Table, literal, storage};

use super::TableLoad;
use super::load_data::Described;
use crate::Result;
use crate::state::Origin;

const PROPERTY: &str = "sqarrow.origin";

impl TableLoad {
    /// Whether the table is named after its source, which alone may replace its rows. Shards may well fill a partition each.
    pub fn keeps_origin(&self) -> bool {
        self.spec.table.name.is_none() && self.spec.table.partition.is_empty()
    }

    /// Refuses to overwrite another table's rows, and decides what the property is to say afterwards.
    pub fn plan_origin(&self, origin: Origin) -> Result<()> {
        let recorded = self.recorded_origin();
        if self.keeps_origin() && self.spec.overwrite {
            origin.check_recorded(&self.name, recorded.clone())?;
        }
        if self.keeps_origin() || recorded.is_some() {
            let replaces_all = self.spec.overwrite && self.spec.table.partition.is_empty();
            self.origin.get_or_init(|| if replaces_all { origin } else { origin.added_to(recorded) });
        }
        Ok(())
    }

    /// For `CREATE TABLE`. A storage stanza may have a clause of its own, and two are not allowed.
    pub(super) fn origin_clause(&self) -> Option<String> {
        self.origin_property().filter(|_| self.spec.storage.is_none())
    }

    /// For a table that this run did not create with that clause. An account may be allowed to load, and not to alter.
    pub(super) async fn record_origin(&self) {
        let is_due = self.known_table().is_some() || self.spec.storage.is_some();
        if let Some(property) = self.origin_property()
            && is_due
            && self.origin.get() != self.recorded_origin().as_ref()
            && let Err(error) = self.program.run(&[format!("ALTER TABLE {} SET {property}", self.name.sql())]).await
        {
            log::warn!("{} is loaded, but its property {PROPERTY} could not be set: {error}", self.name);
        }
    }

    fn origin_property(&self) -> Option<String> {
        let json = serde_json::to_string(self.origin.get()?).ok()?;
        Some(format!("TBLPROPERTIES ('{PROPERTY}'={})", literal(&json)))
    }

    fn recorded_origin(&self) -> Option<Origin> {
        let table = self.known_table()?;
        serde_json::from_str(storage::settings(table, &table.storage()).get(PROPERTY)?).ok()
    }

    fn known_table(&self) -> Option<&Table> {
        match self.described.get() {
            Some(Described::As(table)) => Some(table),
            _ => self.existing(),
        }
    }
}
