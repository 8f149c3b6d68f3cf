//! What PostgreSQL knows about tables.

use super::types::{self, TypeFacts};
use super::wire::{Described, Session};
use crate::db::answer::Row;
use crate::db::relation::{IndexPart, name_readings, no_such_table};
use crate::db::split::Extent;
use crate::db::{Column, Dialect::Postgres, Origin, Reading, Relation, Selection};
use crate::{Error, Result};

/// Partitions are left out, since their parent has their rows.
pub async fn tables(session: &mut Session, schema: Option<&str>) -> Result<Vec<String>> {
    let schema = schema.map_or("current_schema()".to_owned(), |schema| Postgres.string(schema));
    let sql = format!(
        "SELECT c.relname FROM pg_catalog.pg_namespace n LEFT JOIN pg_catalog.pg_class c \
         ON n.oid = c.relnamespace AND c.relkind IN ('r', 'p') AND NOT c.relispartition \
         WHERE n.nspname = {schema} ORDER BY 1"
    );
    let names = session.answer(&sql).await?.first_column();
    if names.is_empty() {
        return Err(Error::new(format!("the schema {schema} does not exist"))
            .help("check --schema, or currentSchema in the URL"));
    }
    Ok(names.into_iter().filter(|name| !name.is_empty()).collect())
}

pub async fn describe(
    session: &mut Session,
    schema: Option<&str>,
    selection: &Selection,
    reading: &Reading,
) -> Result<Relation> {
    let origin = match selection {
        Selection::Table { name, .. } => find_table(session, schema, name).await?,
        Selection::Query(text) => Origin::query(text),
    };
    // First, because it refuses anything but one statement.
    let described = session.describe(&origin.select_all()).await?;
    if described.is_empty() {
        return Err(Error::new("there are no columns to import").help("name a table with columns, or give a SELECT"));
    }
    let columns = columns(session, described, reading).await?;
    let indexes = match &origin {
        Origin::Table { sql, .. } => indexes(session, sql).await?,
        Origin::Query(_) => Vec::new(),
    };
    let relation = Relation::new(Postgres, origin, selection, columns, &indexes);
    // Takes ACCESS SHARE on every table involved. LOCK TABLE cannot for queries, materialised views or foreign
    // tables, and needs a privilege on the whole table.
    let no_rows = format!("SELECT {} LIMIT 0", relation.rows_where("", "true"));
    if !matches!(selection, Selection::Table { filter: None, .. }) {
        session.describe(&no_rows).await?;
    }
    session.answer(&no_rows).await?;
    Ok(relation)
}

pub async fn find_table(session: &mut Session, default_schema: Option<&str>, name: &str) -> Result<Origin> {
    for (schema, table) in name_readings(name, default_schema) {
        let in_schema = match schema {
            Some(schema) => format!("n.nspname = {}", Postgres.string(schema)),
            None => "pg_catalog.pg_table_is_visible(c.oid)".to_owned(),
        };
        let sql = format!(
            "SELECT n.nspname, c.relname, c.relkind IN ('v', 'f') \
             FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
             WHERE c.relname = {} AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {in_schema}",
            Postgres.string(table)
        );
        if let Some(row) = session.answer(&sql).await?.rows.first() {
            let (schema, name) = (row.text(0), row.text(1));
            let sql = format!("{}.{}", Postgres.quote(&schema), Postgres.quote(&name));
            return Ok(Origin::Table { schema, name, sql, is_view: row.text(2) == "t" });
        }
    }
    Err(no_such_table(name, &tables(session, default_schema).await?))
}

async fn columns(session: &mut Session, described: Vec<Described>, reading: &Reading) -> Result<Vec<Column>> {
    let types =
        described.iter().enumerate().map(|(n, column)| format!("({n}, {}::oid, {})", column.oid, column.modifier));
    let sql = format!(
        "SELECT pg_catalog.format_type(v.id, v.modifier), e.oid FROM (VALUES {}) AS v(n, id, modifier) \
         LEFT JOIN pg_catalog.pg_type e ON e.typarray = v.id ORDER BY v.n",
        types.collect::<Vec<_>>().join(", ")
    );
    let facts = session.answer(&sql).await?.rows;
    let as_text = reading.text_columns(described.iter().map(|column| column.name.as_str()));
    let column = |((described, row), as_text): ((Described, &Row), bool)| {
        let facts = TypeFacts { sql_type: row.text(0), element: row.parse(1) };
        types::column(described, facts, as_text, reading)
    };
    Ok(described.into_iter().zip(&facts).zip(as_text).map(column).collect())
}

async fn indexes(session: &mut Session, table: &str) -> Result<Vec<IndexPart>> {
    let key_columns = if session.version >= 11 { "indnkeyatts" } else { "indnatts" };
    let sql = format!(
        "SELECT a.attname, k.n = 1, i.indisprimary, i.indisunique \
         FROM pg_catalog.pg_index i CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS k(attnum, n) \
         JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum \
         JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid JOIN pg_catalog.pg_am m ON m.oid = c.relam \
         WHERE i.indrelid = {}::regclass AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree' \
         AND k.n <= i.{key_columns} AND pg_catalog.has_column_privilege(i.indrelid, a.attnum, 'SELECT') \
         ORDER BY i.indexrelid, k.n",
        Postgres.string(table)
    );
    let part = |row: &Row| {
        let is = |column| row.text(column) == "t";
        IndexPart { column: row.text(0), leads: is(1), primary: is(2), unique: is(3) }
    };
    Ok(session.answer(&sql).await?.rows.iter().map(part).collect())
}

/// `None` unless the rows are all in heap pages here, and this account may see their addresses.
pub async fn extent(session: &mut Session, relation: &Relation) -> Result<Option<Extent>> {
    let Origin::Table { sql: table, is_view: false, .. } = &relation.origin else { return Ok(None) };
    if session.version < 12 {
        return Ok(None);
    }
    let table = Postgres.string(table);
    let sql = format!(
        "WITH RECURSIVE family(id) AS (SELECT {table}::regclass::oid \
           UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id) \
         SELECT m.amname = 'heap' AND pg_catalog.has_table_privilege({table}, 'SELECT'), \
           pg_catalog.pg_relation_size(c.oid) / current_setting('block_size')::int, pg_catalog.pg_table_size(c.oid), \
           c.reltuples::bigint \
         FROM family JOIN pg_catalog.pg_class c ON c.oid = id LEFT JOIN pg_catalog.pg_am m ON m.oid = c.relam \
         WHERE c.relkind <> 'p'"
    );
    let leaves = session.answer(&sql).await?.rows;
    Ok(leaves.iter().all(|leaf| leaf.text(0) == "t").then(|| Extent {
        pages: leaves.iter().filter_map(|leaf| leaf.parse(1)).collect(),
        bytes: leaves.iter().filter_map(|leaf| leaf.parse::<u64>(2)).sum(),
        rows: leaves.iter().map(|leaf| leaf.parse::<u64>(3)).sum(),
    }))
}
