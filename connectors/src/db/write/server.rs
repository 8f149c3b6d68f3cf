//! What a load asks of a server beside its rows: locks, sequences, and whether its commits last.

use async_trait::async_trait;

use super::{Destination, Load, Writer};
use crate::{ColumnAtFault, Error, ErrorKind, Result};

/// A server's SQL for locks, sequences, restarts and commits in two phases. Each `name` has only letters, digits and `_`.
#[async_trait]
pub(crate) trait ServerSql: Sync {
    /// Makes the transaction give up soon when it waits for a lock.
    fn short_lock_waits(&self) -> &'static str;

    /// Checks now what would be checked at the commit.
    fn check_deferred(&self) -> Option<&'static str> {
        None
    }

    /// Waits until no other run removes rows of the table, and keeps them out.
    async fn lock_table(&self, writer: &mut Writer, table: &Destination) -> Result<()>;

    /// Switches the session's checks of foreign keys off or on, where they go row by row.
    fn check_foreign_keys(&self, _is_on: bool) -> Option<String> {
        None
    }

    /// Deletes those of some `rows` that have no children, where foreign keys are checked row by row.
    fn delete_childless(&self, _table: &Destination, _rows: &str) -> Option<String> {
        None
    }

    /// Moves a sequence past the values of a column, and never back. All names are quoted.
    async fn advance(&self, writer: &mut Writer, table: &Destination, column: &str, sequence: &str) -> Result<()>;

    /// Grants what that needs.
    fn grant_sequence(&self, sequence: &str) -> String;

    async fn epoch(&self, writer: &mut Writer, table: &Destination) -> Result<ServerEpoch>;

    /// Whether so many transactions could be prepared now.
    async fn can_prepare(&self, writer: &mut Writer, count: usize) -> Result<bool>;

    /// Begins a transaction that can be prepared, and that no procedure can commit, if a plain one is not such.
    fn begin_named(&self, _name: &str) -> Option<String> {
        None
    }

    /// Commits one that [`ServerSql::begin_named`] began.
    fn commit_named(&self, _name: &str) -> Vec<String> {
        Vec::new()
    }

    fn prepare(&self, name: &str) -> Vec<String>;

    /// Commits a prepared transaction, or rolls it back.
    fn end_prepared(&self, name: &str, commits: bool) -> String;

    /// Lets a session end the transactions of others.
    fn allow_recovery(&self) -> Option<&'static str> {
        None
    }

    /// The names of the transactions that are prepared.
    async fn prepared(&self, writer: &mut Writer) -> Result<Vec<String>>;

    /// A query that gives 1 if it gets the lock of this name, which ends with the session or else the transaction.
    fn try_lock(&self, name: &str, is_for_transaction: bool) -> String;
}

/// What shows whether a server has kept its commits between two moments.
#[derive(Debug, Clone, Default)]
pub struct ServerEpoch {
    /// It changes when another server takes over.
    pub(crate) instance: String,
    /// When it last started or recovered, in its own notation. `None` if it would not say.
    pub(crate) started: Option<String>,
    /// Why a crash can take rows from the table that were committed, if it can.
    pub(crate) weakness: Option<&'static str>,
    /// Text that changes whenever a crash has emptied the table, if one would.
    pub last_emptied: Option<String>,
}

impl ServerEpoch {
    /// Why commits that were made since an `earlier` moment may be gone, if they may.
    pub fn loss_since(&self, earlier: &Self) -> Option<String> {
        match self.started.as_ref().zip(earlier.started.as_ref()) {
            None => Some("the server does not say whether it has restarted".to_owned()),
            Some(_) if self.instance != earlier.instance => Some("another server has taken over".to_owned()),
            Some((now, then)) => {
                let weakness = earlier.weakness.filter(|_| now != then)?;
                Some(format!("the server has restarted, and {weakness}"))
            }
        }
    }
}

impl Writer {
    /// For a transaction that may wait for another of the same run, which no server sees as a deadlock.
    pub async fn shorten_lock_waits(&mut self) -> Result<()> {
        let statement = self.server().map(ServerSql::short_lock_waits);
        self.execute_each(statement.as_slice()).await.map(drop)
    }

    pub async fn check_deferred(&mut self) -> Result<()> {
        let statement = self.server().and_then(ServerSql::check_deferred);
        self.execute_each(statement.as_slice()).await.map(drop)
    }

    /// Waits for other runs that remove rows of the table, and keeps them out.
    pub async fn lock_table(&mut self, table: &Destination) -> Result<()> {
        let Some(server) = self.server() else { return Ok(()) };
        server.lock_table(self, table).await
    }

    /// Moves the sequences of the load's columns past their values, within a transaction. For one that the account may
    /// not move, it returns the error.
    pub async fn advance_sequences(&mut self, load: &Load) -> Result<Vec<Error>> {
        let (Some(server), mut refusals) = (self.server(), Vec::new()) else { return Ok(Vec::new()) };
        for (index, column) in load.columns.iter().enumerate() {
            let Some(sequence) = &column.sequence else { continue };
            self.execute("SAVEPOINT sqarrow").await?;
            match server.advance(self, &load.destination, &load.name(index), sequence).await {
                Err(error) if error.kind == ErrorKind::Other => {
                    self.undo().await?;
                    let cause = format!(
                        "the sequence {sequence} cannot be moved past the values of `{}`: {error}",
                        column.name
                    );
                    let refusal =
                        Error::new(cause).help(format!("run {} TO this account", server.grant_sequence(sequence)));
                    refusals.push(Error { column: Some(ColumnAtFault::Name(column.name.as_str().into())), ..refusal });
                }
                outcome => outcome?,
            }
        }
        Ok(refusals)
    }

    /// `None` if the database is no server.
    pub async fn epoch(&mut self, table: &Destination) -> Result<Option<ServerEpoch>> {
        let Some(server) = self.server() else { return Ok(None) };
        match server.epoch(self, table).await {
            Err(error) if error.kind != ErrorKind::ConnectionLost => Ok(Some(ServerEpoch::default())),
            epoch => epoch.map(Some),
        }
    }

    /// Tries for a lock that ends with the session. Behind a pooler it begins a transaction, and ends with that.
    pub async fn try_lock(&mut self, name: &str) -> Result<bool> {
        let Some(server) = self.server() else { return Ok(true) };
        if self.is_pooled() {
            self.begin().await?;
        }
        Ok(self.execute(&server.try_lock(name, self.is_pooled())).await?.scalar() == Some(1))
    }
}
