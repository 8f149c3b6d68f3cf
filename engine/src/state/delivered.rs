//! The rows that a target already has, among those that the next run reads again.
//!
//! The file is a header, then two big-endian numbers for each row, in order: its check value, roughly, and a hash.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::TryStreamExt;
use futures::stream::BoxStream;
use sqarrow_connectors::store::Location;

use super::cursor::DeliveredFile;
use crate::runtime::mutex::Locked;
use crate::values::keys::{Entry, upload};
use crate::{Error, Result};

const HEADER: &[u8; MARK_BYTES] = b"sqarrow rows v1\n";
const MARK_BYTES: usize = 16;
const BLOCK_MARKS: u64 = 256;
pub const CHUNK_BYTES: usize = 256 << 10;

pub type Mark = [i64; 2];

/// The rough value of a row that has none.
pub const UNORDERED: i64 = i64::MAX;
/// An appended row whose check value is missing or ahead of the clock has two more marks, with this in place of that
/// value: one for its primary key, and one for all its columns.
pub const KEY: i64 = i64::MAX - 1;

/// A local copy that can be searched without being held in memory.
pub struct Delivered {
    pub stored: DeliveredFile,
    file: File,
    /// The first mark of each block.
    fences: Vec<Mark>,
    greatest: Mark,
    /// A bit for each mark that has been met in this run. For one that repeats, how often.
    met: Vec<AtomicU64>,
    repeats: Mutex<HashMap<u64, u64>>,
}

/// Takes the bytes of a file, from wherever it was kept.
pub struct Loading {
    file: File,
    checksum: crc32fast::Hasher,
}

impl Loading {
    pub fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(Error::temporary_file)?, checksum: Default::default() })
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksum.update(bytes);
        self.file.write_all(bytes).map_err(Error::temporary_file)
    }

    pub fn finish(self, stored: &DeliveredFile) -> Result<Delivered> {
        let length = self.file.metadata().map_err(Error::temporary_file)?.len();
        if self.checksum.finalize() != stored.crc32 || Some(length / MARK_BYTES as u64) != stored.rows.checked_add(1) {
            return Err(Error::data(format!("{} is cut short or damaged", stored.name), LOST));
        }
        let met = (0..stored.rows.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        let (stored, file) = (stored.clone(), self.file);
        let mut delivered =
            Delivered { stored, file, fences: Vec::new(), greatest: [0; 2], met, repeats: Mutex::default() };
        let starts = (0..delivered.stored.rows).step_by(BLOCK_MARKS as usize);
        delivered.fences = starts.map(|start| delivered.mark(start)).collect::<Result<_>>()?;
        delivered.greatest = delivered.mark(delivered.stored.rows.saturating_sub(1))?;
        Ok(delivered)
    }
}

const LOST: &str =
    "restore it, add [[full-refresh]], or set the cursor to its own value with `sqarrow cursor [[move]]`";

impl Delivered {
    pub async fn load(directory: &Location, stored: &DeliveredFile) -> Result<Self> {
        let (location, mut loading) = (directory.join(&stored.name), Loading::new()?);
        let file = location.open().await.map_err(|error| Error::data(error.to_string(), LOST))?;
        for offset in (0..file.size()).step_by(CHUNK_BYTES) {
            loading.push(&file.read(offset, CHUNK_BYTES).await.map_err(location.failed("read"))?)?;
        }
        loading.finish(stored).map_err(|error| error.during(directory))
    }

    /// Writes sorted entries, but for those whose check value is below `least`. With none, there is no file.
    pub async fn store(
        directory: &Location,
        mut stored: DeliveredFile,
        mut entries: BoxStream<'static, Result<Vec<Entry>>>,
        least: i64,
    ) -> Result<Option<DeliveredFile>> {
        let location = directory.join(&stored.name);
        let (mut file, mut checksum, mut bytes) = (None, crc32fast::Hasher::new(), HEADER.to_vec());
        while let Some(entries) = entries.try_next().await? {
            for entry in entries.iter().filter(|entry| entry.key[0] >= least) {
                bytes.extend(entry.key.map(i64::to_be_bytes).as_flattened());
                stored.rows += 1;
            }
            if stored.rows > 0 {
                let writer = match file.take() {
                    Some(writer) => writer,
                    None => location.create().await?,
                };
                checksum.update(&bytes);
                file.insert(writer).write(std::mem::take(&mut bytes).into()).await.map_err(location.failed("write"))?;
            }
        }
        let Some(file) = file else { return Ok(None) };
        file.close().await.map_err(location.failed("write"))?;
        Ok(Some(DeliveredFile { crc32: checksum.finalize(), ..stored }))
    }

