//! A table that holds the columns of some files exactly.

use arrow::datatypes::{Field, Schema};

use super::Writer;
use crate::db::relation::name_readings;
use crate::db::{Dialect, Endpoint};
use crate::{Error, Result};

/// `key` becomes the primary key.
pub fn create_table(endpoint: &Endpoint, name: &str, columns: &Schema, key: &[usize]) -> Result<String> {
    let dialect = endpoint.dialect;
    let tables = dialect.parts().tables;
    let definition = |(position, field): (usize, &std::sync::Arc<Field>)| {
        let sql_type =
            tables.and_then(|tables| tables.column_type(field, key.contains(&position))).ok_or_else(|| {
                Error::new(format!(
                    "{dialect} has no type for column `{}`, which is {}",
                    field.name(),
                    field.data_type()
                ))
                .help("leave it out with [[columns]], or convert it in a [[transform]]")
            })?;
        Ok(format!("{} {sql_type}", dialect.quote(field.name())))
    };
    let mut parts = columns.fields().iter().enumerate().map(definition).collect::<Result<Vec<_>>>()?;
    let key: Vec<_> = key.iter().map(|&position| dialect.quote(columns.field(position).name())).collect();
    parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", "))));
    let options = tables.map_or("", |tables| tables.table_options());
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
    match dialect.parts().tables {
        Some(tables) => tables.has_geometry(writer).await,
        None => Ok(false),
    }
}
