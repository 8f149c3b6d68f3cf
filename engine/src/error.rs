use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;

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
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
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
    pub(crate) fn in_file(self, file: impl std::fmt::Display) -> Self {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        Self { line: None, ..self }.during(format_args!("{file}{line}"))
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

    /// The counts, if it is a validation that failed.
    pub fn validation(&self) -> Option<&Validated> {
        self.validation.as_deref()
    }

    /// Puts what was being done in front of the cause.
    pub(crate) fn during(self, action: impl std::fmt::Display) -> Self {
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

    pub(crate) fn internal(what: impl std::fmt::Display) -> Self {
        Self::new(format!("internal error: {what}"), "please report this, with the command and the table's definition")
            .with_fault(Fault::Other)
    }
}

/// An error on its way from a worker.
#[derive(Serialize, Deserialize)]
pub struct Sent(String, Option<String>, Fault, RetryScope);

impl From<Error> for Sent {
    fn from(error: Error) -> Self {
        Self(error.to_string(), error.help, error.fault, error.retry)
    }
}

impl From<Sent> for Error {
    fn from(Sent(cause, help, fault, retry): Sent) -> Self {
        Self { retry, ..Self::of(fault, cause, help) }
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
            ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::Other => (Fault::Usage, RetryScope::Nothing),
        };
        Self { retry, ..Self::of(fault, error.cause, error.help) }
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
