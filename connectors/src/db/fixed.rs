//! Readers that were opened together and cannot be replaced, because no later connection could see their snapshot.

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, WeakUnboundedSender, unbounded_channel};

use super::split::Split;
use super::{Chunk, Reader, Readers, Scan};
use crate::{Error, ErrorKind, Result};

/// Lends its readers out. One that is dropped between splits comes back, and the others take over from one that is lost.
pub struct FixedReaders {
    /// Each member has a sender, so the queue ends when the last is lost.
    idle: Mutex<UnboundedReceiver<Member>>,
    members: WeakUnboundedSender<Member>,
    share_a_snapshot: bool,
    pub statement_is_snapshot: bool,
    pub server: Option<String>,
}

struct Member {
    reader: Box<dyn Reader>,
    home: UnboundedSender<Member>,
}

impl Member {
    fn go_home(self) {
        // It fails only once the run is over.
        let _ = self.home.clone().send(self);
    }
}

impl FixedReaders {
    pub fn new(readers: Vec<Box<dyn Reader>>, share_a_snapshot: bool) -> Self {
        let (home, idle) = unbounded_channel();
        readers.into_iter().for_each(|reader| Member { reader, home: home.clone() }.go_home());
        Self {
            idle: idle.into(),
            members: home.downgrade(),
            share_a_snapshot,
            statement_is_snapshot: true,
            server: None,
        }
    }
}

#[async_trait]
impl Readers for FixedReaders {
    async fn open(&self) -> Result<Box<dyn Reader>> {
        loop {
            let mut member = self.idle.lock().await.recv().await.ok_or_else(all_lost)?;
            // What broke one connection has likely broken those that waited.
            if member.reader.ping().await.is_ok() {
                return Ok(Box::new(Loan { member: Some(member), is_sound: true }));
            }
        }
    }

    fn share_a_snapshot(&self) -> bool {
        self.share_a_snapshot
    }

    fn statement_is_snapshot(&self) -> bool {
        self.statement_is_snapshot
    }

    fn server(&self) -> Option<String> {
        self.server.clone()
    }

    fn are_lent(&self) -> bool {
        true
    }

    fn are_replaceable(&self) -> bool {
        self.members.strong_count() > 0
    }
}

fn all_lost() -> Error {
    Error::new("the reading connections were lost, and with them the snapshot")
        .kind(ErrorKind::SnapshotLost)
        .help("run the job again")
}

struct Loan {
    member: Option<Member>,
    /// Its last statement ended well.
    is_sound: bool,
}

impl Loan {
    fn use_reader(&mut self) -> Result<&mut Box<dyn Reader>> {
        self.is_sound = false;
        self.member.as_mut().map(|member| &mut member.reader).ok_or_else(all_lost)
    }
}

#[async_trait]
impl Reader for Loan {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        self.use_reader()?.start(scan, split).await
    }

    async fn next(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        let chunk = self.use_reader()?.next(bytes).await?;
        self.is_sound = chunk.is_none();
        Ok(chunk)
    }

    fn warnings(&self) -> Option<(u64, &str)> {
        self.member.as_ref()?.reader.warnings()
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        let count = self.use_reader()?.count(scan, split).await?;
        self.is_sound = true;
        Ok(count)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(member) = self.member.take().filter(|_| self.is_sound) {
            member.go_home();
        }
    }
}
