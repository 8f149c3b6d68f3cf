//! Bringing several connections to one snapshot, which MySQL cannot pass from one to another.
//!
//! Snapshots are equal if nothing commits to their tables while they are taken. That is known if InnoDB's log stands
//! still meanwhile, which any account can see, or if the tables are locked for that moment.
//!
//! A snapshot does not cover the catalog: after `RENAME TABLE`, it would show a newer table as empty. So the tables'
//! metadata locks are held without a gap, by the planner from before the snapshots and by each reader to the end.

use std::time::Duration;

use futures::future::try_join_all;

use super::MySql;
use super::touched::Touched;
use super::wire::Session;
use crate::db::{Origin, Relation};
use crate::{Error, ErrorKind, Result};

/// A statement that alters a table waits for the planner, and a reader that comes later waits behind it. The server
/// cannot see that this is a deadlock.
pub const READER_WAIT_SECONDS: u32 = 5;
const PLANNER_WAIT_SECONDS: u32 = 600;
/// Writers queue behind a lock that is waited for.
const LOCK_WAIT: Duration = Duration::from_millis(200);
const LOCK_TRIES: usize = 3;
/// A commit shows a moment after it is logged, so the log must have stood still for a while already.
const STILLNESS: Duration = Duration::from_millis(20);
const STILLNESS_TRIES: usize = 12;
const TABLES_PER_STATEMENT: usize = 50;

/// Starts a transaction that holds the tables on each session, and returns whether all have the same snapshot.
pub async fn begin(planner: &mut MySql, sessions: &mut [Session], touched: &Touched, holds: &Holds) -> Result<bool> {
    let is_relaxed = planner.endpoint.read_uncommitted;
    let level = if is_relaxed { "READ UNCOMMITTED" } else { "REPEATABLE READ" };
    on_each(sessions, &format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}")).await?;
    // In InnoDB nothing else makes a reader wait, and the application queues behind that statement too.
    let reader_wait = if touched.obstacle.is_none() && !planner.is_worker { 1 } else { READER_WAIT_SECONDS };
    on_each(sessions, &format!("SET lock_wait_timeout = {reader_wait}")).await?;
    let wait = if planner.is_worker { READER_WAIT_SECONDS } else { PLANNER_WAIT_SECONDS };
    let mut start = Start { planner: &mut planner.session, sessions, holds, wait };
    start.hold_in_planner().await?;
    let is_shared = match start.sessions.len() {
        // With no table that has snapshots, there is nothing to differ in.
        count if count == 1 || is_relaxed || (touched.lockable.is_empty() && !touched.reads_others) => {
            start.take_snapshots().await?;
            true
        }
        _ => start.together(touched).await?,
    };
    try_join_all(start.sessions.iter_mut().map(|session| holds.take(session))).await?;
    start.planner.answer("COMMIT").await?;
    on_each(start.sessions, &format!("SET lock_wait_timeout = {PLANNER_WAIT_SECONDS}")).await?;
    Ok(is_shared)
}

/// Gives `NOW()` one value in all sessions and statements, unless the server forbids that.
pub async fn share_clock(sessions: &mut [Session]) -> Result<()> {
    let Some(first) = sessions.first_mut() else { return Ok(()) };
    let now = first.answer("SELECT CAST(@@timestamp AS DECIMAL(20, 6))").await?.first_column().concat();
    if_allowed(on_each(sessions, &format!("SET timestamp = {now}")).await).map(drop)
}

struct Start<'a> {
    planner: &'a mut Session,
    sessions: &'a mut [Session],
    holds: &'a Holds,
    /// Seconds that the planner waits for a table.
    wait: u32,
}

