//! Reading connections. A queue of one chunk stands between a driver and the pipeline, and holds the driver back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::sync::mpsc;

use super::thread::{Thread, abandoned};
use super::{Open, Role, Session};
use crate::db::fields::Fields;
use crate::db::socket::within;
use crate::db::split::Split;
use crate::db::{Chunk, Dialect, Endpoint, Reader, Readers, Scan};
use crate::{Error, Result};

pub struct Pool {
    pub endpoint: Endpoint,
    pub open: Open,
    /// That of the product which the planner found.
    pub dialect: Dialect,
    pub snapshot: Option<String>,
}

#[async_trait]
impl Readers for Pool {
    async fn open(&self) -> Result<Box<dyn Reader>> {
        let session = super::start(&self.endpoint, self.open, Role::Reader).await?;
        let own = self.dialect.parts().text;
        let snapshot_clause = self.snapshot.as_ref().and_then(|name| own.snapshot_clause(name));
        let allows_hidden_rows = self.endpoint.allows_hidden_rows;
        session.call(move |session| own.prepare_reader(session.as_mut(), allows_hidden_rows)).await?;
        Ok(Box::new(RowReader { reading: None, session, snapshot_clause }))
    }

    fn share_a_snapshot(&self) -> bool {
        self.snapshot.is_some()
    }

    fn statement_is_snapshot(&self) -> bool {
        self.endpoint.dialect.parts().text.statement_is_snapshot()
    }

    fn snapshot(&self) -> Option<String> {
        self.snapshot.clone()
    }
}

/// Where a session puts what it reads.
pub struct Rows {
    pub fields: Fields,
    chunks: mpsc::Sender<Chunk>,
    has_moved: Arc<AtomicBool>,
}

/// The other end of [`Rows`].
pub struct Chunks {
    receiver: mpsc::Receiver<Chunk>,
    has_moved: Arc<AtomicBool>,
}

impl Chunks {
    /// Fails once no row has come for `limit`. Rows that trickle may take longer to fill a chunk.
    pub async fn next(&mut self, limit: Option<Duration>) -> Result<Option<Chunk>> {
        loop {
            let outcome = within(limit, self.receiver.recv()).await;
            if !self.has_moved.swap(false, Relaxed) || outcome.is_ok() {
                return outcome;
            }
        }
    }
}

impl Rows {
    pub fn new() -> (Self, Chunks) {
        let ((chunks, receiver), has_moved) = (mpsc::channel(1), Arc::new(AtomicBool::new(false)));
        (Self { fields: Fields::default(), chunks, has_moved: has_moved.clone() }, Chunks { receiver, has_moved })
    }

    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.has_moved.store(true, Relaxed);
        self.fields.end_row()?.map_or(Ok(()), |chunk| self.send(chunk))
    }

    /// Fails if nobody waits for more.
    pub fn check_wanted(&self) -> Result<()> {
        if self.chunks.is_closed() { Err(abandoned()) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.fields.take().map_or(Ok(()), |chunk| self.send(chunk))
    }

    fn send(&self, chunk: Chunk) -> Result<()> {
        self.chunks.blocking_send(chunk).map_err(|_| abandoned())
    }
}

struct RowReader {
    /// Dropped before the session, whose thread then stops reading.
    reading: Option<(Chunks, BoxFuture<'static, Result<()>>)>,
    session: Thread<Box<dyn Session>>,
    snapshot_clause: Option<String>,
}

impl RowReader {
    fn in_snapshot(&self, scan: &Scan) -> Scan {
        let mut scan = scan.clone();
        if let Some(clause) = &self.snapshot_clause {
            scan.relation.table_clause.clone_from(clause);
        }
        scan
    }
}

#[async_trait]
impl Reader for RowReader {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        let (scan, split, (mut rows, chunks)) = (self.in_snapshot(scan), split.clone(), Rows::new());
        log::debug!("SQL: {}", scan.sql(&split));
        let ended = self.session.call(move |session| {
            session.read(&scan, &split, &mut rows)?;
            rows.finish()
        });
        self.reading = Some((chunks, Box::pin(ended)));
        Ok(())
    }

    async fn next(&mut self, _bytes: usize) -> Result<Option<Chunk>> {
        let Some((chunks, ended)) = &mut self.reading else { return Ok(None) };
        if let Some(chunk) = chunks.next(self.session.patience.limit).await? {
            return Ok(Some(chunk));
        }
        let outcome = ended.await;
        self.reading = None;
        outcome.map(|()| None)
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        let sql = self.in_snapshot(scan).count_sql(split);
        let answer = self.session.call(move |session| session.answer(&sql)).await?;
        answer.scalar().ok_or_else(|| Error::protocol("no count"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_row_puts_off_the_time_out() {
        let ((mut rows, mut chunks), limit) = (Rows::new(), Duration::from_millis(20));
        rows.end_row().unwrap();
        let started = std::time::Instant::now();
        assert!(chunks.next(Some(limit)).await.is_err());
        assert!(started.elapsed() >= 2 * limit);
    }
}
