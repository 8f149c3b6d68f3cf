//! Reading connections. A queue of one chunk stands between a driver and the pipeline, and holds the driver back.

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::sync::mpsc;

use super::thread::{Thread, abandoned};
use super::{Role, Session};
use crate::db::fields::Fields;
use crate::db::split::Split;
use crate::db::{Chunk, Endpoint, Reader, Readers, Scan};
use crate::{Error, Result};

pub struct Pool {
    pub endpoint: Endpoint,
    /// Oracle's SCN.
    pub snapshot: Option<String>,
}

#[async_trait]
impl Readers for Pool {
    async fn open(&self) -> Result<Box<dyn Reader>> {
        let session = super::open(&self.endpoint, Role::Reader).await?;
        Ok(Box::new(RowReader { reading: None, session, snapshot: self.snapshot.clone() }))
    }

    fn share_a_snapshot(&self) -> bool {
        self.snapshot.is_some()
    }

    fn snapshot(&self) -> Option<String> {
        self.snapshot.clone()
    }
}

/// Where a session puts what it reads.
pub struct Rows {
    pub fields: Fields,
    chunks: mpsc::Sender<Chunk>,
}

impl Rows {
    pub fn new() -> (Self, mpsc::Receiver<Chunk>) {
        let (chunks, receiver) = mpsc::channel(1);
        (Self { fields: Fields::default(), chunks }, receiver)
    }

    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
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
    reading: Option<(mpsc::Receiver<Chunk>, BoxFuture<'static, Result<()>>)>,
    session: Thread<Box<dyn Session>>,
    snapshot: Option<String>,
}

impl RowReader {
    fn in_snapshot(&self, scan: &Scan) -> Scan {
        let mut scan = scan.clone();
        if let Some(scn) = &self.snapshot {
            scan.relation.table_clause = super::oracle::as_of(scn);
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
        if let Some(chunk) = chunks.recv().await {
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
