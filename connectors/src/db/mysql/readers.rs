//! Reading connections, and bringing them to one snapshot.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use futures::future::try_join_all;

use super::catalog::Touched;
use super::wire::{Rows, Session, Statement};
use super::{login, values};
use crate::db::split::Split;
use crate::db::{Chunk, Endpoint, Reader, Readers, Scan};
use crate::{Error, ErrorKind, Result};

pub struct Pool {
    endpoint: Endpoint,
    /// Connections whose snapshots were opened together.
    together: Mutex<Vec<Session>>,
    snapshots: AtomicUsize,
    transactional: bool,
    /// A second snapshot must not be opened.
    insists: bool,
}

impl Pool {
    pub fn new(endpoint: &Endpoint, tables: &[Touched]) -> Self {
        let transactional = !endpoint.read_uncommitted && tables.iter().all(|table| table.lacks_transactions.is_none());
        Self {
            endpoint: endpoint.clone(),
            together: Mutex::default(),
            snapshots: AtomicUsize::new(0),
            transactional,
            insists: false,
        }
    }

    /// Opens `count` snapshots while `locker` keeps writers away from the tables.
    pub async fn consistent(
        endpoint: &Endpoint,
        locker: &mut Session,
        tables: &[Touched],
        count: usize,
    ) -> Result<Self> {
        if let Some(Touched { sql, lacks_transactions: Some(engine) }) =
            tables.iter().find(|table| table.lacks_transactions.is_some())
        {
            return Err(Error::new(format!(
                "--consistent needs transactions, and {sql} is a {engine} table without them"
            ))
            .help("read it with -m 1, which is one statement, or convert it to InnoDB"));
        }
        let pool = Self { insists: !tables.is_empty(), ..Self::new(endpoint, tables) };
        if count == 1 || tables.is_empty() {
            return Ok(pool);
        }
        let mut sessions = try_join_all((0..count).map(|_| login::open(endpoint))).await?;
        // Writers queue behind a waiting lock, so the wait is short. Without autocommit, InnoDB takes its own lock
        // too, and so waits for open transactions.
        locker.answer("SET autocommit = 0, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10").await?;
        let list: Vec<_> = tables.iter().map(|table| format!("{} READ", table.sql)).collect();
        let locked = locker.answer(&format!("LOCK TABLES {}", list.join(", "))).await;
        locked.map_err(|error| {
            // Trying again at once would hold up the writers again.
            let kind = if error.kind == ErrorKind::Deadlock { ErrorKind::Busy } else { error.kind };
            error.during("--consistent cannot take its brief LOCK TABLES").kind(kind)
        })?;
        try_join_all(sessions.iter_mut().map(|session| begin(session, endpoint))).await?;
        locker.answer("UNLOCK TABLES").await?;
        locker.answer("SET autocommit = 1").await?;
        Ok(Self { together: Mutex::new(sessions), snapshots: AtomicUsize::new(1), ..pool })
    }
}

async fn begin(session: &mut Session, endpoint: &Endpoint) -> Result<()> {
    let level = if endpoint.read_uncommitted { "READ UNCOMMITTED" } else { "REPEATABLE READ" };
    session.answer("SET lock_wait_timeout = 600").await?;
    session.answer(&format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}")).await?;
    session.answer("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").await.map(drop)
}

#[async_trait]
impl Readers for Pool {
    async fn open(&self) -> Result<Box<dyn Reader>> {
        let ready = self.together.lock().ok().and_then(|mut sessions| sessions.pop());
        let session = match ready {
            Some(session) => session,
            None => {
                if self.snapshots.fetch_add(1, Ordering::Relaxed) > 0 && self.insists {
                    return Err(Error::new("a connection was lost, and with it the snapshot of --consistent")
                        .kind(ErrorKind::SnapshotLost)
                        .help("run the job again"));
                }
                let mut session = login::open(&self.endpoint).await?;
                begin(&mut session, &self.endpoint).await?;
                session
            }
        };
        Ok(Box::new(RowReader { session, statement: None }))
    }

    fn are_replaceable(&self) -> bool {
        !self.insists
    }

    fn share_a_snapshot(&self) -> bool {
        self.transactional && self.snapshots.load(Ordering::Relaxed) <= 1
    }
}

struct RowReader {
    session: Session,
    statement: Option<Statement>,
}

#[async_trait]
impl Reader for RowReader {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        if let Some(finished) = self.statement.take() {
            self.session.close(&finished).await?;
        }
        let sql = scan.sql(split);
        log::debug!("SQL: {sql}");
        let statement = self.statement.insert(self.session.prepare(&sql).await?);
        let sent = self.session.start_rows(statement).await?;
        for (column, definition) in scan.columns().zip(&sent) {
            let (planned, actual) = (column.wire_type, definition.column_type() as u8);
            // Strings, decimals and blobs are all spelled alike, and trade types when a result passes through a
            // temporary table.
            let is_spelled = |kind: u8| values::width(kind) == 0 && !values::is_temporal(kind);
            if planned != actual && !(is_spelled(planned) && is_spelled(actual)) {
                return Err(Error::new(format!("column `{}` came with another type than was planned", column.name))
                    .help("if the table was altered meanwhile, run the job again; in a query, CAST the column"));
            }
        }
        Ok(())
    }

    async fn next(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        match self.session.binary_rows(bytes).await? {
            Rows::Some(chunk) => return Ok(Some(chunk)),
            // The server cuts or replaces a result that it cannot compute, and only warns.
            Rows::End(outcome) if outcome.warnings > 0 => {
                let first = self.session.answer("SHOW WARNINGS LIMIT 1").await?;
                let message = first.rows.first().map(|row| row.text(2)).unwrap_or_default();
                log::warn!("the server gave {} warning(s) while it read; the first: {message}", outcome.warnings);
            }
            Rows::End(_) => {}
        }
        Ok(None)
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        Ok(self.session.answer(&scan.count_sql(split)).await?.scalar().unwrap_or(0))
    }
}
