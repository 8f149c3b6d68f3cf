//! Sorting one writer's rows into partition directories.
//!
//! Rows wait in memory, then on local disk, until the stream ends. The partitions are then written one after
//! another, so memory and open files do not grow with their number, and each gets few, large files.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::DataType;
use futures::TryStreamExt;
use sqarrow_connectors::hive::partition_path;
use sqarrow_formats::text::shorten;
use sqarrow_formats::{LossKind, Losses};

use super::series::FileSeries;
use super::spill::Waiting;
use super::staging::Staging;
use crate::runtime::cpu::{Task, blocking};
use crate::runtime::memory::BatchStream;
use crate::state::manifest;
use crate::{Error, Result, Types};

const MAX_NAME_BYTES: usize = 255;
/// Closing a file is mostly waiting, so a few may overlap.
const CLOSING_AT_ONCE: usize = 8;

struct Sorter {
    staging: Arc<Staging>,
    /// Each partition's directory, ending in `/`, and the files it has from this writer.
    partitions: Vec<(String, usize)>,
    ids: HashMap<String, usize>,
    waiting: Waiting,
}

pub async fn write(staging: Arc<Staging>, number: u64, mut batches: BatchStream) -> Result<Vec<manifest::File>> {
    let waiting = Waiting::new(staging.budget.partition_buffer_bytes());
    let mut sorter = Sorter { staging, partitions: Vec::new(), ids: HashMap::new(), waiting };
    let mut files = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        sorter = blocking(move || sorter.add(&batch.rows).map(|()| sorter)).await?;
        if sorter.waiting.is_full() {
            sorter = sorter.write_out(number, &mut files).await?;
        }
    }
    sorter.write_out(number, &mut files).await?;
    Ok(files)
}

impl Sorter {
    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let shape = self.staging.shape.clone();
        let (batch, mut losses) = (&shape.pad(batch)?, Losses::default());
        let values =
            shape.in_paths.iter().map(|&column| shape.partition_values(batch.column(column), column, &mut losses));
        let values = values.collect::<Result<Vec<_>>>()?;
        let mut path = String::new();
        let mut ids = Vec::with_capacity(batch.num_rows());
        for row in 0..batch.num_rows() {
            path.clear();
            for (&column, values) in shape.in_paths.iter().zip(&values) {
                let value = values.is_valid(row).then(|| values.value(row));
                if value.is_none()
                    && shape.output.types == Types::Hive
                    && *shape.stored_type(column) == DataType::Boolean
                {
                    let detail = || Some("Hive shows the NULL partition of a boolean key as true".to_owned());
                    losses.note_with(LossKind::Unrepresentable, column, row, detail);
                }
                if let Err(reason) = push_directory(shape.stored_name(column), value, &mut path) {
                    let detail = || Some(format!("the partition value '{}' {reason}", shorten(values.value(row))));
                    losses.note_with(LossKind::Unrepresentable, column, row, detail);
                }
            }
            ids.push(match self.ids.get(&path) {
                Some(&id) => id,
                None => self.register(&path)?,
            });
        }
        let other_way_out =
            "replace such values in a [[transform]], or file them under NULL with [[on-unrepresentable]] null";
        self.staging.losses.record(losses, batch).map_err(|error| Error::data(error.to_string(), other_way_out))?;
        self.waiting.add(batch.project(&shape.in_files)?, &ids)
    }

    fn register(&mut self, path: &str) -> Result<usize> {
        self.staging.meet_partition(path)?;
        self.ids.insert(path.to_owned(), self.partitions.len());
        self.partitions.push((path.to_owned(), 0));
        Ok(self.partitions.len() - 1)
    }

    async fn write_out(mut self, number: u64, files: &mut Vec<manifest::File>) -> Result<Self> {
        let mut closing = VecDeque::new();
        for id in 0..self.partitions.len() {
            if self.waiting.has_rows(id) {
                let series;
                (self, series) = self.write_partition(id, number).await?;
                closing.push_back((id, Task::spawn(series.finish())));
            }
            let allowed = if id + 1 == self.partitions.len() { 0 } else { CLOSING_AT_ONCE };
            while closing.len() > allowed
                && let Some((id, task)) = closing.pop_front()
            {
                let closed = task.join().await?;
                self.partitions[id].1 += closed.len();
                files.extend(closed);
            }
        }
        self.waiting = Waiting::new(self.staging.budget.partition_buffer_bytes());
        Ok(self)
    }

    async fn write_partition(mut self, id: usize, number: u64) -> Result<(Self, FileSeries)> {
        let (directory, earlier) = self.partitions[id].clone();
        self.staging.make_partition(&directory).await?;
        let mut series = FileSeries::new(self.staging.clone(), directory, number, earlier);
        while self.waiting.has_rows(id) {
            let batch;
            (batch, self) = blocking(move || Ok((self.waiting.take(id)?, self))).await?;
            series.write(&batch).await?;
        }
        Ok((self, series))
    }
}

/// A value that no directory can stand for goes under NULL, with the reason.
fn push_directory(column: &str, value: Option<&str>, path: &mut String) -> Result<(), &'static str> {
    let name_start = path.len();
    partition_path::escape(column, path);
    path.push('=');
    let value_start = path.len();
    partition_path::escape(value.unwrap_or(partition_path::NULL), path);
    let outcome = match value {
        Some("") => Err("is empty, which Hive cannot tell from NULL"),
        Some(partition_path::NULL) => Err("is Hive's name for NULL"),
        Some(_) if path.len() - name_start > MAX_NAME_BYTES => {
            Err("is too long for a directory's name, which has 255 bytes")
        }
        _ => Ok(()),
    };
    if outcome.is_err() {
        path.replace_range(value_start.., partition_path::NULL);
    }
    path.push('/');
    outcome
}