impl Start<'_> {
    async fn hold_in_planner(&mut self) -> Result<()> {
        self.planner.answer(&format!("SET lock_wait_timeout = {}", self.wait)).await?;
        self.planner.answer("START TRANSACTION").await?;
        self.holds.take(self.planner).await
    }

    async fn take_snapshots(&mut self) -> Result<()> {
        // TiDB has neither a list here nor transactions that only read.
        let read_only = if self.planner.server_kind.is_tidb { "" } else { ", READ ONLY" };
        on_each(self.sessions, &format!("START TRANSACTION WITH CONSISTENT SNAPSHOT{read_only}")).await
    }

    /// The sessions have snapshots afterwards, equal or not.
    async fn together(&mut self, touched: &Touched) -> Result<bool> {
        let roles = "SHOW GLOBAL VARIABLES WHERE variable_name IN ('innodb_read_only', 'wsrep_on', 'aurora_server_id')";
        let roles = self.planner.answer(roles).await?.rows;
        let has = |role: &str| roles.iter().any(|row| row.text(0) == role && row.text(1) != "OFF");
        // Rows change under a reader of shared storage with no log and no locks, and Galera's applier breaks locks.
        let trusts_log = !has("innodb_read_only") && !has("aurora_server_id");
        let mut may_lock = !has("innodb_read_only") && !has("wsrep_on") && !touched.reads_others;
        for attempt in 0..STILLNESS_TRIES {
            if trusts_log && self.while_log_is_still().await? {
                return Ok(true);
            }
            if may_lock && attempt < LOCK_TRIES {
                match self.under_lock(&touched.lockable).await? {
                    Lock::Taken => return Ok(true),
                    Lock::Busy => {}
                    Lock::Refused => may_lock = false,
                }
                self.hold_in_planner().await?;
            }
        }
        log::debug!("The server is being written to, and its tables cannot be locked for a moment.");
        self.take_snapshots().await.map(|()| false)
    }

    async fn while_log_is_still(&mut self) -> Result<bool> {
        let Some(before) = log_position(self.planner).await? else { return Ok(false) };
        tokio::time::sleep(STILLNESS).await;
        self.take_snapshots().await?;
        Ok(log_position(self.planner).await? == Some(before))
    }

    /// It ends the planner's transaction. If the lock is taken, the first session holds the tables instead.
    async fn under_lock(&mut self, tables: &[String]) -> Result<Lock> {
        let Some(patience) = self.planner.answer("SELECT @@wait_timeout").await?.scalar::<u64>() else {
            return Ok(Lock::Refused);
        };
        // Without autocommit, InnoDB takes its own lock too, which keeps out cascades and prepared transactions. If
        // this process is suspended, the server ends the session and so frees the writers.
        let brief = "SET autocommit = 0, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = 10";
        self.planner.answer(brief).await?;
        let lock = self.lock(tables).await?;
        if lock == Lock::Taken {
            self.take_snapshots().await?;
            self.holds.take(&mut self.sessions[0]).await?;
        }
        self.planner.answer("UNLOCK TABLES").await?;
        self.planner.answer(&format!("SET autocommit = 1, wait_timeout = {patience}")).await?;
        Ok(lock)
    }

    /// The server's own time-outs are in whole seconds, and for each table, so a reader ends the wait.
    async fn lock(&mut self, tables: &[String]) -> Result<Lock> {
        let list: Vec<_> = tables.iter().map(|table| format!("{table} READ")).collect();
        let (sql, kill) = (format!("LOCK TABLES {}", list.join(", ")), format!("KILL QUERY {}", self.planner.id));
        let mut locking = std::pin::pin!(self.planner.answer_with_outcome(&sql));
        let Ok(outcome) = tokio::time::timeout(LOCK_WAIT, &mut locking).await else {
            if_allowed(self.sessions[0].answer(&kill).await)?;
            // If the connection was lost, the next statement says so.
            return Ok(if locking.await.is_ok_and(|(_, end)| end.warnings == 0) { Lock::Taken } else { Lock::Busy });
        };
        match outcome {
            // Some servers only warn that they have no such locks.
            Ok((_, end)) if end.warnings == 0 => Ok(Lock::Taken),
            Err(error) if error.kind == ErrorKind::Deadlock => Ok(Lock::Busy),
            outcome => if_allowed(outcome).map(|_| Lock::Refused),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lock {
    Taken,
    Busy,
    Refused,
}

/// Counters of which at least one moves with every write to InnoDB's log. `None` if the server has none.
async fn log_position(session: &mut Session) -> Result<Option<Vec<String>>> {
    let sql = "SHOW GLOBAL STATUS WHERE variable_name IN \
               ('Innodb_lsn_current', 'Innodb_log_write_requests', 'Innodb_redo_log_enabled')";
    let rows = if_allowed(session.answer(sql).await)?.unwrap_or_default().rows;
    let values: Vec<_> = rows.iter().map(|row| row.text(1)).collect();
    let has_counter = values.iter().any(|value| value.parse::<u64>().is_ok_and(|count| count > 0));
    Ok((has_counter && !values.iter().any(|value| value == "OFF")).then_some(values))
}

/// Queries that read no row, but leave their transaction with a metadata lock on all that they name, views' tables too.
pub struct Holds(Vec<String>);

impl Holds {
    pub fn of(relations: &[&Relation]) -> Self {
        let hold = |relation: &&Relation| {
            let query = match &relation.origin {
                Origin::Table { .. } => format!("SELECT 1 {}", relation.rows_where("", "1 = 1")),
                // A subquery may still be run, and a user variable that it set would give the columns other types.
                query => query.select_all().replace(":=", "="),
            };
            // Selecting from a view directly would compute its aggregates, even under a false condition.
            format!("SELECT 1 FROM DUAL WHERE 0 AND EXISTS ({query}\n)")
        };
        Self(relations.iter().map(hold).collect())
    }

    async fn take(&self, session: &mut Session) -> Result<()> {
        for group in self.0.chunks(TABLES_PER_STATEMENT) {
            if !hold(session, &group.join(" UNION ALL ")).await? && group.len() > 1 {
                for sql in group {
                    hold(session, sql).await?;
                }
            }
        }
        Ok(())
    }
}

/// False if the statement is at fault. Its relation then fails by itself when it is read.
async fn hold(session: &mut Session, sql: &str) -> Result<bool> {
    let changed = |error: Error| error.during("a table is being altered or replaced").kind(ErrorKind::SnapshotLost);
    match session.answer(sql).await {
        Err(error) if matches!(error.kind, ErrorKind::Deadlock | ErrorKind::NotFound) => Err(changed(error)),
        outcome => Ok(if_allowed(outcome)?.is_some()),
    }
}

async fn on_each(sessions: &mut [Session], sql: &str) -> Result<()> {
    // Each answer is awaited, so that the sessions stay usable after a refusal.
    let answers = futures::future::join_all(sessions.iter_mut().map(|session| session.answer(sql))).await;
    answers.into_iter().try_for_each(|answer| answer.map(drop))
}

/// `None` if the server refused.
fn if_allowed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind, ErrorKind::ConnectionLost | ErrorKind::SnapshotLost) => Err(error),
        outcome => Ok(outcome.inspect_err(|error| log::debug!("{error}")).ok()),
    }
}
