//! A table that holds the columns of some files exactly.

use arrow::datatypes::{DataType, Field, Schema};

use crate::db::relation::name_readings;
use crate::db::{Dialect, Endpoint, metadata};
use crate::{Error, Result};

/// `key` becomes the primary key.
pub fn create_table(endpoint: &Endpoint, name: &str, columns: &Schema, key: &[usize]) -> Result<String> {
    let dialect = endpoint.dialect;
    let definition = |(position, field): (usize, &std::sync::Arc<Field>)| {
        let sql_type = sql_type(dialect, field, key.contains(&position)).ok_or_else(|| {
            Error::new(format!("{dialect} has no type for column `{}`, which is {}", field.name(), field.data_type()))
                .help("leave it out with --columns, or convert it in a --transform")
        })?;
        Ok(format!("{} {sql_type}", dialect.quote(field.name())))
    };
    let mut parts = columns.fields().iter().enumerate().map(definition).collect::<Result<Vec<_>>>()?;
    let key: Vec<_> = key.iter().map(|&position| dialect.quote(columns.field(position).name())).collect();
    parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", "))));
    let (schema, table) =
        name_readings(name, endpoint.schema.as_deref()).into_iter().take(2).next_back().unwrap_or((None, name));
    let name: Vec<_> = schema.into_iter().chain([table]).map(|part| dialect.quote(part)).collect();
    // A binary collation keeps keys apart that differ only in case or accents.
    let options =
        if dialect == Dialect::MySql { " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" } else { "" };
    Ok(format!("CREATE TABLE {} ({}){options}", name.join("."), parts.join(", ")))
}

fn sql_type(dialect: Dialect, field: &Field, is_key: bool) -> Option<String> {
    let (text, bytes) = if is_key { ("varchar(255)", "varbinary(255)") } else { ("longtext", "longblob") };
    let [postgres, mysql, sqlite] = match field.data_type() {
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
        DataType::Utf8 => ["text", text, "text"],
        DataType::Binary => ["bytea", bytes, "blob"],
        DataType::Date32 => ["date"; 3],
        DataType::Time64(_) => ["time", "time(6)", "text"],
        DataType::Duration(_) => ["interval", "time(6)", "text"],
        DataType::Timestamp(_, None) => ["timestamp", "datetime(6)", "datetime"],
        // MySQL's own instants end in 2038.
        DataType::Timestamp(_, Some(_)) => ["timestamptz", "datetime(6)", "datetime"],
        DataType::List(item) if dialect == Dialect::Postgres => return Some(sql_type(dialect, item, false)? + "[]"),
        DataType::List(_) => ["", text, "text"],
        _ => return None,
    };
    Some(match dialect {
        Dialect::Postgres => postgres.to_owned(),
        Dialect::MySql => mysql.to_owned(),
        Dialect::Sqlite => sqlite.to_owned(),
        _ => return None,
    })
}
