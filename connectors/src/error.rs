pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can act on without reading the message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    AlreadyExists,
    /// The connection is gone, and with it any reply that was on its way.
    ConnectionLost,
    /// No connection could be made.
    Unreachable,
    /// No new connection can see the moment that the others see.
    SnapshotLost,
    /// Others hold a lock, or all the connections.
    Busy,
    /// The database rolled the transaction back, and it may succeed if it is run again.
    Deadlock,
    /// A procedure has ended the transaction, or has tried to.
    TransactionEnded,
    /// The database refused a value or a row, not the statement.
    BadData,
    /// A disk or a server failed, through no fault of the request.
    Failed,
    /// The request must change.
    Other,
}

/// Why a database refused a row, where a caller acts on that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Violation {
    /// The table has a row with the same unique key.
    DuplicateKey,
    /// A row's parent is missing.
    ForeignKey,
    /// The row has children, on a server that tells that from a missing parent.
    Referenced,
    /// One statement has two rows with the same key.
    RepeatedKey,
    /// A column's character set lacks a character, and the server does not say which column.
    CharacterSet,
}

/// The column that an error is in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnAtFault {
    Name(Box<str>),
    /// The number of the statement's parameter, from 1.
    Parameter(usize),
}

/// The kind and the remedy of a refused value, where no more is known.
pub(crate) const BAD_DATA: (ErrorKind, &str) = (ErrorKind::BadData, "correct the SQL, or the data that it meets");

/// A cause, with its place, and what to do about it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub kind: ErrorKind,
    pub cause: String,
    pub help: Option<String>,
    pub sqlstate: Option<Box<str>>,
    /// The server's own number for the error: MySQL's, Oracle's, SQL Server's, Thrift's, or SQLite's extended code.
    pub code: Option<i32>,
    pub violation: Option<Violation>,
    pub column: Option<ColumnAtFault>,
    /// The URI of the file or directory that the cause names.
    pub file: Option<Box<str>>,
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Other,
            cause: cause.into(),
            help: None,
            sqlstate: None,
            code: None,
            violation: None,
            column: None,
            file: None,
        }
    }

    /// For a pipe or a redirection that takes no more bytes.
    pub fn of_output(error: &std::io::Error) -> Self {
        Self::new(error.to_string()).kind(ErrorKind::Failed).help("check the program or the file that it leads to")
    }

    /// The remedy for a row that was written, which has no SQL to correct.
    pub fn help_for_row(&self) -> Option<&str> {
        self.help.as_deref().filter(|help| *help != BAD_DATA.1)
    }

    pub(crate) fn kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Puts what was being done in front of the cause.
    pub(crate) fn during(self, action: impl std::fmt::Display) -> Self {
        Self { cause: format!("{action}: {}", self.cause), ..self }
    }

    pub(crate) fn lost(cause: impl std::fmt::Display) -> Self {
        Self::new(cause.to_string()).kind(ErrorKind::ConnectionLost)
    }

    pub(crate) fn protocol(what: &str) -> Self {
        Self::new(format!("the server sent {what}, which its protocol does not allow here"))
            .kind(ErrorKind::ConnectionLost)
            .help("check that the URL's scheme, host and port name the right kind of database")
    }
}
