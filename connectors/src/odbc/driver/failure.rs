//! What a driver's diagnostics mean.

use odbc_api::handles::{Record, slice_to_cow_utf8};

use crate::db::Dialect;
use crate::db::textual::odbc_product::{BAD_DATA, LOST, diagnostic};
use crate::{Error, ErrorKind, Result, Violation};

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
    let is_login = ["password", "denied", "login failed"].iter().any(|word| message.to_lowercase().contains(word));
    let meaning = match (state, state.get(..2).unwrap_or_default()) {
        ("01000", _) | (_, "IM") => {
            (ErrorKind::Other, "`odbcinst -q -d` lists the drivers, and `-q -s` the data sources")
        }
        (_, "28") => (ErrorKind::Other, "check [[username]] and the password"),
        (_, "08") if is_login => (ErrorKind::Other, "check [[username]] and the password"),
        ("08001" | "08004" | "HYT00", _) => (ErrorKind::Unreachable, "check the server, the port and the database"),
        ("57P01" | "40003" | "HYT01", _) | (_, "08") => LOST,
        (_, "40") => (ErrorKind::Deadlock, "run the job again"),
        ("42S02" | "42P01" | "42704" | "3F000", _) => (ErrorKind::NotFound, "check the name, and [[schema]]"),
        ("01004" | "01S07" | "01S01", _) | (_, "22" | "23" | "44") => BAD_DATA,
        _ => (
            ErrorKind::Other,
            "check the account's rights, any SQL that was given, and the triggers and views of the tables",
        ),
    };
    // Most products have one state for all their constraints, so only their text tells these apart.
    let violation = match state {
        "21000" => Some(Violation::RepeatedKey),
        _ if message.contains("uplicate") || message.contains("UNIQUE") => Some(Violation::DuplicateKey),
        _ => message.contains("from collation").then_some(Violation::CharacterSet),
    };
    let error = dialect.odbc().failure(state, code, &message).unwrap_or_else(|| diagnostic(state, &message, meaning));
    Error {
        sqlstate: Some(state.into()),
        code: Some(code).filter(|&code| code != 0),
        violation: error.violation.or(violation),
        ..error
    }
}
