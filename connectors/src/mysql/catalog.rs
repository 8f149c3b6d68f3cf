//! What MySQL knows about tables.

use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::*;
use mysql_common::packets::Column as Definition;

use super::dialect::repeats_names;
use super::types::{self, Setting};
use super::warnings::Work;
use super::wire::Session;
use super::zone::Offsets;
use super::{instants, select_lists, sources};
use crate::db::answer::Row;
use crate::db::relation::{IndexPart, name_readings, no_such_table};
use crate::db::split::Split;
use crate::db::{Endpoint, Origin, ReadOptions, Relation, Scan, Selection};
use crate::mysql::dialect::MYSQL;
use crate::{Error, ErrorKind, Result};

/// Views are listed too, as Sqoop lists them.
pub async fn tables(session: &mut Session, schema: Option<&str>) -> Result<Vec<String>> {
    let from = schema.map(|schema| format!(" FROM {}", MYSQL.quote(schema))).unwrap_or_default();
    let listed = session.answer(&format!("SHOW FULL TABLES{from}")).await?;
    Ok(listed.rows.iter().filter(|row| row.text(1) != "SEQUENCE").map(|row| row.text(0)).collect())
}

pub struct Described {
    pub relation: Relation,
    /// Its [`shape`].
    pub shape: String,
    pub work: Work,
    /// Whether its readers need [`instants::pass_on_exactly`].
    pub passes_on_exactly: bool,
}

pub async fn describe(
    session: &mut Session,
    endpoint: &Endpoint,
    selection: &Selection,
    reading: &ReadOptions,
) -> Result<Described> {
    let origin = match selection {
        Selection::Table { name, .. } => find_table(session, endpoint.schema.as_deref(), name).await?,
        Selection::Query(text) => Origin::query(text),
    };
    // First, so that a change while the rest is read shows later.
    let shape = shape(session, &origin).await?;
    let (mut select, mut declared, mut indexes) = (origin.select_all(), Vec::new(), Vec::new());
    let mut hides_columns = false;
    if let Origin::Table { sql, .. } = &origin {
        // The catalog lists only the columns on which the account has some privilege, and does not say so.
        hides_columns = !may_prepare(session, &select).await?;
        // By name: `*` leaves out invisible columns, and needs a privilege on them all.
        declared = session.answer(&format!("SHOW COLUMNS FROM {sql}")).await?.rows;
        if hides_columns {
            declared = readable(session, sql, declared).await?;
        }
        let names: Vec<_> = declared.iter().map(|column| MYSQL.quote(&column.text(0))).collect();
        if !names.is_empty() {
            select = format!("SELECT {} FROM {sql}", names.join(", "));
        }
        // An account with privileges on some columns may be shown no indexes.
        let parts = session.answer(&format!("SHOW INDEX FROM {sql}")).await.map(|answer| answer.rows);
        indexes = parts.unwrap_or_default().iter().filter_map(index_part).collect();
    }
    let statement = session.prepare(&select).await?;
    session.close(&statement).await?;
    if statement.columns.is_empty() {
        return Err(Error::new("there are no columns to import").help("give a SELECT"));
    }
    let sources = sources::of(session, &origin, &select).await?;
    let (is_utc, kind) = (session.is_utc, session.server_kind);
    // Not every query can be a subquery, so none is made one where the client can find the instants.
    let has_instants = statement.columns.iter().any(|column| column.column_type() == MYSQL_TYPE_TIMESTAMP);
    let fixed_offset = match origin {
        Origin::Query(_) if has_instants && !is_utc => {
            let offsets = Offsets::of(session).await?;
            (!offsets.ever_change()).then(|| offsets.at(0))
        }
        _ => None,
    };
    let names: Vec<_> = statement.columns.iter().map(|column| column.name_str()).collect();
    let as_text = reading.text_columns(names.iter().map(AsRef::as_ref));
    let mut numbers_only = endpoint.clone();
    numbers_only.tinyint_is_boolean = Some(false);
    let column = |(index, definition): (usize, &Definition)| {
        let is_mapped = |name: &String| crate::names::position(name, names.iter().map(AsRef::as_ref)) == Some(index);
        let endpoint = if reading.as_mapped.iter().any(is_mapped) { &numbers_only } else { endpoint };
        let setting = Setting { endpoint, is_utc, is_mariadb: kind.is_mariadb, fixed_offset };
        let source = sources.get(index).cloned().unwrap_or_default();
        types::column(definition, declared.get(index).map(|row: &Row| row.text(1)), &source, as_text[index], setting)
    };
    let columns = statement.columns.iter().enumerate().map(&column).collect();
    let mut relation = Relation::new(MYSQL, origin, selection, columns, &indexes);
    let is_query = matches!(relation.origin, Origin::Query(_));
    // In the place of $CONDITIONS, the name of a computed column means something else, of unknown type.
    let is_exact = |column: &Definition| {
        is_exactly_compared(column, is_utc) && !(is_query && column.org_name_str() != column.name_str())
    };
    relation.exactly_compared = (0..names.len()).filter(|&at| is_exact(&statement.columns[at])).collect();
    relation.hides_columns = hides_columns;
    relation.has_axis_order = kind.has_axis_order;
    let is_invisible = |&at: &usize| declared[at].text(5).to_uppercase().contains("INVISIBLE");
    relation.invisible = (0..declared.len()).filter(is_invisible).collect();
    let has_with = kind.is_mariadb || kind.is_tidb || kind.has_axis_order;
    if !has_with && repeats_names(&relation) && relation.columns.iter().any(|column| column.expression.is_some()) {
        return Err(Error::new(
            "two columns of the query have one name, and this server cannot tell them apart in a subquery",
        )
        .help("give each column of the query its own name, with AS"));
    }
    if relation.filter.is_some() {
        let check = session.prepare(&format!("SELECT 1 {}", relation.rows_where("", "1 = 1"))).await?;
        session.close(&check).await?;
    }
    let passes_on_exactly = instants::protect(session, endpoint, &mut relation, &sources).await?;
    // Such a query is always read as a subquery, whose temporary table may have wider integers.
    if is_query && relation.columns.iter().any(|column| column.expression.is_some()) {
        let is_computed_bit = |column: &&crate::db::Column| column.sql_type == "bit" && column.expression.is_some();
        if let Some(column) = relation.columns.iter().find(is_computed_bit)
            && kind.is_mariadb
            && select_lists::has_subquery_beside_total(&select)
        {
            let cause =
                format!("column `{}` is a bit that MariaDB may garble beside a subquery and an aggregate", column.name);
            return Err(Error::new(cause).help("make it a number in the query, by adding `+ 0`"));
        }
        if let Origin::Query(text) = &mut relation.origin {
            *text = select_lists::without_cache_hint(text);
        }
        let scan = Scan::new(&relation, (0..names.len()).collect(), Vec::new());
        let wrapped = session.prepare(&scan.sql(&Split::default())).await?;
        session.close(&wrapped).await?;
        for (index, (planned, sent)) in relation.columns.iter_mut().zip(&wrapped.columns).enumerate() {
            let wire_type = sent.column_type() as u8;
            if planned.expression.is_none() && planned.wire_type != wire_type && super::values::width(wire_type) > 0 {
                *planned = crate::db::Column { name: planned.name.clone(), ..column((index, sent)) };
            }
        }
    }
    let work = Work::of(session, &relation, &sources).await?;
    Ok(Described { relation, shape, work, passes_on_exactly })
}

