//! Reading connections, which join the planning connection's snapshot.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;

use super::guard::{self, Snapshot};
use super::settings::{self, Route};
use super::wire::Session;
use super::{inheritance, locks, login};
use crate::db::split::Split;
use crate::db::{Chunk, Endpoint, Reader, Readers, RowSecurity, Scan};
use crate::postgres::dialect::POSTGRES;
use crate::{Error, ErrorKind, Result};

/// Connections that may be tried before a balancer gives one to the planning connection's server.
const SERVER_ATTEMPTS: usize = 12;
/// The SQLSTATEs for a snapshot that the server does not have, before version 16 and since.
const NO_SUCH_SNAPSHOT: [&str; 2] = ["22023", "42704"];
/// That with which PgBouncer drops a client that has waited too long.
const POOLER_GAVE_UP: &str = "08P01";
const TABLES_IN_A_TRANSACTION: usize = 16;

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    endpoint: Endpoint,
    route: Route,
    snapshot: Snapshot,
    /// The readers' transactions that have begun, and those that have ended.
    begun: AtomicUsize,
    ended: AtomicUsize,
}

/// Stands for a reader's open transaction.
struct Transaction {
    shared: Arc<Shared>,
    has_row_security: bool,
    /// Tables that functions have read, and which therefore stay locked.
    read_by_functions: HashSet<u32>,
    /// Those that splits were of, which stay locked too.
    tables: HashSet<Option<u32>>,
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.shared.ended.fetch_add(1, Relaxed);
    }
}

impl Pool {
    pub fn new(endpoint: Endpoint, route: Route, snapshot: Snapshot) -> Self {
        Self(Arc::new(Shared { endpoint, route, snapshot, begun: 0.into(), ended: 0.into() }))
    }

    /// Begins a transaction in the snapshot. `session` may be replaced for that.
    async fn join(&self, session: &mut Session) -> Result<Transaction> {
        let Shared { endpoint, route, snapshot, begun, ended } = &*self.0;
        // A TRUNCATE that waits for the planning connection makes readers wait behind it, and the server cannot
        // see that this is a deadlock.
        let mut wanted = settings::for_long_work(endpoint, session, "10s");
        wanted.extend(["synchronize_seqscans = off", "row_security = off"].map(str::to_owned));
        // The server would refuse a bad byte without saying where it is. The decoders name its column and its row.
        wanted.extend(session.is_sql_ascii.then(|| "client_encoding = 'SQL_ASCII'".to_owned()));
        let sql = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {}; {}; SELECT {}",
            POSTGRES.string(&snapshot.id),
            settings::for_reading(endpoint, *route, &wanted),
            guard::SERVER
        );
        let mut attempts = 0;
        let error = loop {
            let ended_before = ended.load(Relaxed);
            let error = match self.unless_starved(session.answer(&sql)).await? {
                Ok(answer) if answer.first_column().concat() == snapshot.server => {
                    begun.fetch_add(1, Relaxed);
                    let shared = self.0.clone();
                    return Ok(Transaction {
                        shared,
                        has_row_security: false,
                        read_by_functions: HashSet::new(),
                        tables: HashSet::new(),
                    });
                }
                Ok(_) => Error::new("the connection leads to another server"),
                Err(_) if session.last_state == POOLER_GAVE_UP && begun.load(Relaxed) > ended_before => {
                    *session = login::open_reader(endpoint, *route).await?;
                    continue;
                }
                Err(error) if NO_SUCH_SNAPSHOT.contains(&session.last_state.as_str()) => error,
                Err(error) => break error,
            };
            attempts += 1;
            if attempts == SERVER_ATTEMPTS {
                break error;
            }
            session.close().await;
            *session = login::open_reader(endpoint, *route).await?;
        };
        let kind = if error.kind == ErrorKind::ConnectionLost { error.kind } else { ErrorKind::SnapshotLost };
        Err(error.during("cannot join the planning connection's snapshot").kind(kind).help(
            "if that session was ended, run the job again; a balancer must send all connections to the same server",
        ))
    }

    /// Waits for a pooler's server connection, as long as another reader has one that it will give back.
    async fn unless_starved<T>(&self, waiting: impl Future<Output = T>) -> Result<T> {
        let Shared { endpoint, route, begun, ended, .. } = &*self.0;
        // A worker cannot see the readers of other processes.
        let limit = endpoint.connect_timeout.filter(|_| route.is_pooled && endpoint.snapshot.is_none());
        let Some(limit) = limit else { return Ok(waiting.await) };
        let mut waiting = std::pin::pin!(waiting);
        loop {
            let ended_before = ended.load(Relaxed);
            match tokio::time::timeout(limit, &mut waiting).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) if begun.load(Relaxed) > ended_before => {}
                Err(_) => {
                    return Err(Error::new(format!("the pooler gave no server connection for reading in {limit:?}"))
                        .kind(ErrorKind::Busy)
                        .help(
                            "an import needs two at least, since one holds the snapshot; raise the pool's size, or \
                             wait longer with connectTimeout in the URL",
                        ));
                }
            }
        }
    }
}

