//! Reading connections. All are opened at the start, on the planner's server, and hold their tables to the end.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;

use super::snapshot::{self, Holds};
use super::touched::Touched;
use super::warnings::{self, Work};
use super::wire::{Rows, Session, Statement};
use super::{MySql, catalog, instants, login, settings, values};
use crate::db::fixed::FixedReaders;
use crate::db::split::Split;
use crate::db::{Chunk, Reader, Relation, Scan};
use crate::{Error, ErrorKind, Result};

/// Up to `count` readers of one snapshot. If they cannot share one, it is one reader if `insist` is set.
pub async fn open(planner: &mut MySql, relations: &[&Relation], count: usize, insist: bool) -> Result<FixedReaders> {
    let touched = Touched::by(&mut planner.session, relations).await?;
    let mut sessions = log_in(planner, count).await?;
    try_join_all(sessions.iter_mut().map(|session| set_up(session, planner.passes_on_exactly))).await?;
    let holds = Holds::of(relations);
    let mut is_shared = snapshot::begin(planner, &mut sessions, &touched, &holds).await?;
    if !is_shared && insist {
        log::info!("One connection reads all splits, since several could not be brought to one snapshot.");
        sessions.truncate(1);
        is_shared = true;
    }
    if let Some(session) = sessions.first_mut() {
        for relation in relations {
            let shape = catalog::shape(session, &relation.origin).await?;
            if planner.shapes.get(&relation.origin.select_all()).is_some_and(|planned| *planned != shape) {
                return Err(Error::new(format!(
                    "the columns of {} changed while the run was planned",
                    relation.label()
                ))
                .kind(ErrorKind::SnapshotLost)
                .help("run the job again"));
            }
        }
    }
    snapshot::share_clock(&mut sessions).await?;
    let all_work = Arc::new(planner.work.clone());
    let reader = |session| {
        let (all_work, work) = (all_work.clone(), Work::Computes);
        Box::new(RowReader { session, statement: None, all_work, work, doubt: None }) as Box<dyn Reader>
    };
    let has_snapshots = touched.obstacle.is_none() && !planner.endpoint.read_uncommitted;
    let mut readers = FixedReaders::new(sessions.into_iter().map(reader).collect(), is_shared && has_snapshots);
    readers.server = Some(planner.session.server.clone());
    readers.statement_is_snapshot = touched.statement_is_snapshot && !planner.endpoint.read_uncommitted;
    Ok(readers)
}

/// At least one session. Another server, such as a replica that lags, would lack rows that the planner has seen.
async fn log_in(planner: &MySql, count: usize) -> Result<Vec<Session>> {
    let endpoint = planner.session.socket.pinned(&planner.endpoint);
    let logins = try_join_all((0..count.max(1)).map(|_| login::open_on(&endpoint, &planner.session.server))).await;
    let logins = logins.map_err(|error| match error.kind {
        // It has answered the planner, so its address is right.
        ErrorKind::Unreachable => error.kind(ErrorKind::ConnectionLost),
        _ => error,
    })?;
    let sessions: Vec<_> = logins.into_iter().flatten().collect();
    if sessions.iter().any(|session| session.zone != planner.session.zone) {
        return Err(Error::new("the server's time zone changed while the run was planned")
            .kind(ErrorKind::SnapshotLost)
            .help("run the job again"));
    }
    if sessions.is_empty() { Err(other_server()) } else { Ok(sessions) }
}

/// The server keeps few warnings, so it is to give none for what SQL defines, such as NULL for a division by zero.
async fn set_up(session: &mut Session, passes_on_exactly: bool) -> Result<()> {
    settings::drop_modes(session, &["ERROR_FOR_DIVISION_BY_ZERO", "TRADITIONAL"]).await?;
    session.answer("SET sql_notes = 0").await?;
    if passes_on_exactly {
        instants::pass_on_exactly(session).await?;
    }
    Ok(())
}

pub fn other_server() -> Error {
    Error::new("the readers reach another server than the one on which the run was planned")
        .kind(ErrorKind::SnapshotLost)
        .help("name one server in [[connect]], or have the load balancer keep a client on one")
}

struct RowReader {
    session: Session,
    statement: Option<Statement>,
    /// By [`crate::db::Origin::select_all`].
    all_work: Arc<HashMap<String, Work>>,
    /// That of the present split.
    work: Work,
    doubt: Option<(u64, String)>,
}

#[async_trait]
impl Reader for RowReader {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        if let Some(finished) = self.statement.take() {
            self.session.close(&finished).await?;
        }
        let work = self.all_work.get(&scan.relation.origin.select_all()).copied();
        self.work = work.unwrap_or(Work::Computes);
        self.doubt = None;
        if self.work == Work::Shortens {
            // Each cut is a warning, and all must be seen. Some servers keep this setting for administrators.
            self.session.answer("SET max_error_count = 65535").await.ok();
        }
        let sql = scan.sql(split);
        log::debug!("SQL: {sql}");
        let statement = self.statement.insert(self.session.prepare(&sql).await?);
        let sent = self.session.start_rows(statement).await?;
        for (column, definition) in scan.columns().zip(&sent) {
            let (planned, actual) = (column.wire_type, definition.column_type() as u8);
            // Strings, decimals and blobs are all written alike, and trade types when a result passes through a
            // temporary table.
            let is_text = |kind: u8| values::width(kind) == 0 && !values::is_temporal(kind);
            if planned != actual && !(is_text(planned) && is_text(actual)) {
                return Err(Error::new(format!("column `{}` came with another type than was planned", column.name))
                    .help("if the table was altered meanwhile, run the job again; in a query, CAST the column"));
            }
        }
        Ok(())
    }

    async fn next(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        match self.session.binary_rows(bytes).await? {
            Rows::Some(chunk) => return Ok(Some(chunk)),
            Rows::End(outcome) if outcome.warnings > 0 => {
                let doubt = warnings::doubt(&mut self.session, outcome.warnings, self.work).await?;
                self.doubt = doubt.map(|first| (outcome.warnings.into(), first));
            }
            Rows::End(_) => {}
        }
        Ok(None)
    }

    fn warnings(&self) -> Option<(u64, &str)> {
        self.doubt.as_ref().map(|(count, first)| (*count, first.as_str()))
    }

    async fn ping(&mut self) -> Result<()> {
        self.session.answer("DO 0").await.map(drop)
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        Ok(self.session.answer(&scan.count_sql(split)).await?.scalar().unwrap_or(0))
    }
}
