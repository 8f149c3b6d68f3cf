//! The error of a run: its cause, its place and its remedy.

use std::fmt;
use std::sync::Arc;

use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::{ColumnAtFault, ErrorKind};

use crate::Validated;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What must happen before a failed job can succeed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// The job, or its account's rights, must change.
    Usage,
    /// A value, a record or a file must be put right.
    Data,
    /// Perhaps nothing: it may work later as it is.
    Transient,
    Other,
}

/// How much a run can do again by itself, from the least hopeful on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RetryScope {
    Nothing,
    /// Anything, if the server has answered before. Otherwise its address is more likely wrong.
    IfReached,
    WholeRun,
    Anything,
    /// The whole run, which now knows what to do otherwise. That is no retry.
    AtOnce,
}

/// Why a run failed. It displays the cause, with its place; [`Error::help`] is the remedy.
#[derive(Debug, Clone)]
pub struct Error {
    cause: String,
    help: Option<String>,
    fault: Fault,
    /// The line of a file that is yet to be named.
    pub(crate) line: Option<u64>,
    /// Whether a thread panicked, as a library may on a damaged file.
    pub(crate) is_panic: bool,
    pub(crate) retry: RetryScope,
    /// The staged files are at fault, so they must not be kept for a later run.
    pub(crate) is_in_staging: bool,
    pub(crate) validation: Option<Box<Validated>>,
    origin: Box<Origin>,
}

/// What the cause says of its place, and the error that it came from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Origin {
    sqlstate: Option<String>,
    file: Option<String>,
    line: Option<u64>,
    column: Option<String>,
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.origin.source.as_deref().map(|source| source as _)
    }
}

impl Error {
    /// A fault of [`Fault::Usage`].
    #[doc(hidden)]
    pub fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::of(Fault::Usage, cause.into(), Some(help.into()))
    }

    pub(crate) fn data(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(cause, help).with_fault(Fault::Data)
    }

    /// A fault of [`Fault::Data`] in a line of text.
    pub(crate) fn at_line(line: u64, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::data(cause, help) }
    }

    /// Puts the file's name in front of its line.
    pub(crate) fn in_file(mut self, file: impl fmt::Display) -> Self {
        self = self.of_file(&file);
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        Self { line: None, ..self }.during(format_args!("{file}{line}"))
    }

    /// Notes the file that the cause names.
    pub(crate) fn of_file(mut self, file: impl fmt::Display) -> Self {
        self.origin.line = self.line();
        self.origin.file = Some(file.to_string());
        self
    }

    /// Notes the line that the cause names.
    pub(crate) fn of_line(mut self, line: u64) -> Self {
        self.origin.line = Some(line);
        self
    }

    /// Notes the column that the cause names.
    pub(crate) fn of_column(mut self, column: &str) -> Self {
        self.origin.column = Some(column.to_owned());
        self
    }

    /// For a login to a target whose source is a database too. Its settings have other names.
    pub(crate) fn of_second_database(self) -> Self {
        let renamed = |help: &String| {
            help.replace("[[username]]", "[[to-username]]").replace("[[password-file]]", "[[to-password-file]]")
        };
        Self { help: self.help.as_ref().map(renamed), ..self }.during("the target")
    }

    pub(crate) fn from_panic(message: &str) -> Self {
        Self { is_panic: true, ..Self::internal(message) }
    }

    pub(crate) fn transient(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(cause, help).with_fault(Fault::Transient)
    }

    fn of(fault: Fault, cause: String, help: Option<String>) -> Self {
        Self {
            cause,
            help,
            fault,
            line: None,
            is_panic: false,
            retry: RetryScope::Nothing,
            is_in_staging: false,
            validation: None,
            origin: Box::default(),
        }
    }

    #[doc(hidden)]
    pub fn with_fault(self, fault: Fault) -> Self {
        Self { fault, ..self }
    }

    pub fn fault(&self) -> Fault {
        self.fault
    }

    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The code that a database gave.
    pub fn sqlstate(&self) -> Option<&str> {
        self.origin.sqlstate.as_deref()
    }

    /// The URI of the file at fault.
    pub fn file(&self) -> Option<&str> {
        self.origin.file.as_deref()
    }

    /// The line of that file, from 1, if it is text.
    pub fn line(&self) -> Option<u64> {
        self.line.or(self.origin.line)
    }

    /// The name of the column at fault.
    pub fn column(&self) -> Option<&str> {
        self.origin.column.as_deref()
    }

    /// The counts, if it is a validation that failed.
    pub fn validation(&self) -> Option<&Validated> {
        self.validation.as_deref()
    }

    /// Puts what was being done in front of the cause.
    pub(crate) fn during(mut self, action: impl fmt::Display) -> Self {
        self.origin.line = self.line();
        Self { cause: format!("{action}: {self}"), line: None, is_panic: false, ..self }
    }

    /// Adds a line on what the failure has left behind.
    pub(crate) fn followed_by(self, line: String) -> Self {
        Self { cause: format!("{}\n{line}", self.cause), ..self }
    }

    /// Puts a warning after the remedy.
    pub(crate) fn with_caveat(self, warning: &str) -> Self {
        let help = self.help().map_or(warning.to_owned(), |help| format!("{help}; but {warning}"));
        Self { help: Some(help), ..self }
    }

    /// Puts a second remedy after the first.
    pub(crate) fn or_else_try(self, remedy: &str) -> Self {
        let help = self.help().map_or(remedy.to_owned(), |help| format!("{help}; or {remedy}"));
        Self { help: Some(help), ..self }
    }

    pub(crate) fn or_help(self, help: impl Into<String>) -> Self {
        Self { help: self.help.or_else(|| Some(help.into())), ..self }
    }

    /// For a failure that another try may well not meet.
    #[doc(hidden)]
    pub fn retryable(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { retry: RetryScope::Anything, ..Self::transient(cause, help) }
    }

    /// For a try that has found out how the next can succeed.
    pub(crate) fn restarting(self) -> Self {
        Self { retry: RetryScope::AtOnce, ..self }
    }

    pub(crate) fn at_most(self, retry: RetryScope) -> Self {
        Self { retry: self.retry.min(retry), ..self }
    }

    pub(crate) fn of_staged_files(self) -> Self {
        Self { is_in_staging: self.fault == Fault::Data, ..self }
    }

    /// For a failure on a server that this run has already used.
    pub(crate) fn after_contact(self) -> Self {
        Self { retry: if self.retry == RetryScope::IfReached { RetryScope::Anything } else { self.retry }, ..self }
    }

    /// For a run that was told to stop.
    #[doc(hidden)]
    pub fn interrupted() -> Self {
        Self::transient("interrupted", "run the same command to start again")
    }

    pub(crate) fn temporary_file(error: std::io::Error) -> Self {
        Self::new(format!("cannot use a temporary file: {error}"), "point TMPDIR at a directory with more room")
            .with_fault(Fault::Other)
    }

    pub(crate) fn internal(what: impl fmt::Display) -> Self {
        Self::new(format!("internal error: {what}"), "please report this, with the command and the table's definition")
            .with_fault(Fault::Other)
    }
}

