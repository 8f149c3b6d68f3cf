//! Sharing out a schema's rows among its tables, so that an import of them all has each row once.
//!
//! A parent shows its children's rows as its own. A partition's rows go with its parent. A table that merely inherits
//! may have more columns, so it keeps its rows, unless it is foreign or in another schema, and so is not imported.

use std::collections::HashMap;

use super::wire::Session;
use crate::Result;
use crate::db::{Answer, Origin, Relation};
use crate::postgres::dialect::POSTGRES;

const ONLY: &str = "ONLY ";

/// A query for the tables of a schema, `id` and `relname`, less the partitions whose rows one of the others has.
/// `schema` is SQL.
pub fn listed(schema: &str, version: u32) -> String {
    // A parent no longer shows a partition that is being detached.
    let is_attached = if version >= 14 { "NOT inhdetachpending" } else { "true" };
    format!(
        "WITH RECURSIVE here AS ( \
           SELECT c.oid AS id, c.relname, c.relkind FROM pg_catalog.pg_class c \
           JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
           WHERE n.nspname = {schema} AND c.relkind IN ('r', 'p')), \
         below(id, is_top) AS (SELECT id, true FROM here WHERE relkind = 'p' \
           UNION SELECT inhrelid, false FROM pg_catalog.pg_inherits JOIN below ON inhparent = id WHERE {is_attached}) \
         SELECT id, relname, relkind FROM here WHERE id NOT IN (SELECT id FROM below WHERE NOT is_top)"
    )
}

/// For each parent that must leave rows to another table of its schema, the tables whose rows it takes.
pub struct Shares(HashMap<u32, Vec<String>>);

impl Shares {
    /// Its answer gives the shares.
    pub fn query(schema: &str, version: u32) -> String {
        // A table with several parents goes with the first.
        format!(
            "WITH RECURSIVE listed AS ({}), \
             family(root, id, is_taken) AS (SELECT id, id, false FROM listed WHERE relkind = 'r' \
               UNION SELECT root, inhrelid, is_taken OR inhrelid IN (SELECT id FROM listed) \
               FROM pg_catalog.pg_inherits JOIN family ON inhparent = id), \
             home AS (SELECT id, min(root::bigint)::oid AS root FROM family WHERE NOT is_taken GROUP BY id) \
             SELECT root::text, id::text FROM home WHERE root IN \
               (SELECT f.root FROM family f JOIN home h ON h.id = f.id WHERE h.root <> f.root)",
            listed(&POSTGRES.string(schema), version)
        )
    }

    /// Limits a whole table to its share.
    pub fn apply(&self, relation: &mut Relation) {
        match relation.object_id.and_then(|table| self.0.get(&table)).map(Vec::as_slice) {
            None => return,
            Some([_itself]) => leave_out_children(relation),
            Some(tables) => {
                let own = relation.filter.take().map(|filter| format!(" AND ({filter}\n)")).unwrap_or_default();
                relation.filter = Some(format!("tableoid IN ({}){own}", tables.join(", ")));
            }
        }
        relation.leaves_out_children = true;
    }
}

impl From<Answer> for Shares {
    fn from(answer: Answer) -> Self {
        let mut shares: HashMap<_, Vec<_>> = HashMap::new();
        for row in answer.rows {
            shares.entry(row.parse(0).unwrap_or(0)).or_default().push(row.text(1));
        }
        Self(shares)
    }
}

/// Takes the primary key from each relation that shows the rows of tables that inherit from it, which may repeat the key.
/// Partitions do not, and nor do TimescaleDB's chunks.
pub async fn drop_partial_keys(session: &mut Session, relations: &mut [Relation]) -> Result<()> {
    let is_keyed = |relation: &&Relation| {
        !relation.primary_key.is_empty() && matches!(&relation.origin, Origin::Table { sql, .. } if !is_only(sql))
    };
    let tables: Vec<_> =
        relations.iter().filter(is_keyed).filter_map(|table| Some(table.object_id?.to_string())).collect();
    if tables.is_empty() {
        return Ok(());
    }
    let sql = format!(
        "SELECT DISTINCT inhparent FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class p ON p.oid = inhparent \
         JOIN pg_catalog.pg_class c ON c.oid = inhrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
         WHERE inhparent IN ({}) AND p.relkind = 'r' AND n.nspname <> '_timescaledb_internal'",
        tables.join(", ")
    );
    for parent in session.answer(&sql).await?.rows {
        let own = relations.iter_mut().filter(|relation| relation.object_id == parent.parse(0));
        own.for_each(|relation| relation.primary_key.clear());
    }
    Ok(())
}

pub fn leave_out_children(relation: &mut Relation) {
    if let Origin::Table { sql, .. } = &mut relation.origin {
        *sql = format!("{ONLY}{}", bare_name(sql));
    }
}

pub fn is_only(sql: &str) -> bool {
    sql.starts_with(ONLY)
}

/// A table's quoted name, from the way that a statement names it.
pub fn bare_name(sql: &str) -> &str {
    sql.strip_prefix(ONLY).unwrap_or(sql)
}
