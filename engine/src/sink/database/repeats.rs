//! Finding a key that repeats in the input. The table can hold only one of its rows.

use std::sync::{Mutex, PoisonError};

use futures::TryStreamExt;

use super::rows::Rows;
use super::writers::Writers;
use crate::values::keys::{Entry, Sorter, Texts};
use crate::values::losses::or_allow;
use crate::{Error, LossKind, Result};

/// A tag has a record's number in its low bits, and its input's above them.
const NUMBER_BITS: u32 = 40;

/// The records among which a key must not repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    All,
    /// Those of different files, which are written at once. Within one file the last record stays.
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
        let mut inputs = self.inputs.lock().unwrap_or_else(PoisonError::into_inner);
        inputs.push(name.to_owned());
        inputs.len() - 1
    }

    pub fn note(&self, rows: &Rows, input: usize) -> Result<()> {
        let columns: Vec<_> = self.key.iter().map(|&column| rows.batch.column(column)).collect();
        let formatted = columns.iter().map(|column| Ok((Texts::format(column)?, true)));
        let texts = Texts { columns: formatted.collect::<Result<_>>()?, rows: rows.len() };
        let tag = |row: usize| ((input as i64) << NUMBER_BITS) | rows.places[row].number() as i64;
        let keyed = (0..rows.len()).filter(|&row| columns.iter().all(|column| column.is_valid(row)));
        self.hashes.add(keyed.map(|row| Entry { key: texts.hash(0..columns.len(), row), tag: tag(row) }))
    }

    /// For when all rows are noted.
    pub async fn check(&self, Writers { context, ledger, .. }: &Writers) -> Result<()> {
        let mut sorted = self.hashes.sorted(&context.run.budget).await?;
        let key = context.run.job.mode.key().join(", ");
        let mut last = None;
        while let Some(entries) = sorted.try_next().await? {
            for entry in entries {
                let Some(other) = last.replace(entry).filter(|other| self.clash(other, &entry)) else { continue };
                if !context.run.job.allows(LossKind::RepeatedKey) {
                    return Err(self.refusal(&key, [other, entry]));
                }
                ledger.count(LossKind::RepeatedKey, &key, 1);
            }
        }
        Ok(())
    }

    fn clash(&self, a: &Entry, b: &Entry) -> bool {
        a.key == b.key && (self.among == Among::All || a.tag >> NUMBER_BITS != b.tag >> NUMBER_BITS)
    }

    fn refusal(&self, key: &str, entries: [Entry; 2]) -> Error {
        let inputs = self.inputs.lock().unwrap_or_else(PoisonError::into_inner);
        let place =
            |Entry { tag, .. }| format!("{}:{}", inputs[(tag >> NUMBER_BITS) as usize], tag & ((1 << NUMBER_BITS) - 1));
        let [first, second] = entries.map(place);
        let remedy = match self.among {
            Among::All => "name columns that tell the rows apart",
            Among::Files => "export again with [[num-mappers]] 1, which writes the files in the order of their names",
        };
        let cause = format!("the key ({key}) is not unique: {first} and {second} have the same");
        Error::data(cause, or_allow(remedy, LossKind::RepeatedKey))
    }
}
