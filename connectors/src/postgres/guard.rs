//! Checking that every reader of a run reads the same tables.
//!
//! A snapshot fixes the rows, but the server finds tables by today's catalog. The planning connection's locks hold off
//! most changes to that. They do not hold off ATTACH PARTITION, INHERIT, a renamed schema, a new table earlier in the
//! search path or a replaced function, and they do not cover the tables that a function reads. So a reader asks which
//! tables its statement has locked, and compares those with the snapshot's.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::catalog::array;
use super::locks::Unlocked;
use super::wire::Session;
use crate::db::answer::{Answer, Row};
use crate::db::{Origin, Relation};
use crate::{Error, ErrorKind, Result};

/// The tables, views and indexes that this session has locked, less the server's own.
pub const LOCKED: &str = "SELECT relation FROM pg_catalog.pg_locks \
    WHERE pid = pg_catalog.pg_backend_pid() AND locktype = 'relation' AND relation >= 16384";
/// It tells one server from another.
pub const SERVER: &str = "extract(epoch FROM pg_catalog.pg_postmaster_start_time())";
/// Of the row `c` of `pg_class`, as the snapshot has it. TRUNCATE and most rewrites leave an old snapshot no rows.
const IS_REWRITTEN: &str = "c.relfilenode <> 0 AND c.relfilenode <> pg_catalog.pg_relation_filenode(c.oid)";

/// An exported snapshot, and what was to be read when it was taken.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub id: String,
    pub server: String,
    /// Some of the rows are on other servers, which the snapshot does not cover.
    pub has_foreign_tables: bool,
    tables: BTreeSet<u32>,
    /// Those that hold all their rows themselves.
    plain_tables: BTreeSet<u32>,
    /// The functions that the views and the user's SQL call, and a digest of their definitions.
    functions: Vec<String>,
    definitions: String,
    /// See [`Unlocked::columns`].
    unlocked: BTreeMap<u32, u64>,
}

/// A table that a reader has locked, and the planning connection has not.
pub struct Unplanned {
    pub id: u32,
    pub name: String,
    pub has_row_security: bool,
}

impl Snapshot {
    /// `session` has described, and so locked, the `relations`, but for those that are `unlocked`.
    pub async fn export(session: &mut Session, relations: &[&Relation], unlocked: &Unlocked) -> Result<Self> {
        let others = array(&unlocked.relations.iter().map(u32::to_string).collect::<Vec<_>>());
        let sql = format!(
            "WITH RECURSIVE family(id) AS ({LOCKED} UNION SELECT unnest({others}::oid[]) \
               UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id) \
             SELECT (SELECT pg_catalog.pg_export_snapshot()), {SERVER}, c.oid, c.relkind, \
               c.oid IN (SELECT inhparent FROM pg_catalog.pg_inherits) \
             FROM (SELECT) AS one LEFT JOIN pg_catalog.pg_class c \
               ON c.oid IN (SELECT id FROM family) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')"
        );
        let rows = session.answer(&sql).await?.rows;
        let first = rows.first().ok_or_else(|| Error::protocol("no snapshot"))?;
        let ids = |wanted: &dyn Fn(&Row) -> bool| -> BTreeSet<u32> {
            rows.iter().filter(|row| wanted(row)).filter_map(|row| row.parse(2)).collect()
        };
        let functions = functions(session, &ids(&|row| row.text(3) == "v"), relations).await?;
        let mut snapshot = Self {
            id: first.text(0),
            server: first.text(1),
            has_foreign_tables: rows.iter().any(|row| row.text(3) == "f"),
            tables: ids(&|_| true),
            plain_tables: ids(&|row| ["r", "m"].contains(&row.text(3).as_str()) && row.text(4) == "f"),
            functions,
            definitions: String::new(),
            unlocked: unlocked.columns.clone(),
        };
        if !snapshot.functions.is_empty() {
            let digest = session.answer(&format!("SELECT {}", snapshot.digest_sql())).await?;
            snapshot.definitions = digest.first_column().concat();
        }
        Ok(snapshot)
    }

