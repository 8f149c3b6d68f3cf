//! Rows that wait for their partition's turn: in memory up to a limit, and beyond it in nameless temporary files.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufReader, BufWriter};

use arrow::array::RecordBatch;
use arrow::compute::{concat_batches, interleave_record_batch};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use crate::{Error, Result};

/// With the memory's limit, this bounds both the open files and the local disk that a writer uses.
const MAX_SPILLS: usize = 48;
const BATCH_BYTES: usize = 512 << 10;

pub struct Waiting {
    limit: usize,
    batches: Vec<RecordBatch>,
    bytes: usize,
    rows: usize,
    partitions: Vec<Partition>,
    /// Each holds its partitions in order, and they are taken in order, so each is read once from start to end.
    spills: Vec<StreamReader<BufReader<File>>>,
}

#[derive(Default)]
struct Partition {
    /// The spill of each of its batches, oldest first.
    spilled: VecDeque<usize>,
    /// The batch and the row of those in memory.
    held: VecDeque<(u32, u32)>,
}

impl Waiting {
    pub fn new(limit: usize) -> Self {
        Self { limit, batches: Vec::new(), bytes: 0, rows: 0, partitions: Vec::new(), spills: Vec::new() }
    }

    /// `ids` has the partition of each row.
    pub fn add(&mut self, batch: RecordBatch, ids: &[usize]) -> Result<()> {
        for (row, &id) in ids.iter().enumerate() {
            self.partitions.resize_with(self.partitions.len().max(id + 1), Partition::default);
            self.partitions[id].held.push_back((self.batches.len() as u32, row as u32));
        }
        self.bytes += batch.get_array_memory_size() + 16 * ids.len();
        self.rows += ids.len();
        self.batches.push(batch);
        if self.bytes > self.limit { self.spill().map_err(unusable) } else { Ok(()) }
    }

    pub fn is_full(&self) -> bool {
        self.spills.len() >= MAX_SPILLS
    }

    pub fn has_rows(&self, id: usize) -> bool {
        self.partitions.get(id).is_some_and(|partition| !partition.spilled.is_empty() || !partition.held.is_empty())
    }

    /// The partition's next rows, in the order they came. All earlier partitions must have been taken.
    pub fn take(&mut self, id: usize) -> Result<RecordBatch> {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(spill) = self.partitions[id].spilled.pop_front()
        {
            let batch = self.spills[spill].next().ok_or_else(|| Error::internal("a temporary file is too short"))?;
            let batch = batch.map_err(unusable)?;
            bytes += batch.get_array_memory_size() / batch.num_columns().max(1);
            batches.push(batch);
        }
        match batches.first() {
            Some(first) => Ok(concat_batches(first.schema_ref(), &batches)?),
            None => Ok(self.take_held(id)?),
        }
    }

    fn take_held(&mut self, id: usize) -> Result<RecordBatch, ArrowError> {
        let held = &mut self.partitions[id].held;
        let count = (BATCH_BYTES * self.rows / self.bytes.max(1)).clamp(1, held.len());
        // Only the batches that are used are passed on, or each of many small partitions would pay for them all.
        let mut sources: Vec<&RecordBatch> = Vec::new();
        let mut last = None;
        let mut place = |(batch, row): (u32, u32)| {
            if last.replace(batch) != Some(batch) {
                sources.push(&self.batches[batch as usize]);
            }
            (sources.len() - 1, row as usize)
        };
        let rows: Vec<_> = held.drain(..count).map(&mut place).collect();
        interleave_record_batch(&sources, &rows)
    }

    fn spill(&mut self) -> Result<(), ArrowError> {
        let mut writer = StreamWriter::try_new(BufWriter::new(tempfile::tempfile()?), self.batches[0].schema_ref())?;
        for id in 0..self.partitions.len() {
            while !self.partitions[id].held.is_empty() {
                writer.write(&self.take_held(id)?)?;
                self.partitions[id].spilled.push_back(self.spills.len());
            }
            self.partitions[id].held.shrink_to_fit();
        }
        let mut file = writer.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?;
        std::io::Seek::rewind(&mut file)?;
        self.spills.push(StreamReader::try_new_buffered(file, None)?);
        (self.batches, self.bytes, self.rows) = (Vec::new(), 0, 0);
        Ok(())
    }
}

fn unusable(error: ArrowError) -> Error {
    Error::new(
        format!("cannot keep rows in a temporary file while they are sorted into partitions: {error}"),
        "free some space, or name another directory in TMPDIR",
    )
}
