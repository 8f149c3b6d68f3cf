//! Tables of the MERGE engine, which show the rows of their members.

use crate::db::{Database, Endpoint};
use crate::mysql::dialect::MYSQL;
use crate::{ErrorKind, Result};

impl Endpoint {
    /// Those of its schema, each with its members. A member in another schema is `None`.
    pub async fn merge_tables(&self, database: &mut dyn Database) -> Result<Vec<(String, Vec<Option<String>>)>> {
        if self.dialect == MYSQL { all(database, self.schema.as_deref()).await } else { Ok(Vec::new()) }
    }
}

async fn all(session: &mut dyn Database, schema: Option<&str>) -> Result<Vec<(String, Vec<Option<String>>)>> {
    let schema = schema.map_or("DATABASE()".to_owned(), |schema| MYSQL.string(schema));
    let sql = format!(
        "SELECT table_schema, table_name FROM information_schema.tables \
         WHERE table_schema = {schema} AND UPPER(engine) = 'MRG_MYISAM' ORDER BY 2"
    );
    let mut tables = Vec::new();
    for row in session.answer(&sql).await?.rows {
        let sql = format!("SHOW CREATE TABLE {}.{}", MYSQL.quote(&row.text(0)), MYSQL.quote(&row.text(1)));
        match session.answer(&sql).await {
            // An account that may not see this cannot import the table either.
            Err(error) if error.kind == ErrorKind::Other => {}
            shown => tables.extend(shown?.rows.first().map(|shown| (row.text(1), members(&shown.text(1))))),
        }
    }
    Ok(tables)
}

/// Only a member of another schema is shown with one.
fn members(definition: &str) -> Vec<Option<String>> {
    let Some((_, list)) = definition.rsplit_once(" UNION=(") else { return Vec::new() };
    let (mut members, mut name, mut is_local, mut quote) = (Vec::new(), String::new(), true, None);
    let mut characters = list.chars().peekable();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character && characters.next_if_eq(&open).is_none() => quote = None,
            (None, '`' | '"') => quote = Some(character),
            (None, '.') => is_local = false,
            (None, ',' | ')') => {
                members.push(Some(std::mem::take(&mut name)).filter(|_| is_local));
                is_local = true;
                if character == ')' {
                    break;
                }
            }
            _ => name.push(character),
        }
    }
    members
}
