//! Writing an object in parts, and putting off the moment at which it appears.

use async_trait::async_trait;
use bytes::Bytes;
use object_store::aws::AmazonS3;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::failure;
use crate::cancel;
use crate::store::FileWriter;
use crate::{Error, Result};

/// S3 takes 10,000 parts, so later ones are larger.
const PART_BYTES: usize = 8 << 20;
const PARTS_OF_ONE_SIZE: usize = 1000;
/// The first line of an object that stands for an upload. Its key, its id and its parts' tags follow, one on each line.
const NOTE: &str = "sqarrow upload 1";
pub const MAX_NOTE_BYTES: u64 = 2 << 20;

/// A multipart upload that has begun.
#[derive(Clone)]
pub struct Pending {
    key: Path,
    id: String,
    parts: Vec<PartId>,
}

impl Pending {
    fn note(&self) -> PutPayload {
        let parts = self.parts.iter().map(|part| part.content_id.as_str());
        [NOTE, self.key.as_ref(), &self.id].into_iter().chain(parts).collect::<Vec<_>>().join("\n").into()
    }

    pub fn of_note(bytes: &[u8]) -> Option<Self> {
        let mut lines = str::from_utf8(bytes).ok()?.strip_prefix(NOTE)?.strip_prefix('\n')?.lines();
        let (key, id) = (Path::parse(lines.next()?).ok()?, lines.next()?.to_owned());
        Some(Self { key, id, parts: lines.map(|tag| PartId { content_id: tag.to_owned() }).collect() })
    }

    pub async fn complete(self, client: &AmazonS3, key: &Path) -> Result<()> {
        client.complete_multipart(key, &self.id, self.parts).await.map(drop).map_err(failure)
    }

    /// It may have been completed or aborted already.
    pub async fn abort(self, client: &AmazonS3) {
        if let Err(error) = client.abort_multipart(&self.key, &self.id).await {
            log::debug!("the upload of {} was not aborted: {error}", self.key);
        }
    }
}

/// Aborts its upload if it is dropped before that is handed on.
struct Begun {
    client: AmazonS3,
    pending: Pending,
    is_handed_on: bool,
    /// Has a failed run wait for the abort before it exits.
    awaited: watch::Receiver<()>,
}

impl Begun {
    /// In a task of its own, which learns the id and aborts the upload even if the run gives up meanwhile.
    async fn new(client: AmazonS3, key: Path) -> Result<Self> {
        let awaited = cancel::pending();
        let begin = tokio::spawn(async move {
            let id = client.create_multipart(&key).await.map_err(failure)?;
            Ok(Self { client, pending: Pending { key, id, parts: Vec::new() }, is_handed_on: false, awaited })
        });
        begin.await.map_err(|error| Error::new(error.to_string()))?
    }
}

impl Drop for Begun {
    fn drop(&mut self) {
        if !self.is_handed_on {
            let (client, pending) = (self.client.clone(), self.pending.clone());
            cancel::in_background(self.awaited.clone(), async move { pending.abort(&client).await });
        }
    }
}

pub struct Upload {
    client: AmazonS3,
    key: Path,
    /// Where it is noted, if it is not to be completed here.
    note: Option<Path>,
    begun: Option<Begun>,
    buffer: Vec<Bytes>,
    buffered: usize,
    /// One part is on its way while the next is filled.
    sending: Option<JoinHandle<Result<PartId>>>,
}

impl Upload {
    pub async fn start(client: &AmazonS3, key: Path, note: Option<Path>) -> Result<Self> {
        let mut upload =
            Self { client: client.clone(), key, note, begun: None, buffer: Vec::new(), buffered: 0, sending: None };
        if let Some(note) = upload.note.clone() {
            // Noted at once, so that it can be aborted after a crash.
            client.put(&note, upload.wait_for_pending().await?.note()).await.map_err(failure)?;
        }
        Ok(upload)
    }

    async fn wait_for_pending(&mut self) -> Result<&mut Pending> {
        let begun = match self.begun.take() {
            Some(begun) => begun,
            None => Begun::new(self.client.clone(), self.key.clone()).await?,
        };
        let pending = &mut self.begun.insert(begun).pending;
        if let Some(sending) = self.sending.take() {
            pending.parts.push(sending.await.map_err(|error| Error::new(error.to_string()))??);
        }
        Ok(pending)
    }

    async fn send_part(&mut self) -> Result<()> {
        let pending = self.wait_for_pending().await?;
        let (key, id, index) = (pending.key.clone(), pending.id.clone(), pending.parts.len());
        let (client, payload) = (self.client.clone(), self.take_buffer());
        self.sending =
            Some(tokio::spawn(async move { client.put_part(&key, &id, index, payload).await.map_err(failure) }));
        Ok(())
    }

    fn take_buffer(&mut self) -> PutPayload {
        self.buffered = 0;
        self.buffer.drain(..).collect()
    }
}

#[async_trait]
impl FileWriter for Upload {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.buffered += bytes.len();
        self.buffer.push(bytes);
        let sent = self.begun.as_ref().map_or(0, |begun| begun.pending.parts.len());
        if self.buffered >= PART_BYTES * (1 + sent / PARTS_OF_ONE_SIZE) { self.send_part().await } else { Ok(()) }
    }

    async fn close(mut self: Box<Self>) -> Result<()> {
        if self.begun.is_none() {
            let payload = self.take_buffer();
            return self.client.put(&self.key, payload).await.map(drop).map_err(failure);
        }
        if self.buffered > 0 || self.sending.is_none() {
            self.send_part().await?;
        }
        let pending = self.wait_for_pending().await?.clone();
        match &self.note {
            Some(note) => self.client.put(note, pending.note()).await.map(drop).map_err(failure)?,
            None => pending.complete(&self.client, &self.key).await?,
        }
        self.begun.iter_mut().for_each(|begun| begun.is_handed_on = true);
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.sending.iter().for_each(JoinHandle::abort);
    }
}
