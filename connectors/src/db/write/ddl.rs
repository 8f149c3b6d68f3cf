//! A table that holds the columns of some files exactly.

use arrow::datatypes::{DataType, Field, Schema};

use super::Writer;
use crate::db::relation::name_readings;
use crate::db::{Dialect, Endpoint, metadata};
use crate::{Error, Result};

/// `key` becomes the primary key.
pub fn create_table(endpoint: &Endpoint, name: &str, columns: &Schema, key: &[usize]) -> Result<String> {
    let dialect = endpoint.dialect;
    let definition = |(position, field): (usize, &std::sync::Arc<Field>)| {
        let sql_type = sql_type(dialect, field, key.contains(&position)).ok_or_else(|| {
            Error::new(format!("{dialect} has no type for column `{}`, which is {}", field.name(), field.data_type()))
                .help("leave it out with [[columns]], or convert it in a [[transform]]")
        })?;
        Ok(format!("{} {sql_type}", dialect.quote(field.name())))
    };
    let mut parts = columns.fields().iter().enumerate().map(definition).collect::<Result<Vec<_>>>()?;
    let key: Vec<_> = key.iter().map(|&position| dialect.quote(columns.field(position).name())).collect();
    parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", "))));
    // A binary collation keeps keys apart that differ only in case or accents.
    let options =
        if dialect == Dialect::MySql { " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" } else { "" };
    Ok(format!("CREATE TABLE {} ({}){options}", new_name(endpoint, name), parts.join(", ")))
}

/// Undoes [`create_table`].
pub fn drop_table(endpoint: &Endpoint, name: &str) -> String {
    format!("DROP TABLE {}", new_name(endpoint, name))
}

fn new_name(endpoint: &Endpoint, name: &str) -> String {
    let (schema, table) =
        name_readings(name, endpoint.schema.as_deref()).into_iter().take(2).next_back().unwrap_or((None, name));
    let name: Vec<_> = schema.into_iter().chain([table]).map(|part| endpoint.dialect.quote(part)).collect();
    name.join(".")
}

/// Whether the database has a type for geometry, which PostgreSQL has only with PostGIS.
pub async fn has_geometry(writer: &mut Writer, dialect: Dialect) -> Result<bool> {
    match dialect {
        Dialect::Postgres => {
            let found = writer.execute("SELECT 1 WHERE pg_catalog.to_regtype('geometry') IS NOT NULL").await?;
            Ok(!found.rows.is_empty())
        }
        other => Ok(other == Dialect::MySql),
    }
}

/// Whether it holds a decimal that MySQL's `json`, which has only doubles and 64-bit integers, could round.
fn has_long_decimal(data_type: &DataType) -> bool {
    match data_type {
        DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _) => *precision > 15,
        DataType::List(item) | DataType::Map(item, _) => has_long_decimal(item.data_type()),
        DataType::Struct(members) => members.iter().any(|member| has_long_decimal(member.data_type())),
        _ => false,
    }
}

fn sql_type(dialect: Dialect, field: &Field, is_key: bool) -> Option<String> {
    let (text, bytes) = if is_key { ("varchar(255)", "varbinary(255)") } else { ("longtext", "longblob") };
    let extension = field.extension_type_name().unwrap_or_default();
    let [postgres, mysql, sqlite] = match field.data_type() {
        DataType::Utf8 | DataType::Binary if extension == "arrow.uuid" => ["uuid", "char(36)", "text"],
        // Unlike `jsonb` and MySQL's `json`, these keep any JSON text as it is.
        DataType::Utf8 | DataType::Binary if extension == "arrow.json" && !is_key => ["json", text, "text"],
        DataType::Binary if extension.ends_with(".wkb") => ["geometry", "geometry", "blob"],
        DataType::Boolean => ["boolean", "tinyint(1)", "boolean"],
        DataType::Int8 => ["smallint", "tinyint", "integer"],
        DataType::Int16 => ["smallint", "smallint", "integer"],
        DataType::Int32 => ["integer", "int", "integer"],
        DataType::Int64 => ["bigint", "bigint", "integer"],
        DataType::Float32 => ["real", "float", "real"],
        DataType::Float64 => ["double precision", "double", "real"],
        DataType::Decimal128(precision, scale) => match dialect {
            // SQLite would store it as a float, and MySQL has at most 30 places.
            Dialect::Sqlite if *precision > 15 => ["text"; 3],
            Dialect::MySql if *scale > 30 => [text; 3],
            _ => return Some(format!("decimal({precision},{scale})")),
        },
        DataType::Utf8 if field.metadata().contains_key(metadata::NUMBER_AS_TEXT) => ["numeric", text, "text"],
        DataType::Decimal256(..) => ["numeric", text, "text"],
        DataType::Utf8 => ["text", text, "text"],
        DataType::Binary => ["bytea", bytes, "blob"],
        DataType::Date32 => ["date"; 3],
        DataType::Time64(_) => ["time", "time(6)", "text"],
        DataType::Duration(_) => ["interval", "time(6)", "text"],
        DataType::Interval(_) => ["interval", text, "text"],
        DataType::Timestamp(_, None) => ["timestamp", "datetime(6)", "datetime"],
        // MySQL's own instants end in 2038.
        DataType::Timestamp(_, Some(_)) => ["timestamptz", "datetime(6)", "datetime"],
        // Lists within a list may differ in length, as an array's may not.
        DataType::List(item) if dialect == Dialect::Postgres && !item.data_type().is_nested() => {
            return Some(sql_type(dialect, item, false)? + "[]");
        }
        nested if dialect == Dialect::MySql && nested.is_nested() && has_long_decimal(nested) => {
            return Some(format!("longtext CHECK (json_valid({}))", dialect.quote(field.name())));
        }
        nested if nested.is_nested() => ["jsonb", "json", "json"],
        _ => return None,
    };
    Some(match dialect {
        Dialect::Postgres => postgres.to_owned(),
        Dialect::MySql => mysql.to_owned(),
        Dialect::Sqlite => sqlite.to_owned(),
        _ => return None,
    })
}
