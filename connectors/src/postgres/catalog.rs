//! What PostgreSQL knows about tables.

use std::collections::{BTreeSet, HashMap};

use super::money::Money;
use super::types::{self, TypeFacts};
use super::wire::{Described, Session};
use super::{inheritance, row_security};
use crate::db::answer::Row;
use crate::db::relation::{IndexPart, name_readings, no_such_table};
use crate::db::split::Extent;
use crate::db::{Column, Origin, ReadOptions, Relation, Selection};
use crate::postgres::dialect::POSTGRES;
use crate::{Error, Result};

/// Earlier versions do not name a table's access method.
const EXTENTS_SINCE: u32 = 12;
/// Earlier versions scan the whole table for a range of addresses.
pub const PAGE_RANGES_SINCE: u32 = 14;

/// A partition is left out if its parent, which has its rows, is not.
pub async fn tables(session: &mut Session, schema: Option<&str>) -> Result<Vec<String>> {
    let schema = schema.map_or("current_schema()".to_owned(), |schema| POSTGRES.string(schema));
    let sql = format!(
        "SELECT c.relname FROM pg_catalog.pg_namespace n LEFT JOIN ({}) AS c ON true \
         WHERE n.nspname = {schema} ORDER BY 1",
        inheritance::listed(&schema, session.version)
    );
    let names = session.answer(&sql).await?.first_column();
    if names.is_empty() {
        return Err(Error::new(format!("the schema {schema} does not exist"))
            .help("check [[schema]], or currentSchema in the URL"));
    }
    Ok(names.into_iter().filter(|name| !name.is_empty()).collect())
}

pub async fn describe(
    session: &mut Session,
    schema: Option<&str>,
    selection: &Selection,
    reading: &ReadOptions,
) -> Result<Relation> {
    let origin = match selection {
        Selection::Table { name, .. } => find_table(session, schema, name).await?,
        Selection::Query(text) => Origin::query(text),
    };
    // First, because it refuses anything but one statement.
    let described = session.describe(&origin.select_all()).await?;
    if described.is_empty() {
        return Err(Error::new("there are no columns to import")
            .help("name a table with columns, or give a SELECT; import-all-tables takes [[exclude-tables]]"));
    }
    let object_id = table_id(&described).filter(|_| matches!(origin, Origin::Table { .. }));
    let (columns, money_columns) = columns(session, vec![described], reading).await?.pop().unwrap_or_default();
    let indexes = match &origin {
        Origin::Table { sql, .. } => indexes(session, &[sql]).await?.pop().unwrap_or_default(),
        Origin::Query(_) => Vec::new(),
    };
    let mut relation = Relation::new(POSTGRES, origin, selection, columns, &indexes);
    relation.object_id = object_id;
    relation.money_columns = money_columns;
    // Takes ACCESS SHARE on every table involved. LOCK TABLE cannot for queries, materialised views or foreign
    // tables, and needs a privilege on the whole table.
    let no_rows = |columns| format!("SELECT {columns} {} LIMIT 0", relation.rows_where("", "true"));
    if !matches!(selection, Selection::Table { filter: None, .. }) {
        session.describe(&no_rows("")).await?;
    }
    // The server plans only what the selected columns need, but the account may not have the right to them all.
    let no_rows = no_rows(if may_select_all(session, &relation).await? { "*" } else { "" });
    session.answer(&no_rows).await?;
    relation.row_security = row_security::of(session, &relation, &no_rows).await?;
    Ok(relation)
}

fn table_id(described: &[Described]) -> Option<u32> {
    described.first().map(|column| column.table)
}

async fn may_select_all(session: &mut Session, relation: &Relation) -> Result<bool> {
    let (Origin::Table { is_view: true, .. }, Some(view)) = (&relation.origin, relation.object_id) else {
        return Ok(matches!(relation.origin, Origin::Query(_)));
    };
    let answer = session.answer(&format!("SELECT pg_catalog.has_table_privilege({view}::oid, 'SELECT')")).await?;
    Ok(answer.first_column() == ["t"])
}