#[async_trait]
impl Readers for Pool {
    async fn open(&self) -> Result<Box<dyn Reader>> {
        let mut session = login::open_reader(&self.0.endpoint, self.0.route).await?;
        let transaction = Some(self.join(&mut session).await?);
        Ok(Box::new(RowReader { pool: self.clone(), session, transaction, limited_tables: Vec::new() }))
    }

    fn share_a_snapshot(&self) -> bool {
        !self.0.snapshot.has_foreign_tables
    }

    fn statement_is_snapshot(&self) -> bool {
        self.share_a_snapshot()
    }

    fn snapshot(&self) -> Option<String> {
        serde_json::to_string(&self.0.snapshot).ok()
    }
}

struct RowReader {
    pool: Pool,
    session: Session,
    transaction: Option<Transaction>,
    limited_tables: Vec<String>,
}

impl RowReader {
    /// Returns the scan as it is to be run.
    async fn prepare(&mut self, scan: &Scan) -> Result<Scan> {
        let transaction = match self.transaction.take() {
            Some(transaction) => transaction,
            None => self.pool.join(&mut self.session).await?,
        };
        let transaction = self.transaction.insert(transaction);
        transaction.tables.insert(scan.relation.object_id);
        // While it is off, a policy makes the statement fail, even from within a function.
        let wanted = scan.relation.row_security != RowSecurity::Absent || self.pool.0.endpoint.allows_hidden_rows;
        if std::mem::replace(&mut transaction.has_row_security, wanted) != wanted {
            self.session.answer(&format!("SET LOCAL row_security = {wanted}")).await?;
        }
        if let Some(planned) = self.pool.0.snapshot.unlocked_columns(&scan.relation)
            && planned != locks::fingerprint(&mut self.session, &scan.relation).await?
        {
            return Err(guard::changed("its columns were altered"));
        }
        let mut scan = scan.clone();
        if self.pool.0.snapshot.plain_table(&scan.relation).is_some() {
            inheritance::leave_out_children(&mut scan.relation);
        }
        Ok(scan)
    }

    /// Behind a pooler, the server connection may be all that another reader waits for. And only a new transaction
    /// lets go of the tables that have been read.
    async fn give_way(&mut self) -> Result<()> {
        let is_full = self.transaction.as_ref().is_some_and(|open| open.tables.len() >= TABLES_IN_A_TRANSACTION);
        if self.session.route.is_pooled || is_full {
            self.session.answer("ROLLBACK").await?;
            self.transaction = None;
        }
        Ok(())
    }
}

#[async_trait]
impl Reader for RowReader {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        let scan = self.prepare(scan).await?;
        let snapshot = &self.pool.0.snapshot;
        let formats: Vec<_> = scan.columns().map(|column| column.wire_type.into()).collect();
        // The server names the table of each column that is selected as it is.
        let names_its_table = scan.columns().any(|column| column.expression.is_none());
        if let Some(table) = snapshot.plain_table(&scan.relation).filter(|_| names_its_table) {
            let after = snapshot.inspection_of(table);
            let (columns, _) = self.session.start_rows(&scan.sql(split), formats, None, &after).await?;
            return match columns.iter().any(|column| column.table == table) {
                true => Ok(()),
                false => Err(guard::changed("another table took its name")),
            };
        }
        let inspection = snapshot.inspection();
        let (_, planned) = self.session.start_rows(&scan.sql(split), formats, Some(&inspection), &inspection).await?;
        let is_known = |id| self.transaction.as_ref().is_some_and(|open| open.read_by_functions.contains(&id));
        match snapshot.check(&planned)?.iter().find(|table| !is_known(table.id)) {
            Some(table) => Err(guard::changed(&format!("{} became a part of it", table.name))),
            None => Ok(()),
        }
    }

    async fn next(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        if let Some(chunk) = self.session.rows(bytes).await? {
            return Ok(Some(chunk));
        }
        let others = self.pool.0.snapshot.check(&self.session.next_answer().await?)?;
        if let Some(transaction) = &mut self.transaction {
            transaction.read_by_functions.extend(others.iter().map(|table| table.id));
            let limited = others.into_iter().filter(|table| table.has_row_security && transaction.has_row_security);
            self.limited_tables = limited.map(|table| table.name).collect();
        }
        self.give_way().await.map(|()| None)
    }

    fn limited_tables(&self) -> &[String] {
        &self.limited_tables
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        let sql = self.prepare(scan).await?.count_sql(split);
        let count = self.session.answer(&sql).await?.scalar().ok_or_else(|| Error::protocol("no count"))?;
        self.give_way().await.map(|()| count)
    }
}
