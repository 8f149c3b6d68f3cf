//! The row keys of an import, and the check that no two rows share one.

use std::hash::Hasher;
use std::sync::Arc;

use arrow::array::{Array, BinaryArray, RecordBatch};
use arrow::datatypes::DataType;
use futures::TryStreamExt;
use siphasher::sip128::{Hasher128, SipHasher13};
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::text::show;
use sqarrow_formats::{LossKind, Losses};

use crate::files::shape::Shape;
use crate::job::hbase::SEPARATOR;
use crate::pipeline::Input;
use crate::runtime::cpu::compute;
use crate::runtime::memory::Batch;
use crate::values::keys::{Entry, Sorter};
use crate::values::losses::{Count, or_allow};
use crate::{Error, HBaseTable, Result, TextLayout};

const MAX_KEY_BYTES: usize = i16::MAX as usize;

#[derive(Clone)]
pub struct RowKey {
    shape: Arc<Shape>,
    /// Positions in the shape's input.
    pub columns: Vec<usize>,
    /// The source's primary key vouches that no two rows have the same.
    pub is_unique: bool,
}

impl RowKey {
    pub fn new(input: &Input, shape: &Arc<Shape>, table: &HBaseTable) -> Result<Self> {
        let (job, shape, primary) = (input.run.job.database(), shape.clone(), &input.source.key);
        let split_column =
            job.iter().flat_map(|job| &job.split_by).filter(|name| shape.position(name).is_ok()).cloned().collect();
        let names = [table.row_key.clone(), split_column, primary.clone()].into_iter().find(|names| !names.is_empty());
        let names = names.ok_or_else(|| {
            Error::new(
                format!(
                    "{} has no primary key to make row keys of",
                    input.source.name.as_ref().map_or("the query".to_owned(), |name| format!("table `{name}`"))
                ),
                "name columns with [[hbase-row-key]]",
            )
        })?;
        let columns = names
            .iter()
            .map(|name| shape.position(name).map_err(|error| error.during("the row key")))
            .collect::<Result<Vec<_>>>()?;
        let has_primary_key = !primary.is_empty()
            && primary.iter().all(|name| shape.position(name).is_ok_and(|column| columns.contains(&column)));
        // Other values may differ and be written alike: joined texts, or times in an hour that repeats.
        let has_distinct_text = |&column: &usize| match shape.input.field(column).data_type() {
            DataType::Utf8 | DataType::Binary => columns.len() == 1,
            other => other.is_integer() || matches!(other, DataType::Decimal128(..) | DataType::Date32),
        };
        let is_unchanged =
            input.stage.is_none() && job.is_none_or(|job| job.column_types.is_empty() && job.type_mappings.is_empty());
        let is_unique = has_primary_key && is_unchanged && columns.iter().all(has_distinct_text);
        Ok(Self { shape, columns, is_unique })
    }

    pub fn names(&self) -> String {
        self.columns.iter().map(|&column| self.shape.stored_name(column)).collect::<Vec<_>>().join(", ")
    }

    pub fn of_rows(&self, batch: &RecordBatch, losses: &mut Losses) -> Result<Vec<Vec<u8>>> {
        let formatter = Formatter::of(&TextLayout::default(), self.shape.zone.clone());
        let parts = self.columns.iter().map(|&column| formatter.column(batch.column(column)));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        (0..batch.num_rows()).map(|row| self.of_row(batch, &parts, row, losses)).collect()
    }

    fn of_row(&self, batch: &RecordBatch, parts: &[BinaryArray], row: usize, losses: &mut Losses) -> Result<Vec<u8>> {
        let fault = |column: usize, what: &str| {
            let others = (0..batch.num_columns()).filter(|&other| other != column).take(3);
            let place: Vec<_> = others
                .map(|other| format!("{} = {}", self.shape.stored_name(other), show(batch.column(other), row)))
                .collect();
            let cause = format!(
                "the row key's column `{}` is {what}, in the row where {}",
                self.shape.stored_name(column),
                place.join(" and ")
            );
            Error::data(cause, "leave such rows out with [[where]], or name other columns with [[hbase-row-key]]")
        };
        let mut key = Vec::new();
        for (index, (&column, part)) in self.columns.iter().zip(parts).enumerate() {
            let text = part.is_valid(row).then(|| part.value(row)).ok_or_else(|| fault(column, "NULL"))?;
            if parts.len() > 1 && text.contains(&SEPARATOR) {
                losses.note(LossKind::SeparatorInKey, column, row);
            }
            key.extend((index > 0).then_some(SEPARATOR).iter().chain(text));
        }
        match key.len() {
            0 => Err(fault(self.columns[0], "empty")),
            length if length > MAX_KEY_BYTES => Err(fault(self.columns[0], "longer than HBase's 32767 bytes")),
            _ => Ok(key),
        }
    }

    /// Reads all rows, and fails if one would overwrite another, unless the job allows it.
    /// HBase cannot take back a write, so this comes before the first.
    pub async fn count_shared(&self, input: &Input) -> Result<Option<Count>> {
        let trial = input.trial();
        let sorter = Arc::new(Sorter::default());
        let add = |batch: Batch| {
            let (key, sorter, counter) = (self.clone(), sorter.clone(), trial.losses.clone());
            compute(move || {
                let mut losses = Losses::default();
                let keys = key.of_rows(&batch.rows, &mut losses)?;
                counter.record(losses, &batch.rows)?;
                sorter.add(keys.iter().map(|key| entry(key)))
            })
        };
        input.read_all(&trial).try_for_each(add).await?;

        let (mut sorted, mut last) = (sorter.sorted(&input.run.budget).await?, None);
        let (mut overwritten, mut example) = (0, None);
        while let Some(entries) = sorted.try_next().await? {
            for entry in entries.into_iter().filter(|entry| last.replace(entry.key) == Some(entry.key)) {
                overwritten += 1;
                example.get_or_insert(entry);
            }
        }
        match example {
            Some(entry) if !input.run.job.allows(LossKind::SharedRowKey) => Err(Error::data(
                format!(
                    "{overwritten} row(s) would overwrite another that has the same row key ({}), such as `{}`",
                    self.names(),
                    start_of_key(entry)
                ),
                or_allow("name columns that tell the rows apart with [[hbase-row-key]]", LossKind::SharedRowKey),
            )),
            example => Ok(example.map(|_| ((self.names(), LossKind::SharedRowKey), overwritten))),
        }
    }
}

/// The key's hash. The tag has its first bytes, for a message.
fn entry(key: &[u8]) -> Entry {
    let mut hasher = SipHasher13::new();
    hasher.write(key);
    let hash = hasher.finish128();
    let start = std::array::from_fn(|index| key.get(index).copied().unwrap_or(0));
    Entry { key: [hash.h1 as i64, hash.h2 as i64], tag: i64::from_le_bytes(start) }
}

fn start_of_key(entry: Entry) -> String {
    let bytes = entry.tag.to_le_bytes();
    let text = String::from_utf8_lossy(&bytes).trim_end_matches('\0').escape_debug().to_string();
    if bytes.ends_with(&[0]) { text } else { text + "..." }
}
