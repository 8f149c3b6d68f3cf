//! Reading and writing each split by itself, so that one that fails can start again without the others.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::split::Split;

use super::plan::{Context, Plan};
use super::remote::Workers;
use super::resume::Notes;
use super::run::{release, writes_empty_splits};
use crate::cpu::Task;
use crate::increment::DedupFilter;
use crate::read::Pool;
use crate::retry::Retry;
use crate::sink::FileSink;
use crate::tally::Count;
use crate::{Result, manifest};

/// What a finished split adds to the run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub files: Vec<manifest::File>,
    rows_read: u64,
    losses: Vec<Count>,
}

/// One try at one split, with counts of its own. It is the same here and in a worker.
pub async fn attempt(
    plan: &Plan,
    pool: &Arc<Pool>,
    sink: FileSink,
    dedup: Option<Arc<DedupFilter>>,
    (number, split): (u64, &Split),
    even_if_empty: bool,
) -> Result<Receipt> {
    let tally = Arc::new(plan.tally.afresh());
    let feed = Arc::new(plan.feed.afresh(tally.clone(), dedup));
    let mut pieces = pool.read(feed.clone(), split.clone());
    if let Some(stage) = &plan.stage {
        pieces = stage.apply(pieces);
    }
    let (progress, sink) = (sink.progress.clone(), Arc::new(FileSink { tally: tally.clone(), ..sink }));
    let written = Task::spawn(sink.write(number, pieces, even_if_empty)).join().await;
    let rows_read = feed.rows.load(Relaxed);
    let files = written.inspect_err(|_| progress.take_back_rows(rows_read))?;
    Ok(Receipt { files, rows_read, losses: tally.counts() })
}

pub struct Splits<'a> {
    pub context: &'a Context<'a>,
    pub plan: &'a Plan,
    pub pool: &'a Arc<Pool>,
    pub sink: &'a FileSink,
    pub notes: Option<&'a Notes>,
    /// If the tries are not made here.
    pub workers: Option<Workers<'a>>,
}

impl Splits<'_> {
    pub async fn transfer(&self, first_number: u64) -> Result<Vec<manifest::File>> {
        let plan = self.plan;
        if self.workers.is_none() {
            plan.load_lookups(self.pool).await?;
        }
        let splits = self.notes.map_or(&plan.splits.splits, |notes| &notes.splits);
        let has_strays = AtomicBool::new(self.notes.is_some_and(|notes| notes.is_taken_over));
        let work: Vec<_> = splits
            .iter()
            .enumerate()
            .map(|(index, split)| self.finish(index, first_number, split, &has_strays))
            .collect();
        // Workers are as many as the connections. They should not wait while the files of their last splits are moved.
        let at_once = self.context.job.connections.get() * if self.workers.is_some() { 2 } else { 1 };
        let receipts: Vec<_> = stream::iter(work).buffer_unordered(at_once).boxed().try_collect().await?;
        let mut files = Vec::new();
        for receipt in receipts {
            plan.feed.rows.fetch_add(receipt.rows_read, Relaxed);
            plan.tally.add(&receipt.losses);
            files.extend(receipt.files);
        }
        if has_strays.into_inner() {
            release(self.context).await;
            self.sweep(&files).await?;
        }
        Ok(files)
    }

    async fn finish(&self, index: usize, first_number: u64, split: &Split, has_strays: &AtomicBool) -> Result<Receipt> {
        let progress = &self.sink.progress;
        if let Some(receipt) = self.notes.and_then(|notes| notes.finished.get(&index)) {
            progress.add_rows(receipt.rows_read);
            return Ok(receipt.clone());
        }
        let mut retry = Retry::of_part(self.context.job.retries, progress);
        let receipt = loop {
            match self.attempt(first_number + index as u64, split, has_strays.load(Relaxed)).await {
                Ok(receipt) => break receipt,
                Err(error) if !self.pool.readers.are_replaceable() => return Err(error),
                Err(error) => retry.after(error, &format!("split {}", index + 1)).await?,
            }
            has_strays.store(true, Relaxed);
            self.pool.close_idle();
        };
        if let Some(notes) = self.notes {
            notes.record(index, &receipt).await?;
        }
        Ok(receipt)
    }

    async fn attempt(&self, number: u64, split: &Split, overwrites: bool) -> Result<Receipt> {
        let (sink, even_if_empty) = (FileSink { overwrites, ..self.sink.clone() }, writes_empty_splits(self.context));
        match &self.workers {
            Some(workers) => workers.attempt(self.plan, &sink, number, split).await,
            None => attempt(self.plan, self.pool, sink, None, (number, split), even_if_empty).await,
        }
    }

    /// Removes whatever the tries that failed have left in staging.
    async fn sweep(&self, files: &[manifest::File]) -> Result<()> {
        let parents = files.iter().flat_map(|file| file.path.match_indices('/').map(|(end, _)| &file.path[..end]));
        let wanted: HashSet<_> = files.iter().map(|file| file.path.as_str()).chain(parents).collect();
        let mut pending = vec![String::new()];
        while let Some(directory) = pending.pop() {
            for entry in self.sink.directory.join(&directory).list().await? {
                let path = format!("{directory}{}", entry.name);
                match wanted.contains(path.as_str()) {
                    true => pending.extend(entry.is_dir.then(|| path + "/")),
                    false => self.sink.directory.join(&path).remove().await?,
                }
            }
        }
        Ok(())
    }
}
