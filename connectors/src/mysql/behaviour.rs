//! What a table does when rows are written to it: its engine, its triggers and its foreign keys.

use super::dialect::MYSQL;
use super::touched::{Touched, is_table};
use super::wire::Session;
use crate::Result;
use crate::db::Origin;
use crate::db::answer::Row;
use crate::db::write::{Destination, ForeignKey};

pub async fn describe(session: &mut Session, origin: &Origin, table: &mut Destination) -> Result<()> {
    let Origin::Table { schema, name, is_view, .. } = origin else { return Ok(()) };
    let tables = match is_view {
        true => Touched::of(session, &[origin], &[]).await?.of_other_engines,
        false => vec![(schema.clone(), name.clone())],
    };
    for (schema, name) in tables {
        let sql = format!(
            "SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine) \
             WHERE {} AND transactions <> 'YES'",
            is_table(&schema, &name)
        );
        table.has_transactions &= session.answer(&sql).await?.rows.is_empty();
    }
    let sql = format!(
        "SELECT EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = {} AND event_object_table = {}), \
         @@local_infile, EXISTS (SELECT 1 FROM information_schema.user_privileges WHERE privilege_type = 'INSERT' \
           AND CAST(REPLACE(grantee, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY))",
        MYSQL.string(schema),
        MYSQL.string(name)
    );
    let flags = session.answer(&sql).await?.rows.pop();
    let [has_triggers, takes_bulk, sees_all] =
        std::array::from_fn(|flag| flags.as_ref().is_some_and(|row| row.text(flag) == "1"));
    table.shares_rows = *is_view;
    table.has_triggers = has_triggers;
    table.is_plain = !has_triggers && !is_view;
    table.refuses_bulk = *is_view;
    table.server_takes_bulk = takes_bulk;
    table.may_hide_foreign_keys = !sees_all;
    table.foreign_keys = foreign_keys(session, &is_table(schema, name)).await?;
    Ok(())
}

/// Adds the foreign keys of other tables. That opens every table of the server, so it is asked only where it matters.
pub async fn add_references(session: &mut Session, table: &mut Destination) -> Result<()> {
    let quoted = |column: &str| format!("'`', REPLACE(referenced_table_{column}, '`', '``'), '`'");
    let refers = format!(
        "CAST(CONCAT({}, '.', {}) AS BINARY) = CAST({} AS BINARY)",
        quoted("schema"),
        quoted("name"),
        MYSQL.string(&table.sql)
    );
    let others = foreign_keys(session, &refers).await?.into_iter().filter(|key| !key.is_recursive());
    table.foreign_keys.extend(others);
    Ok(())
}

async fn foreign_keys(session: &mut Session, condition: &str) -> Result<Vec<ForeignKey>> {
    let sql = format!(
        "SELECT CONCAT(HEX(table_schema), ' ', HEX(table_name), ' ', HEX(constraint_name)), column_name, referenced_column_name, \
           NOT EXISTS (SELECT 1 FROM information_schema.referential_constraints r WHERE r.constraint_schema = k.constraint_schema \
             AND r.constraint_name = k.constraint_name AND r.table_name = k.table_name AND delete_rule IN ('RESTRICT', 'NO ACTION')), \
           0, table_schema, table_name, referenced_table_schema, referenced_table_name \
         FROM information_schema.key_column_usage k WHERE {condition} AND referenced_table_name IS NOT NULL \
         ORDER BY 1, ordinal_position"
    );
    let name = |row: &Row, at: usize| format!("{}.{}", MYSQL.quote(&row.text(at)), MYSQL.quote(&row.text(at + 1)));
    Ok(ForeignKey::from_rows(&session.answer(&sql).await?.rows, |row| (name(row, 5), name(row, 7))))
}
