//! Finding a key that repeats in the input. The table can hold only one of its rows.

use std::sync::Mutex;

use arrow::row::{RowConverter, SortField};
use futures::TryStreamExt;

use super::rows::Rows;
use super::writers::Writers;
use crate::runtime::mutex::Locked;
use crate::values::keys::{Entry, Sorter, Texts};
use crate::values::losses::or_allow;
use crate::{Error, LossKind, Result};

/// A tag has a record's number in its low bits, and its input's above them.
const NUMBER_BITS: u32 = 40;

/// The records among which a key must not repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    All,
    /// Those that differ and are of different files, which are written at once. Within one file the last record stays.
    Files,
}

pub struct Repeats {
    among: Among,
    /// Its positions in a batch.
    key: Vec<usize>,
    /// The hashes of the keys so far, in a temporary file.
    hashes: Sorter,
    inputs: Mutex<Vec<String>>,
}

impl Repeats {
    pub fn new(among: Among, key: &[usize]) -> Self {
        Self { among, key: key.to_vec(), hashes: Sorter::default(), inputs: Mutex::default() }
    }

    /// Returns the number by which its rows are noted.
    pub fn add_input(&self, name: &str) -> usize {
        let mut inputs = self.inputs.locked();
        inputs.push(name.to_owned());
        inputs.len() - 1
    }

    /// An entry's key is a hash of the record's key, but for the last 32 bits, which are a checksum of its values where those matter.
    pub fn note(&self, rows: &Rows, input: usize) -> Result<()> {
        let columns = rows.batch.columns();
        let formatted = self.key.iter().map(|&column| Ok((Texts::format(&columns[column])?, true)));
        let texts = Texts { columns: formatted.collect::<Result<_>>()?, rows: rows.len() };
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let values =
            (self.among == Among::Files).then(|| RowConverter::new(fields)?.convert_columns(columns)).transpose()?;
        let entry = |row: usize| {
            let [high, low] = texts.hash(0..self.key.len(), row);
            let checksum = values.as_ref().map_or(0, |values| crc32fast::hash(values.row(row).as_ref()));
            let key = [high, (low << u32::BITS) | i64::from(checksum)];
            Entry { key, tag: ((input as i64) << NUMBER_BITS) | rows.places[row].number() as i64 }
        };
        let has_key = |&row: &usize| self.key.iter().all(|&column| columns[column].is_valid(row));
        self.hashes.add((0..rows.len()).filter(has_key).map(entry))
    }

    /// For when all rows are noted.
    pub async fn check(&self, Writers { context, ledger, .. }: &Writers) -> Result<()> {
        let mut sorted = self.hashes.sorted(&context.run.budget).await?;
        let key = context.run.job.mode.key().join(", ");
        let key_of = |entry: &Entry| (entry.key[0], entry.key[1] >> u32::BITS);
        // The first entry of the current key, and its first one in another input.
        let mut group: Option<(Entry, Option<Entry>)> = None;
        while let Some(entries) = sorted.try_next().await? {
            for entry in entries {
                let Some((first, elsewhere)) = group.as_mut().filter(|(first, _)| key_of(first) == key_of(&entry))
                else {
                    group = Some((entry, None));
                    continue;
                };
                if first.tag >> NUMBER_BITS != entry.tag >> NUMBER_BITS {
                    elsewhere.get_or_insert(entry);
                }
                let rival = match self.among {
                    Among::All => Some(entry),
                    Among::Files => elsewhere.filter(|_| entry.key != first.key),
                };
                let Some(rival) = rival else { continue };
                if !context.run.job.allows(LossKind::RepeatedKey) {
                    return Err(self.refusal(&key, [*first, rival]));
                }
                ledger.count(LossKind::RepeatedKey, &key, 1);
            }
        }
        Ok(())
    }

    fn refusal(&self, key: &str, entries: [Entry; 2]) -> Error {
        let inputs = self.inputs.locked();
        let place =
            |Entry { tag, .. }| format!("{}:{}", inputs[(tag >> NUMBER_BITS) as usize], tag & ((1 << NUMBER_BITS) - 1));
        let [first, second] = entries.map(place);
        let remedy = match self.among {
            Among::All => "name columns that tell the rows apart",
            Among::Files => {
                "export again with [[atomic]] or [[num-mappers]] 1, which write the files in the order of their names"
            }
        };
        let cause = format!("the key ({key}) is not unique: {first} and {second} have the same");
        Error::data(cause, or_allow(remedy, LossKind::RepeatedKey))
    }
}
