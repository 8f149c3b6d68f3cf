//! The SQL that creates and fills SQLite's tables.

use arrow::datatypes::{DataType, Field};
use async_trait::async_trait;

use super::Sql;
use crate::Result;
use crate::db::write::{
    Destination, Load, LoadSql, ORDER, PortableType, Stage, StageKind, StageSql, StateTables, TableSql, Writer,
};

impl LoadSql for Sql {
    fn cascades(&self, destination: &Destination) -> Option<String> {
        Some(format!("SELECT NULL WHERE {}", destination.shares_rows))
    }

    fn stages(&self) -> Option<&'static dyn StageSql> {
        Some(&Sql)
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

/// A copy of a column lacks its collation, so only the target compares keys. To look up a row there costs no round trip.
impl StageSql for Sql {
    fn holds_rows(&self) -> bool {
        false
    }

    fn create(&self, stage: &Stage, target: &Load, columns: &str) -> Vec<String> {
        let (name, table) = (stage.name(), &target.destination.sql);
        let create =
            format!("CREATE TEMP TABLE IF NOT EXISTS {name} AS SELECT {columns}, 0 AS {ORDER} FROM {table} t WHERE 0");
        let index = format!("CREATE UNIQUE INDEX IF NOT EXISTS temp.{name}_index ON {name} ({})", target.key_names(""));
        [create].into_iter().chain((stage.kind == StageKind::Keys { are_unique: true }).then_some(index)).collect()
    }

    fn temporary_name(&self, name: &str, _: &Load) -> String {
        name.to_owned()
    }

    fn is_absent(&self, stage: &str, target: &Load) -> String {
        let join = format!("{stage} s CROSS JOIN {} t ON {}", target.destination.sql, target.keys_match("t"));
        let (key, found) = (target.key_names(""), target.key_names("t."));
        format!("(NOT ({}) OR ({key}) NOT IN (SELECT {found} FROM {join}))", target.has_key())
    }

    fn temporary_index(&self, target: &Load) -> Option<[String; 2]> {
        let table = &target.destination;
        let create = format!("CREATE INDEX sqarrow_key ON {} ({})", table.sql, target.key_names(""));
        (table.is_plain || table.may_skip_rows).then(|| [create, "DROP INDEX sqarrow_key".to_owned()])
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
