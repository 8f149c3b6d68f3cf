//! How one limit is shared among the stages of a run.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Error, Result};

const SMALLEST_LIMIT: u64 = 16 << 20;
const MAX_CONNECTIONS: usize = 1000;
const KIB: usize = 1 << 10;

/// A batch on its way, with the memory that is set aside for it until it is dropped.
pub struct Batch {
    pub rows: RecordBatch,
    pub _reserved: Option<OwnedSemaphorePermit>,
}

pub type BatchStream = BoxStream<'static, Result<Batch>>;

/// Reads a stream to its end, and counts its rows.
pub async fn count_rows(batches: BatchStream) -> Result<u64> {
    batches.try_fold(0, |sum, batch| async move { Ok(sum + batch.rows.num_rows() as u64) }).await
}

impl From<RecordBatch> for Batch {
    fn from(rows: RecordBatch) -> Self {
        Self { rows, _reserved: None }
    }
}

#[derive(Clone)]
pub struct Budget {
    limit: usize,
    connections: usize,
    in_flight: Arc<Semaphore>,
}

impl Budget {
    pub fn new(limit: u64, connections: usize) -> Result<Self> {
        if limit < SMALLEST_LIMIT {
            return Err(Error::new(format!("a memory limit of {limit} bytes is too small"), "give at least 16M"));
        }
        if connections > MAX_CONNECTIONS {
            return Err(Error::new(
                format!("{connections} connections are too many"),
                "use at most [[num-mappers]] 1000",
            ));
        }
        let limit = limit.min(1 << 42) as usize;
        Ok(Self { limit, connections, in_flight: Arc::new(Semaphore::new(limit / 4 / KIB)) })
    }

    /// Waits until a chunk of rows may go on. It is held raw, decoded and encoded. One that is larger than the
    /// whole share goes on alone.
    pub async fn reserve(&self, chunk_bytes: usize) -> Option<OwnedSemaphorePermit> {
        let wanted = (3 * chunk_bytes).min(self.limit / 4) / KIB;
        self.in_flight.clone().acquire_many_owned(wanted as u32).await.ok()
    }

    /// Small enough to stay in a core's cache from decoding to encoding.
    pub fn chunk_bytes(&self) -> usize {
        (self.limit / 64 / self.connections).clamp(32 * KIB, 512 * KIB)
    }

    /// For each writer. A finished row group may be on its way out while the next is filled.
    pub fn row_group_bytes(&self) -> usize {
        (self.limit / 10 / self.connections).clamp(256 * KIB, 32 << 20)
    }

    /// For each writer's rows that wait to be sorted into partitions.
    pub fn partition_buffer_bytes(&self) -> usize {
        (self.limit / 8 / self.connections).clamp(256 * KIB, 32 << 20)
    }

    /// For the rows of each database writer's transaction, which are kept in case it must be replayed.
    pub fn replay_bytes(&self) -> usize {
        (self.limit / 4 / self.connections).clamp(512 * KIB, 24 << 20)
    }

    /// For sorting the hashes of keys. More would save little time, and memory would grow with the table.
    pub fn key_sort_bytes(&self) -> usize {
        (self.limit / 2).min(16 << 20)
    }

    /// For a transform's sorts, joins and aggregates, and its lookups.
    pub fn transform_bytes(&self) -> usize {
        self.limit / 2
    }
}