async fn may_prepare(session: &mut Session, sql: &str) -> Result<bool> {
    match session.prepare(sql).await {
        Ok(statement) => session.close(&statement).await.map(|()| true),
        Err(error) if error.kind == ErrorKind::Other => Ok(false),
        Err(error) => Err(error),
    }
}

/// Those of a table's `columns` that the account may select.
async fn readable(session: &mut Session, table: &str, columns: Vec<Row>) -> Result<Vec<Row>> {
    let mut readable = Vec::new();
    for column in columns {
        if may_prepare(session, &format!("SELECT {} FROM {table}", MYSQL.quote(&column.text(0)))).await? {
            readable.push(column);
        }
    }
    Ok(readable)
}

/// Whether a range of the column's index holds just the rows that pass the same comparison as a filter.
fn is_exactly_compared(column: &Definition, is_utc: bool) -> bool {
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG => true,
        MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE | MYSQL_TYPE_DATETIME => true,
        MYSQL_TYPE_TIMESTAMP => is_utc,
        MYSQL_TYPE_STRING | MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_VARCHAR => {
            !column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG)
        }
        _ => false,
    }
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
        let schema = schema.map_or("DATABASE()".to_owned(), |schema| MYSQL.string(schema));
        let sql = format!(
            "SELECT table_schema, table_name, table_type LIKE '%VIEW' FROM information_schema.tables \
             WHERE table_schema = {schema} AND table_name = {}",
            MYSQL.string(table)
        );
        if let Some(row) = session.answer(&sql).await?.rows.first() {
            let (schema, name) = (row.text(0), row.text(1));
            let sql = format!("{}.{}", MYSQL.quote(&schema), MYSQL.quote(&name));
            return Ok(Origin::Table { schema, name, sql, is_view: row.text(2) == "1" });
        }
    }
    match tables(session, default_schema).await {
        Err(error) if error.kind != ErrorKind::ConnectionLost && !name.contains('.') => Err(error),
        listed => Err(no_such_table(name, &listed.unwrap_or_default())),
    }
}

/// Text that changes if the relation's columns or keys do.
pub async fn shape(session: &mut Session, origin: &Origin) -> Result<String> {
    let parts: Vec<_> = match origin {
        Origin::Table { sql, .. } => {
            let columns = session.answer(&format!("SHOW FULL COLUMNS FROM {sql}")).await?.rows;
            // The name, the type, the collation, and whether it is in the primary key.
            columns
                .iter()
                .map(|row| format!("{:?} {}", [0, 1, 2].map(|at| row.text(at)), row.text(4) == "PRI"))
                .collect()
        }
        Origin::Query(_) => {
            let statement = session.prepare(&origin.select_all()).await?;
            session.close(&statement).await?;
            let outline = |column: &Definition| {
                format!(
                    "{:?}",
                    (column.name_str(), column.column_type(), types::is_unsigned(column), column.decimals())
                )
            };
            statement.columns.iter().map(outline).collect()
        }
    };
    Ok(parts.join(", "))
}