/// An error on its way from a worker.
#[derive(Serialize, Deserialize)]
pub struct Sent(String, Option<String>, Fault, RetryScope, Box<Origin>);

impl From<Error> for Sent {
    fn from(error: Error) -> Self {
        Self(error.to_string(), error.help, error.fault, error.retry, error.origin)
    }
}

impl From<Sent> for Error {
    fn from(Sent(cause, help, fault, retry, origin): Sent) -> Self {
        Self { retry, origin, ..Self::of(fault, cause, help) }
    }
}

#[doc(hidden)]
impl From<sqarrow_connectors::Error> for Error {
    fn from(error: sqarrow_connectors::Error) -> Self {
        let (fault, retry) = match error.kind {
            ErrorKind::ConnectionLost | ErrorKind::Deadlock => (Fault::Transient, RetryScope::Anything),
            ErrorKind::SnapshotLost => (Fault::Transient, RetryScope::WholeRun),
            ErrorKind::Unreachable => (Fault::Transient, RetryScope::IfReached),
            ErrorKind::Busy => (Fault::Transient, RetryScope::Nothing),
            ErrorKind::BadData => (Fault::Data, RetryScope::Nothing),
            ErrorKind::Failed => (Fault::Other, RetryScope::Nothing),
            ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::TransactionEnded | ErrorKind::Other => {
                (Fault::Usage, RetryScope::Nothing)
            }
        };
        let origin = Box::new(Origin {
            sqlstate: error.sqlstate.as_deref().map(str::to_owned),
            file: error.file.as_deref().map(str::to_owned),
            line: None,
            column: if let Some(ColumnAtFault::Name(name)) = &error.column { Some(name.to_string()) } else { None },
            source: Some(Arc::new(error.clone())),
        });
        Self { retry, origin, ..Self::of(fault, error.cause, error.help) }
    }
}

#[doc(hidden)]
impl From<sqarrow_formats::Error> for Error {
    fn from(error: sqarrow_formats::Error) -> Self {
        match error {
            sqarrow_formats::Error::Io(error) => of_input(error),
            sqarrow_formats::Error::Arrow(error) => error.into(),
            sqarrow_formats::Error::Data { line, cause, help } => Self { line, ..Self::data(cause, help) },
            other => Self::of(Fault::Data, other.to_string(), None),
        }
    }
}

#[doc(hidden)]
impl From<sqarrow_sql::Error> for Error {
    fn from(error: sqarrow_sql::Error) -> Self {
        Self::of(if error.is_of_data { Fault::Data } else { Fault::Usage }, error.cause, Some(error.help))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => of_input(error),
            ArrowError::ExternalError(error) => match error.downcast::<sqarrow_formats::Error>() {
                Ok(own) => Self::from(*own),
                Err(other) => Self::of(Fault::Data, ArrowError::ExternalError(other).to_string(), None),
            },
            other => Self::of(Fault::Data, other.to_string(), None),
        }
    }
}

/// A store's failure, which a decoder has passed on, or else the decoder's own complaint.
fn of_input(error: std::io::Error) -> Error {
    error.downcast().unwrap_or_else(|error: std::io::Error| Error::of(Fault::Data, error.to_string(), None))
}
