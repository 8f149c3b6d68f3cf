//! Keeping an import of thousands of tables within the server's lock table, which all sessions share.
//!
//! Once the planning connection has its share, it lets go of each further table after describing it. A reader of such a
//! table checks that its columns are still those that were described.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::guard::LOCKED;
use super::wire::Session;
use crate::Result;
use crate::db::Relation;

/// Whether the session has more than a quarter of the lock table.
const IS_OVER_SHARE: &str = "SELECT 4 * count(*) > current_setting('max_locks_per_transaction')::int \
    * current_setting('max_connections')::int FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid()";

/// What the planning connection has described, and no longer locks.
#[derive(Default)]
pub struct Unlocked {
    /// With their partitions and indexes.
    pub relations: BTreeSet<u32>,
    /// By table: its [`fingerprint`].
    pub columns: BTreeMap<u32, u64>,
}

impl Unlocked {
    /// Takes note of `relations`, which were just described, if the session must let go of them. Returns whether it must.
    pub async fn take_over(&mut self, session: &mut Session, relations: &[Relation]) -> Result<bool> {
        if session.answer(IS_OVER_SHARE).await?.first_column() != ["t"] {
            return Ok(false);
        }
        self.relations.extend(session.answer(LOCKED).await?.rows.iter().filter_map(|row| row.parse::<u32>(0)));
        for (table, relation) in relations.iter().filter_map(|relation| Some((relation.object_id?, relation))) {
            self.columns.insert(table, fingerprint(session, relation).await?);
        }
        Ok(true)
    }

    pub fn is_empty(&self) -> bool {
        self.relations.is_empty()
    }
}

/// A hash of the names, numbers and types of a table's columns. It locks the table.
pub async fn fingerprint(session: &mut Session, relation: &Relation) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    session.describe(&relation.origin.select_all()).await?.hash(&mut hasher);
    Ok(hasher.finish())
}
