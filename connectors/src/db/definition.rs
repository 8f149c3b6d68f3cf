//! What the catalog says of a relation beyond its columns' names and types.

use super::activity::READ;
use super::{Database, Dialect, Origin, Relation};
use crate::Result;

/// The SQL of the views that `relation` reads, as far as the server shows it. `database` must have described it.
pub async fn views(database: &mut dyn Database, relation: &Relation) -> Result<Vec<String>> {
    let has_subquery = relation.filter.as_ref().is_some_and(|sql| sql.contains('('));
    let mut views = match relation.dialect {
        _ if matches!(relation.origin, Origin::Table { is_view: false, .. }) && !has_subquery => Vec::new(),
        Dialect::Postgres => {
            let sql = format!(
                "SELECT pg_catalog.pg_get_viewdef(oid) FROM pg_catalog.pg_class \
                 WHERE oid IN ({READ}) AND relkind IN ('v', 'm')"
            );
            database.answer(&sql).await?.first_column()
        }
        _ => database.definitions(relation).await?,
    };
    views.sort();
    Ok(views)
}

/// The numbers and the labels of the values of PostgreSQL's enums, among the columns of the tables that are read.
pub async fn enum_labels(database: &mut dyn Database, relation: &Relation) -> Result<Vec<(u32, String)>> {
    if relation.dialect != Dialect::Postgres {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT DISTINCT e.oid, e.enumlabel FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid \
         JOIN pg_catalog.pg_enum e ON e.enumtypid IN (t.oid, t.typelem, t.typbasetype) WHERE a.attrelid IN ({READ})"
    );
    match database.answer(&sql).await {
        Ok(answer) => Ok(answer.rows.iter().filter_map(|row| Some((row.parse(0)?, row.text(1)))).collect()),
        Err(error) if error.kind == crate::ErrorKind::ConnectionLost => Err(error),
        // A server that only speaks the protocol may have no enums.
        Err(_) => Ok(Vec::new()),
    }
}

/// The name and the SQL of each generated column of a MySQL table. Changing one changes rows that nobody has written.
pub async fn generated_columns(database: &mut dyn Database, relation: &Relation) -> Result<Vec<(String, String)>> {
    let (Dialect::MySql, Origin::Table { schema, name, .. }) = (relation.dialect, &relation.origin) else {
        return Ok(Vec::new());
    };
    let sql = format!(
        "SELECT column_name, generation_expression FROM information_schema.columns \
         WHERE table_schema = {} AND table_name = {} AND generation_expression <> ''",
        Dialect::MySql.string(schema),
        Dialect::MySql.string(name)
    );
    Ok(database.answer(&sql).await?.rows.iter().map(|row| (row.text(0), row.text(1))).collect())
}

/// PostgreSQL's numbers for a table and for its columns. A column that is dropped and added again gets a new one.
pub async fn numbers(database: &mut dyn Database, relation: &Relation) -> Result<Option<(u32, Vec<(String, i16)>)>> {
    let Some(table) = relation.object_id else { return Ok(None) };
    let sql = format!(
        "SELECT attname, attnum FROM pg_catalog.pg_attribute WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped"
    );
    let rows = database.answer(&sql).await?.rows;
    Ok(Some((table, rows.iter().filter_map(|row| Some((row.text(0), row.parse(1)?))).collect())))
}
