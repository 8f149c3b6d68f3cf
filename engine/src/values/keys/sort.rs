//! Sorting the hashes of any number of rows within the memory limit.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use itertools::Itertools;
use rayon::slice::ParallelSliceMut;
use sqarrow_connectors::store::Location;

use crate::runtime::cpu::{blocking, pull};
use crate::runtime::memory::Budget;
use crate::runtime::mutex::Locked;
use crate::{Error, Result};

const ENTRY_BYTES: usize = 24;
const BATCH_ENTRIES: usize = 8192;
/// Whole entries, since several files may be added at once.
const COPY_BYTES: usize = ENTRY_BYTES << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub key: [i64; 2],
    /// It orders the entries of one key.
    pub tag: i64,
}

impl Entry {
    fn from_bytes(bytes: &[u8; ENTRY_BYTES]) -> Self {
        let number = |index: usize| i64::from_le_bytes(bytes.as_chunks().0[index]);
        Self { key: [number(0), number(1)], tag: number(2) }
    }
}

/// Knows a set of keys by one bit each, and so takes a few others for members. Its size is fixed.
pub struct Sketch(Vec<u64>);

impl Sketch {
    const BITS: usize = 1 << 24;

    fn place(key: i64) -> (usize, u64) {
        (key as usize % Self::BITS / 64, 1 << (key as usize % 64))
    }

    pub fn may_have(&self, key: [i64; 2]) -> bool {
        let (word, bit) = Self::place(key[0]);
        self.0[word] & bit != 0
    }
}

/// Entries wait in a file that has no name, until all have come.
#[derive(Default)]
pub struct Sorter(Mutex<Option<BufWriter<File>>>);

impl Sorter {
    pub fn add(&self, entries: impl Iterator<Item = Entry>) -> Result<()> {
        let bytes: Vec<_> =
            entries.map(|entry| [entry.key[0], entry.key[1], entry.tag].map(i64::to_le_bytes)).collect();
        self.add_bytes(bytes.as_flattened().as_flattened())
    }

    fn add_bytes(&self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut spool = self.0.locked();
        let file = match spool.take() {
            Some(file) => file,
            None => BufWriter::new(tempfile::tempfile().map_err(Error::temporary_file)?),
        };
        spool.insert(file).write_all(bytes).map_err(Error::temporary_file)
    }

    fn take(&self) -> Result<Option<File>> {
        let spool = self.0.locked().take();
        spool.map(BufWriter::into_inner).transpose().map_err(|error| Error::temporary_file(error.into_error()))
    }

    /// Of the keys that have been added so far.
    pub fn sketch(&self) -> Result<Sketch> {
        let mut sketch = Sketch(vec![0; Sketch::BITS / 64]);
        let mut spool = self.0.locked();
        let Some(file) = spool.as_mut() else { return Ok(sketch) };
        let length = file.flush().and_then(|()| file.stream_position()).map_err(Error::temporary_file)?;
        for offset in (0..length).step_by(COPY_BYTES) {
            for key in read_chunk(file.get_ref(), offset, length)?.as_chunks::<8>().0.iter().step_by(3) {
                let (word, bit) = Sketch::place(i64::from_le_bytes(*key));
                sketch.0[word] |= bit;
            }
        }
        Ok(sketch)
    }

    /// For another process's [`Sorter::add_from`].
    pub async fn move_to(&self, location: &Location) -> Result<()> {
        match self.take()? {
            Some(file) => upload(&file, location).await,
            None => Ok(location.write("").await?),
        }
    }

    pub async fn add_from(&self, location: &Location) -> Result<()> {
        let file = location.open().await?;
        for offset in (0..file.size()).step_by(COPY_BYTES) {
            self.add_bytes(&file.read(offset, COPY_BYTES).await.map_err(location.failed("read"))?)?;
        }
        Ok(())
    }

    /// Takes all that were added.
    pub async fn sorted(&self, budget: &Budget) -> Result<BoxStream<'static, Result<Vec<Entry>>>> {
        let Some(file) = self.take()? else { return Ok(stream::empty().boxed()) };
        let run_bytes = (budget.key_sort_bytes() / ENTRY_BYTES * ENTRY_BYTES) as u64;
        let runs = blocking(move || sort_runs(file, run_bytes)).await?;
        // A failed read comes out at once.
        let mut entries = runs.into_iter().kmerge_by(|a, b| a.as_ref().ok() < b.as_ref().ok());
        Ok(pull(std::iter::from_fn(move || {
            let batch: Result<Vec<_>> = entries.by_ref().take(BATCH_ENTRIES).collect();
            Some(batch).filter(|batch| !batch.as_ref().is_ok_and(Vec::is_empty))
        })))
    }
}

/// Sorts each run of `run_bytes` where it lies. Together their readers hold about as much again.
fn sort_runs(file: File, run_bytes: u64) -> Result<Vec<impl Iterator<Item = Result<Entry>>>> {
    let length = file.metadata().map_err(Error::temporary_file)?.len();
    let read_bytes =
        (run_bytes / length.div_ceil(run_bytes).max(1) / ENTRY_BYTES as u64).clamp(64, 4096) * ENTRY_BYTES as u64;
    let (file, mut runs) = (Arc::new(file), Vec::new());
    for start in (0..length).step_by(run_bytes as usize) {
        let end = length.min(start + run_bytes);
        let mut bytes = read_range(&file, start..end)?;
        bytes.as_chunks_mut().0.par_sort_unstable_by_key(Entry::from_bytes);
        file.write_all_at(&bytes, start).map_err(Error::temporary_file)?;
        let file = file.clone();
        let read = move |offset: u64| {
            let bytes = read_range(&file, offset..end.min(offset + read_bytes))?;
            Ok(bytes.as_chunks().0.iter().map(Entry::from_bytes).collect::<Vec<_>>())
        };
        runs.push((start..end).step_by(read_bytes as usize).map(read).flatten_ok());
    }
    Ok(runs)
}

/// Copies a temporary file to a store.
pub async fn upload(file: &File, location: &Location) -> Result<()> {
    let (length, mut writer) = (file.metadata().map_err(Error::temporary_file)?.len(), location.create().await?);
    for offset in (0..length).step_by(COPY_BYTES) {
        writer.write(read_chunk(file, offset, length)?.into()).await.map_err(location.failed("write"))?;
    }
    Ok(writer.close().await.map_err(location.failed("write"))?)
}

fn read_chunk(file: &File, offset: u64, length: u64) -> Result<Vec<u8>> {
    read_range(file, offset..length.min(offset + COPY_BYTES as u64))
}

fn read_range(file: &File, range: Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map_err(Error::temporary_file).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn more_entries_than_memory_holds_come_out_in_order() {
        let (sorter, mut random) = (Sorter::default(), fastrand::Rng::with_seed(1));
        let entry = |_| Entry { key: [random.i64(-9..9), random.i64(..)], tag: random.i64(-3..3) };
        let mut entries: Vec<_> = (0..800_000).map(entry).collect();
        sorter.add(entries.iter().copied()).unwrap();
        let sorted = sorter.sorted(&Budget::new(16 << 20, 1).unwrap()).await.unwrap();
        let sorted: Vec<_> = futures::TryStreamExt::try_concat(sorted).await.unwrap();
        entries.sort();
        assert!(sorted == entries);
    }
}
