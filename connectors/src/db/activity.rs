//! Other sessions' open transactions, whose rows may commit after a read that should have had them.

use std::time::Duration;

use super::check::CheckColumn;
use super::{Database, Dialect, Relation};
use crate::Result;

#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// Transactions that may have written the rows that are being read. Each keeps its name while it is open.
    pub writers: Vec<String>,
    /// The age of the oldest transaction or statement, which may still write the time at which it began.
    pub oldest: Duration,
    /// Rows are written on another server, and arrive here later.
    pub is_replica: bool,
    pub hides_writers: bool,
    pub hides_ages: bool,
}

impl Activity {
    /// Stands among the writers for all prepared transactions, which no longer have their first names.
    pub const PREPARED: &str = "prepared";

    /// `database` has described the relations in question.
    pub async fn of(database: &mut dyn Database, dialect: Dialect) -> Result<Self> {
        dialect.parts().catalog.activity(database).await
    }

    /// Why the server's list of transactions may lack some that write `relation`, even for an account that sees it all.
    /// `None` only where every table, and the source of the check column's values, is of a kind known to show them.
    pub async fn blind_spot(
        database: &mut dyn Database,
        relation: &Relation,
        check: &CheckColumn,
    ) -> Result<Option<String>> {
        relation.dialect.parts().catalog.blind_spot(database, relation, check).await
    }
}

pub fn seconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count).unwrap_or_default()
}
