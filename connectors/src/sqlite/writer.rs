//! Writing to SQLite. A statement runs when it is sent, and its answer waits in a queue.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::datatypes::DataType;
use async_trait::async_trait;
use tokio::task::block_in_place;

use super::{Sqlite, affinity, failure, keys, values};
use crate::db::answer::{Answer, Row};
use crate::db::write::{self, Cell, Cells, Destination, ForeignKey, Kind, TargetColumn};
use crate::db::{Endpoint, Origin, jdbc};
use crate::sqlite::dialect::SQLITE;
use crate::{Error, Result};

pub struct SqliteWriter {
    file: Sqlite,
    /// Each with, for each of its parameters, whether that column stores text as a number.
    statements: Vec<(String, Vec<bool>)>,
    answers: VecDeque<Result<u64>>,
}

impl SqliteWriter {
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        let file = Sqlite::open(endpoint)?;
        file.connection.set_prepared_statement_cache_capacity(64);
        Ok(Self { file, statements: Vec::new(), answers: VecDeque::new() })
    }

    fn run(&self, statement: u32, cells: &[Cells<'_>], rows: Range<usize>) -> rusqlite::Result<u64> {
        let (sql, take_numbers) = &self.statements[statement as usize];
        let mut statement = self.file.connection.prepare_cached(sql)?;
        let cells = rows.flat_map(|row| cells.iter().map(move |cells| cells.get(row)));
        for (index, (cell, &takes_numbers)) in (1..).zip(cells.zip(take_numbers.iter().cycle())) {
            match cell {
                Cell::Text(text) if takes_numbers && let Some(number) = affinity::exact_number(text) => {
                    statement.raw_bind_parameter(index, number)
                }
                Cell::Int64(value) => statement.raw_bind_parameter(index, value),
                Cell::Float64(value) => statement.raw_bind_parameter(index, value),
                Cell::Text(text) => statement.raw_bind_parameter(index, String::from_utf8_lossy(text).as_ref()),
                Cell::Binary(bytes) => statement.raw_bind_parameter(index, bytes),
                _ => statement.raw_bind_parameter(index, rusqlite::types::Null),
            }?;
        }
        if statement.column_count() > 0 {
            return statement.raw_query().next().map(|row| row.is_some().into());
        }
        statement.raw_execute().map(|changed| changed as u64)
    }
}

/// `row` has a name, a declared type, and whether the column is generated and required. `definition` is its table's, in
/// lower case and without spaces or quotes.
fn column(row: &Row, definition: &str) -> TargetColumn {
    let read = values::column(&row.text(0), &row.text(1), false);
    let sent_as = match read.data_type() {
        DataType::Boolean | DataType::Int64 => DataType::Int64,
        same @ (DataType::Float64 | DataType::Binary) => same.clone(),
        _ => DataType::Utf8,
    };
    let mut column = TargetColumn::new(row.text(0), row.text(1), read.data_type().clone(), sent_as);
    (column.is_generated, column.is_required) = (row.text(2) == "1", row.text(3) == "1");
    column.is_not_null = row.text(5) == "1";
    let declared = column.sql_type.to_lowercase();
    let is_checked = |end| definition.contains(&format!("json_valid({}{end}", bare(&column.name)));
    column.kind = match declared.as_str() {
        _ if column.data_type != DataType::Utf8 => Kind::Plain,
        _ if affinity::is_number_type(&declared) => Kind::Number,
        "uuid" | "guid" => Kind::Uuid,
        _ if declared.contains("json") || is_checked(')') || is_checked(',') => Kind::Json,
        _ => Kind::Plain,
    };
    // It would become NULL.
    column.limits.no_nan = true;
    // `json` has the affinity of a number, which matters where the JSON is one.
    column.limits.stores_floats = read.jdbc_type == jdbc::DECIMAL || matches!(declared.as_str(), "json" | "jsonb");
    if !column.limits.stores_floats {
        let is_strict = definition.rsplit(')').next().is_some_and(|options| options.contains("strict"));
        column.limits.alters_text = affinity::alters_text(&declared, is_strict);
    }
    column.limits.takes_any_type = matches!((declared.as_str(), &column.kind), ("" | "any", Kind::Plain));
    column
}

fn bare(sql: &str) -> String {
    sql.to_lowercase().replace(|c: char| c.is_whitespace() || "\"`[]".contains(c), "")
}

#[async_trait]
impl write::WriteConnection for SqliteWriter {
    async fn execute(&mut self, sql: &str) -> Result<Answer> {
        block_in_place(|| self.file.query(sql))
    }

