//! Rows on their way to a database, each of which still knows the record that it came from.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::row::{RowConverter, SortField};
use sqarrow_formats::text::{shorten, show};

use super::mapping::Slot;
use crate::files::read::records::Original;
use crate::files::read::{Listed, TextOptions, text};
use crate::{Error, Result};

/// A file, or the result of a transform.
pub struct InputFile {
    pub name: String,
    /// Its partition directories, ending in `/`, or nothing.
    pub directory: String,
    /// For text: how it is written, and its header as it stands.
    pub text: Option<(TextOptions, Option<Vec<u8>>)>,
    /// Where each of the load's columns comes from.
    pub slots: Vec<Slot>,
    /// The fields whose columns take a list as JSON, which is then how a bad record's is written.
    pub json_fields: Vec<usize>,
    /// Its place among the inputs.
    pub rank: u32,
}

impl InputFile {
    pub fn new(name: String, listed: Option<&Listed>, text: Option<(TextOptions, Option<Vec<u8>>)>) -> Self {
        let directory = listed.map(Listed::directory).unwrap_or_default().to_owned();
        Self { name, directory, text, slots: Vec::new(), json_fields: Vec::new(), rank: 0 }
    }
}

/// Records that were read together, as they were in their input.
pub struct RecordRun {
    pub input: Arc<InputFile>,
    /// How many records of the input came before.
    pub start: u64,
    pub original: Original,
}

#[derive(Clone)]
pub struct Place {
    pub run: Arc<RecordRun>,
    pub index: usize,
}

impl Place {
    /// Its position among its input's records.
    pub fn ordinal(&self) -> u64 {
        self.run.start + self.index as u64
    }

    /// A number that is greater for each later record of the whole input.
    pub fn order(&self) -> i64 {
        const ORDINAL_BITS: u32 = 38;
        (i64::from(self.run.input.rank) << ORDINAL_BITS) + self.ordinal() as i64
    }

    /// Its line in text, and otherwise its row.
    pub fn number(&self) -> u64 {
        match &self.run.original {
            Original::Text(run) => run.records[self.index].line,
            Original::Typed(_) => self.ordinal() + 1,
        }
    }

    /// The field of text that fills one of the load's columns.
    pub fn field(&self, column: usize) -> Option<String> {
        let (Original::Text(run), Some(&Slot::Field(field))) = (&self.run.original, self.run.input.slots.get(column))
        else {
            return None;
        };
        Some(String::from_utf8_lossy(run.field(&run.records[self.index], field)?.0).into_owned())
    }

    fn record(&self) -> String {
        match &self.run.original {
            Original::Text(run) => text::show(run, &run.records[self.index]),
            Original::Typed(batch) => shorten(
                &batch.columns().iter().take(40).map(|array| show(array, self.index)).collect::<Vec<_>>().join(","),
            ),
        }
    }
}

/// A record that cannot be loaded.
pub struct BadRecord {
    pub place: Place,
    /// The column and its value, where the fault is known to lie in one.
    pub field: Option<(String, String)>,
    pub reason: String,
    pub help: String,
}

impl BadRecord {
    pub fn error(&self) -> Error {
        let (file, number) = (&self.place.run.input.name, self.place.number());
        let place = match self.place.run.original {
            Original::Text(_) => format!("{file}:{number}"),
            Original::Typed(_) => format!("{file}, row {number}"),
        };
        let cause = match &self.field {
            Some((column, value)) => format!("{place}: column `{column}`: \"{}\" {}", shorten(value), self.reason),
            None => format!("{place}: {}; the record is: {}", self.reason, self.place.record()),
        };
        let remedy = format!("{}; or set such records aside with [[max-errors]] and [[reject-dir]]", self.help);
        let error = match self.place.run.original {
            Original::Text(_) => Error::data(cause, remedy).of_line(number).of_file(file),
            Original::Typed(_) => Error::data(cause, remedy).of_file(file),
        };
        self.field.iter().fold(error, |error, (column, _)| error.of_column(column))
    }
}

/// `batch` has the forms that are sent, and `places` one entry for each of its rows.
#[derive(Clone)]
pub struct Rows {
    pub batch: RecordBatch,
    pub places: Vec<Place>,
    /// The memory that they hold, with their records.
    pub bytes: usize,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// About what is sent of them.
    pub fn value_bytes(&self) -> usize {
        self.batch.columns().iter().filter_map(|array| array.to_data().get_slice_memory_size().ok()).sum()
    }

    /// A copy of one row, which does not keep the others in memory.
    pub fn only(&self, row: usize) -> Result<Self> {
        let (place, copy) =
            (&self.places[row], |batch, row: usize| take_record_batch(batch, &UInt32Array::from(vec![row as u32])));
        let original = match &place.run.original {
            Original::Text(run) => Original::Text(run.only(&run.records[place.index])),
            Original::Typed(batch) => Original::Typed(copy(batch, place.index)?),
        };
        let run = Arc::new(RecordRun { input: place.run.input.clone(), start: place.ordinal(), original });
        let batch = copy(&self.batch, row)?;
        Ok(Self { bytes: 2 * batch.get_array_memory_size(), batch, places: vec![Place { run, index: 0 }] })
    }

    pub fn concat(mut parts: Vec<Self>) -> Result<Option<Self>> {
        if parts.len() <= 1 {
            return Ok(parts.pop());
        }
        let batch = concat_batches(parts[0].batch.schema_ref(), parts.iter().map(|part| &part.batch))?;
        let bytes = parts.iter().map(|part| part.bytes).sum();
        Ok(Some(Self { batch, bytes, places: parts.into_iter().flat_map(|part| part.places).collect() }))
    }

    /// Keeps the first `count` rows, and returns the others.
    pub fn split_off(&mut self, count: usize) -> Self {
        let rest = self.len() - count;
        let tail = Self {
            batch: self.batch.slice(count, rest),
            bytes: self.bytes / self.len().max(1) * rest,
            places: self.places.split_off(count),
        };
        self.batch = self.batch.slice(0, count);
        self.bytes -= tail.bytes;
        tail
    }
}

/// For each row, a hash of these columns.
pub fn key_hashes(key: &[usize], batch: &RecordBatch, hasher: &impl BuildHasher) -> Result<Vec<u64>> {
    let keys: Vec<_> = key.iter().map(|&column| batch.column(column).clone()).collect();
    let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
    Ok(converter.convert_columns(&keys)?.iter().map(|key| hasher.hash_one(key)).collect())
}