    /// For [`Delivered::load`].
    pub async fn copy_to(&self, directory: &Location) -> Result<()> {
        upload(&self.file, &directory.join(&self.stored.name)).await
    }

    pub fn forget_meetings(&self) {
        self.met.iter().for_each(|bits| bits.store(0, Relaxed));
        self.repeats.locked().clear();
    }

    pub fn may_have(&self, check_value: i64) -> bool {
        check_value <= self.greatest[0]
    }

    pub fn has_unordered(&self) -> bool {
        self.may_have(KEY)
    }

    /// The index of the first such mark. `by_value` disregards the hash.
    pub fn find(&self, mark: Mark, by_value: bool) -> Result<Option<u64>> {
        let least = if by_value { [mark[0], i64::MIN] } else { mark };
        let start = self.fences.partition_point(|fence| *fence < least).saturating_sub(1) as u64 * BLOCK_MARKS;
        let mut buffer = [0; MARK_BYTES * (BLOCK_MARKS as usize + 1)];
        let block = self.read(start, &mut buffer)?;
        let within = block.partition_point(|bytes| decode(bytes) < least);
        Ok(block.get(within).filter(|found| is_same(decode(found), mark, by_value)).map(|_| start + within as u64))
    }

    /// Whether a row with this mark was delivered, and has not been met yet.
    pub fn meet(&self, mark: Mark, by_value: bool) -> Result<bool> {
        let Some(first) = self.find(mark, by_value)? else { return Ok(false) };
        let bit = 1 << (first % 64);
        if self.met[(first / 64) as usize].fetch_or(bit, Relaxed) & bit == 0 {
            return Ok(true);
        }
        let mut repeats = self.repeats.locked();
        let next = first + *repeats.entry(first).and_modify(|count| *count += 1).or_insert(1);
        Ok(next < self.stored.rows && is_same(self.mark(next)?, mark, by_value))
    }

    /// Whether a row whose check value `is_wanted` was delivered, and has not been met. Hashes must have counted.
    pub fn has_unmet(&self, is_wanted: impl Fn(i64) -> bool) -> Result<bool> {
        let repeats = self.repeats.locked();
        let (mut buffer, mut previous, mut meetings) = ([0; MARK_BYTES * BLOCK_MARKS as usize], None, 0);
        for start in (0..self.stored.rows).step_by(BLOCK_MARKS as usize) {
            for (index, mark) in (start..).zip(self.read(start, &mut buffer)?.iter().map(decode)) {
                if previous.replace(mark) != Some(mark) {
                    let bit = self.met[(index / 64) as usize].load(Relaxed) >> (index % 64) & 1;
                    meetings = bit + repeats.get(&index).unwrap_or(&0);
                }
                if meetings == 0 && is_wanted(mark[0]) {
                    return Ok(true);
                }
                meetings = meetings.saturating_sub(1);
            }
        }
        Ok(false)
    }

    pub fn for_each_block(&self, mut take: impl FnMut(&mut dyn Iterator<Item = Mark>) -> Result<()>) -> Result<()> {
        let mut buffer = [0; MARK_BYTES * BLOCK_MARKS as usize];
        let mut starts = (0..self.stored.rows).step_by(BLOCK_MARKS as usize);
        starts.try_for_each(|start| take(&mut self.read(start, &mut buffer)?.iter().map(decode)))
    }

    fn mark(&self, index: u64) -> Result<Mark> {
        Ok(self.read(index, &mut [0; MARK_BYTES])?.first().map_or([i64::MIN; 2], decode))
    }

    fn read<'a>(&self, start: u64, buffer: &'a mut [u8]) -> Result<&'a [[u8; MARK_BYTES]]> {
        let length = (buffer.len() as u64).min((self.stored.rows - start) * MARK_BYTES as u64) as usize;
        self.file
            .read_exact_at(&mut buffer[..length], (start + 1) * MARK_BYTES as u64)
            .map_err(Error::temporary_file)?;
        Ok(buffer[..length].as_chunks().0)
    }
}

fn is_same(found: Mark, mark: Mark, by_value: bool) -> bool {
    found[0] == mark[0] && (by_value || found[1] == mark[1])
}

fn decode(bytes: &[u8; MARK_BYTES]) -> Mark {
    let both = i128::from_be_bytes(*bytes);
    [(both >> 64) as i64, both as i64]
}
