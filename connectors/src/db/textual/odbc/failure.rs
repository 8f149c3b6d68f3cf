//! What a driver's diagnostics mean.

use odbc_api::handles::{Record, slice_to_cow_utf8};

use crate::db::Dialect;
use crate::db::dialect::Product;
use crate::db::textual::{oracle, sqlserver};
use crate::{Error, ErrorKind, Result};

pub trait Explain<T> {
    fn explain(self, dialect: Dialect) -> Result<T>;
}

impl<T> Explain<T> for Result<T, odbc_api::Error> {
    fn explain(self, dialect: Dialect) -> Result<T> {
        self.map_err(|error| match error {
            odbc_api::Error::Diagnostics { record, .. } => of_record(&record, dialect),
            odbc_api::Error::TooLargeValueForBuffer { buffer_index, .. } => {
                Error::new(format!("a value of column {} is longer than the driver said it could be", buffer_index + 1))
                    .kind(ErrorKind::BadData)
                    .help("cast it to a longer type in a [[query]]")
            }
            other => Error::new(other.to_string()).kind(ErrorKind::Failed).help("check the driver's installation"),
        })
    }
}

pub fn of_record(record: &Record, dialect: Dialect) -> Error {
    let (state, code) = (record.state.as_str(), record.native_error);
    let message = slice_to_cow_utf8(&record.message).split_whitespace().collect::<Vec<_>>().join(" ");
    let is_mysql = dialect == Dialect::Odbc(Product::MySql);
    let is_login = ["password", "denied", "login failed"].iter().any(|word| message.to_lowercase().contains(word));
    let (kind, help) = match (state, state.get(..2).unwrap_or_default()) {
        _ if dialect == Dialect::Oracle && code > 0 => oracle::sql::meaning(code),
        (_, class) if dialect == Dialect::SqlServer && code > 0 && class != "08" => {
            return sqlserver::sql::failure(code as u32, &message);
        }
        ("01000", _) | (_, "IM") => {
            (ErrorKind::Other, "`odbcinst -q -d` lists the drivers, and `-q -s` the data sources")
        }
        (_, "28") => (ErrorKind::Other, "check [[username]] and the password"),
        (_, "08") if is_login => (ErrorKind::Other, "check [[username]] and the password"),
        ("08001" | "08004" | "HYT00", _) => (ErrorKind::Unreachable, "check the server, the port and the database"),
        _ if is_mysql && matches!(code, 1927 | 2006 | 2013) => lost(),
        ("57P01" | "40003" | "HYT01", _) | (_, "08") => lost(),
        _ if is_mysql && code == 1205 => (ErrorKind::Deadlock, "run the job again"),
        (_, "40") => (ErrorKind::Deadlock, "run the job again"),
        ("42501", _) if dialect == Dialect::Odbc(Product::Postgres) => (
            ErrorKind::Other,
            "grant this account the privilege; where row security may hide rows, use an account with BYPASSRLS, or \
             take only the rows that the policies allow, with [[allow-loss]] row_security",
        ),
        ("42S02" | "42P01" | "42704" | "3F000", _) => (ErrorKind::NotFound, "check the name, and [[schema]]"),
        ("01004" | "01S07" | "01S01", _) | (_, "22" | "23" | "44") => bad_data(),
        _ if is_mysql && matches!(code, 1364 | 1366 | 3819 | 4025) => bad_data(),
        _ => (
            ErrorKind::Other,
            "check the account's rights, any SQL that was given, and the triggers and views of the tables",
        ),
    };
    // MySQL has a general warning's state for a label that its column lacks.
    let (kind, help) = if is_mysql && code == 1265 { bad_data() } else { (kind, help) };
    Error::new(format!("{message} (SQLSTATE {state})")).kind(kind).help(help)
}

fn lost() -> (ErrorKind, &'static str) {
    (ErrorKind::ConnectionLost, "see the server's log, then run the job again")
}

fn bad_data() -> (ErrorKind, &'static str) {
    (ErrorKind::BadData, "correct the SQL, or the data that it meets")
}
