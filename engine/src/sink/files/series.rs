//! The files of one writer in one directory. Encoding runs on rayon while earlier bytes are on their way out.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use sqarrow_formats::{Encoder, Losses};
use tokio::sync::mpsc;

use super::staging::Staging;
use crate::runtime::cpu::{Task, compute};
use crate::state::manifest::{self, Damage};
use crate::values::keys::KeyRange;
use crate::{Error, Result};

pub struct FileSeries {
    staging: Arc<Staging>,
    /// Empty, or ending in `/`.
    directory: String,
    number: u64,
    /// The files of this number that the directory had before.
    earlier: usize,
    open: Option<OpenFile>,
    finished: Vec<manifest::File>,
}

struct OpenFile {
    path: String,
    encoder: Box<dyn Encoder>,
    upload: Upload,
    rows: u64,
    keys: Option<KeyRange>,
    damage: Vec<Damage>,
}

impl FileSeries {
    pub fn new(staging: Arc<Staging>, directory: String, number: u64, earlier: usize) -> Self {
        Self { staging, directory, number, earlier, open: None, finished: Vec::new() }
    }

    pub fn start_file(&mut self) -> Result<()> {
        self.open = Some(self.new_file()?);
        Ok(())
    }

    fn new_file(&self) -> Result<OpenFile> {
        let staging = &self.staging;
        let path = self.directory.clone()
            + &staging.shape.file_name(self.number, self.earlier + self.finished.len(), staging.tag.as_deref());
        // The size of a row group is known only once it is compressed, so a small file has several.
        let row_group_bytes = staging.shape.output.max_file_bytes.map_or(usize::MAX, |limit| (limit / 2) as usize);
        let encoder =
            staging.shape.encoder(staging.budget.row_group_bytes().min(row_group_bytes), staging.has_idle_cores)?;
        Ok(OpenFile {
            upload: Upload::start(staging.clone(), path.clone()),
            path,
            encoder,
            rows: 0,
            keys: None,
            damage: Vec::new(),
        })
    }

    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let Some(limit) = self.staging.shape.output.max_file_bytes else {
            return if rows == 0 { Ok(()) } else { self.write_slice(batch.clone()).await.map(drop) };
        };
        // Slices of about a sixteenth of the limit let a file end just below it.
        let bytes: usize =
            batch.columns().iter().filter_map(|array| array.to_data().get_slice_memory_size().ok()).sum();
        let step =
            (rows as u128 * u128::from(limit) / 16 / bytes.max(1) as u128).clamp(1, rows.max(1) as u128) as usize;
        for start in (0..rows).step_by(step) {
            let before = self.open.as_ref().map_or(0, OpenFile::size);
            let after = self.write_slice(batch.slice(start, step.min(rows - start))).await?;
            if after + after.saturating_sub(before).max(limit / 8) > limit {
                self.end_file().await?;
            }
        }
        Ok(())
    }

    /// Returns the size that the file now has.
    async fn write_slice(&mut self, batch: RecordBatch) -> Result<u64> {
        let mut file = match self.open.take() {
            Some(file) => file,
            None => self.new_file()?,
        };
        let staging = self.staging.clone();
        let (mut file, bytes) = compute(move || {
            let mut losses = Losses::default();
            let bytes = file.encoder.write(&staging.shape.convert(&batch, &mut losses)?, &mut losses)?;
            for loss in losses.0.iter().filter(|loss| Damage::KINDS.contains(&loss.kind)) {
                let column = batch.schema_ref().field(loss.column).name().clone();
                Damage { kind: loss.kind, column, count: loss.count }.add_to(&mut file.damage);
            }
            staging.losses.record(losses, &batch)?;
            file.keys = file.keys.into_iter().chain(staging.key_range(&batch)?).reduce(KeyRange::union);
            file.rows += batch.num_rows() as u64;
            Ok((file, bytes))
        })
        .await?;
        file.upload = file.upload.send(bytes).await?;
        Ok(self.open.insert(file).size())
    }

    async fn end_file(&mut self) -> Result<()> {
        let Some(OpenFile { path, encoder, upload, rows, keys, damage }) = self.open.take() else { return Ok(()) };
        let upload = upload.send(compute(move || Ok(encoder.finish()?)).await?).await?;
        let bytes = upload.bytes;
        self.finished.push(manifest::File {
            path,
            rows,
            bytes,
            crc32: upload.finish().await?,
            keys,
            damage: Some(damage),
            source: None,
        });
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Vec<manifest::File>> {
        self.end_file().await?;
        Ok(self.finished)
    }
}

impl OpenFile {
    fn size(&self) -> u64 {
        self.upload.bytes + self.encoder.pending_bytes() as u64
    }
}

/// A task that writes one file. Its short queue is what makes a slow store slow the source.
struct Upload {
    queue: mpsc::Sender<Vec<Bytes>>,
    task: Task<u32>,
    bytes: u64,
}

impl Upload {
    fn start(staging: Arc<Staging>, path: String) -> Self {
        let (queue, mut waiting) = mpsc::channel::<Vec<Bytes>>(1);
        let task = Task::spawn(async move {
            let (mut file, location) = (staging.create(&path).await?, staging.directory.join(&path));
            let mut checksum = crc32fast::Hasher::new();
            while let Some(chunks) = waiting.recv().await {
                for chunk in chunks {
                    checksum.update(&chunk);
                    staging.progress.add_bytes(chunk.len() as u64);
                    file.write(chunk).await.map_err(location.failed("write"))?;
                }
            }
            file.close().await.map_err(location.failed("write"))?;
            Ok(checksum.finalize())
        });
        Self { queue, task, bytes: 0 }
    }

    async fn send(mut self, mut chunks: Vec<Bytes>) -> Result<Self> {
        chunks.retain(|chunk| !chunk.is_empty());
        self.bytes += chunks.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
        if self.queue.is_closed() || (!chunks.is_empty() && self.queue.send(chunks).await.is_err()) {
            return Err(self.task.join().await.err().unwrap_or_else(|| Error::internal("a file was closed early")));
        }
        Ok(self)
    }

    /// Returns the checksum once the file is durable.
    async fn finish(self) -> Result<u32> {
        drop(self.queue);
        self.task.join().await
    }
}
