//! What differs between the products behind ODBC drivers.

use super::catalog::TableName;
use super::form::Kind;
use super::{Described, Form, Session};
use crate::db::Endpoint;
use crate::db::dialect::Standard;
use crate::db::write::{Alteration, Destination, TargetColumn};
use crate::{Error, ErrorKind, Result};

/// By the names of their columns.
pub type Alterations = Vec<(String, std::sync::Arc<dyn Alteration>)>;

/// The habits of a product and its drivers.
#[derive(Clone, Copy)]
pub struct Quirks {
    /// Attributes of the connection string without which values would not be exact.
    pub attributes: &'static str,
    pub schemas_are_catalogs: bool,
    pub has_unsigned_integers: bool,
    /// The driver holds a whole result in memory.
    pub buffers_results: bool,
    /// Text must be fetched as the session's bytes, which are UTF-8.
    pub fetches_text_as_bytes: bool,
    /// The driver may report an error as a warning, or only by a low count of rows.
    pub hides_errors: bool,
    /// The server reads a parameter's text better than the driver converts it.
    pub reads_text_parameters: bool,
    /// A long parameter is declared with no length, and not with a long type.
    pub has_unbounded_parameters: bool,
    /// The statements that set a savepoint and go back to it, if they are not the standard's.
    pub own_savepoint: Option<[&'static str; 2]>,
    pub releases_savepoints: bool,
}

impl Quirks {
    pub const NONE: Self = Self {
        attributes: "",
        schemas_are_catalogs: false,
        has_unsigned_integers: false,
        buffers_results: false,
        fetches_text_as_bytes: false,
        hides_errors: false,
        reads_text_parameters: false,
        has_unbounded_parameters: false,
        own_savepoint: None,
        releases_savepoints: false,
    };
}

/// A product as it is reached through ODBC. The defaults leave everything to the driver.
pub trait OdbcProduct: Sync {
    /// Whether it is the product that a driver names so, in lower case.
    fn has_name(&self, _name: &str) -> bool {
        false
    }

    fn quirks(&self) -> Quirks {
        Quirks::NONE
    }

    /// The attributes that name the endpoint's server and database.
    fn address(&self, endpoint: &Endpoint) -> Result<Vec<(String, String)>> {
        Ok(endpoint.parameters.iter().map(|(name, value)| (name.clone(), value.expose().to_owned())).collect())
    }

    /// Statements for the start of a session.
    fn settings(&self, _endpoint: &Endpoint) -> Vec<String> {
        Vec::new()
    }

    /// One more for a session that writes.
    fn write_setting(&self) -> Option<String> {
        None
    }

    /// The statement that sets a session's isolation level.
    fn isolation(&self, level: &str) -> String {
        format!("SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL {level}")
    }

    /// The error for a diagnostic record, if the product's own code says more than the SQLSTATE.
    fn failure(&self, _state: &str, _code: i32, _message: &str) -> Option<Error> {
        None
    }

    /// The columns of a query, if the server tells them better than the driver.
    fn describe(&self, _session: &mut dyn Session, _query: &str) -> Option<Result<Vec<Described>>> {
        None
    }

    fn tables_query(&self, _schema: Option<&str>) -> Option<String> {
        None
    }

    fn databases_query(&self) -> Option<&'static str> {
        None
    }

    fn primary_key_query(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// A query for the names of the columns that take no value.
    fn computed_columns_query(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// The form of a type. `name` is `sql_type` without sizes, and `kind` is what ODBC's code for it says.
    fn form(&self, _sql_type: &str, name: &str, kind: Kind, _is_unsigned: bool) -> Form {
        match name {
            // Db2's has 34 digits, and is described as a double.
            "decfloat" => (Kind::Number, None),
            _ if name.contains("zone") => (Kind::Other, None),
            _ => (kind, None),
        }
    }

    /// Corrects the driver's description of a table that is to be written. Returns whether it has
    /// transactions, and adds what its columns do to values.
    fn inspect(
        &self,
        _session: &mut dyn Session,
        _table: &TableName,
        _columns: &mut [Described],
        _alterations: &mut Alterations,
    ) -> Result<bool> {
        Ok(true)
    }

    /// Adds what the product does with the values of a column of this kind and type.
    fn adapt_column(&self, _column: &mut TargetColumn, _kind: Kind, _type_name: &str) {}

    /// Adds what the product's catalog says of a destination.
    fn complete(
        &self,
        _session: &mut dyn Session,
        _table: &TableName,
        _destination: &mut Destination,
        _sets_identity: bool,
    ) -> Result<()> {
        Ok(())
    }
}

impl OdbcProduct for Standard {}

/// The error for a driver's message, with its kind and its remedy.
pub fn diagnostic(state: &str, message: &str, (kind, help): (ErrorKind, &str)) -> Error {
    Error::new(format!("{message} (SQLSTATE {state})")).kind(kind).help(help)
}

pub const LOST: (ErrorKind, &str) = (ErrorKind::ConnectionLost, "see the server's log, then run the job again");
pub const BAD_DATA: (ErrorKind, &str) = crate::error::BAD_DATA;