/// As [`describe`] and [`extent`] for each table, in five round trips for all. Empty unless each name is a table's own.
/// It fails if one has row security.
pub async fn describe_tables(
    session: &mut Session,
    schema: Option<&str>,
    names: &[String],
    reading: &ReadOptions,
) -> Result<Vec<(Relation, Option<Extent>)>> {
    let mut found = find_tables(session, schema, names).await?;
    let origins: Vec<_> = names.iter().filter_map(|name| found.remove(name)).collect();
    let tables: Vec<_> = origins.iter().filter_map(table_sql).collect();
    if tables.is_empty() || tables.len() < names.len() {
        return Ok(Vec::new());
    }
    let no_rows: Vec<_> = origins.iter().map(|origin| origin.select_all() + " LIMIT 0").collect();
    let sql = format!("{}; {}; SET LOCAL row_security TO DEFAULT", row_security::REFUSE, no_rows.join("; "));
    let described = session.describe_by_running(&sql).await?;
    if described.iter().any(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let ids: Vec<_> = described.iter().map(|described| table_id(described)).collect();
    let columns = columns(session, described, reading).await?;
    let indexes = indexes(session, &tables).await?;
    let extents = extents(session, &tables, PAGE_RANGES_SINCE).await?;
    let relations = names.iter().zip(origins).zip(columns).zip(indexes).map(
        |(((name, origin), (columns, money_columns)), indexes)| {
            let selection = Selection::Table { name: name.clone(), filter: None };
            Relation { money_columns, ..Relation::new(POSTGRES, origin, &selection, columns, &indexes) }
        },
    );
    let relations = relations.zip(ids).map(|(relation, object_id)| Relation { object_id, ..relation });
    Ok(relations.zip(extents).collect())
}

/// How a statement names it, unless it is a view or a query.
pub fn table_sql(origin: &Origin) -> Option<&str> {
    if let Origin::Table { sql, is_view: false, .. } = origin { Some(sql) } else { None }
}

pub async fn find_table(session: &mut Session, default_schema: Option<&str>, name: &str) -> Result<Origin> {
    for (schema, table) in name_readings(name, default_schema) {
        if let Some(origin) = find_tables(session, schema, &[table]).await?.into_values().next() {
            return Ok(origin);
        }
    }
    Err(no_such_table(name, &tables(session, default_schema).await?))
}

async fn find_tables(
    session: &mut Session,
    schema: Option<&str>,
    names: &[impl AsRef<str>],
) -> Result<HashMap<String, Origin>> {
    let in_schema = match schema {
        Some(schema) => format!("n.nspname = {}", POSTGRES.string(schema)),
        None => "pg_catalog.pg_table_is_visible(c.oid)".to_owned(),
    };
    let sql = format!(
        "SELECT n.nspname, c.relname, c.relkind IN ('v', 'f') \
         FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
         WHERE c.relname = ANY ({}::name[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' \
         AND {in_schema}",
        array(names)
    );
    let origin = |row: &Row| {
        let (schema, name) = (row.text(0), row.text(1));
        let sql = format!("{}.{}", POSTGRES.quote(&schema), POSTGRES.quote(&name));
        (name.clone(), Origin::Table { schema, name, sql, is_view: row.text(2) == "t" })
    };
    Ok(session.answer(&sql).await?.rows.iter().map(origin).collect())
}

pub fn array(texts: &[impl AsRef<str>]) -> String {
    format!("ARRAY[{}]", texts.iter().map(|text| POSTGRES.string(text.as_ref())).collect::<Vec<_>>().join(", "))
}

/// The rows of each of so many tables, whose number, from 1, is in the first column.
async fn by_table(session: &mut Session, sql: &str, tables: usize) -> Result<Vec<Vec<Row>>> {
    let mut groups: Vec<_> = (0..tables).map(|_| Vec::new()).collect();
    for row in session.answer(sql).await?.rows {
        let group = row.parse::<usize>(0).and_then(|number| groups.get_mut(number.checked_sub(1)?));
        group.ok_or_else(|| Error::protocol("a row of no table"))?.push(row);
    }
    Ok(groups)
}

/// For each relation: its columns, and the names of those that hold `money`.
async fn columns(
    session: &mut Session,
    relations: Vec<Vec<Described>>,
    reading: &ReadOptions,
) -> Result<Vec<(Vec<Column>, Vec<String>)>> {
    let types: BTreeSet<_> = relations.iter().flatten().map(|column| (column.oid, column.modifier)).collect();
    let values = types.iter().map(|(oid, modifier)| format!("({oid}::oid, {modifier})"));
    let sql = format!(
        "SELECT pg_catalog.format_type(v.id, v.modifier), e.oid, e.typdelim <> ',', \
           v.id = {} OR e.typoutput = 'pg_catalog.cash_out'::regproc FROM (VALUES {}) AS v(id, modifier) \
         LEFT JOIN pg_catalog.pg_type e ON e.typarray = v.id ORDER BY v.id, v.modifier",
        types::oid::MONEY,
        values.collect::<Vec<_>>().join(", ")
    );
    let facts: HashMap<_, _> = types.into_iter().zip(session.answer(&sql).await?.rows).collect();
    let is_money = |row: &Row| row.text(3) == "t";
    let money = if facts.values().any(is_money) { Some(Money::of(session).await?) } else { None };
    let column = |(described, as_text): (Described, bool)| {
        let row = facts.get(&(described.oid, described.modifier)).ok_or_else(|| Error::protocol("too few types"))?;
        let facts = TypeFacts {
            sql_type: row.text(0),
            element: row.parse(1),
            has_own_delimiter: row.text(2) == "t",
            money: money.filter(|_| is_money(row) && !reading.money_as_text.contains(&described.name)),
        };
        let column = types::column(described, facts, as_text, reading);
        Ok(if reading.as_bytes.contains(&column.name) { types::as_bytes(column) } else { column })
    };
    let of_relation = |described: Vec<Described>| {
        let as_text = reading.text_columns(described.iter().map(|column| column.name.as_str()));
        let of_money =
            described.iter().filter(|column| facts.get(&(column.oid, column.modifier)).is_some_and(is_money));
        let of_money = of_money.map(|column| column.name.clone()).collect();
        Ok((described.into_iter().zip(as_text).map(column).collect::<Result<_>>()?, of_money))
    };
    relations.into_iter().map(of_relation).collect()
}

/// Notes for each relation whether its `oid` columns may name large objects.
pub async fn note_large_objects(session: &mut Session, relations: &mut [Relation]) -> Result<()> {
    if relations.iter().flat_map(|relation| &relation.columns).any(Column::is_oid) {
        let has_any = !session.answer("SELECT FROM pg_catalog.pg_largeobject_metadata LIMIT 1").await?.rows.is_empty();
        relations.iter_mut().for_each(|relation| relation.has_large_objects = has_any);
    }
    Ok(())
}

async fn indexes(session: &mut Session, tables: &[&str]) -> Result<Vec<Vec<IndexPart>>> {
    let key_columns = if session.version >= 11 { "indnkeyatts" } else { "indnatts" };
    let sql = format!(
        "SELECT t.n, a.attname, k.n = 1, i.indisprimary, i.indisunique \
         FROM unnest({}::regclass[]) WITH ORDINALITY AS t(id, n) JOIN pg_catalog.pg_index i ON i.indrelid = t.id \
         CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS k(attnum, n) \
         JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum \
         JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid JOIN pg_catalog.pg_am m ON m.oid = c.relam \
         WHERE i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree' \
         AND k.n <= i.{key_columns} AND pg_catalog.has_column_privilege(i.indrelid, a.attnum, 'SELECT') \
         ORDER BY i.indexrelid, k.n",
        array(tables)
    );
    let part = |row: &Row| {
        let is = |column| row.text(column) == "t";
        IndexPart { column: row.text(1), leads: is(2), primary: is(3), unique: is(4) }
    };
    Ok(by_table(session, &sql, tables.len()).await?.iter().map(|rows| rows.iter().map(part).collect()).collect())
}

/// `None` unless the rows are all in heap pages here, and this account may see their addresses.
pub async fn extent(session: &mut Session, relation: &Relation) -> Result<Option<Extent>> {
    let Some(table) = table_sql(&relation.origin) else { return Ok(None) };
    Ok(extents(session, &[table], EXTENTS_SINCE).await?.pop().flatten())
}

/// A server older than `since` is not asked.
async fn extents(session: &mut Session, tables: &[&str], since: u32) -> Result<Vec<Option<Extent>>> {
    if session.version < since {
        return Ok(tables.iter().map(|_| None).collect());
    }
    // A chunk of TimescaleDB may be compressed, and its rows then have no addresses.
    let is_chunk = "NOT c.relispartition AND c.oid IN (SELECT inhrelid FROM pg_catalog.pg_inherits) \
        AND EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'timescaledb')";
    let sql = format!(
        "WITH RECURSIVE family(n, root, id, is_only) AS ( \
           SELECT n, id::oid, id::oid, is_only \
           FROM unnest({}::regclass[], {}::boolean[]) WITH ORDINALITY AS t(id, is_only, n) \
           UNION SELECT n, root, inhrelid, false FROM pg_catalog.pg_inherits \
           JOIN family ON inhparent = id AND NOT is_only) \
         SELECT n, m.amname = 'heap' AND pg_catalog.has_table_privilege(root, 'SELECT') AND NOT ({is_chunk}), \
           pg_catalog.pg_relation_size(c.oid) / current_setting('block_size')::int, pg_catalog.pg_table_size(c.oid), \
           c.reltuples::bigint \
         FROM family JOIN pg_catalog.pg_class c ON c.oid = id LEFT JOIN pg_catalog.pg_am m ON m.oid = c.relam \
         WHERE c.relkind <> 'p'",
        array(&tables.iter().map(|sql| inheritance::bare_name(sql)).collect::<Vec<_>>()),
        array(&tables.iter().map(|sql| inheritance::is_only(sql).to_string()).collect::<Vec<_>>())
    );
    let extent = |leaves: &Vec<Row>| {
        leaves.iter().all(|leaf| leaf.text(1) == "t").then(|| Extent {
            pages: leaves.iter().filter_map(|leaf| leaf.parse(2)).collect(),
            bytes: leaves.iter().filter_map(|leaf| leaf.parse::<u64>(3)).sum(),
            rows: leaves.iter().map(|leaf| leaf.parse::<u64>(4)).sum(),
        })
    };
    Ok(by_table(session, &sql, tables.len()).await?.iter().map(extent).collect())
}
