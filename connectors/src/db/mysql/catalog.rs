//! What MySQL knows about tables.

use super::types;
use super::wire::Session;
use crate::db::answer::Row;
use crate::db::relation::{IndexPart, has_word, name_readings, no_such_table};
use crate::db::{Dialect::MySql, Endpoint, Origin, Reading, Relation, Selection};
use crate::{Error, ErrorKind, Result};

/// Views are listed too, as Sqoop lists them.
pub async fn tables(session: &mut Session, schema: Option<&str>) -> Result<Vec<String>> {
    let from = schema.map(|schema| format!(" FROM {}", MySql.quote(schema))).unwrap_or_default();
    let listed = session.answer(&format!("SHOW FULL TABLES{from}")).await?;
    Ok(listed.rows.iter().filter(|row| row.text(1) != "SEQUENCE").map(|row| row.text(0)).collect())
}

pub async fn describe(
    session: &mut Session,
    endpoint: &Endpoint,
    selection: &Selection,
    reading: &Reading,
) -> Result<Relation> {
    let origin = match selection {
        Selection::Table { name, .. } => find_table(session, endpoint.schema.as_deref(), name).await?,
        Selection::Query(text) => Origin::query(text),
    };
    let (mut select, mut declared, mut indexes) = (origin.select_all(), Vec::new(), Vec::new());
    if let Origin::Table { sql, .. } = &origin {
        // By name: `*` leaves out invisible columns, and needs a privilege on them all.
        declared = session.answer(&format!("SHOW COLUMNS FROM {sql}")).await?.rows;
        let names: Vec<_> = declared.iter().map(|column| MySql.quote(&column.text(0))).collect();
        select = format!("SELECT {} FROM {sql}", names.join(", "));
        // An account with privileges on some columns may be shown no indexes.
        let parts = session.answer(&format!("SHOW INDEX FROM {sql}")).await.map(|answer| answer.rows);
        indexes = parts.unwrap_or_default().iter().filter_map(index_part).collect();
    }
    let statement = session.prepare(&select).await?;
    session.close(&statement).await?;
    if statement.columns.is_empty() {
        return Err(Error::new("there are no columns to import").help("give a SELECT"));
    }
    let names: Vec<_> = statement.columns.iter().map(|column| column.name_str()).collect();
    let as_text = reading.text_columns(names.iter().map(AsRef::as_ref));
    let mut numbers_only = endpoint.clone();
    numbers_only.tinyint_is_boolean = Some(false);
    let column = |(index, definition)| {
        let is_mapped = |name: &String| crate::names::position(name, names.iter().map(AsRef::as_ref)) == Some(index);
        let endpoint = if reading.as_mapped.iter().any(is_mapped) { &numbers_only } else { endpoint };
        types::column(definition, declared.get(index).map(|row: &Row| row.text(1)), as_text[index], endpoint)
    };
    let columns = statement.columns.iter().enumerate().map(column).collect();
    let relation = Relation::new(MySql, origin, selection, columns, &indexes);
    if relation.filter.is_some() {
        let check = session.prepare(&format!("SELECT 1 {}", relation.rows_where("", "1 = 1"))).await?;
        session.close(&check).await?;
    }
    Ok(relation)
}

fn index_part(row: &Row) -> Option<IndexPart> {
    let (unique, primary) = (row.text(1) == "0", row.text(2) == "PRIMARY");
    (primary || row.text(10) == "BTREE").then(|| IndexPart {
        column: row.text(4),
        leads: row.text(3) == "1",
        primary,
        unique,
    })
}

pub async fn find_table(session: &mut Session, default_schema: Option<&str>, name: &str) -> Result<Origin> {
    for (schema, table) in name_readings(name, default_schema) {
        let schema = schema.map_or("DATABASE()".to_owned(), |schema| MySql.string(schema));
        let sql = format!(
            "SELECT table_schema, table_name, table_type LIKE '%VIEW' FROM information_schema.tables \
             WHERE table_schema = {schema} AND table_name = {}",
            MySql.string(table)
        );
        if let Some(row) = session.answer(&sql).await?.rows.first() {
            let (schema, name) = (row.text(0), row.text(1));
            let sql = format!("{}.{}", MySql.quote(&schema), MySql.quote(&name));
            return Ok(Origin::Table { schema, name, sql, is_view: row.text(2) == "1" });
        }
    }
    match tables(session, default_schema).await {
        Err(error) if error.kind != ErrorKind::ConnectionLost && !name.contains('.') => Err(error),
        listed => Err(no_such_table(name, &listed.unwrap_or_default())),
    }
}

/// A table or view that a read may touch.
pub struct Touched {
    pub sql: String,
    /// Its storage engine, if that has no transactions.
    pub lacks_transactions: Option<String>,
}

/// The relations' tables. The server does not say which ones a query or a view reads, so there every table whose
/// name occurs in the text is taken, which is never too few.
pub async fn touched(session: &mut Session, relations: &[&Relation]) -> Result<Vec<Touched>> {
    let mut texts = Vec::new();
    let mut wanted = Vec::new();
    for relation in relations {
        match &relation.origin {
            Origin::Table { schema, name, .. } => wanted.push((schema.clone(), name.clone())),
            Origin::Query(text) => texts.push(text.to_lowercase()),
        }
    }
    let is_plain = |relation: &&Relation| matches!(relation.origin, Origin::Table { is_view: false, .. });
    let scope = match &wanted[..] {
        [(schema, name)] if relations.iter().all(is_plain) => {
            format!("t.table_schema = {} AND t.table_name = {}", MySql.string(schema), MySql.string(name))
        }
        _ => "t.table_schema NOT IN ('information_schema', 'performance_schema', 'sys')".to_owned(),
    };
    let sql = format!(
        "SELECT t.table_schema, t.table_name, t.table_schema = DATABASE(), t.table_type = 'VIEW', \
         IF(e.transactions = 'YES', NULL, t.engine) FROM information_schema.tables t \
         LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE {scope}"
    );
    let mut candidates = session.answer(&sql).await?.rows;
    let mut touched = Vec::new();
    while let Some(index) = candidates.iter().position(|row| {
        let (schema, name) = (row.text(0), row.text(1));
        let names_it =
            |text: &String| has_word(text, &name.replace('`', "``")) && (row.text(2) == "1" || has_word(text, &schema));
        texts.iter().any(names_it) || wanted.contains(&(schema, name))
    }) {
        let row = candidates.swap_remove(index);
        let (schema, name) = (row.text(0), row.text(1));
        if row.text(3) == "1" {
            let sql = format!(
                "SELECT view_definition FROM information_schema.views WHERE table_schema = {} AND table_name = {}",
                MySql.string(&schema),
                MySql.string(&name)
            );
            texts.extend(session.answer(&sql).await?.first_column().iter().map(|text| text.to_lowercase()));
        }
        let sql = format!("{}.{}", MySql.quote(&schema), MySql.quote(&name));
        touched.push(Touched { sql, lacks_transactions: row.get(4).map(|engine| engine.text().into_owned()) });
    }
    Ok(touched)
}