    fn digest_sql(&self) -> String {
        format!(
            "(SELECT md5(string_agg(pg_catalog.pg_get_functiondef(id), '' ORDER BY id)) FROM unnest({}::oid[]) AS id)",
            array(&self.functions)
        )
    }

    /// The relation's table, if a statement that names it with ONLY reads no other.
    pub fn plain_table(&self, relation: &Relation) -> Option<u32> {
        relation.object_id.filter(|id| self.plain_tables.contains(id) && relation.filter.is_none())
    }

    /// The fingerprint of the relation's columns, if no lock has kept them as they were.
    pub fn unlocked_columns(&self, relation: &Relation) -> Option<u64> {
        self.unlocked.get(&relation.object_id?).copied()
    }

    /// A query for [`Snapshot::check`], about the tables that the session has locked.
    pub fn inspection(&self) -> String {
        format!(
            "SELECT l.relation, o.identity, c.oid IS NULL OR ({IS_REWRITTEN}) \
               OR (o.schema, o.name) <> (quote_ident(n.nspname), quote_ident(c.relname)), {}, \
               pg_catalog.row_security_active(l.relation) \
             FROM ({LOCKED}) AS l \
             CROSS JOIN pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, l.relation, 0) AS o \
             LEFT JOIN pg_catalog.pg_class c ON c.oid = l.relation \
             LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
             WHERE o.type IN ('table', 'view', 'materialized view', 'foreign table')",
            self.digest_sql()
        )
    }

    /// The same about one table. `pg_locks` is slow when a run holds thousands.
    pub fn inspection_of(&self, table: u32) -> String {
        format!(
            "SELECT c.oid, c.oid::regclass, {IS_REWRITTEN}, {} FROM pg_catalog.pg_class c WHERE c.oid = {table}",
            self.digest_sql()
        )
    }

    /// Fails if a table is not as the snapshot has it. Returns those that were not to be read.
    pub fn check(&self, inspection: &Answer) -> Result<Vec<Unplanned>> {
        if let Some(row) = inspection.rows.iter().find(|row| row.text(2) == "t") {
            return Err(changed(&format!("{} was created, renamed or rewritten", row.text(1))));
        }
        if inspection.rows.iter().any(|row| row.text(3) != self.definitions) {
            return Err(changed("a function that it calls was replaced"));
        }
        let table =
            |row: &Row| Some(Unplanned { id: row.parse(0)?, name: row.text(1), has_row_security: row.text(4) == "t" });
        Ok(inspection.rows.iter().filter_map(table).filter(|table| !self.tables.contains(&table.id)).collect())
    }
}

/// Only a new snapshot can see the change.
pub fn changed(what: &str) -> Error {
    Error::new(format!("{what} after the run's snapshot was taken"))
        .kind(ErrorKind::SnapshotLost)
        .help("run the job again, when nobody changes the tables' definitions")
}

/// Those that are written in SQL or a procedural language.
async fn functions(session: &mut Session, views: &BTreeSet<u32>, relations: &[&Relation]) -> Result<Vec<String>> {
    let texts = relations.iter().filter_map(|relation| match &relation.origin {
        Origin::Query(text) => Some(text),
        Origin::Table { .. } => relation.filter.as_ref(),
    });
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let words = Vec::from_iter(words.map(str::to_lowercase).collect::<BTreeSet<_>>());
    if views.is_empty() && words.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT p.oid FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = p.prolang \
         WHERE p.oid >= 16384 AND l.lanname NOT IN ('internal', 'c') AND (lower(p.proname) = ANY ({}::text[]) \
           OR p.oid IN (SELECT d.refobjid FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d \
             ON d.classid = 'pg_catalog.pg_rewrite'::regclass AND d.objid = r.oid \
             WHERE r.ev_class = ANY ({}::oid[]) AND d.refclassid = 'pg_catalog.pg_proc'::regclass))",
        array(&words),
        array(&views.iter().map(u32::to_string).collect::<Vec<_>>())
    );
    Ok(session.answer(&sql).await?.first_column())
}
