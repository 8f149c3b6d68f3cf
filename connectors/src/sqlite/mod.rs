//! SQLite files.

mod affinity;
pub(super) mod dialect;
mod keys;
mod readers;
mod times;
mod values;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode, OpenFlags, Statement, ffi};

use crate::db::answer::{Answer, Row};
use crate::db::relation::{IndexPart, has_word, name_readings, no_such_table};
use crate::db::split::{Key, Survey};
use crate::db::{
    Class, Column, Database, Endpoint, Heading, Origin, ReadOptions, Readers, Relation, Reply, Selection, Value,
};
use crate::sqlite::dialect::SQLITE;
use crate::{Error, ErrorKind, Result, Violation, names};

pub struct Sqlite {
    path: String,
    connection: Connection,
}

impl Sqlite {
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        let sqlite = Self { path: endpoint.database.clone(), connection: open_file(&endpoint.database)? };
        let check = sqlite.query("SELECT count(*) FROM sqlite_master");
        check.map_err(|error| error.during(format_args!("cannot read {}", endpoint.database)))?;
        Ok(sqlite)
    }

    fn run_now(&self, sql: &str, on_reply: &mut dyn FnMut(Reply)) -> rusqlite::Result<()> {
        log::debug!("SQL: {sql}");
        let mut statements = Batch::new(&self.connection, sql);
        while let Some(mut statement) = statements.next()? {
            match statement.column_count() {
                0 => on_reply(Reply::Changed(statement.execute([])? as u64)),
                _ => reply_with_rows(&mut statement, on_reply)?,
            }
        }
        Ok(())
    }

    fn query(&self, sql: &str) -> Result<Answer> {
        let mut answer = Answer::default();
        self.run_now(sql, &mut |reply| answer.push(reply)).map_err(failure)?;
        Ok(answer)
    }

    fn table_names(&self, kinds: &str) -> Result<Vec<String>> {
        let user_made = "substr(name, 1, 7) <> 'sqlite_'";
        let sql = format!("SELECT name FROM sqlite_master WHERE type IN ({kinds}) AND {user_made} ORDER BY 1");
        Ok(self.query(&sql)?.first_column())
    }

    fn find_table(&self, wanted: &str) -> Result<Origin> {
        for (_, name) in
            name_readings(wanted, None).into_iter().filter(|(schema, _)| schema.is_none_or(|s| s == "main"))
        {
            let name = SQLITE.string(name);
            let sql = format!(
                "SELECT name, type FROM sqlite_master WHERE name = {name} COLLATE NOCASE AND type IN ('table', 'view')"
            );
            if let Some(row) = self.query(&sql)?.rows.first() {
                let (name, is_view) = (row.text(0), row.text(1) == "view");
                return Ok(Origin::Table { schema: "main".to_owned(), sql: SQLITE.quote(&name), name, is_view });
            }
        }
        Err(no_such_table(wanted, &self.table_names("'table', 'view'")?))
    }

    /// Whether a table's column holds a blob that is not text.
    fn holds_bytes(&self, table: &str, column: &str) -> rusqlite::Result<bool> {
        let (table, column) = (SQLITE.quote(table), SQLITE.quote(column));
        let mut statement =
            self.connection.prepare(&format!("SELECT {column} FROM {table} WHERE typeof({column}) = 'blob'"))?;
        statement
            .query([])?
            .map(|row| Ok(str::from_utf8(row.get_ref(0)?.as_bytes().unwrap_or_default()).is_err()))
            .any(Ok)
    }

    /// FTS4 keeps two numbers as text in a column that it declares an integer.
    fn is_fts_pair(&self, table: &str, column: &str) -> bool {
        let holds_text = || {
            let sql = format!("SELECT 1 FROM {} WHERE typeof(end_block) = 'text' LIMIT 1", SQLITE.quote(table));
            self.query(&sql).is_ok_and(|answer| !answer.rows.is_empty())
        };
        table.ends_with("_segdir") && column == "end_block" && holds_text()
    }

    fn columns(&self, statement: &Statement<'_>, reading: &ReadOptions) -> Vec<Column> {
        let known: Vec<_> = statement.column_names().collect();
        let mut columns: Vec<_> = (statement.columns().zip(reading.text_columns(known.iter().copied())))
            .map(|(column, as_text)| values::column(column.name(), column.decl_type().unwrap_or_default(), as_text))
            .collect();
        for index in reading.as_bytes.iter().filter_map(|name| names::position(name, known.iter().copied())) {
            values::take_bytes(&mut columns[index]);
        }
        for (column, origin) in columns.iter_mut().zip(statement.columns_with_metadata()) {
            let is_untyped = ["", "any"].contains(&column.sql_type.to_lowercase().as_str()) && !column.as_text;
            let Some((table, name)) = origin.table_name().zip(origin.origin_name()) else { continue };
            // A function that acts as a table cannot be asked without its arguments.
            if is_untyped && self.holds_bytes(table, name).unwrap_or(false) {
                values::take_bytes(column);
            } else if self.is_fts_pair(table, name) {
                *column = values::column(&column.name, "TEXT", column.as_text);
            }
        }
        columns
    }

    fn indexes(&self, table: &str) -> Result<Vec<IndexPart>> {
        let table = SQLITE.string(table);
        let sql = format!(
            "SELECT name, pk = 1, 1, 1, pk FROM pragma_table_info({table}) WHERE pk > 0 UNION ALL \
             SELECT c.name, 1, 0, i.`unique`, 0 FROM pragma_index_list({table}) i, pragma_index_info(i.name) c \
             WHERE c.seqno = 0 AND NOT i.partial ORDER BY 5"
        );
        let part = |row: &Row| {
            let is = |column| row.text(column) == "1";
            IndexPart { column: row.text(0), leads: is(1), primary: is(2), unique: is(3) }
        };
        Ok(self.query(&sql)?.rows.iter().map(part).collect())
    }
}

