//! Databases as sinks of Arrow batches.
//!
//! A [`Destination`] says, for each column, which values it holds and in which form they are sent. A [`Load`] is
//! the statements that put rows there, and a [`Writer`] runs them on one connection.

mod alteration;
mod cells;
mod ddl;
mod deletion;
mod dialect;
mod foreign_keys;
mod journal;
mod load;
mod quoting;
mod server;
mod stage;
mod together;
mod writer;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use async_trait::async_trait;

pub use alteration::Alteration;
pub(crate) use alteration::{Altered, ServerCheck};
pub(crate) use cells::{Cell, Cells, write_escaped};
pub(crate) use ddl::{NewColumn, PortableType, json_check, name_and_numbers};
pub use ddl::{create_copy, drop_table, has_geometry};
pub use deletion::Deletion;
pub use dialect::{AdvisoryLock, StateTables};
pub(crate) use dialect::{LoadSql, TableSql};
pub use foreign_keys::ForeignKey;
pub use journal::{EarlierRuns, Journal, LoadedRecords};
pub use load::{Action, Load};
pub use quoting::push_quoted;
pub use server::ServerEpoch;
pub(crate) use server::ServerSql;
pub use stage::{Applied, Repeats, Stage, StageKind};
pub(crate) use stage::{ORDER, StageSql};
pub use together::{CommitFailure, SharedCommit};
pub use writer::{Isolation, Writer};

use super::Dialect;
use super::answer::Answer;
use crate::{Error, ErrorKind, Result, names};

/// A table, or a procedure whose parameters stand for columns.
#[derive(Debug, Clone)]
pub struct Destination {
    pub dialect: Dialect,
    /// For messages.
    pub label: String,
    /// Its quoted name.
    pub sql: String,
    pub columns: Vec<TargetColumn>,
    /// The columns of each unique index. One that an upsert cannot match on has a name that no column has.
    pub(crate) unique_keys: Vec<Vec<String>>,
    /// Whether a rollback undoes what was written.
    pub has_transactions: bool,
    /// Whether its rows may be another table's too, as those of a view, or of a table with a parent or children.
    pub shares_rows: bool,
    /// It is known to be a table with no trigger or rule, so a row goes there, and nothing else happens.
    pub is_plain: bool,
    /// It is known to have triggers or rules.
    pub has_triggers: bool,
    /// The server may pass over a row that it is to write or delete, and then does not count it.
    pub may_skip_rows: bool,
    /// A query for the rows that this transaction has added to the table's children, where triggers may put them.
    pub(crate) routed_rows: Option<String>,
    /// The bulk path would pass over its rules, or cannot write to it.
    pub(crate) refuses_bulk: bool,
    /// The server has its bulk path switched on.
    pub server_takes_bulk: bool,
    /// Those that refer to it, once [`Writer::add_references`] has run, and on MySQL its own.
    pub(crate) foreign_keys: Vec<ForeignKey>,
    /// Others may refer to it that the account cannot see.
    pub may_hide_foreign_keys: bool,
    /// The word that calls it, if it is no table.
    pub(crate) call_with: Option<&'static str>,
    /// SQL Server's identity column, if it is to take the values that are sent.
    pub(crate) identity: Option<String>,
    /// PostgreSQL's number for the table, which stays when its name passes to another.
    pub(crate) object_id: Option<u32>,
    /// It is on a PostgreSQL that has no identity columns yet.
    pub(crate) lacks_identities: bool,
}

