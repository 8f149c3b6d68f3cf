//! Reading and writing through the driver manager.

mod connect;
mod failure;
mod fetch;
mod paging;
mod parameters;
mod target;
mod types;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;

use odbc_api::handles::AsStatementRef;
use odbc_api::{Connection, Cursor};

pub use writer::OdbcWriter;

use crate::Result;
use crate::db::split::Split;
use crate::db::textual::catalog::TableName;
use crate::db::textual::{Described, Rows, Session};
use crate::db::{Answer, Dialect, Endpoint, Reply, Scan};
use failure::Explain;

pub struct Odbc {
    connection: Arc<Connection<'static>>,
    dialect: Dialect,
}

impl Odbc {
    #[expect(
        clippy::arc_with_non_send_sync,
        reason = "a prepared statement can share its connection through an Arc alone"
    )]
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        let (connection, dialect) = connect::connect(endpoint)?;
        let mut session = Self { connection: Arc::new(connection), dialect };
        for setting in dialect.odbc().settings(endpoint) {
            session.answer(&setting)?;
        }
        Ok(session)
    }

    /// The result of one of the driver's catalog functions.
    fn listing(&self, cursor: Result<impl Cursor, odbc_api::Error>) -> Result<Answer> {
        let mut answer = Answer::default();
        fetch::replies(&mut cursor.explain(self.dialect)?, self.dialect, &mut |reply| {
            answer.push(reply);
            Ok(())
        })?;
        Ok(answer)
    }

    fn catalog_and_schema<'a>(&self, catalog: Option<&'a str>, schema: Option<&'a str>) -> [Option<&'a str>; 2] {
        if self.dialect.odbc().quirks().schemas_are_catalogs { [schema, None] } else { [catalog, schema] }
    }

    fn read_statement(&mut self, scan: &Scan, split: &Split, rows: &mut Rows) -> Result<()> {
        let cursor = self.connection.execute(&scan.sql(split), (), None).explain(self.dialect)?;
        fetch::all(cursor.ok_or_else(|| crate::Error::protocol("no result"))?, scan, rows)
    }
}

impl Session for Odbc {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn run(&mut self, sql: &str, on_reply: &mut dyn FnMut(Reply) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.preallocate().explain(self.dialect)?;
        if let Some(mut cursor) = statement.execute(sql, ()).explain(self.dialect)? {
            fetch::replies(&mut cursor, self.dialect, on_reply)?;
            return parameters::check_later_results(&mut cursor.into_stmt(), self.dialect);
        }
        let changed = statement.row_count().explain(self.dialect)?.unwrap_or(0);
        parameters::check_later_results(&mut statement.as_stmt_ref(), self.dialect)?;
        on_reply(Reply::Changed(changed as u64))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Described>> {
        if let Some(described) = self.dialect.odbc().describe(self, query) {
            return described;
        }
        types::describe(&mut self.connection.prepare(query).explain(self.dialect)?, self.dialect)
    }

    fn read(&mut self, scan: &Scan, split: &Split, rows: &mut Rows) -> Result<()> {
        match paging::key(&scan.relation) {
            Some(key) => paging::read(self, &key, scan, split, rows),
            None => self.read_statement(scan, split, rows),
        }
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        if let Some(sql) = self.dialect.odbc().tables_query(schema) {
            return Ok(self.answer(&sql)?.first_column());
        }
        let current = self.connection.current_catalog().unwrap_or_default();
        let has_no_schemas = self.dialect.odbc().quirks().schemas_are_catalogs;
        let current_schema = if has_no_schemas { None } else { self.current_schema() };
        let [catalog, schema] = self.catalog_and_schema(None, schema.or(current_schema.as_deref()));
        let any = if has_no_schemas { "" } else { "%" };
        let mut statement = self.connection.preallocate().explain(self.dialect)?;
        let found =
            self.listing(statement.tables_cursor(catalog.unwrap_or(&current), schema.unwrap_or(any), "%", "TABLE"))?;
        let mut names: Vec<_> = found.rows.iter().map(|row| row.text(2)).collect();
        names.sort();
        Ok(names)
    }

    fn databases(&mut self) -> Result<Vec<String>> {
        if let Some(sql) = self.dialect.odbc().databases_query() {
            return Ok(self.answer(sql)?.first_column());
        }
        let mut statement = self.connection.preallocate().explain(self.dialect)?;
        let names = self.listing(statement.tables_cursor("%", "", "", ""))?.first_column();
        Ok(BTreeSet::from_iter(names).into_iter().collect())
    }

    fn primary_key(&mut self, table: &TableName) -> Result<Vec<String>> {
        if let Some(sql) = self.dialect.odbc().primary_key_query(table) {
            return Ok(self.answer(&sql)?.first_column());
        }
        let [catalog, schema] = self.catalog_and_schema(table.part(2), table.part(1));
        let mut statement = self.connection.preallocate().explain(self.dialect)?;
        let listed = self.listing(statement.primary_keys_cursor(catalog, schema, table.name()));
        let mut parts = listed.inspect_err(|error| log::debug!("no key is known: {error}")).unwrap_or_default().rows;
        // Tables of several schemas may have the name, and another's key must not be trusted.
        if parts.iter().any(|part| (0..3).any(|column| part.get(column) != parts[0].get(column))) {
            return Ok(Vec::new());
        }
        parts.sort_by_key(|part| part.parse::<u16>(4));
        Ok(parts.iter().map(|part| part.text(3)).collect())
    }
}

impl Odbc {
    fn current_schema(&mut self) -> Option<String> {
        let ask = |sql| Some(self.answer(sql).ok()?.scalar::<String>()?.trim_end().to_owned());
        ["SELECT CURRENT_SCHEMA", "VALUES CURRENT SCHEMA", "SELECT DATABASE"].into_iter().find_map(ask)
    }
}
