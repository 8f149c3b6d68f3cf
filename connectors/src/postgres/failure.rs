//! The server's errors, each with its kind and a remedy.

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;

use crate::db::RowSecurity;
use crate::{ColumnAtFault, Error, ErrorKind, Violation};

pub fn field(body: &ErrorResponseBody, wanted: u8) -> Option<String> {
    let found = body.fields().find(|field| Ok(field.type_() == wanted)).ok().flatten();
    found.map(|field| String::from_utf8_lossy(field.value_bytes()).into_owned())
}

pub fn server_error(body: &ErrorResponseBody) -> Error {
    let field = |wanted| field(body, wanted);
    let state = field(b'C').unwrap_or_default();
    let mut cause = field(b'M').unwrap_or_else(|| "the server reported an error".to_owned());
    if let Some(detail) = field(b'D') {
        cause = format!("{cause}: {}", detail.trim_end_matches('.').replace('\n', " "));
    }
    let mut column = None;
    if let Some((_, rest)) = field(b'W').as_deref().and_then(|context| context.split_once("portal parameter $")) {
        let number = rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        cause = format!("{cause}, in parameter ${number}");
        column = number.parse().ok().map(ColumnAtFault::Parameter);
    }
    let violation = match state.as_str() {
        "23505" => Some(Violation::DuplicateKey),
        "23503" => Some(Violation::ForeignKey),
        "21000" => Some(Violation::RepeatedKey),
        _ => None,
    };
    let with_fields = |error| Error { sqlstate: Some(state.as_str().into()), violation, column, ..error };
    // It has the SQLSTATE of any missing privilege.
    if field(b'R').as_deref() == Some("check_enable_rls") {
        return with_fields(RowSecurity::refusal(format!("row security may hide rows: {cause} (SQLSTATE {state})")));
    }
    let (kind, help) = match (state.as_str(), state.get(..2).unwrap_or_default()) {
        ("40001" | "40P01", _) => (ErrorKind::Deadlock, "run the job again"),
        ("3D000", _) => (ErrorKind::NotFound, "check the database's name in [[connect]]"),
        ("3F000", _) => (ErrorKind::Other, "check the schema's name, or create it"),
        ("42501", _) => (
            ErrorKind::Other,
            "grant this account the privilege, or use another; if it has it on some columns, name those with [[columns]]",
        ),
        ("57P01" | "57P02" | "57P03" | "25P03" | "08000" | "08003" | "08006", _) => {
            (ErrorKind::ConnectionLost, "see the server's log for more, then run the job again")
        }
        ("53300", _) => (ErrorKind::Busy, "lower [[num-mappers]]; sqarrow needs one connection more than that"),
        ("55P03", _) => (
            ErrorKind::Busy,
            "another session, such as a TRUNCATE or an ALTER TABLE, holds or awaits a lock; run the job after it",
        ),
        (_, "28") => (ErrorKind::Other, "check [[username]] and the password"),
        ("21000" | "44000" | "54000" | "P0001", _) | (_, "22" | "23") => crate::error::BAD_DATA,
        (_, "42") => (ErrorKind::Other, "check any SQL that was given, and the triggers and views of the tables"),
        _ => (ErrorKind::Failed, "see the server's log for more, then run the job again"),
    };
    let help = field(b'H').unwrap_or_else(|| help.to_owned());
    with_fields(Error::new(format!("{cause} (SQLSTATE {state})")).kind(kind).help(help))
}
