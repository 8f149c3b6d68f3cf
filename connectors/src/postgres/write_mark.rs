//! Telling the rows that were written since some moment, by the transaction number that each of them carries.

use crate::db::{Database, Relation, RowSecurity, WriteMark};
use crate::{ErrorKind, Result};

/// A row's number has 32 bits, and its age is signed.
const MAX_DISTANCE: u64 = 1 << 30;

/// Only for all the rows of one plain table. Others can come into view unwritten, as when a partition is attached.
pub async fn now(database: &mut dyn Database, relation: &Relation) -> Result<Option<WriteMark>> {
    let is_all_rows = relation.filter.is_none() && matches!(relation.row_security, RowSecurity::Absent);
    let Some(table) = relation.object_id.filter(|_| is_all_rows) else { return Ok(None) };
    // After a failover or a restore, a server may give out numbers again. A cluster's nodes each have their own.
    let sql = format!(
        "SELECT pg_catalog.concat_ws(' ', oid, relfilenode, extract(epoch FROM pg_catalog.pg_postmaster_start_time())), \
           pg_catalog.txid_snapshot_xmin(s), pg_catalog.txid_snapshot_xmax(s) \
         FROM pg_catalog.pg_class, pg_catalog.txid_current_snapshot() s \
         WHERE oid = {table} AND relkind = 'r' AND NOT relhassubclass \
           AND version() ~ '^PostgreSQL [0-9]' AND version() !~ 'Greenplum|Cloudberry|-YB-' \
           AND NOT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname IN ('citus', 'citus_columnar', 'orioledb'))"
    );
    match database.answer(&sql).await {
        Ok(answer) => Ok(answer
            .rows
            .first()
            .and_then(|row| Some(WriteMark { history: row.text(0), oldest_open: row.parse(1)?, next: row.parse(2)? }))),
        Err(error) if error.kind == ErrorKind::ConnectionLost => Err(error),
        Err(_) => Ok(None),
    }
}

/// It may take in some older rows too.
pub fn written_since(then: &WriteMark, now: &WriteMark) -> Option<String> {
    let is_near = now.next.checked_sub(then.oldest_open).is_some_and(|distance| distance < MAX_DISTANCE);
    (is_near && then.history == now.history).then(|| {
        // Rows that are newer than the reading transaction have a negative age.
        let first = then.oldest_open as u32;
        format!("pg_catalog.age(xmin) BETWEEN -{MAX_DISTANCE} AND pg_catalog.age('{first}'::xid)")
    })
}
