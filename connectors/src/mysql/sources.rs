//! Where the columns of a result come from, which decides whether they can be read as they are sent.

use mysql_common::constants::ColumnFlags;
use mysql_common::packets::Column as Definition;

use super::wire::Session;
use crate::Result;
use crate::db::Origin;
use crate::mysql::dialect::MYSQL;

/// Every string in these has a form in Unicode, or else arrives as bytes that are no UTF-8.
pub const WHOLE_CHARACTER_SETS: &str =
    "'binary', 'latin1', 'ucs2', 'utf8', 'utf8mb3', 'utf8mb4', 'utf16', 'utf16le', 'utf32'";
/// MariaDB's collations for Unicode 14, which its catalog lists with no number.
const UCA_1400: std::ops::Range<u16> = 2048..4096;

#[derive(Clone, Default)]
pub struct Source {
    /// It is known to be a table's column, and not computed.
    pub is_stored: bool,
    /// Its character set has codes that the server would send as `?`.
    pub may_lose_characters: bool,
    /// Its name in the table or the view that it is from, if any.
    pub original_name: String,
}

/// For each column of `select`, which reads from `origin`.
pub async fn of(session: &mut Session, origin: &Origin, select: &str) -> Result<Vec<Source>> {
    // Only so does the server name each column's own character set.
    session.answer("SET character_set_results = NULL").await?;
    let prepared = session.prepare(select).await;
    session.answer("SET character_set_results = utf8mb4").await?;
    let statement = prepared?;
    session.close(&statement).await?;

    let whole =
        format!("SELECT id FROM information_schema.collations WHERE character_set_name IN ({WHOLE_CHARACTER_SETS})");
    if session.whole_collations.is_empty() {
        session.whole_collations = session.answer(&whole).await?.rows.iter().filter_map(|row| row.parse(0)).collect();
    }
    let mut tables: Vec<(String, bool)> = Vec::new();
    let mut sources = Vec::new();
    for column in &statement.columns {
        let is_stored = match origin {
            Origin::Table { is_view, .. } => !is_view,
            Origin::Query(_) => is_stored(session, column, &mut tables).await?,
        };
        let collation = column.character_set();
        let is_whole = session.whole_collations.contains(&collation)
            || (session.server_kind.is_mariadb && UCA_1400.contains(&collation));
        sources.push(Source {
            is_stored,
            may_lose_characters: !is_whole,
            original_name: column.org_name_str().into_owned(),
        });
    }
    Ok(sources)
}

/// `tables` remembers what the catalog has answered.
async fn is_stored(session: &mut Session, column: &Definition, tables: &mut Vec<(String, bool)>) -> Result<bool> {
    let is_computed_bit = column.column_type() == mysql_common::constants::ColumnType::MYSQL_TYPE_BIT
        && column.flags().contains(ColumnFlags::BINARY_FLAG);
    if is_computed_bit || column.schema_ref().is_empty() || column.org_table_ref().is_empty() {
        return Ok(false);
    }
    let sql = format!(
        "SELECT 1 FROM information_schema.tables WHERE table_schema = {} AND table_name = {} AND table_type NOT LIKE '%VIEW'",
        MYSQL.string(&column.schema_str()),
        MYSQL.string(&column.org_table_str())
    );
    if let Some((_, is_table)) = tables.iter().find(|(asked, _)| *asked == sql) {
        return Ok(*is_table);
    }
    let is_table = !session.answer(&sql).await?.rows.is_empty();
    tables.push((sql, is_table));
    Ok(is_table)
}
