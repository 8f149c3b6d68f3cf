//! The storage of a table's partitions and other children.

use crate::db::{Database, Origin, Relation, TableState};
use crate::{ErrorKind, Result};

pub async fn of(database: &mut dyn Database, relation: &Relation) -> Result<TableState> {
    let (Origin::Table { is_view: false, .. }, Some(id)) = (&relation.origin, relation.object_id) else {
        return Ok(TableState::default());
    };
    let sql = format!(
        "WITH RECURSIVE tree(id) AS (SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = {id} \
         UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = id) \
         SELECT c.oid, c.relfilenode FROM pg_catalog.pg_class c JOIN tree ON c.oid = id"
    );
    let rows = match database.answer(&sql).await {
        Ok(answer) => answer.rows,
        Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
        // A server that only speaks the protocol may have no inheritance.
        Err(_) => Vec::new(),
    };
    let partitions =
        rows.iter().map(|row| (format!("{} {}", row.text(0), row.text(1)), format!("tableoid = {}", row.text(0))));
    Ok(TableState { partitions: partitions.collect(), ..TableState::default() })
}