/// The steps of SQLite's machine after which a sample is given up, so that planning never runs a long query.
const SAMPLE_STEPS: i32 = 1_000_000;

/// Notes the expressions whose first values are all numbers. They have no type, and so are read as text.
fn mark_computed_numbers(connection: &Connection, query: &str, columns: &mut [Column]) -> rusqlite::Result<()> {
    const SAMPLED_ROWS: usize = 100;
    let mut statement = connection.prepare(query)?;
    let origins = statement.columns_with_metadata().enumerate();
    let mut computed: Vec<_> = origins
        .filter(|(at, origin)| origin.origin_name().is_none() && !columns[*at].as_text)
        .map(|(at, _)| at)
        .collect();
    let mut rows = statement.query([])?;
    for _ in 0..SAMPLED_ROWS {
        let Some(row) = (if computed.is_empty() { None } else { rows.next()? }) else { break };
        computed.retain(|&at| {
            let value = row.get_ref(at).unwrap_or(ValueRef::Null);
            if value != ValueRef::Null {
                columns[at].has_numbers = matches!(value, ValueRef::Integer(_) | ValueRef::Real(_));
            }
            value == ValueRef::Null || columns[at].has_numbers
        });
    }
    Ok(())
}

/// An expression has no type in SQLite, so the headings wait for the first row.
fn reply_with_rows(statement: &mut Statement<'_>, on_reply: &mut dyn FnMut(Reply)) -> rusqlite::Result<()> {
    let heading = |name: &str| Heading { name: name.to_owned(), class: Class::Other, display_size: usize::MAX };
    let mut headings = Some(statement.column_names().map(heading).collect::<Vec<_>>());
    let columns = statement.column_count();
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let fields = (0..columns).map(|column| row.get_ref(column)).collect::<rusqlite::Result<Vec<_>>>()?;
        if let Some(mut headings) = headings.take() {
            for (heading, field) in headings.iter_mut().zip(&fields) {
                heading.class = match field {
                    ValueRef::Integer(_) => Class::Integer,
                    ValueRef::Real(_) => Class::Fraction,
                    _ => Class::Other,
                };
            }
            on_reply(Reply::Columns(headings));
        }
        let value = |field| match field {
            ValueRef::Null => None,
            ValueRef::Integer(_) | ValueRef::Real(_) => {
                Some(Value::Number(values::format(field).replace("Inf", "9e999")))
            }
            ValueRef::Text(_) => Some(Value::Text(values::format(field))),
            ValueRef::Blob(bytes) => Some(Value::Bytes(bytes.to_vec())),
        };
        on_reply(Reply::Row(fields.into_iter().map(value).collect()));
    }
    headings.into_iter().for_each(|headings| on_reply(Reply::Columns(headings)));
    Ok(())
}

