use arrow::error::ArrowError;

use crate::Validated;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run failed. It displays the cause, with its place; [`Error::help`] is the remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    cause: String,
    help: Option<String>,
    pub(crate) validation: Option<Box<Validated>>,
}

impl Error {
    pub fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: Some(help.into()), validation: None }
    }

    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The counts, if it is a validation that failed.
    pub fn validation(&self) -> Option<&Validated> {
        self.validation.as_deref()
    }

    /// Puts what was being done in front of the cause.
    pub(crate) fn during(self, action: impl std::fmt::Display) -> Self {
        Self { cause: format!("{action}: {}", self.cause), ..self }
    }

    /// Adds a line on what the failure has left behind.
    pub(crate) fn followed_by(self, line: String) -> Self {
        Self { cause: format!("{}\n{line}", self.cause), ..self }
    }

    pub(crate) fn or_help(self, help: impl Into<String>) -> Self {
        Self { help: self.help.or_else(|| Some(help.into())), ..self }
    }

    pub(crate) fn interrupted() -> Self {
        Self::new("interrupted", "run the same command to start again")
    }

    pub(crate) fn temporary_file(error: std::io::Error) -> Self {
        Self::new(format!("cannot use a temporary file: {error}"), "point TMPDIR at a directory with more room")
    }

    pub(crate) fn internal(what: impl std::fmt::Display) -> Self {
        Self::new(format!("internal error: {what}"), "please report this, with the command and the table's definition")
    }
}

impl From<sqarrow_connectors::Error> for Error {
    fn from(error: sqarrow_connectors::Error) -> Self {
        Self { cause: error.cause, help: error.help, validation: None }
    }
}

impl From<sqarrow_formats::Error> for Error {
    fn from(error: sqarrow_formats::Error) -> Self {
        Self { cause: error.to_string(), help: None, validation: None }
    }
}

impl From<sqarrow_sql::Error> for Error {
    fn from(error: sqarrow_sql::Error) -> Self {
        Self::new(error.cause, error.help)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self { cause: error.to_string(), help: None, validation: None }
    }
}