#[derive(Debug, Clone)]
pub struct TargetColumn {
    pub name: String,
    pub sql_type: String,
    /// The native type that its values have. Text for a type that only the server can read.
    pub data_type: DataType,
    /// The type of the arrays that a [`Writer`] takes. As text, booleans are digits, and the rest is as in ISO 8601.
    pub sent_as: DataType,
    pub kind: Kind,
    pub limits: Limits,
    /// The database computes it, and takes no value.
    pub is_generated: bool,
    /// An insert that names no columns passes over it.
    pub is_invisible: bool,
    /// It is NOT NULL, or a part of the primary key.
    pub is_not_null: bool,
    /// An insert that leaves it out fails.
    pub(crate) is_required: bool,
    /// An insert may give it a value, but no update.
    pub(crate) is_fixed: bool,
    /// Its default is a counter, in which the bulk path leaves gaps.
    pub(crate) is_auto_increment: bool,
    /// The quoted name of the sequence that gives its default.
    pub sequence: Option<String>,
    /// PostgreSQL's oid, or MySQL's code.
    pub(crate) wire_type: u32,
    /// Whether PostgreSQL takes it in binary.
    pub(crate) is_binary: bool,
    /// How PostgreSQL is asked whether it would keep a value, unless the type is known to.
    pub(crate) cast_check: Option<Arc<dyn ServerCheck>>,
    /// SQL that makes the value from the one that is sent, for which each `?` stands.
    pub(crate) expression: Option<Cow<'static, str>>,
}

/// What a column holds, where its native type says only that it takes text or bytes.
#[derive(Debug, Clone)]
pub enum Kind {
    /// Values of its native type, or characters.
    Plain,
    /// Numbers that no native type holds.
    Number,
    Json,
    /// Sent as text, or as 16 bytes.
    Uuid,
    /// Months, days and a time.
    Interval,
    /// With an offset, which the server supplies if the value has none.
    TimeOfDay,
    /// Sent as text in PostgreSQL's notation, with any number of dimensions.
    Array {
        element: Box<TargetColumn>,
        delimiter: char,
    },
    /// Floats, sent as `[1,2]` or as little-endian bytes.
    Vector {
        element: DataType,
    },
    /// Sent as extended well-known binary in hex, or as extended well-known text.
    Geometry,
    /// PostgreSQL's `hstore`.
    KeyValue,
    /// Only a string is known to mean there what it meant in a file.
    Other,
}

/// What the server would round, cut or replace without a word, and so the client must check.
#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub characters: Option<usize>,
    /// Of a second, or of a number that is not a native decimal.
    pub decimal_places: Option<i32>,
    /// Whether a time, in microseconds, is one that the column has, if decimal places cannot say.
    pub holds_time: Option<fn(i64) -> bool>,
    /// Numbers that are not whole are stored as floats.
    pub stores_floats: bool,
    /// Whether SQLite would store a text as a number that reads back otherwise, as it does `007`.
    pub alters_text: Option<fn(&str) -> bool>,
    /// NaN is sent as the greatest decimal, and the infinities as the least and the greatest date or timestamp.
    pub takes_non_finite: bool,
    pub no_nan: bool,
    pub no_infinity: bool,
    pub no_null: bool,
    /// A row with NULL in it would match none, and be added again by each run.
    pub is_merge_key: bool,
    /// It is sent as text, but the empty string is none of its values.
    pub no_empty: bool,
    /// Oracle stores an empty string, or no bytes, as NULL.
    pub empty_is_null: bool,
    /// MySQL's `year`, which takes 70 for 1970.
    pub is_year: bool,
    /// MySQL's `enum` or `set`, which takes a number that is no label for the position of one.
    pub has_labels: bool,
    /// A trigger or a generated column reads MySQL's `timestamp` as a local time, to this many seconds.
    pub local_time_step: Option<i64>,
    /// An integer that also takes `true` and `false`.
    pub takes_booleans: bool,
    /// `bit`, which takes a number on MySQL, and its digits in base 2 on PostgreSQL.
    pub holds_bits: bool,
    /// An instant is sent in UTC, and with no offset.
    pub no_offset: bool,
    /// SQLite's column with no type, which stores whatever it is sent, and where 5 and '5' differ.
    pub takes_any_type: bool,
    /// Which strings or bytes it would store as others.
    pub alteration: Option<Arc<dyn Alteration>>,
    /// The server's own text for a geographic value has latitude first. What is sent has longitude first all the same.
    pub has_axis_order: bool,
}

