//! Codes with no form in Unicode, where a result cannot be checked for them.
//!
//! Inside an expression, such as `JSON_OBJECT('a', sjis_column)`, the server puts `?` or NULL for one with no warning. So
//! the stored columns that the SQL names are searched instead.

use super::sources::WHOLE_CHARACTER_SETS;
use super::touched::{is_table, names};
use super::types::loses_characters;
use crate::db::Database;
use crate::mysql::dialect::MYSQL;
use crate::{Error, ErrorKind, Result};

/// Fails if a column that `sql` may read has such a code. Only columns in the older character sets are scanned, and
/// with `only_in_json`, only if it calls a function of JSON.
pub async fn check_stored(database: &mut dyn Database, sql: &str, only_in_json: bool) -> Result<()> {
    let tables = "SELECT table_schema, table_name, table_schema = DATABASE() FROM information_schema.tables";
    let mut candidates = database.answer(tables).await?.rows;
    let (mut text, mut stored) = (sql.to_owned(), Vec::new());
    while let Some(index) = candidates
        .iter()
        .position(|row| names(&text, &row.text(1)) && (row.text(2) == "1" || names(&text, &row.text(0))))
    {
        let row = candidates.swap_remove(index);
        let (schema, table) = (row.text(0), row.text(1));
        let view = format!("SELECT view_definition FROM information_schema.views WHERE {}", is_table(&schema, &table));
        match database.answer(&view).await?.first_column().concat() {
            definition if definition.is_empty() => stored.push((schema, table)),
            definition => text = format!("{text}\n{definition}"),
        }
    }
    let text = text.to_lowercase().replace('`', "");
    if only_in_json && !text.contains("json_") {
        return Ok(());
    }
    for (schema, table) in stored {
        // Other bytes get into `ascii` only past the server's strict mode, and it is too common to scan.
        let columns = format!(
            "SELECT column_name FROM information_schema.columns \
             WHERE {} AND character_set_name NOT IN ('ascii', {WHOLE_CHARACTER_SETS})",
            is_table(&schema, &table)
        );
        let columns = database.answer(&columns).await?.first_column();
        for name in columns.iter().filter(|name| reads_characters(&text, name)) {
            let (column, table) = (MYSQL.quote(name), format!("{}.{}", MYSQL.quote(&schema), MYSQL.quote(&table)));
            let search =
                format!("SELECT HEX(LEFT({column}, 32)) FROM {table} WHERE {} LIMIT 1", loses_characters(&column));
            let found = match database.answer(&search).await {
                // The account may not read it, or only through a view.
                Err(error) if error.kind == ErrorKind::Other => continue,
                answer => answer?.first_column(),
            };
            if let Some(digits) = found.first() {
                let cause = format!(
                    "column `{name}` of {table} holds 0x{digits}, with a character that the server cannot convert to Unicode"
                );
                let help =
                    format!("correct the value; or, in a [[query]], leave the column out or take it as HEX({column})");
                return Err(Error::new(cause).kind(ErrorKind::BadData).help(help));
            }
        }
    }
    Ok(())
}

/// Whether SQL, in lower case and without backticks, has `*` for columns, or the name other than in `HEX()` or as an alias.
fn reads_characters(sql: &str, name: &str) -> bool {
    let mut pieces = sql.split("hex(");
    let first = pieces.next();
    let outside = first.into_iter().chain(pieces.map(|piece| piece.split_once(')').map_or(piece, |(_, rest)| rest)));
    let outside = outside.collect::<Vec<_>>().join(" ").replace(&format!(" as {}", name.to_lowercase()), " as _");
    let ends_item = |rest: &str| rest.trim_start().starts_with(',') || rest.trim_start().starts_with("from");
    names(&outside, name) || outside.split('*').skip(1).any(ends_item)
}
