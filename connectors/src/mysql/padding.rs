//! Keys in a table that sqarrow made on MySQL 5.7, where every collation takes `a ` for `a`.
//!
//! Two such keys can meet only if one ends in a space, so a load that matches rows by a key takes no such value, and no
//! table that has one. In anyone else's table the collation is its owner's choice, and decides.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::dialect::MYSQL;
use crate::db::write::{Alteration, Kind, Load, Writer};
use crate::{Error, ErrorKind, Result};

/// The table's option by which a later run knows it.
pub const MARK: &str = "COMMENT='sqarrow: trailing spaces count'";
const WAIVER: &str = "if they do not count, remove the table's comment with ALTER TABLE ... COMMENT ''";

#[derive(Debug)]
struct TrailingSpace;

impl Alteration for TrailingSpace {
    fn affects(&self, value: &[u8]) -> bool {
        value.ends_with(b" ")
    }

    fn explain(&self, _: &str) -> (String, String) {
        (
            "ends in a space, and MySQL 5.7 would take it for the key that has none".to_owned(),
            "take such spaces off in a [[transform]], with rtrim(), or load the table whole".to_owned(),
        )
    }
}

pub async fn guard_key(writer: &mut Writer, load: &mut Load) -> Result<()> {
    let is_padded = |&column: &usize| {
        let column = &load.columns[column];
        let is_string = column.sql_type.starts_with("varchar") || column.sql_type.ends_with("text");
        is_string && column.data_type == DataType::Utf8 && matches!(column.kind, Kind::Plain)
    };
    let padded: Vec<_> = load.key().iter().copied().filter(is_padded).collect();
    if padded.is_empty() || !is_marked(writer, &load.destination.sql).await? {
        return Ok(());
    }
    for position in padded {
        let (table, column) = (&load.destination, &mut load.columns[position]);
        let name = MYSQL.quote(&column.name);
        let found = writer.execute(&format!("SELECT {name} FROM {} WHERE {name} LIKE '% ' LIMIT 1", table.sql)).await?;
        if let Some(value) = found.first_column().first() {
            return Err(Error::new(format!(
                "column `{}` of {} has the key \"{}\", and MySQL 5.7 would take the key with no trailing space for it",
                column.name,
                table.label,
                crate::shorten(value)
            ))
            .help(format!("take such spaces off with RTRIM(), or load the table whole; {WAIVER}")));
        }
        column.limits.alteration = Some(Arc::new(TrailingSpace));
    }
    Ok(())
}

async fn is_marked(writer: &mut Writer, table: &str) -> Result<bool> {
    match writer.execute(&format!("SHOW CREATE TABLE {table}")).await {
        Ok(answer) => Ok(answer.rows.first().is_some_and(|row| row.text(1).contains(MARK))),
        Err(error) if error.kind == ErrorKind::ConnectionLost => Err(error),
        // An account with rights to some columns only may not see it.
        Err(_) => Ok(false),
    }
}
