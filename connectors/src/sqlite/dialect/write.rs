//! The SQL that creates and fills SQLite's tables.

use arrow::datatypes::{DataType, Field};
use async_trait::async_trait;

use super::Sql;
use crate::Result;
use crate::db::write::{Destination, Load, LoadSql, PortableType, StateTables, TableSql, Writer};

impl LoadSql for Sql {
    fn cascades(&self, destination: &Destination) -> Option<String> {
        Some(format!(
            r#"SELECT t.name FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'
               AND k.on_delete NOT IN ('RESTRICT', 'NO ACTION') AND lower(t.name) <> lower(k."table")
               AND lower('`' || replace(k."table", '`', '``') || '`') = lower({})"#,
            destination.dialect.string(&destination.sql)
        ))
    }

    /// It cannot wait for the lock if that is asked for only at the first write.
    fn begin(&self) -> &'static str {
        "BEGIN IMMEDIATE"
    }

    /// A table may ask for rows that clash to be dropped.
    fn insert_into(&self, destination: &Destination, names: &str, _: &str) -> String {
        format!("INSERT OR ABORT INTO {} ({names})", destination.sql)
    }

    fn upserts_at_once(&self, load: &Load) -> bool {
        load.can_insert_on_conflict()
    }

    fn upsert_clause(&self, load: &Load) -> String {
        load.on_conflict()
    }

    fn update_from(&self, load: &Load, staging: &str) -> Option<String> {
        Some(load.update_from(staging))
    }
}

#[async_trait]
impl TableSql for Sql {
    fn column_type(&self, field: &Field, is_key: bool) -> Option<String> {
        let extension = field.extension_type_name().unwrap_or_default();
        let name = match field.data_type() {
            DataType::Binary if extension == "arrow.uuid" || (extension == "arrow.json" && !is_key) => "text",
            DataType::Boolean => "boolean",
            DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => "integer",
            DataType::Float32 | DataType::Float64 => "real",
            // It is stored as a float.
            DataType::Decimal128(precision @ ..=15, scale) => return Some(format!("decimal({precision},{scale})")),
            DataType::Decimal128(..) | DataType::Decimal256(..) | DataType::Utf8 => "text",
            DataType::Binary => "blob",
            DataType::Date32 => "date",
            DataType::Time64(_) | DataType::Duration(_) | DataType::Interval(_) => "text",
            DataType::Timestamp(..) => "datetime",
            nested if nested.is_nested() => "json",
            _ => return None,
        };
        Some(name.to_owned())
    }

    /// It enforces no declared type.
    fn portable_type(&self, _: &str) -> Option<PortableType> {
        None
    }

    async fn same_type(&self, _: &mut Writer, declared: &str, field: &Field) -> Result<Option<String>> {
        let is_plain = declared.chars().all(|c| c.is_ascii_alphanumeric() || " _(),".contains(c));
        let is_read_so = super::super::values::column("", declared, false).data_type() == field.data_type();
        // The numbers of a column with no type arrive as text, and only a column of text finds that equal to a number.
        let is_typed = !declared.is_empty() && !declared.eq_ignore_ascii_case("any");
        Ok((is_plain && is_read_so && is_typed).then(|| declared.to_owned()))
    }

    fn closest_type(&self, portable: PortableType, _: &Field) -> Option<String> {
        let PortableType::Varchar(length) = portable else { return None };
        Some(format!("varchar({length})"))
    }

    async fn has_geometry(&self, _: &mut Writer) -> Result<bool> {
        Ok(false)
    }

    fn state_tables(&self) -> StateTables {
        StateTables::PLAIN
    }
}