impl TargetColumn {
    pub fn new(name: String, sql_type: String, data_type: DataType, sent_as: DataType) -> Self {
        let limits = Limits::default();
        let (is_generated, is_required, is_binary) = (false, false, false);
        Self {
            name,
            sql_type,
            data_type,
            sent_as,
            kind: Kind::Plain,
            limits,
            is_generated,
            is_required,
            wire_type: 0,
            cast_check: None,
            is_binary,
            expression: None,
            is_invisible: false,
            is_not_null: false,
            is_fixed: false,
            is_auto_increment: false,
            sequence: None,
        }
    }

    /// Gives a column that has no type that of its values, if those are numbers or bytes.
    pub fn adopt_type(&mut self, of_values: &DataType) {
        let own = match of_values {
            _ if !self.limits.takes_any_type => return,
            DataType::Binary => DataType::Binary,
            _ if of_values.is_floating() => DataType::Float64,
            _ if of_values.is_integer() || of_values == &DataType::Boolean => DataType::Int64,
            _ => return,
        };
        (self.data_type, self.sent_as) = (own.clone(), own);
    }
}

impl Destination {
    pub(crate) fn table(dialect: Dialect, name: &str, sql: String, columns: Vec<TargetColumn>) -> Self {
        let label = format!("table `{name}`");
        let (unique_keys, has_transactions) = (Vec::new(), true);
        Self {
            dialect,
            label,
            sql,
            columns,
            unique_keys,
            has_transactions,
            shares_rows: false,
            is_plain: false,
            has_triggers: false,
            may_skip_rows: false,
            routed_rows: None,
            refuses_bulk: false,
            server_takes_bulk: false,
            foreign_keys: Vec::new(),
            may_hide_foreign_keys: false,
            call_with: None,
            identity: None,
            object_id: None,
            lacks_identities: false,
        }
    }

    pub(crate) fn procedure(
        dialect: Dialect,
        name: &str,
        sql: String,
        columns: Vec<TargetColumn>,
        word: &'static str,
    ) -> Self {
        Self { label: format!("procedure `{name}`"), call_with: Some(word), ..Self::table(dialect, name, sql, columns) }
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        names::position(name, self.column_names()).ok_or_else(|| {
            Error::new(format!("{} has no column `{name}`", self.label))
                .help(names::suggestion(name, self.column_names()))
        })
    }

    /// The quoted name of another table in the same schema. `name` needs no quotes.
    pub fn sibling(&self, name: &str) -> String {
        let quote = &self.dialect.quote("")[..1];
        let schema = self.sql.split_once(&format!("{quote}.{quote}")).map(|(schema, _)| format!("{schema}{quote}."));
        schema.unwrap_or_default() + name
    }

    /// Stands for it in the names of locks and transactions.
    pub fn number(&self) -> u32 {
        crc32fast::hash(self.sql.as_bytes())
    }

    /// Whether the server's count for a statement can be relied on.
    pub fn counts_rows(&self) -> bool {
        self.is_plain || self.may_skip_rows || (self.dialect.is_native_server() && !self.is_procedure())
    }

    pub fn is_procedure(&self) -> bool {
        self.call_with.is_some()
    }

    /// Each set of columns that leaves a row no need of another identity: a unique key, or all that take values.
    pub fn identities(&self) -> Vec<Vec<String>> {
        let all = self.columns.iter().filter(|column| !column.is_generated).map(|column| column.name.clone()).collect();
        self.unique_keys().map(<[_]>::to_vec).chain([all]).collect()
    }

    /// The columns of each unique index.
    pub fn unique_keys(&self) -> impl Iterator<Item = &[String]> {
        self.unique_keys.iter().map(Vec::as_slice).filter(|key| !key.is_empty())
    }

    pub fn has_unique_index(&self) -> bool {
        self.unique_keys().next().is_some()
    }

    /// Whether an index makes the values of exactly these columns unique.
    pub fn is_unique(&self, key: &[&str]) -> bool {
        self.unique_keys
            .iter()
            .any(|index| index.len() == key.len() && key.iter().all(|name| index.iter().any(|part| part == name)))
    }
}