    async fn table(&mut self, _: Option<&str>, name: &str) -> Result<Destination> {
        let Origin::Table { name, sql, .. } = self.file.find_table(name)? else {
            return Err(Error::new(format!("`{name}` is no table")));
        };
        let table = SQLITE.string(&name);
        let facts = format!(
            "SELECT name, type, hidden > 1, `notnull` AND dflt_value IS NULL, pk, `notnull` OR pk > 0 \
             FROM pragma_table_xinfo({table}) WHERE hidden <> 1"
        );
        let facts = self.file.query(&facts)?.rows;
        let definition = self.file.query(&format!("SELECT sql FROM sqlite_master WHERE name = {table}"))?;
        let definition = bare(&definition.first_column().concat());
        let parts = format!(
            "SELECT i.name, c.name FROM pragma_index_list({table}) i, pragma_index_info(i.name) c WHERE i.`unique` AND NOT i.partial"
        );
        let parts = self.file.query(&parts)?.rows;
        let indexes =
            parts.chunk_by(|a, b| a.get(0) == b.get(0)).map(|index| index.iter().map(|part| part.text(1)).collect());
        // An integer primary key has no index, being the table's own order.
        let primary_key = facts.iter().filter(|row| row.text(4) != "0").map(|row| row.text(0)).collect();
        let unique_keys = indexes.chain([primary_key]).collect();
        let triggers =
            format!("SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = {table} COLLATE NOCASE");
        let has_triggers = !self.file.query(&triggers)?.rows.is_empty();
        let is_stored = definition.starts_with("createtable");
        let references = format!(
            "SELECT t.name || ' ' || k.id, k.`from`, \
               coalesce(k.`to`, (SELECT name FROM pragma_table_info({table}) WHERE pk = k.seq + 1)), \
               k.on_delete NOT IN ('RESTRICT', 'NO ACTION'), 0, t.name \
             FROM sqlite_master t, pragma_foreign_key_list(t.name) k \
             WHERE t.type = 'table' AND k.`table` = {table} COLLATE NOCASE ORDER BY t.name, k.id, k.seq"
        );
        let tables = |row: &Row| (SQLITE.quote(&row.text(5)), sql.clone());
        Ok(Destination {
            unique_keys,
            foreign_keys: ForeignKey::from_rows(&self.file.query(&references)?.rows, tables),
            shares_rows: definition.starts_with("createview"),
            is_plain: is_stored && !has_triggers,
            has_triggers,
            // What a view's triggers do is never counted.
            may_skip_rows: is_stored && has_triggers,
            ..Destination::table(SQLITE, &name, sql, facts.iter().map(|row| column(row, &definition)).collect())
        })
    }

    async fn procedure(&mut self, _: Option<&str>, _: &str) -> Result<Destination> {
        Err(Error::new("SQLite has no procedures to [[call]]")
            .help("use [[table]], perhaps on a view with an INSTEAD OF trigger"))
    }

    async fn key_notations(&mut self, table: &str, column: &TargetColumn) -> Result<Vec<String>> {
        block_in_place(|| keys::notations(&self.file.connection, table, column))
    }

    fn limits(&self) -> (usize, usize) {
        (32_766, 1_000_000_000)
    }

    async fn prepare(&mut self, _: &Destination, sql: &str, columns: &[&TargetColumn], _: usize) -> Result<u32> {
        self.file.connection.prepare_cached(sql).map_err(failure)?;
        let free = self.statements.iter().position(|(sql, _)| sql.is_empty()).unwrap_or(self.statements.len());
        self.statements.resize(self.statements.len().max(free + 1), Default::default());
        let takes_numbers = |column: &&TargetColumn| {
            (column.limits.stores_floats || matches!(column.kind, Kind::Number))
                && affinity::alters_text(&column.sql_type.to_lowercase(), false).is_some()
        };
        self.statements[free] = (sql.to_owned(), columns.iter().map(takes_numbers).collect());
        Ok(free as u32)
    }

    async fn release(&mut self, statement: u32) -> Result<()> {
        self.statements[statement as usize].0.clear();
        Ok(())
    }

    async fn send(&mut self, statement: u32, cells: &[Cells<'_>], rows: Range<usize>) -> Result<()> {
        // A trigger may have rolled the transaction back, and what follows must not be committed on its own.
        let answer = match self.file.connection.is_autocommit() {
            true => Err(Error::new("a trigger or a constraint rolled the transaction back")),
            false => self.run(statement, cells, rows).map_err(failure),
        };
        self.answers.push_back(answer);
        Ok(())
    }

    /// The column's affinity applies to the value, as it does when that is stored.
    fn holds_value(&self, _: &TargetColumn, name: &str) -> Option<Vec<String>> {
        Some(vec![format!("{name} COLLATE BINARY IS "), String::new()])
    }

    async fn receive(&mut self, _is_last: bool) -> Result<u64> {
        self.answers.pop_front().unwrap_or(Ok(0))
    }
}
