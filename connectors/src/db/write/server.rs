//! What a load asks of a server beside its rows: locks, sequences, and whether its commits last.

use async_trait::async_trait;

use super::{Destination, Load, Writer};
use crate::{ErrorKind, Result};

/// The SQL for that, and for committing in two phases. Each `name` has only letters, digits and `_`.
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

    /// Moves a sequence past the values of a column, and never back. All names are quoted.
    async fn advance(&self, writer: &mut Writer, table: &Destination, column: &str, sequence: &str) -> Result<()>;

    /// Grants what that needs.
    fn grant_sequence(&self, sequence: &str) -> String;

    async fn life(&self, writer: &mut Writer, table: &Destination) -> Result<ServerLife>;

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

    /// The names of the transactions that are prepared.
    async fn prepared(&self, writer: &mut Writer) -> Result<Vec<String>>;

    /// A query that gives 1 if it gets the lock of this name, which ends with the session.
    fn try_lock(&self, name: &str) -> String;
}

/// What shows whether a server has kept its commits between two moments.
#[derive(Debug, Clone)]
pub struct ServerLife {
    /// It changes when another server takes over.
    pub(crate) instance: String,
    /// When it last started or recovered, in seconds since 1970.
    pub(crate) started: f64,
    /// How far two readings of that can differ.
    pub(crate) tolerance: f64,
    /// A crash takes nothing from the table that was committed.
    pub is_durable: bool,
    /// Text that changes whenever a crash has emptied the table, if one would.
    pub last_emptied: Option<String>,
}

impl ServerLife {
    pub fn may_have_lost_commits(&self, earlier: &Self) -> bool {
        let has_restarted = (self.started - earlier.started).abs() > self.tolerance;
        self.instance != earlier.instance || (has_restarted && !earlier.is_durable)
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

    /// Deletes the rows that meet a condition, of which none has a child that stays. Returns their number.
    pub async fn delete(&mut self, table: &Destination, condition: Option<&str>) -> Result<u64> {
        let filter = condition.map(|condition| format!(" WHERE {condition}")).unwrap_or_default();
        let [off, on] = self.switches_of_keys(table);
        self.execute_each(off.as_slice()).await?;
        let deleted = self.execute(&format!("DELETE FROM {}{filter}", table.sql)).await?.changed;
        self.execute_each(on.as_slice()).await?;
        self.confirm(table).await.map(|()| deleted)
    }

    /// What goes before and after statements that could meet a child of the same table before its parent.
    pub(super) fn switches_of_keys(&self, table: &Destination) -> [Option<String>; 2] {
        let server = self.server().filter(|_| table.refers_to_itself());
        [false, true].map(|is_on| server?.check_foreign_keys(is_on))
    }

    /// Moves the sequences of the load's columns past their values, within a transaction. One that the account may not
    /// move is logged.
    pub async fn advance_sequences(&mut self, load: &Load) -> Result<()> {
        let Some(server) = self.server() else { return Ok(()) };
        for (index, column) in load.columns.iter().enumerate() {
            let Some(sequence) = &column.sequence else { continue };
            self.execute("SAVEPOINT sqarrow").await?;
            match server.advance(self, &load.destination, &load.name(index), sequence).await {
                Err(error) if error.kind != ErrorKind::ConnectionLost => {
                    self.undo().await?;
                    log::warn!(
                        "the sequence {sequence} could not be moved past the values of `{}`: {error}; {} lets the next run do that",
                        column.name,
                        server.grant_sequence(sequence)
                    );
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// `None` where the server cannot be asked.
    pub async fn life(&mut self, table: &Destination) -> Result<Option<ServerLife>> {
        let Some(server) = self.server() else { return Ok(None) };
        match server.life(self, table).await {
            Err(error) if error.kind != ErrorKind::ConnectionLost => Ok(None),
            life => life.map(Some),
        }
    }
}