#[async_trait]
impl Database for Sqlite {
    async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        self.run_now(sql, on_reply).map_err(failure)
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        self.table_names("'table'")
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        Ok(self.query("SELECT name FROM pragma_database_list")?.first_column())
    }

    async fn describe(&mut self, selection: &Selection, reading: &ReadOptions) -> Result<Relation> {
        let origin = match selection {
            Selection::Table { name, .. } => self.find_table(name)?,
            Selection::Query(text) => Origin::query(text),
        };
        let statement = self.connection.prepare(&origin.select_all()).map_err(failure)?;
        if statement.column_count() == 0 || !statement.readonly() {
            return Err(Error::new("the statement is not a query").help("give a SELECT"));
        }
        let mut columns = self.columns(&statement, reading);
        drop(statement);
        self.connection.progress_handler(SAMPLE_STEPS, Some(|| true)).map_err(failure)?;
        // An error is for the reading to report, since a filter may leave its row out.
        mark_computed_numbers(&self.connection, &origin.select_all(), &mut columns).ok();
        self.connection.progress_handler(0, None::<fn() -> bool>).map_err(failure)?;
        let indexes = match &origin {
            Origin::Table { name, .. } => self.indexes(name)?,
            Origin::Query(_) => Vec::new(),
        };
        let relation = Relation::new(SQLITE, origin, selection, columns, &indexes);
        if relation.filter.is_some() {
            self.connection.prepare(&format!("SELECT 1 {}", relation.rows_where("", "1 = 1"))).map_err(failure)?;
        }
        Ok(relation)
    }

    async fn readers(&mut self, _: &[&Relation], count: usize, _: bool) -> Result<Arc<dyn Readers>> {
        Ok(Arc::new(readers::open(&self.path, &self.connection, count)?))
    }

    async fn definitions(&mut self, relation: &Relation) -> Result<Vec<String>> {
        let mut views = self.query("SELECT name, sql FROM sqlite_master WHERE type = 'view'")?.rows;
        let mut texts = vec![relation.origin.select_all()];
        while let Some(at) = views.iter().position(|view| texts.iter().any(|text| has_word(text, &view.text(0)))) {
            texts.push(views.swap_remove(at).text(1));
        }
        Ok(texts.split_off(1))
    }

    async fn survey(&mut self, relation: &Relation, key: &Key, _parts: usize) -> Result<Survey> {
        Survey::of_any(self, relation, key).await
    }
}

/// Never creates the file: a mistyped path must not become an empty database.
fn open_file(path: &str) -> Result<Connection> {
    if !Path::new(path).is_file() {
        return Err(Error::new(format!("the SQLite database {path} does not exist"))
            .kind(ErrorKind::NotFound)
            .help("check the path in [[connect]]"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags).map_err(failure)?;
    connection.busy_timeout(Duration::from_secs(30)).map_err(failure)?;
    Ok(connection)
}

fn failure(error: rusqlite::Error) -> Error {
    let (kind, help) = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            (ErrorKind::Deadlock, "another program holds a lock on the file; run the job after it")
        }
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::CannotOpen) => {
            (ErrorKind::Other, "check that [[connect]] names an undamaged SQLite file that this user may read")
        }
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => crate::error::BAD_DATA,
        _ => (ErrorKind::Other, "check any SQL that was given, and the triggers and views of the tables"),
    };
    let code = error.sqlite_error().map(|error| error.extended_code.get());
    let clashes = [ffi::SQLITE_CONSTRAINT_PRIMARYKEY, ffi::SQLITE_CONSTRAINT_UNIQUE, ffi::SQLITE_CONSTRAINT_ROWID];
    let violation = match code {
        Some(ffi::SQLITE_CONSTRAINT_FOREIGNKEY) => Some(Violation::ForeignKey),
        _ => code.filter(|code| clashes.contains(code)).map(|_| Violation::DuplicateKey),
    };
    Error { code, violation, ..Error::new(error.to_string()).kind(kind).help(help) }
}
