//! Sorting the hashes of any number of rows within the memory limit. DataFusion does the spilling.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sqarrow_connectors::store::Location;
use sqarrow_sql::{Query, Settings};

use crate::cpu::pull;
use crate::memory::Budget;
use crate::{Error, Result};

const ENTRY_BYTES: usize = 24;
const BATCH_ENTRIES: u64 = 8192;
/// Whole entries, since several files may be added at once.
const COPY_BYTES: usize = ENTRY_BYTES << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub key: [i64; 2],
    /// It orders the entries of one key.
    pub tag: i64,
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
        let mut spool = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match spool.take() {
            Some(file) => file,
            None => BufWriter::new(tempfile::tempfile().map_err(Error::temporary_file)?),
        };
        spool.insert(file).write_all(bytes).map_err(Error::temporary_file)
    }

    fn take(&self) -> Result<Option<File>> {
        let spool = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        spool.map(BufWriter::into_inner).transpose().map_err(|error| Error::temporary_file(error.into_error()))
    }

    /// Of the keys that have been added so far.
    pub fn sketch(&self) -> Result<Sketch> {
        let mut sketch = Sketch(vec![0; Sketch::BITS / 64]);
        let mut spool = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(file) = spool.as_mut() else { return Ok(sketch) };
        let length = file.flush().and_then(|()| file.stream_position()).map_err(Error::temporary_file)?;
        for offset in (0..length).step_by(COPY_BYTES) {
            for key in read_piece(file.get_ref(), offset, length)?.as_chunks::<8>().0.iter().step_by(3) {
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
        let Some(mut file) = self.take()? else { return Ok(stream::empty().boxed()) };
        file.rewind().map_err(Error::temporary_file)?;
        let schema =
            Arc::new(Schema::new(["a", "b", "c"].map(|name| Field::new(name, DataType::Int64, false)).to_vec()));
        let settings = Settings {
            source: schema.clone(),
            source_alias: None,
            lookups: Vec::new(),
            memory_bytes: budget.key_sort_bytes(),
            zone: "UTC".to_owned(),
            now: None,
            own_order_marker: "",
            text_number_marker: "",
        };
        let query = Arc::new(Query::plan("SELECT a, b, c FROM source ORDER BY a, b, c", settings).await?);
        let mut next_batch = move || {
            let mut bytes = Vec::with_capacity(BATCH_ENTRIES as usize * ENTRY_BYTES);
            (&mut file)
                .take(BATCH_ENTRIES * ENTRY_BYTES as u64)
                .read_to_end(&mut bytes)
                .map_err(Error::temporary_file)?;
            let numbers = bytes.as_chunks::<8>().0;
            let column = |index: usize| {
                let values = numbers.iter().skip(index).step_by(3).map(|number| i64::from_le_bytes(*number));
                Arc::new(Int64Array::from_iter_values(values)) as ArrayRef
            };
            let batch = RecordBatch::try_new(schema.clone(), (0..3).map(column).collect())?;
            Ok(Some(batch).filter(|batch| batch.num_rows() > 0))
        };
        let entries = |batch: RecordBatch| {
            let [a, b, c] = [0, 1, 2].map(|index| batch.column(index).as_primitive::<Int64Type>().values());
            (0..batch.num_rows()).map(|row| Entry { key: [a[row], b[row]], tag: c[row] }).collect()
        };
        Ok(query.run(pull(std::iter::from_fn(move || next_batch().transpose()))).map_ok(entries).boxed())
    }
}

/// Copies a temporary file to a store.
pub async fn upload(file: &File, location: &Location) -> Result<()> {
    let (length, mut writer) = (file.metadata().map_err(Error::temporary_file)?.len(), location.create().await?);
    for offset in (0..length).step_by(COPY_BYTES) {
        writer.write(read_piece(file, offset, length)?.into()).await.map_err(location.failed("write"))?;
    }
    Ok(writer.close().await.map_err(location.failed("write"))?)
}

fn read_piece(file: &File, offset: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (length - offset).min(COPY_BYTES as u64) as usize];
    file.read_exact_at(&mut bytes, offset).map_err(Error::temporary_file).map(|()| bytes)
}
