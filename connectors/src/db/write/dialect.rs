//! What differs between databases in the SQL that writes.

use arrow::datatypes::{DataType, Field};
use async_trait::async_trait;

use super::{Destination, Load, NewColumn, PortableType, ServerSql, StageSql, TargetColumn, Writer};
use crate::Result;
use crate::db::dialect::Standard;
use crate::db::{Database, Endpoint};

/// The statements that put rows in a table. The defaults are standard SQL.
pub(crate) trait LoadSql: Sync {
    /// The statement that begins a transaction that writes.
    fn begin(&self) -> &'static str {
        "BEGIN"
    }

    /// The placeholder of a statement's parameter, counted from 1, unless all are `?`.
    fn numbered_parameter(&self, _number: usize) -> Option<String> {
        None
    }

    /// An INSERT up to its rows. `preamble` lets it set an identity column.
    fn insert_into(&self, destination: &Destination, names: &str, preamble: &str) -> String {
        format!("{preamble}INSERT INTO {} ({names})", destination.sql)
    }

    /// Whether the upsert is a MERGE.
    fn merges(&self, _load: &Load) -> bool {
        false
    }

    /// What follows the name of a MERGE's table, and what ends the statement.
    fn merge_hint_and_end(&self) -> (&'static str, &'static str) {
        ("", "")
    }

    /// Whether the upsert is one statement, and not an update followed by an insert.
    fn upserts_at_once(&self, load: &Load) -> bool {
        self.merges(load)
    }

    /// What follows the rows of an INSERT to make it that statement.
    fn upsert_clause(&self, _load: &Load) -> String {
        String::new()
    }

    /// Whether that clause can match on any unique key.
    fn upserts_on_any_key(&self) -> bool {
        false
    }

    /// An UPDATE from the rows of `staging`. `None` if it takes a MERGE.
    fn update_from(&self, _load: &Load, _staging: &str) -> Option<String> {
        None
    }

    /// SQL for the rows of a staging table that a join would confuse with others.
    fn ambiguous_in_join(&self, _load: &Load) -> Option<String> {
        None
    }

    /// SQL for a value as it is compared with a column of the key.
    fn as_key(&self, _column: &TargetColumn, value: String) -> String {
        value
    }

    /// Whether the text of a server's error names this column. Most put it in quotes after that word.
    fn names_column(&self, message: &str, name: &str) -> bool {
        [format!("olumn '{name}'"), format!("column \"{name}\"")].iter().any(|mention| message.contains(mention))
    }

    /// A query for the other tables whose rows a DELETE from this one would remove or change, unless
    /// [`Destination::references`] has them. A view gives NULL.
    fn cascades(&self, _destination: &Destination) -> Option<String> {
        None
    }

    fn stages(&self) -> Option<&'static dyn StageSql> {
        None
    }

    fn server(&self) -> Option<&'static dyn ServerSql> {
        None
    }

    /// What follows the columns of an INSERT that takes an array for each, if they all can be sent so.
    fn rows_from_arrays(&self, _columns: &[TargetColumn]) -> Option<String> {
        None
    }

    /// Adapts the form in which columns are sent to the bulk path.
    fn prepare_bulk(&self, _columns: &mut [TargetColumn]) {}

    /// The statement of the bulk path, if there is one.
    fn bulk_statement(&self, _load: &Load) -> Option<String> {
        None
    }

    /// The type that Sqoop's class has for a column, where [`TargetColumn::data_type`] does not say.
    fn record_type(&self, _sql_type: &str, _tinyint_is_boolean: bool) -> Option<DataType> {
        None
    }
}

impl LoadSql for Standard {}

/// The words for the tables in which sqarrow keeps its own state.
#[derive(Clone, Copy)]
pub struct StateTables {
    /// The type of a key of up to 120 bytes, which are compared exactly.
    pub name_type: &'static str,
    /// The type of a text of any length.
    pub text_type: &'static str,
    /// What follows the columns, so that the table has transactions.
    pub options: &'static str,
    /// What follows those, so that it holds all of Unicode.
    pub unicode: &'static str,
    /// What follows a query to lock its rows against all others, and against writers.
    pub(crate) exclusive_lock: &'static str,
    pub(crate) shared_lock: &'static str,
}

impl StateTables {
    pub(crate) const PLAIN: Self =
        Self { name_type: "TEXT", text_type: "TEXT", options: "", unicode: "", exclusive_lock: "", shared_lock: "" };
}

/// The outcome of a try for a lock that has a name.
pub enum AdvisoryLock {
    /// It ends with the session, or with this further connection if there is one.
    Taken(Option<Box<dyn Database>>),
    Busy,
    /// The database has no such locks.
    Unsupported,
}

/// The tables that sqarrow creates in a database.
#[async_trait]
pub(crate) trait TableSql: Sync {
    /// A type that holds every value of the field's Arrow type.
    fn column_type(&self, field: &Field, is_key: bool) -> Option<String>;

    /// Whether the types of a query's columns are described with all their sizes, as those of a table are.
    fn declares_types_of_queries(&self) -> bool {
        false
    }

    /// What a type of this database guarantees of its values.
    fn portable_type(&self, declared: &str) -> Option<PortableType>;

    /// The type that another database of this kind has declared, if this one has it too.
    async fn same_type(&self, writer: &mut Writer, declared: &str, field: &Field) -> Result<Option<String>>;

    /// The narrowest type that holds such values exactly, if that is not the [`TableSql::column_type`].
    fn closest_type(&self, portable: PortableType, field: &Field) -> Option<String>;

    /// Changes types that the database would refuse in a key, or together in one row.
    fn fit(&self, _columns: &mut [NewColumn<'_>]) {}

    /// What follows the columns in CREATE TABLE.
    async fn table_options(&self, _writer: &mut Writer) -> Result<String> {
        Ok(String::new())
    }

    /// Refuses the keys that such a table would take for others.
    async fn guard_key(&self, _writer: &mut Writer, _load: &mut Load) -> Result<()> {
        Ok(())
    }

    async fn has_geometry(&self, writer: &mut Writer) -> Result<bool>;

    fn state_tables(&self) -> StateTables;

    /// Tries for the lock that `number` names within the session's schema.
    async fn try_lock(&self, _session: &mut dyn Database, _endpoint: &Endpoint, _number: u32) -> Result<AdvisoryLock> {
        Ok(AdvisoryLock::Unsupported)
    }
}

impl Endpoint {
    /// `None` if sqarrow cannot keep tables of its own in this database.
    pub fn state_tables(&self) -> Option<StateTables> {
        self.dialect.parts().tables.map(|tables| tables.state_tables())
    }

    /// Tries for the lock that `number` names within the schema of `session`, which is a connection to this endpoint.
    pub async fn try_lock(&self, session: &mut dyn Database, number: u32) -> Result<AdvisoryLock> {
        match self.dialect.parts().tables {
            Some(tables) => tables.try_lock(session, self, number).await,
            None => Ok(AdvisoryLock::Unsupported),
        }
    }
}

impl Destination {
    /// A query for the other tables that a DELETE from this one would change. `None` if that cannot be asked.
    pub fn cascades(&self) -> Option<String> {
        self.dialect.parts().load.cascades(self)
    }

    /// The type that Sqoop's class has for a column, where [`TargetColumn::data_type`] does not say.
    pub fn record_type(&self, column: &TargetColumn, tinyint_is_boolean: bool) -> Option<DataType> {
        self.dialect.parts().load.record_type(&column.sql_type, tinyint_is_boolean)
    }
}