pub(crate) fn no_such_procedure(name: &str) -> Error {
    Error::new(format!("procedure `{name}` does not exist, or this account may not see it"))
        .kind(ErrorKind::NotFound)
        .help("check the name in [[call]]")
}

/// What differs between databases in a connection that writes. Statements may be sent before earlier ones are
/// answered; all other calls need every answer to have been received.
#[async_trait]
pub(crate) trait WriteConnection: Send {
    async fn execute(&mut self, sql: &str) -> Result<Answer>;

    /// Runs a statement that copies values from one table to another.
    async fn move_rows(&mut self, sql: &str) -> Result<Answer> {
        self.execute(sql).await
    }

    /// Goes back to the savepoint `sqarrow`. Returns whether that has undone all that was written since.
    async fn undo(&mut self) -> Result<bool> {
        self.execute("ROLLBACK TO SAVEPOINT sqarrow").await.map(|_| true)
    }

    async fn table(&mut self, schema: Option<&str>, name: &str) -> Result<Destination>;

    /// Adds the foreign keys of other tables, where [`WriteConnection::table`] leaves them out.
    async fn add_references(&mut self, _table: &mut Destination) -> Result<()> {
        Ok(())
    }

    async fn procedure(&mut self, schema: Option<&str>, name: &str) -> Result<Destination>;

    /// The most parameters, and the most bytes of them, that one statement may have.
    fn limits(&self) -> (usize, usize);

    /// The statement takes `columns` for each of `rows` rows.
    async fn prepare(
        &mut self,
        destination: &Destination,
        sql: &str,
        columns: &[&TargetColumn],
        rows: usize,
    ) -> Result<u32>;

    /// Whether each transaction may run in another session, so that nothing outlasts it.
    fn is_pooled(&self) -> bool {
        false
    }

    async fn release(&mut self, statement: u32) -> Result<()>;

    /// Where the database takes two notations of a value for two values, SQL for each other one that a column has.
    /// Each `?` in it stands for the value that is sent.
    async fn key_notations(&mut self, _table: &str, _column: &TargetColumn) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The condition that the column, quoted as `name`, holds what it would if it had been given a value, which stands
    /// between each two pieces. `None` where that cannot be asked.
    fn holds_value(&self, _column: &TargetColumn, _name: &str) -> Option<Vec<String>> {
        None
    }

    /// Readies the session for the first rows of a batch that has some, and returns how many those are.
    async fn ready_for(&mut self, batch: &RecordBatch) -> Result<usize> {
        Ok(batch.num_rows())
    }

    async fn send(&mut self, statement: u32, cells: &[Cells<'_>], rows: Range<usize>) -> Result<()>;

    /// The rows that the oldest unanswered statement matched. `is_last` says that there is no other.
    async fn receive(&mut self, is_last: bool) -> Result<u64>;

    /// Prepares a statement that takes an array for each of `columns`.
    async fn prepare_arrays(&mut self, _sql: &str, _columns: &[TargetColumn]) -> Result<u32> {
        Err(Error::new("this database takes no arrays"))
    }

    async fn send_arrays(&mut self, _statement: u32, _cells: &[Cells<'_>], _rows: Range<usize>) -> Result<()> {
        Err(Error::new("this database takes no arrays"))
    }

    /// Inserts by the database's bulk path, and returns the server's count.
    async fn bulk(&mut self, _table: &str, _cells: &[Cells<'_>], _rows: usize) -> Result<u64> {
        Err(Error::new("this database has no bulk path"))
    }

    /// The values that the server would round or cut, where only it can say.
    async fn altered(&mut self, _column: &TargetColumn, _values: &ArrayRef) -> Result<Vec<Altered>> {
        Ok(Vec::new())
    }

    /// After a write that met no error, checks that it went to the table that was planned.
    async fn confirm(&mut self, _destination: &Destination) -> Result<()> {
        Ok(())
    }
}
